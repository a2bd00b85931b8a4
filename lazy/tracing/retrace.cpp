// WEFT_CHECK=retrace. Both traces have the same symbols, so whatever differs came from outside the arguments.
#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "ir/text/names.h"
#include "lazy/host/handles.h"
#include "lazy/tracing/frozen_function.h"

namespace weft::lazy {
namespace {

using Change = std::optional<std::string>;

std::string changed(std::string_view what, std::string_view old_value, std::string_view new_value) {
  return fmt::format("{} was {} when it was traced, and is now {}", what, old_value, new_value);
}

// By name, since a Program that the function parses has new symbols each time.
bool reads_alike(const ir::Size& a, const ir::Size& b) { return to_string(a) == to_string(b); }

Change compare_graphs(const ir::Graph& before, const ir::Graph& after);

Change compare_nodes(const ir::Node& before, const ir::Node& after) {
  const ir::Operation& a = before.operation;
  const ir::Operation& b = after.operation;
  if (a.op != b.op)
    return fmt::format("it recorded {} where it now records {}", to_string(a.origin), to_string(b.origin));
  if (a.dtype != b.dtype || a.ints != b.ints || a.sizes.size() != b.sizes.size() ||
      before.operands != after.operands)
    return fmt::format("{} now has other operands or options", to_string(b.origin));
  if (const auto was = ir::literal_of(a), is = ir::literal_of(b); was && is && was != is)
    return changed("a number in " + to_string(b.origin), to_string(*was), to_string(*is));
  // Two numbers that differ only before they are rounded to their dtype are the same.
  for (std::size_t i = ir::literal_of(a) && ir::literal_of(b) ? 1 : 0; i < a.sizes.size(); ++i) {
    if (!reads_alike(a.sizes[i], b.sizes[i]))
      return changed("a size in " + to_string(b.origin), to_string(a.sizes[i]), to_string(b.sizes[i]));
  }
  for (std::size_t i = 0; i < a.regions.size(); ++i) {
    if (Change change = compare_graphs(*a.regions[i], *b.regions[i])) return change;
  }
  return std::nullopt;
}

Change compare_graphs(const ir::Graph& before, const ir::Graph& after) {
  const std::size_t common = std::min(before.nodes.size(), after.nodes.size());
  for (std::size_t i = 0; i < common; ++i) {
    if (Change change = compare_nodes(before.nodes[i], after.nodes[i])) return change;
  }
  if (after.nodes.size() > common)
    return "it now also records " + to_string(after.nodes[common].operation.origin);
  if (before.nodes.size() > common)
    return "it no longer records " + to_string(before.nodes[common].operation.origin);
  if (before.parameters != after.parameters || before.results != after.results)
    return "it now returns other tensors";
  return std::nullopt;
}

// The first op that uses `value`, inside loops and branches too.
const ir::Operation* first_reader(const ir::Graph& graph, ir::Value value) {
  for (const ir::Node& node : graph.nodes) {
    const auto position = std::ranges::find(node.operands, value) - node.operands.begin();
    if (position == std::ssize(node.operands)) continue;
    if (!ir::is_loop(node.op()) && node.op() != ir::Op::cond) return &node.operation;
    for (const auto& region : node.operation.regions) {
      if (const ir::Operation* inner = first_reader(*region, region->parameters[position])) return inner;
    }
    return &node.operation;
  }
  return nullptr;
}

Change compare_captures(const Tensor& before, const Tensor& after, const ir::Operation* reader) {
  if (Access::node(before) == Access::node(after)) return std::nullopt;
  if (const auto was = function_behind(before), is = function_behind(after);
      was && is && was->prints && is->prints)
    return was->label == is->label
               ? Change()
               : changed("the format of a debug_print", ir::quote(was->label), ir::quote(is->label));
  const std::string role =
      reader != nullptr ? fmt::format("that {} reads", to_string(reader->origin)) : "that it returns";
  const ir::Type& type = type_of(before);
  const auto current = [](ir::Type actual) {
    for (ir::Size& size : actual.shape) size = size.value();
    return to_string(actual);
  };
  if (current(type) != current(type_of(after)))
    return changed("the tensor " + role, current(type), current(type_of(after)));

  const jit::Buffer was = host_buffer(before);
  const jit::Buffer is = host_buffer(after);
  const std::int64_t width = ir::byte_width(type.dtype);
  for (std::int64_t offset = 0; offset < was.bytes; offset += width) {
    if (std::memcmp(was.memory.get() + offset, is.memory.get() + offset, width) == 0) continue;
    return changed(fmt::format("element {} of the {} {}", offset / width, current(type), role),
                   to_string(ir::Literal::load(was.memory.get() + offset, type.dtype)),
                   to_string(ir::Literal::load(is.memory.get() + offset, type.dtype)));
  }
  return std::nullopt;
}

// Tensors are results of the graph, which has been compared.
std::string spell_returned(const detail::Leaves& leaves) {
  std::string text;
  for (const detail::Leaf& leaf : leaves) {
    const Scalar* number = std::get_if<Scalar>(&leaf);
    if (std::holds_alternative<Tensor>(leaf) || (number != nullptr && Access::computed(*number))) continue;
    const ir::Size& bits = number != nullptr ? Access::bits(*number) : std::get<Dim>(leaf).expression();
    const bool is_float = number != nullptr && ir::is_float(number->dtype()) && bits.is_constant();
    text += (text.empty() ? "" : ", ") +
            (is_float ? to_string(ir::Literal{f64, bits.constant()}) : to_string(bits));
  }
  return text;
}

std::string spell_guards(const jit::Pattern& pattern) {
  std::string text;
  for (const ir::Condition& guard : pattern.guards) text += (text.empty() ? "" : " and ") + to_string(guard);
  return text.empty() ? "nothing" : text;
}

}  // namespace

std::optional<std::string> FrozenFunction::find_stale(const detail::TraceCache::Function& function,
                                                      const detail::Leaves& arguments,
                                                      SourceLine line) const {
  jit::Pattern pattern{pattern_.sizes, pattern_.dtypes};
  const FrozenFunction fresh(function, arguments, pattern, line);
  if (Change change = compare_graphs(*graph_, *fresh.graph_)) return change;
  const std::span<const ir::Value> captured = std::span(graph_->parameters).last(captures_.size());
  for (std::size_t i = 0; i < captures_.size(); ++i) {
    const ir::Operation* reader = first_reader(*fresh.graph_, captured[i]);
    if (Change change = compare_captures(captures_[i], fresh.captures_[i], reader)) return change;
  }
  if (const std::string was = spell_returned(result_.leaves), is = spell_returned(fresh.result_.leaves);
      was != is)
    return changed("what it returns beside tensors", was, is);
  if (const std::string was = spell_guards(pattern_), is = spell_guards(pattern); was != is)
    return changed("what it assumes of its sizes", was, is);
  return std::nullopt;
}

}  // namespace weft::lazy
