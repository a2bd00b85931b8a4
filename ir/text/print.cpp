#include "ir/text/print.h"

#include <fmt/format.h>

#include <set>

#include "ir/diagnostics.h"
#include "ir/external.h"
#include "ir/float_mode.h"
#include "ir/host_call.h"
#include "ir/ports.h"
#include "ir/text/attributes.h"
#include "ir/text/elements.h"
#include "ir/text/module.h"
#include "ir/text/names.h"

namespace weft::ir {
namespace {

constexpr std::size_t comment_column = 64;
constexpr std::int64_t elements_in_a_line = 8;

template <class Range, class Show>
std::string join(const Range& items, const Show& show) {
  std::string text;
  for (const auto& item : items) text += (text.empty() ? "" : ", ") + show(item);
  return text;
}

class Printer {
 public:
  std::string program(const Module& module) {
    const Graph& graph = module.graph;
    own_file_ = module.file;
    Names names(graph.definitions.size());
    for (std::size_t i = 0; i < module.inputs.size(); ++i)
      input_names_.insert(names[graph.parameters[i].id] = spell_value(module.inputs[i]));
    const std::string inputs = declarations(graph, module.inputs, graph.parameters);
    const std::string outputs = declarations(graph, module.outputs, graph.results);
    line(0, fmt::format("weft {}", format_version));
    line(0, fmt::format("program({}) -> ({}) {{", inputs, outputs));
    for (const Condition& condition : module.requirements) line(1, "require " + to_string(condition, namer_));
    for (std::size_t i = 0; i < module.constants.size(); ++i) {
      const Value value = graph.parameters[module.inputs.size() + i];
      constant(define(names, value), module.constants[i], graph.type(value));
    }
    body(graph, names, 1, "return");
    line(0, "}");
    return std::move(text_);
  }

 private:
  using Names = std::vector<std::string>;  // By value, for one graph.

  void line(int depth, const std::string& code, SourceLine source = {}) {
    std::string text = std::string(2 * static_cast<std::size_t>(depth), ' ') + code;
    if (source.file != nullptr && source.file != own_file_)
      text = fmt::format("{:{}}  // {}", text, comment_column, spell_source(source));
    text_ += text + "\n";
  }

  std::string define(Names& names, Value value) {
    std::string& name = names[value.id];
    name = fmt::format("%{}", next_name_++);
    while (input_names_.contains(name)) name = fmt::format("%{}", next_name_++);
    return name;
  }

  std::string type(const Type& type) { return to_string(type, namer_); }
  std::string size(const Size& size) { return to_string(size, namer_); }
  std::string types(const Graph& graph, const Values& values) {
    return join(values, [&](Value value) { return type(graph.type(value)); });
  }
  static std::string list(const Names& names, const Values& values) {
    return join(values, [&](Value value) { return names[value.id]; });
  }

  std::string declarations(const Graph& graph, const std::vector<std::string>& names, const Values& values) {
    auto value = values.begin();
    return join(names, [&](const std::string& name) {
      return spell_value(name) + ": " + type(graph.type(*value++));
    });
  }

  void constant(const std::string& name, const Constant& constant, const Type& whole) {
    if (const auto& function = constant.function) {
      line(1, fmt::format("{} = constant {} {} : {}", name, function->prints ? "print" : "function",
                          quote(function->text), type(whole)));
      return;
    }
    if (!constant.key.empty()) {
      line(1, fmt::format("{} = constant {} : {}", name, quote(constant.key), type(whole)));
      return;
    }
    const std::int64_t count = whole.elements().constant();
    const bool wraps = count > elements_in_a_line;
    text_ += fmt::format("  {} = constant [", name);
    for (std::int64_t i = 0; i < count; ++i) {
      if (i > 0) text_ += ',';
      text_ += wraps && i % elements_in_a_line == 0 ? "\n    " : i > 0 ? " " : "";
      text_ += element_text(constant.elements.get() + i * byte_width(whole.dtype), whole.dtype);
    }
    line(0, fmt::format("{}] : {}", wraps ? "\n  " : "", type(whole)));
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
    line(depth,
         fmt::format("{}{}{}", terminator, graph.results.empty() ? "" : " ", list(names, graph.results)));
  }

  std::string attributes(const Operation& operation) {
    if (operation.external && op_of(operation) == Op::host_call)
      return " for host_call" + attributes(replaced_by(operation));
    if (operation.external)
      return fmt::format(" {} for {}{}", quote(operation.external->name), info(op_of(operation)).name,
                         attributes(replaced_by(operation)));
    if (operation.op == Op::host_call)
      return " " + quote(HostCallLayout::of(operation).name) + attributes_text(operation, namer_);
    if (operation.op != Op::full) return attributes_text(operation, namer_);
    const auto literal = literal_of(operation);
    return " " + (literal ? element_text(*literal) : size(operation.bits()));
  }

  // Names the region's parameters. A captured value keeps the name that it has outside.
  std::string bindings(const Node& node, const Graph& region, const Names& outer, Names& inner) {
    const Operation& operation = node.operation;
    set_items(region.parameters, for_parameters(operation, items_of(node.operands, outer)), inner);
    const auto group = [&](std::string_view label, int first, int count) {
      const std::string pairs =
          join(std::span(region.parameters).subspan(first, count), [&](Value parameter) {
            const std::string argument = inner[parameter.id];
            return define(inner, parameter) + " = " + argument;
          });
      return count == 0 ? "" : fmt::format(" {}({})", label, pairs);
    };
    std::string text = attributes(operation);
    if (operation.op == Op::call) {
      for (std::size_t i = 0; i < region.symbols.size(); ++i) {
        text += fmt::format(" {}={}", namer_(region.symbols[i]), size(operation.sizes[i]));
      }
      return text + group("with", 0, static_cast<int>(node.operands.size()));
    }
    if (operation.op == Op::cond) return " " + outer[node.operands.front().id] + text;
    if (operation.op == Op::map) return blocks(operation);
    if (operation.op == Op::associative_scan) {
      const auto leaves = fed_back(operation);
      text += group("left", 0, leaves);
      return text + group("right", leaves, leaves);
    }
    if (holds_rule(operation.op)) {
      for (int first = 0; const RuleGroup& part : rule_groups(operation.op)) {
        const auto count = static_cast<int>(operation.ints[position_of(operation.op, part.count)]);
        text += group(part.label, std::exchange(first, first + count), count);
      }
      return text;
    }
    const LoopLayout layout = LoopLayout::of(operation);
    if (operation.op == Op::scan && layout.sequences == 0) {
      const std::string counter = region.symbols.empty() ? "" : namer_(region.symbols.front()) + " < ";
      text += fmt::format(" steps({}{})", counter, size(operation.steps()));
    }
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
  const char* own_file_ = nullptr;
  std::set<std::string> input_names_;
  int next_name_ = 0;
  SymbolNamer namer_ = SymbolNames();
};

}  // namespace

std::string SymbolNames::operator()(const Symbol& symbol) {
  const auto [entry, is_new] = names_.try_emplace(symbol);
  if (!is_new) return entry->second;
  std::string name = symbol->name;
  int& uses = uses_[name];
  // A numbered name may be another symbol's own.
  while (uses > 0 && uses_[name] > 0) name = fmt::format("{}.{}", symbol->name, uses++);
  uses_[name] = std::max(uses_[name], 1);
  return entry->second = spell_symbol(name);
}

std::string to_string(const Module& module) {
  const DefaultFloatMode ieee;
  return Printer().program(module);
}

std::vector<std::string> default_names(const Graph& graph) {
  std::vector<std::string> names;
  names.reserve(graph.parameters.size() + graph.results.size());
  for (std::size_t i = 0; i < graph.parameters.size(); ++i) names.push_back(fmt::format("%{}", i));
  for (std::size_t i = 0; i < graph.results.size(); ++i) names.push_back(fmt::format("out{}", i));
  return names;
}

std::string to_string(const Graph& graph, std::span<const Condition> conditions,
                      std::span<const std::string> names) {
  const std::vector<std::string> all =
      names.empty() ? default_names(graph) : std::vector(names.begin(), names.end());
  const auto outputs = all.begin() + std::ssize(graph.parameters);
  return to_string(Module{.graph = graph,
                          .inputs = {all.begin(), outputs},
                          .outputs = {outputs, all.end()},
                          .requirements = {conditions.begin(), conditions.end()}});
}

}  // namespace weft::ir
