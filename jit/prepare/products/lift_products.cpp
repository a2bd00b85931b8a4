#include <algorithm>

#include "ir/index.h"
#include "ir/region_edit.h"
#include "jit/prepare/passes.h"

namespace weft::jit {
namespace {

using ir::Op;
using ir::Value;

// A smaller matrix stays in registers, where a step pays nothing to read it again.
constexpr double least_lifted_elements = 17 * 17;
// The products of all steps are stored, so they must not dwarf the sequence that they are made from.
constexpr double most_lifted_growth = 16;

// A value of the body as it is outside the loop: the same, or with a new axis 0 for the steps.
struct Outside {
  Value value;
  bool has_steps = false;
};

// Applies one node of a body to all steps at once.
class AllSteps {
 public:
  AllSteps(ir::Builder& builder, const ir::Size& steps, const ir::Node& node, const ir::Type& result,
           std::vector<Outside> operands)
      : builder_(builder),
        steps_(steps),
        operation_(node.operation),
        rank_(result.rank()),
        operands_(std::move(operands)) {}

  // Nothing if the op has no such form.
  std::optional<Value> apply() && {
    const Value first = operands_.front().value;
    switch (operation_.op) {
      case Op::matmul:
        return product();
      case Op::reshape:
      case Op::broadcast_to:
        operation_.sizes.insert(operation_.sizes.begin(), steps_);
        return builder_.apply(operation_, {operation_.op == Op::reshape ? first : aligned(0)});
      case Op::transpose:
        operation_.ints.insert(operation_.ints.begin(), -1);
        return with_axes_shifted(operation_.ints.size(), {first});
      case Op::flip:
      case Op::slice:
        return with_axes_shifted(1, {first});
      default:
        break;
    }
    if (ir::info(operation_.op).kind == ir::OpKind::reduction)
      return with_axes_shifted(operation_.ints.size(), {first});
    const bool gathers = operation_.op == Op::gather;
    if (ir::info(operation_.op).kind != ir::OpKind::elementwise && !gathers) return std::nullopt;
    ir::Values all;
    for (std::size_t i = 0; i < operands_.size(); ++i) all.push_back(aligned(i));
    return with_axes_shifted(gathers ? 1 : 0, std::move(all));
  }

 private:
  // The operand with an axis for the steps, and as many more as the result has.
  Value aligned(std::size_t operand) {
    ir::Shape shape = builder_.type(operands_[operand].value).shape;
    shape.insert(shape.begin() + (operands_[operand].has_steps ? 1 : 0), rank_ + 1 - shape.size(), 1);
    return builder_.reshape(operands_[operand].value, std::move(shape));
  }

  Value with_axes_shifted(std::size_t count, ir::Values operands) {
    for (std::int64_t& axis : std::span(operation_.ints).first(count)) ++axis;
    return builder_.apply(operation_, std::move(operands));
  }

  // The steps join the rows, so the matrix that they share goes on the right.
  std::optional<Value> product() {
    if (operands_[0].has_steps == operands_[1].has_steps) return std::nullopt;
    const bool swapped = operands_[1].has_steps;
    const auto oriented = [&](Value matrix) { return swapped ? builder_.matrix_transpose(matrix) : matrix; };
    const Value shared = oriented(operands_[swapped ? 0 : 1].value);
    const ir::Shape shape = builder_.type(shared).shape;
    const double depth = ir::nominal(shape[shape.size() - 2]);
    const double columns = ir::nominal(shape.back());
    if (depth * columns < least_lifted_elements || columns > most_lifted_growth * depth) return std::nullopt;
    return oriented(builder_.apply(Op::matmul, {oriented(aligned(swapped ? 1 : 0)), shared}));
  }

  ir::Builder& builder_;
  const ir::Size& steps_;
  ir::Operation operation_;
  std::size_t rank_;
  std::vector<Outside> operands_;
};

ir::Values lift(const ir::Site& site) {
  if (site.operation.op != Op::scan) return site.keep();
  ir::RegionEdit edit(site);
  const ir::Graph& body = *site.operation.regions.front();
  if (std::ranges::count(body.nodes, Op::matmul, &ir::Node::op) == 0) return site.keep();
  const ir::LoopLayout layout = ir::LoopLayout::of(site.operation);

  std::vector<Outside> outside(body.definitions.size());
  for (int i = layout.carries; i < std::ssize(body.parameters); ++i)
    outside[body.parameters[i].id] = {site.operands[i], i < layout.carries + layout.sequences};
  for (const ir::Node& node : body.nodes) {
    std::vector<Outside> operands;
    for (const Value operand : node.operands) operands.push_back(outside[operand.id]);
    if (std::ranges::count(operands, Value{}, &Outside::value) > 0) continue;
    site.builder.set_origin(node.operation.origin);
    if (std::ranges::any_of(operands, &Outside::has_steps)) {
      const auto lifted = AllSteps(site.builder, site.operation.sizes.front(), node, body.type(node.result()),
                                   std::move(operands))
                              .apply();
      if (!lifted) continue;
      outside[node.result().id] = {*lifted, true};
      edit.offer(body, node.result(), *lifted, ir::RegionEdit::Passing::sequence);
      if (node.op() == Op::matmul) edit.take(body, node.result());
    } else if (node.kind() != ir::OpKind::control && !ir::may_fail(body, node)) {
      ir::Values same(operands.size());
      std::ranges::transform(operands, same.begin(), &Outside::value);
      outside[node.result().id] = {site.builder.apply(node.operation, std::move(same))};
      edit.offer(body, node.result(), outside[node.result().id].value);
    }
  }
  return std::move(edit).finish();
}

}  // namespace

ir::Graph lift_products(const ir::Graph& graph, ir::Guards& guards) {
  return ir::rewrite(graph, guards, ir::Rule(lift));
}

}  // namespace weft::jit
