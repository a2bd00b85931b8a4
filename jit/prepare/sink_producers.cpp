#include <algorithm>
#include <map>
#include <ranges>

#include "ir/builder.h"
#include "ir/index.h"
#include "jit/prepare/passes.h"

namespace weft::jit {
namespace {

using ir::Value;

// In elements. A narrower step would leave lanes idle that the op fills when it runs over all steps at once.
constexpr double narrowest_sunk_step = 16;

class Sinking {
 public:
  Sinking(const ir::Site& scan, const ir::Graph& old_graph, const std::vector<int>& old_uses)
      : site_(scan),
        outer_(scan.builder.graph()),
        layout_(ir::LoopLayout::of(scan.operation)),
        body_(scan.builder.guards()) {
    struct Uses {
      int count = 0;
      Value renamed;
    };
    // By value of the old graph, from the scan backwards, so that its uses are all counted when it is judged.
    std::map<Value, Uses, std::greater<>> uses;
    const auto use = [&](Value old_value, Value renamed) {
      uses[old_value] = {uses[old_value].count + 1, renamed};
    };
    for (int i = layout_.carries; i < layout_.carries + layout_.sequences; ++i)
      use(scan.old_node.operands[i], scan.operands[i]);
    for (const auto& [old_value, found] : uses) {
      const ir::Node* node = outer_.producer(found.renamed);
      if (found.count < old_uses[old_value.id] || node == nullptr || !gains_by_sinking(*node)) continue;
      sunk_.push_back(node);
      for (std::size_t i = 0; i < node->operands.size(); ++i) {
        if (has_steps(*node, node->operands[i]))
          use(old_graph.producer(old_value)->operands[i], node->operands[i]);
      }
    }
  }

  ir::Values run() && {
    if (sunk_.empty()) return site_.keep();
    for (const ir::Node* node : sunk_ | std::views::reverse) sink(*node);
    ir::Values arguments;
    for (int i = 0; i < std::ssize(site_.operands); ++i) {
      const bool is_carry = i < layout_.carries;
      const Value operand = site_.operands[i];
      arguments.push_back(!is_carry && i < layout_.carries + layout_.sequences
                              ? element_of(operand)
                              : pass(is_carry ? carries_ : captures_, operand, outer_.type(operand)));
    }
    ir::Values results = ir::replay(body_, *site_.operation.regions.front(), arguments);
    ir::Graph body = std::move(body_).finish(std::move(results));
    body.parameters.clear();
    ir::Values operands;
    for (const Passed* group : {&carries_, &sequences_, &captures_}) {
      for (const auto& [operand, parameter] : *group) {
        operands.push_back(operand);
        body.parameters.push_back(parameter);
      }
    }
    layout_.sequences = static_cast<int>(sequences_.size());
    return site_.builder.add(layout_.replace(site_.operation, std::move(body)), std::move(operands));
  }

 private:
  using Passed = std::vector<std::pair<Value, Value>>;  // Operands, each with its parameter.

  static ir::Type one_step_of(ir::Type type) {
    type.shape.erase(type.shape.begin());
    return type;
  }

  [[nodiscard]] bool gains_by_sinking(const ir::Node& node) const {
    return node.kind() == ir::OpKind::elementwise &&
           (ir::info(node.op()).cost <= 1 ||
            ir::nominal(one_step_of(outer_.type(node.result())).elements()) >= narrowest_sunk_step);
  }

  // Whether `operand` has the axis of the steps, and is not broadcast along it.
  [[nodiscard]] bool has_steps(const ir::Node& node, Value operand) const {
    const ir::Shape& whole = outer_.type(node.result()).shape;
    const ir::Shape& own = outer_.type(operand).shape;
    return own.size() == whole.size() && own.front() == whole.front();
  }

  Value pass(Passed& group, Value operand, ir::Type type) {
    return group.emplace_back(operand, body_.parameter(std::move(type))).second;
  }

  Value element_of(Value sequence) {
    if (!elements_.contains(sequence))
      elements_[sequence] = pass(sequences_, sequence, one_step_of(outer_.type(sequence)));
    return elements_[sequence];
  }

  void sink(const ir::Node& node) {
    body_.set_origin(node.operation.origin);
    ir::Values operands;
    for (const Value operand : node.operands) {
      const ir::Type& type = outer_.type(operand);
      if (has_steps(node, operand)) {
        operands.push_back(element_of(operand));
      } else {
        const Value captured = pass(captures_, operand, type);
        const bool has_unit_axis = type.rank() == outer_.type(node.result()).rank();
        operands.push_back(has_unit_axis ? body_.reshape(captured, one_step_of(type).shape) : captured);
      }
    }
    elements_[node.result()] = body_.apply(node.operation, std::move(operands));
  }

  const ir::Site& site_;
  const ir::Graph& outer_;
  ir::LoopLayout layout_;
  ir::Builder body_;
  std::vector<const ir::Node*> sunk_;  // Each before those that it reads.
  std::map<Value, Value> elements_;    // For each sequence, its element in the body.
  Passed carries_;
  Passed sequences_;
  Passed captures_;
};

}  // namespace

ir::Graph sink_producers(const ir::Graph& graph, ir::Guards& guards) {
  return ir::rewrite(graph, guards, ir::RuleFactory([](const ir::Graph& old_graph) {
                       return [&old_graph, uses = old_graph.use_counts()](const ir::Site& site) {
                         return site.operation.op == ir::Op::scan ? Sinking(site, old_graph, uses).run()
                                                                  : site.keep();
                       };
                     }));
}

}  // namespace weft::jit
