#include "ir/verify.h"

#include "ir/associative.h"
#include "ir/diagnostics.h"
#include "ir/scatter.h"
#include "ir/size/assumptions.h"
#include "ir/special/functions.h"

namespace weft::ir {
namespace {

void verify_count(Op op, std::ptrdiff_t count) {
  const int fixed = info(op).operands;
  if (fixed >= 0 && count != fixed)
    fail<ValueError>("takes {} operand{}, not {}", fixed, fixed == 1 ? "" : "s", count);
  if (op == Op::attention && count != 4 && count != 5)
    fail<ValueError>("takes 4 or 5 operands, not {}", count);
  if (fixed < 0 && count == 0 && op != Op::scan) fail<ValueError>("takes at least one operand");
}

const Size& extent_along(const Type& type, std::int64_t axis) {
  if (axis >= type.rank()) fail<ShapeError>("{} has no axis {}", to_string(type), axis);
  return type.shape[axis];
}

void verify_filled(const Type& type, std::int64_t axis, Assumptions& assumptions) {
  if (!assumptions.at_most(1, extent_along(type, axis)))
    fail<ShapeError>("axis {} of {} is empty", axis, to_string(type));
}

void verify_scatter(const Operation& scatter, const Type& self) {
  const auto [axis, combine, include_self, any_order, sorted] = ScatterLayout::of(scatter);
  if (any_order && combine == Combine::overwrite) fail<ValueError>("an overwrite depends on its order");
  if (scatter.op == Op::scatter && (combine == Combine::mean || !include_self))
    fail<ValueError>("only scatter_reduce takes mean and without_self");
  if (scatter.op == Op::scatter && combine != Combine::overwrite && is_half(self.dtype))
    fail<TypeError>("only scatter_reduce takes the {} of {}", name_of(combine), name(self.dtype));
  if (scatter.op == Op::scatter_reduce && combine == Combine::overwrite)
    fail<ValueError>("only scatter takes overwrite");
  if (combine != Combine::overwrite && !contains(info(folding_op(combine)).domain, self.dtype))
    fail<TypeError>("{} is not defined for {}", name_of(combine), to_string(self));
}

void verify_scan(const Operation& scan, OperandTypes operands, Assumptions& assumptions) {
  const LoopLayout layout = LoopLayout::of(scan);
  for (const Type* sequence : operands.subspan(layout.carries, layout.sequences)) extent_along(*sequence, 0);
  if (!scan.has(Attr::steps)) fail<ValueError>("needs over(...) or steps(...) to count its steps by");
  if (!assumptions.at_most(0, scan.steps()))
    fail<ShapeError>("cannot take {} steps", to_string(scan.steps()));
}

void verify_leaves(const Operation& scan, OperandTypes leaves) {
  const std::vector<int> axes = AssociativeLayout::of(scan).axes;
  if (axes.size() != leaves.size())
    fail<ValueError>("needs an axis for each leaf, but has {} for {}", axes.size(), leaves.size());
  for (std::size_t i = 0; i < axes.size(); ++i) extent_along(*leaves[i], axes[i]);
}

}  // namespace

void verify_operands(const Operation& operation, OperandTypes operands, Assumptions& assumptions) {
  verify_count(operation.op, std::ssize(operands));
  if (is_special(operation.op)) check_order(operation);
  switch (operation.op) {
    case Op::iota:
      if (operation.sizes.size() != 1)
        fail<ShapeError>("gives a vector, not rank {}", operation.sizes.size());
      break;
    case Op::argmin:
    case Op::argmax:
      verify_filled(*operands[0], operation.axis(), assumptions);
      break;
    case Op::conv:
      for (const int axis : {2, 3}) verify_filled(*operands[0], axis, assumptions);
      break;
    case Op::threefry:
      if (operands[0]->dtype != u64) fail<TypeError>("takes u64, not {}", to_string(*operands[0]));
      break;
    case Op::scatter:
    case Op::scatter_reduce:
      verify_scatter(operation, *operands[0]);
      break;
    case Op::scan:
      verify_scan(operation, operands, assumptions);
      break;
    case Op::associative_scan:
      verify_leaves(operation, operands);
      break;
    default:
      break;
  }
}

void verify(const Graph& graph) {
  std::vector<bool> defined(graph.definitions.size());
  const auto in_range = [&](Value value) { return value.id >= 0 && value.id < std::ssize(defined); };
  const auto define = [&](Value value, const Node* producer) {
    ensure(in_range(value) && !defined[value.id], "a value is defined twice");
    ensure(graph.producer(value) == producer, "a value names the wrong producer");
    defined[value.id] = true;
  };
  const auto use = [&](Value value) {
    ensure(in_range(value) && defined[value.id], "a value is used before it is defined");
    return &graph.type(value);
  };

  Guards guards;
  for (const Value parameter : graph.parameters) define(parameter, nullptr);
  for (const Node& node : graph.nodes) {
    std::vector<const Type*> operands;
    for (const Value operand : node.operands) operands.push_back(use(operand));
    for (const auto& region : node.operation.regions) verify(*region);
    const std::vector<Type> types = infer(node.operation, operands, guards);
    ensure(types.size() == node.results.size(), "a node has the wrong number of results");
    for (std::size_t i = 0; i < types.size(); ++i) {
      define(node.results[i], &node);
      const Type& stated = graph.type(node.results[i]);
      ensure(stated.dtype == types[i].dtype && same_shape(stated.shape, types[i].shape, guards),
             "a value does not have the type that its op gives");
    }
  }
  for (const Value result : graph.results) use(result);
}

}  // namespace weft::ir
