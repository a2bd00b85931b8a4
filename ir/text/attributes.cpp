#include "ir/text/attributes.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "ir/scatter.h"
#include "ir/text/module.h"

namespace weft::ir {
namespace {

// One attribute, and where an Operation keeps it.
struct Attribute {
  enum class Form : std::uint8_t {
    integer,  // name=1, in ints[index].
    pair,     // name=[1,2], in ints[index] and in that of the next Slide.
    list,     // name=[0,1,2], in all the ints from index on.
    size,     // name=n+1, in sizes[index].
    word,     // One of `words`, whose position is in ints[index]. An empty one is the default.
  };
  Form form;
  std::string_view name;
  std::size_t index;
  std::int64_t least = 0;
  std::int64_t most = text_limits::rank - 1;
  std::optional<std::int64_t> usual{};  // The default, without which it must be given.
  std::vector<std::string_view> words{};
  bool planner_only = false;  // It is printed where the operation has it, and never read.
};
using Attributes = std::vector<Attribute>;
using Form = Attribute::Form;

constexpr std::size_t ints_of_a_slide = 3;
constexpr std::int64_t largest_int = std::numeric_limits<std::int32_t>::max();

Attribute axis_list(std::string_view name, std::size_t index = 0) { return {Form::list, name, index}; }

Attribute size_attribute(std::string_view name, std::size_t index) { return {Form::size, name, index}; }

Attribute positive(std::string_view name, std::size_t index) {
  return {Form::integer, name, index, 1, std::numeric_limits<std::int64_t>::max(), 1};
}

Attribute slide_pair(std::string_view name, std::size_t index, std::int64_t least) {
  return {Form::pair, name, index, least, largest_int, least};
}

Attribute one_of(std::size_t index, std::vector<std::string_view> words) {
  Attribute attribute{.form = Form::word, .name = {}, .index = index, .words = std::move(words)};
  if (const auto blank = std::ranges::find(attribute.words, ""); blank != attribute.words.end())
    attribute.usual = blank - attribute.words.begin();
  return attribute;
}

Attribute flag(std::string_view word, std::size_t index) { return one_of(index, {"", word}); }

Attribute planned(Attribute attribute) {
  attribute.planner_only = true;
  return attribute;
}

Attribute combine_word() {
  std::vector<std::string_view> words;
  for (int i = 0; i <= static_cast<int>(Combine::mean); ++i)
    words.push_back(name_of(static_cast<Combine>(i)));
  return one_of(1, std::move(words));
}

Attributes attributes_of(Op op) {
  const Attribute axis{Form::integer, "axis", 0};
  switch (op) {
    case Op::transpose:
      return {axis_list("order")};
    case Op::flip:
    case Op::update_slice:
    case Op::concatenate:
    case Op::softmax:
    case Op::log_softmax:
    case Op::argmin:
    case Op::argmax:
    case Op::assemble:
      return {axis};
    case Op::slice:
      return {axis, size_attribute("start", 0), size_attribute("length", 1), positive("step", 1)};
    case Op::window:
      return {axis, size_attribute("length", 0), positive("stride", 1), positive("dilation", 2)};
    case Op::dynamic_slice:
      return {axis, size_attribute("length", 0)};
    case Op::gather:
      return {axis, flag("from_end", 1)};
    case Op::scatter:
    case Op::scatter_reduce:
      return {axis, combine_word(), one_of(2, {"without_self", ""}), flag("any_order", 3),
              planned(flag("sorted", 4))};
    case Op::argsort:
      return {axis, size_attribute("length", 0), flag("descending", 1)};
    case Op::reduce_sum:
    case Op::reduce_prod:
    case Op::reduce_min:
    case Op::reduce_max:
    case Op::any_item:
    case Op::logsumexp:
      return {axis_list("axes"), planned(size_attribute("block", 0))};
    case Op::conv:
    case Op::tiled_conv:
      return {slide_pair("stride", 0, 1), slide_pair("padding", 1, 0), slide_pair("dilation", 2, 1),
              positive("groups", 6)};
    case Op::scan:
      return {flag("reverse", 2), flag("checkpoint", 3), planned(axis_list("stack", 4))};
    case Op::associative_scan:
      return {flag("reverse", 0), axis_list("axes", 1)};
    case Op::attention:
      return {flag("causal", 0)};
    case Op::solve_triangular:
      return {one_of(0, {"upper", "lower"}), flag("unit", 1)};
    case Op::pack:
      return {flag("once", 0)};
    case Op::donate:
      return {{Form::integer, "result", 0}};
    case Op::tiled_matmul:
      return {{Form::integer, "rows", 0}, {Form::integer, "panels", 1}};
    case Op::inherit:
      return {flag("overwrites", 0)};
    default:
      return {};
  }
}

// Empty at the default.
std::string attribute_text(const Attribute& attribute, const Operation& operation, const SymbolNamer& namer) {
  const std::string_view name = attribute.name;
  if (attribute.form == Form::size) {
    if (attribute.index >= operation.sizes.size()) return {};
    return fmt::format("{}={}", name, to_string(operation.sizes[attribute.index], namer));
  }
  const auto ints = std::span(operation.ints).subspan(attribute.index);
  if (ints.empty() && attribute.planner_only) return {};
  if (attribute.form == Form::list) return fmt::format("{}=[{}]", name, fmt::join(ints, ","));
  if (attribute.form == Form::word) return std::string(attribute.words[ints[0]]);
  if (attribute.form == Form::integer)
    return ints[0] == attribute.usual ? "" : fmt::format("{}={}", name, ints[0]);
  const bool is_usual = ints[0] == attribute.usual && ints[ints_of_a_slide] == attribute.usual;
  return is_usual ? "" : fmt::format("{}=[{},{}]", name, ints[0], ints[ints_of_a_slide]);
}

template <class T>
void put(std::vector<T>& values, std::size_t index, T value) {
  values.resize(std::max(values.size(), index + 1));
  values[index] = std::move(value);
}

void read_attribute(const Attribute& attribute, Operation& operation, Scanner& scanner, SizeReader& sizes) {
  const std::string word = scanner.name("an attribute");
  if (attribute.form == Form::word) {
    put<std::int64_t>(operation.ints, attribute.index,
                      std::ranges::find(attribute.words, word) - attribute.words.begin());
    return;
  }
  scanner.expect("=");
  const auto read_into = [&](std::size_t index) {
    put(operation.ints, index, scanner.integer(attribute.least, attribute.most));
  };
  if (attribute.form == Form::size) {
    put(operation.sizes, attribute.index, sizes.size());
  } else if (attribute.form == Form::integer) {
    read_into(attribute.index);
  } else if (attribute.form == Form::list) {
    std::size_t next = attribute.index;
    scanner.list("[", "]", [&] { read_into(next++); });
  } else {
    scanner.expect("[");
    read_into(attribute.index);
    scanner.expect(",");
    read_into(attribute.index + ints_of_a_slide);
    scanner.expect("]");
  }
}

}  // namespace

std::string attributes_text(const Operation& operation, const SymbolNamer& namer) {
  std::string text;
  for (const Attribute& attribute : attributes_of(operation.op)) {
    const std::string piece = attribute_text(attribute, operation, namer);
    if (!piece.empty()) text += " " + piece;
  }
  return text;
}

void read_attributes(Operation& operation, Scanner& scanner, SizeReader& sizes) {
  Attributes unread = attributes_of(operation.op);
  const auto comes_next = [&](const Attribute& attribute) {
    const std::string_view word = scanner.next_word();
    return !word.empty() && (word == attribute.name || std::ranges::count(attribute.words, word) > 0);
  };
  for (auto next = std::ranges::find_if(unread, comes_next); next != unread.end();
       next = std::ranges::find_if(unread, comes_next)) {
    if (next->planner_only)
      scanner.reject(scanner.position(), fmt::format("only the planner sets {}", next->name));
    read_attribute(*next, operation, scanner, sizes);
    unread.erase(next);
  }
  for (const Attribute& attribute : unread) {
    if (attribute.planner_only) continue;
    if (!attribute.usual) {
      scanner.expected(attribute.form == Form::word ? fmt::format("{}", fmt::join(attribute.words, " or "))
                                                    : fmt::format("{}=", attribute.name));
    }
    put(operation.ints, attribute.index, *attribute.usual);
    if (attribute.form == Form::pair)
      put(operation.ints, attribute.index + ints_of_a_slide, *attribute.usual);
  }
}

}  // namespace weft::ir
