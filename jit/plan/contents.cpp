#include "jit/plan/contents.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "ir/external.h"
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
    source.ops.push_back(ir::op_of(operation));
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

std::string name_of(const std::vector<Source>& sources) {
  struct Word {
    std::string_view text;
    int weight = 0;
    std::size_t position = 0;
  };
  std::vector<Word> words;
  for (const Source& source : sources) {
    auto word = std::ranges::find(words, word_for(source), &Word::text);
    if (word == words.end()) word = words.insert(word, {word_for(source), 0, words.size()});
    for (const ir::Op op : source.ops) word->weight = std::max(word->weight, prominence(op));
  }
  std::ranges::stable_sort(words, std::greater(), &Word::weight);
  // Views cost nothing, and so name only a step that does nothing else.
  while (words.size() > most_calls_in_a_name || (words.size() > 1 && words.back().weight == 0))
    words.pop_back();
  std::ranges::sort(words, {}, &Word::position);
  std::string name;
  for (const Word& word : words) name.append(name.empty() ? "" : "_").append(word.text);
  return name;
}

// One note for each choice, at the step that does the sums and not at those that prepare for it.
std::vector<std::string> choices_in(const std::vector<Source>& sources) {
  const auto sums = [](ir::Op op) {
    const ir::OpKind kind = ir::info(op).kind;
    return kind == ir::OpKind::contraction || kind == ir::OpKind::reduction ||
           kind == ir::OpKind::composite || op == ir::Op::host_call;
  };
  std::vector<std::vector<ir::Origin>> by_choice;
  for (const auto& [origin, ops] : sources) {
    if (origin.choice == nullptr || std::ranges::none_of(ops, sums)) continue;
    const auto choice_of = [](const std::vector<ir::Origin>& origins) { return origins.front().choice; };
    const auto same = std::ranges::find(by_choice, origin.choice, choice_of);
    (same == by_choice.end() ? by_choice.emplace_back() : *same).push_back(origin);
  }
  std::vector<std::string> notes;
  for (const std::vector<ir::Origin>& origins : by_choice) {
    const std::string others = origins.size() == 1 ? "" : fmt::format(", like {} more,", origins.size() - 1);
    notes.push_back(fmt::format("{}{} {}", describe(origins.front()), others, origins.front().choice));
  }
  return notes;
}

// An unrolled factorisation has hundreds of ops, of a few kinds.
std::string tally(const std::vector<ir::Op>& ops) {
  std::string text;
  std::set<ir::Op> seen;
  for (const ir::Op op : ops) {
    if (!seen.insert(op).second) continue;
    const auto count = std::ranges::count(ops, op);
    text += fmt::format(" {}{}", ir::info(op).name, count == 1 ? "" : fmt::format("*{}", count));
  }
  return text;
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

  return {name_of(gatherer.sources), gatherer.sources, choices_in(gatherer.sources)};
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

bool is_one_place(const ir::Origin& a, const ir::Origin& b) {
  return a.call == b.call && a.line.line == b.line.line && a.line.file == b.line.file;
}

std::string describe(const ir::Origin& origin) {
  if (origin.call.empty()) return "the planner";
  if (origin.line.file == nullptr) return std::string(origin.call);
  return fmt::format("{} at {}", origin.call, ir::spell_source(origin.line));
}

std::string describe(const ir::Operation& operation) {
  const std::string_view op = ir::info(ir::op_of(operation)).name;
  const std::string origin = describe(operation.origin);
  return op == operation.origin.call ? origin : fmt::format("the {} of {}", op, origin);
}

std::vector<std::string> describe(std::span<const Source> sources) {
  std::vector<Source> places;
  for (const Source& source : sources) {
    const auto same = std::ranges::find_if(
        places, [&](const Source& place) { return is_one_place(place.origin, source.origin); });
    if (same == places.end()) {
      places.push_back(source);
    } else {
      same->ops.insert(same->ops.end(), source.ops.begin(), source.ops.end());
    }
  }
  std::vector<std::string> lines;
  for (const auto& [origin, ops] : places) {
    const bool is_itself = ops.size() == 1 && ir::info(ops.front()).name == origin.call;
    lines.push_back(describe(origin) + (is_itself ? "" : ":" + tally(ops)));
  }
  return lines;
}

}  // namespace weft::jit
