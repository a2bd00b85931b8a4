#include "ir/text/attributes.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "ir/text/module.h"

namespace weft::ir {
namespace {

using Form = AttrInfo::Form;

bool is_spelt(Attr name) { return info(name).form == Form::flag || info(name).form == Form::word; }

// The value that goes without saying.
std::optional<std::int64_t> default_of(Attr name) {
  if (!is_spelt(name)) return info(name).usual;
  const std::vector<std::string_view> words = spellings(name);
  const auto blank = std::ranges::find(words, "");
  return blank == words.end() ? std::nullopt : std::optional(blank - words.begin());
}

// Empty at the default.
std::string attribute_text(Attr name, const Operation& operation, const SymbolNamer& namer) {
  const AttrInfo& row = info(name);
  if (row.text.empty() || ((row.planned || row.form == Form::flag) && !operation.has(name))) return {};
  const std::size_t position = position_of(operation.op, name);
  const bool is_list = row.form == Form::axes || row.form == Form::list;
  std::vector<std::string> items;
  if (row.is_size()) {
    const auto sizes = std::span(operation.sizes).subspan(position);
    for (const Size& size : row.form == Form::size ? sizes.first(1) : sizes)
      items.push_back(to_string(size, namer));
  } else {
    auto ints = std::span(operation.ints).subspan(position);
    if (!is_list) ints = ints.first(row.form == Form::pair ? 2 : 1);
    if (is_spelt(name)) return std::string(spellings(name)[ints.front()]);
    if (row.usual && std::ranges::count(ints, *row.usual) == std::ssize(ints)) return {};
    for (const std::int64_t number : ints) items.push_back(std::to_string(number));
  }
  return is_list || items.size() != 1 ? fmt::format("{}=[{}]", row.text, fmt::join(items, ","))
                                      : fmt::format("{}={}", row.text, items.front());
}

template <class T>
void put(std::vector<T>& values, std::size_t index, T value) {
  values.resize(std::max(values.size(), index + 1));
  values[index] = std::move(value);
}

void read_attribute(Attr name, Operation& operation, Scanner& scanner, SizeReader& sizes) {
  const AttrInfo& row = info(name);
  std::size_t next = position_of(operation.op, name);
  const std::string word = scanner.name("an attribute");
  if (is_spelt(name)) {
    const std::vector<std::string_view> words = spellings(name);
    return put<std::int64_t>(operation.ints, next, std::ranges::find(words, word) - words.begin());
  }
  scanner.expect("=");
  const std::int64_t most = row.form == Form::integer ? std::numeric_limits<std::int64_t>::max()
                            : row.form == Form::pair  ? std::numeric_limits<std::int32_t>::max()
                                                      : text_limits::rank - 1;
  const auto read_one = [&] {
    if (row.is_size()) return put(operation.sizes, next++, sizes.size());
    put(operation.ints, next++, scanner.integer(row.usual.value_or(0), most));
  };
  if (row.form == Form::pair) {
    for (const std::string_view before : {"[", ","}) {
      scanner.expect(before);
      read_one();
    }
    scanner.expect("]");
  } else if (row.form == Form::axes || row.form == Form::list ||
             (row.form == Form::sizes && scanner.at("["))) {
    scanner.list("[", "]", read_one);
  } else {
    read_one();
  }
}

}  // namespace

std::vector<RuleGroup> rule_groups(Op op) {
  const RuleGroup values{"value", Attr::values};
  const RuleGroup arguments{"argument", Attr::arguments};
  if (op == Op::custom_gradient) return {{"cotangent", Attr::values}, values, arguments};
  if (op == Op::custom_jvp) return {values, arguments, {"tangent", Attr::arguments}};
  return {values, {"right", Attr::values}};
}

std::string attributes_text(const Operation& operation, const SymbolNamer& namer) {
  std::string text;
  for (const Attr name : info(operation.op).attributes) {
    const std::string piece = attribute_text(name, operation, namer);
    if (!piece.empty()) text += " " + piece;
  }
  return text;
}

void read_attributes(Operation& operation, Scanner& scanner, SizeReader& sizes) {
  std::vector<Attr> unread;
  std::ranges::copy_if(info(operation.op).attributes, std::back_inserter(unread),
                       [](Attr name) { return !info(name).text.empty(); });
  const auto comes_next = [&](Attr name) {
    return !scanner.next_word().empty() && std::ranges::count(spellings(name), scanner.next_word()) > 0;
  };
  for (auto next = std::ranges::find_if(unread, comes_next); next != unread.end();
       next = std::ranges::find_if(unread, comes_next)) {
    if (info(*next).planned)
      scanner.reject(scanner.position(), fmt::format("only the planner sets {}", scanner.next_word()));
    read_attribute(*next, operation, scanner, sizes);
    unread.erase(next);
  }
  for (const Attr name : unread) {
    if (info(name).planned) continue;
    const std::optional<std::int64_t> usual = default_of(name);
    if (!usual)
      scanner.expected(fmt::format("{}{}", fmt::join(spellings(name), " or "), is_spelt(name) ? "" : "="));
    const std::size_t position = position_of(operation.op, name);
    put(operation.ints, position, *usual);
    if (info(name).form == Form::pair) put(operation.ints, position + 1, *usual);
  }
}

}  // namespace weft::ir
