#include "ir/print.h"

#include <fmt/format.h>

#include "ir/associative.h"
#include "ir/conv.h"
#include "ir/diagnostics.h"
#include "ir/scatter.h"

namespace weft::ir {
namespace {

constexpr std::size_t comment_column = 64;

template <class Range, class Show>
std::string join(const Range& items, const Show& show) {
  std::string text;
  for (const auto& item : items) text += (text.empty() ? "" : ", ") + show(item);
  return text;
}

class Printer {
 public:
  std::string program(const Graph& graph, std::span<const Condition> conditions) {
    Names names(graph.definitions.size());
    const std::string parameters = join(
        graph.parameters, [&](Value value) { return define(names, value) + ": " + type(graph.type(value)); });
    line(0, fmt::format("program({}) -> ({}) {{", parameters, types(graph, graph.results)));
    for (const Condition& condition : conditions) line(1, "require " + to_string(condition, namer_));
    body(graph, names, 1, "return");
    line(0, "}");
    return std::move(text_);
  }

 private:
  using Names = std::vector<std::string>;  // By value, for one graph.

  void line(int depth, const std::string& code, SourceLine source = {}) {
    std::string text = std::string(2 * static_cast<std::size_t>(depth), ' ') + code;
    if (source.file != nullptr) text = fmt::format("{:{}}  // {}", text, comment_column, to_string(source));
    text_ += text + "\n";
  }

  std::string define(Names& names, Value value) { return names[value.id] = fmt::format("%{}", next_name_++); }
  std::string type(const Type& type) { return to_string(type, namer_); }
  std::string size(const Size& size) { return to_string(size, namer_); }
  std::string types(const Graph& graph, const Values& values) {
    return join(values, [&](Value value) { return type(graph.type(value)); });
  }
  static std::string list(const Names& names, const Values& values) {
    return join(values, [&](Value value) { return names[value.id]; });
  }

  void body(const Graph& graph, Names& names, int depth, std::string_view terminator) {
    for (const Node& node : graph.nodes) {
      const std::string results = join(node.results, [&](Value value) { return define(names, value); });
      const std::string head = fmt::format("{} = {}", results, info(node.op()).name);
      const std::string tail = " : " + types(graph, node.results);
      if (node.operation.regions.empty()) {
        const std::string operands = node.operands.empty() ? "" : " " + list(names, node.operands);
        line(depth, fmt::format("{}{}{}{}", head, operands, attributes(node.operation), tail),
             node.operation.origin.line);
        continue;
      }
      for (const auto& region : node.operation.regions) {
        Names inner(region->definitions.size());
        const std::string bound = bindings(node, *region, names, inner);
        const bool is_first = &region == node.operation.regions.data();
        line(depth, is_first ? head + bound + " {" : "} else {",
             is_first ? node.operation.origin.line : SourceLine{});
        body(*region, inner, depth + 1, node.op() == Op::call ? "return" : "yield");
      }
      line(depth, "}" + tail);
    }
    line(depth, fmt::format("{} {}", terminator, list(names, graph.results)));
  }

  // What the result's type does not already say.
  std::string attributes(const Operation& operation) {
    const auto& ints = operation.ints;
    const auto& sizes = operation.sizes;
    switch (operation.op) {
      case Op::full: {
        const auto literal = literal_of(operation);
        return " " + (literal ? to_string(*literal) : size(sizes[0]));
      }
      case Op::slice:
        return fmt::format(" axis={} start={}{}", ints[0], size(sizes[0]),
                           ints[1] == 1 ? "" : fmt::format(" step={}", ints[1]));
      case Op::window:
        return fmt::format(" axis={} stride={} dilation={}", ints[0], ints[1], ints[2]);
      case Op::conv: {
        const auto [slides, groups] = ConvLayout::of(operation);
        const auto& [down, across] = slides;
        return fmt::format(" stride=[{},{}] padding=[{},{}] dilation=[{},{}] groups={}", down.stride,
                           across.stride, down.padding, across.padding, down.dilation, across.dilation,
                           groups);
      }
      case Op::solve_triangular:
        return fmt::format(" {}{}", ints[0] != 0 ? "lower" : "upper", ints[1] != 0 ? " unit" : "");
      case Op::pack:
        return ints[0] != 0 ? " once" : "";
      case Op::inherit:
        return ints[0] != 0 ? " overwrites" : "";
      case Op::donate:
        return fmt::format(" result={}", ints[0]);
      case Op::tiled_matmul:
        return fmt::format(" rows={} panels={}", ints[0], ints[1]);
      case Op::transpose:
        return fmt::format(" order=[{}]", fmt::join(ints, ","));
      case Op::gather:
        return fmt::format(" axis={}{}", ints[0], ints[1] != 0 ? " from_end" : "");
      case Op::scatter:
      case Op::scatter_reduce: {
        const auto [axis, combine, include_self] = ScatterLayout::of(operation);
        return fmt::format(" axis={} {}{}", axis, name_of(combine), include_self ? "" : " without_self");
      }
      case Op::argsort:
        return fmt::format(" axis={}{}", ints[0], ints[1] != 0 ? " descending" : "");
      case Op::attention:
        return ints[0] != 0 ? " causal" : "";
      default:
        if (info(operation.op).kind != OpKind::reduction && operation.op != Op::logsumexp) {
          return ints.empty() ? "" : fmt::format(" axis={}", ints[0]);
        }
        return fmt::format(" axes=[{}]{}", fmt::join(ints, ","),
                           sizes.empty() ? "" : " block=" + size(sizes[0]));
    }
  }

  // Names the region's parameters. A captured value keeps the name that it has outside.
  std::string bindings(const Node& node, const Graph& region, const Names& outer, Names& inner) {
    const Operation& operation = node.operation;
    // A combine takes each leaf twice.
    const std::size_t twice = region.parameters.size() - node.operands.size();
    for (std::size_t i = 0; i < region.parameters.size(); ++i)
      inner[region.parameters[i].id] = outer[node.operands[i < twice ? i : i - twice].id];
    const auto group = [&](std::string_view label, int first, int count) {
      const std::string pairs =
          join(std::span(region.parameters).subspan(first, count), [&](Value parameter) {
            const std::string argument = inner[parameter.id];
            return define(inner, parameter) + " = " + argument;
          });
      return count == 0 ? "" : fmt::format(" {}({})", label, pairs);
    };
    std::string text;
    if (operation.op == Op::call) {
      for (std::size_t i = 0; i < region.symbols.size(); ++i) {
        text += fmt::format(" {}={}", namer_(region.symbols[i]), size(operation.sizes[i]));
      }
      return text + group("with", 0, static_cast<int>(node.operands.size()));
    }
    if (operation.op == Op::cond) return " " + outer[node.operands.front().id];
    if (operation.op == Op::map) return blocks(operation);
    if (operation.op == Op::associative_scan) {
      const auto [axes, reverse] = AssociativeLayout::of(operation);
      const int leaves = static_cast<int>(axes.size());
      text = fmt::format("{} axes=[{}]{}", reverse ? " reverse" : "", fmt::join(axes, ","),
                         group("left", 0, leaves));
      return text + group("right", leaves, leaves);
    }
    const LoopLayout layout = LoopLayout::of(operation);
    if (layout.reverse) text += " reverse";
    if (operation.op == Op::scan && layout.sequences == 0) {
      const std::string counter = region.symbols.empty() ? "" : namer_(region.symbols.front()) + " < ";
      text += fmt::format(" steps({}{})", counter, size(operation.sizes.front()));
    }
    if (!layout.output_axes.empty()) text += fmt::format(" stack=[{}]", fmt::join(layout.output_axes, ","));
    text += group("carry", 0, layout.carries);
    return text + group("over", layout.carries, layout.sequences);
  }

  std::string blocks(const Operation& map) {
    const MapLayout layout = MapLayout::of(map);
    std::string text;
    for (std::size_t i = 0; i < layout.axes.size(); ++i) {
      const MapLayout::Axis& axis = layout.axes[i];
      text += fmt::format(" blocks({}: {} of {}, axes=[{}])", namer_(map.regions.front()->symbols[i]),
                          size(axis.block), size(axis.extent), fmt::join(axis.in_results, ","));
    }
    return layout.lanes == 1 ? text : fmt::format("{} lanes={}x{}", text, layout.interleave, layout.lanes);
  }

  std::string text_;
  int next_name_ = 0;
  SymbolNamer namer_ = SymbolNames();
};

}  // namespace

std::string SymbolNames::operator()(const Symbol& symbol) {
  const auto [entry, is_new] = names_.try_emplace(symbol);
  if (!is_new) return entry->second;
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  std::string stem = symbol->name;
  for (char& c : stem) {
    if (!is_digit(c) && (c < 'a' || c > 'z') && (c < 'A' || c > 'Z')) c = '_';
  }
  if (stem.empty() || is_digit(stem.front())) stem.insert(0, "s");
  const int earlier = uses_[stem]++;
  return entry->second = earlier == 0 ? stem : fmt::format("{}.{}", stem, earlier);
}

std::string to_string(const Graph& graph, std::span<const Condition> conditions) {
  return Printer().program(graph, conditions);
}

}  // namespace weft::ir
