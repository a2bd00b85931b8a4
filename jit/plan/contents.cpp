#include "jit/plan/contents.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "ir/text/names.h"

namespace weft::jit {
namespace {

constexpr std::size_t most_calls_in_a_name = 3;

class SourceGatherer {
 public:
  void add(const ir::Operation& operation) {
    const ir::Origin& origin = operation.origin;
    const auto [known, is_new] = places_.try_emplace(
        {origin.position, origin.line.line, origin.line.file, origin.call}, sources.size());
    if (is_new) sources.push_back({origin, {}});
    Source& source = sources[known->second];
    source.ops.push_back(operation.op);
    if (origin.choice != nullptr) source.origin.choice = origin.choice;
  }

  std::vector<Source> sources;

 private:
  std::map<std::tuple<int, int, const char*, std::string_view>, std::size_t> places_;
};

// The call, unless that is no identifier, as an operator's is not.
std::string_view word_for(const Source& source) {
  const std::string_view call = source.origin.call;
  const bool is_word = !call.empty() && std::ranges::all_of(call, ir::continues_word);
  return is_word ? call : ir::info(source.ops.back()).name;
}

int prominence(ir::Op op) {
  constexpr int of_loop_nest = 1000;
  switch (ir::info(op).kind) {
    case ir::OpKind::control:
      return of_loop_nest * of_loop_nest;
    case ir::OpKind::contraction:
    case ir::OpKind::reduction:
      return of_loop_nest;
    default:
      return ir::info(op).cost;
  }
}

std::string name_of(const std::vector<Source>& sources) {
  struct Word {
    std::string_view text;
    int prominence = 0;
    std::size_t position = 0;
  };
  std::vector<Word> words;
  for (const Source& source : sources) {
    auto word = std::ranges::find(words, word_for(source), &Word::text);
    if (word == words.end()) word = words.insert(word, {word_for(source), 0, words.size()});
    for (const ir::Op op : source.ops) word->prominence = std::max(word->prominence, prominence(op));
  }
  std::ranges::stable_sort(words, std::greater(), &Word::prominence);
  // Views cost nothing, and so name only a step that does nothing else.
  while (words.size() > most_calls_in_a_name || (words.size() > 1 && words.back().prominence == 0))
    words.pop_back();
  std::ranges::sort(words, {}, &Word::position);
  std::string name;
  for (const Word& word : words) name.append(name.empty() ? "" : "_").append(word.text);
  return name;
}

}  // namespace

Contents contents_of(std::span<const ir::Node* const> nodes) {
  SourceGatherer gatherer;
  const auto add = [&](const ir::Operation& operation) {
    if (operation.op != ir::Op::full) gatherer.add(operation);
  };
  for (const ir::Node* node : nodes) {
    add(node->operation);
    for (const auto& region : node->operation.regions) ir::for_each_operation(*region, add);
  }
  if (gatherer.sources.empty()) gatherer.add(nodes.back()->operation);

  Contents contents{name_of(gatherer.sources), std::move(gatherer.sources)};
  std::set<std::string> seen;
  for (const Source& source : contents.sources) {
    if (source.origin.choice == nullptr) continue;
    std::string note = fmt::format("{} {}", describe(source.origin), source.origin.choice);
    if (seen.insert(note).second) contents.notes.push_back(std::move(note));
  }
  return contents;
}

std::string describe(const ir::Origin& origin) {
  if (origin.line.file == nullptr) return std::string(origin.call);
  return fmt::format("{} at {}", origin.call, ir::spell_source(origin.line));
}

std::string describe(const Source& source) {
  std::string text = describe(source.origin);
  if (source.ops.size() == 1 && ir::info(source.ops.front()).name == source.origin.call) return text;
  // An unrolled factorisation has hundreds of ops, of a few kinds.
  std::vector<ir::Op> kinds;
  text += ':';
  for (const ir::Op op : source.ops) {
    if (std::ranges::count(kinds, op) > 0) continue;
    kinds.push_back(op);
    const auto count = std::ranges::count(source.ops, op);
    text += fmt::format(" {}{}", ir::info(op).name, count == 1 ? "" : fmt::format("*{}", count));
  }
  return text;
}

}  // namespace weft::jit
