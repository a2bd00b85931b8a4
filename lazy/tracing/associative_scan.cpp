// Turns a combine over trees, of slices or of single elements, into one Op::associative_scan.
#include <weft/prefix.h>

#include <algorithm>

#include "ir/associative.h"
#include "ir/builder.h"
#include "ir/infer.h"
#include "lazy/record.h"
#include "lazy/tracing/agreement.h"
#include "lazy/tracing/tape.h"
#include "lazy/tree.h"

namespace weft::lazy {
namespace {

// Whether a node of a pointwise combine does the same to each element when its operands gain axes.
bool broadcasts_over_slices(const ir::Graph& combine, const ir::Node& node) {
  const bool per_element =
      ir::info(node.op()).axes.kind == ir::AxisRule::Kind::pointwise && node.kind() != ir::OpKind::view;
  return per_element && combine.type(node.result()).rank() == 0;
}

// One call of associative_scan. The user's combine runs between the phases, so each opens a CallSite.
class AssociativeCall {
 public:
  AssociativeCall(const detail::FlatTree& xs, AssociativeScanOptions options, SourceLine line)
      : xs_(xs),
        carry_(xs),
        line_(line),
        pointwise_(options.combine_mode == CombineMode::pointwise),
        layout_{{}, options.reverse} {
    const ir::CallSite site(op, line_);
    reject_unusable_tensors(xs, "xs");
    for_each_tensor(xs.leaves,
                    [&](const Tensor& x, std::size_t position) { add_leaf(x, position, options.axis); });
    if (leaves_.empty()) ir::fail<ValueError>("xs holds no tensor");
  }

  [[nodiscard]] detail::Leaves run(const detail::CombineBody& combine) {
    Trace::Closure closure = carry_.settle(op, line_, [&] { return trace(combine); });
    const ir::CallSite site(op, line_);
    Tensors operands = leaves_;
    operands.append(closure.captures);
    detail::SmallVector<ir::Size, 8> options{pointwise_ ? 1 : 0, layout_.reverse ? 1 : 0};
    options.append(layout_.axes);
    const Tensors results = record_once(options, operands, [&](std::span<const Tensor> all) {
      return record_all(layout_.operation(pointwise_ ? on_slices(*closure.graph) : closure.take()), all);
    });
    detail::Leaves scanned = xs_.leaves;
    for (std::size_t i = 0; i < results.size(); ++i) scanned[positions_[i]] = results[i];
    return scanned;
  }

 private:
  static constexpr std::string_view op = "associative_scan";

  [[nodiscard]] std::string name(std::size_t leaf) const { return leaf_path(xs_, positions_[leaf], "xs"); }
  [[nodiscard]] const ir::Size& steps(std::size_t leaf) const {
    return type_of(leaves_[leaf]).shape[layout_.axes[leaf]];
  }
  [[nodiscard]] ir::Type slice(std::size_t leaf) const {
    return ir::slice_type(type_of(leaves_[leaf]), layout_.axes[leaf]);
  }

  void add_leaf(const Tensor& x, std::size_t position, int axis) {
    const std::size_t leaf = leaves_.size();
    const ir::Type& type = type_of(x);
    leaves_.push_back(x);
    positions_.push_back(position);
    if (axis < -type.rank() || axis >= type.rank())
      ir::fail<ShapeError>("{} is {}, which has no axis {} to go along", name(leaf), ir::describe(type),
                           axis);
    layout_.axes.push_back(normalize_axis(axis, type.rank()));
    if (!guards().equal(steps(leaf), steps(0))) {
      ir::fail<ShapeError>("{} has {} steps but {}, which is {}, has {}", name(0), steps(0).value(),
                           name(leaf), ir::describe(type), steps(leaf).value());
    }
  }

  // Nothing if the leaves have to change their types first.
  std::optional<Trace::Closure> trace(const detail::CombineBody& combine) {
    leaves_ = tensors_of(carry_.tree().leaves);
    Trace trace(op, line_);
    detail::FlatTree left = xs_;
    for (std::size_t i = 0; i < leaves_.size(); ++i)
      left.leaves[positions_[i]] =
          trace.add_placeholder(leaves_[i], pointwise_ ? ir::Shape() : slice(i).shape);

    detail::FlatTree combined = combine(left.leaves, trace.add_placeholders(left.leaves));

    const ir::CallSite site(op, line_);
    if (!carry_.keeps_types(combined)) return std::nullopt;
    check_combined(left, combined);
    return trace.close(tensors_of(combined.leaves));
  }

  // The combine of slices that applies `pointwise` to each of their elements.
  [[nodiscard]] ir::Graph on_slices(const ir::Graph& pointwise) const {
    ir::Builder builder(guards());
    ir::Values arguments;
    for (std::size_t i = 0; i < pointwise.parameters.size(); ++i) {
      arguments.push_back(builder.parameter(
          i < 2 * leaves_.size() ? slice(i % leaves_.size()) : pointwise.type(pointwise.parameters[i])));
    }
    const bool broadcasts = std::ranges::all_of(
        pointwise.nodes, [&](const ir::Node& node) { return broadcasts_over_slices(pointwise, node); });
    ir::Values results =
        broadcasts ? ir::replay(builder, pointwise, arguments) : one_by_one(builder, pointwise, arguments);
    for (std::size_t i = 0; i < results.size(); ++i)
      results[i] = builder.apply({.op = ir::Op::broadcast_to, .sizes = slice(i).shape}, {results[i]});
    return std::move(builder).finish(std::move(results));
  }

  // Applies `pointwise` in a loop over the elements.
  ir::Values one_by_one(ir::Builder& builder, const ir::Graph& pointwise, ir::Values arguments) const {
    const ir::Shape shape = slice(0).shape;
    for (std::size_t i = 0; i < leaves_.size(); ++i) {
      if (ir::same_shape(slice(i).shape, shape, guards())) continue;
      ir::fail<ShapeError>(
          "{} is {} but {} is {}; a pointwise combine that is not all elementwise needs one shape", name(0),
          ir::describe(type_of(leaves_[0])), name(i), ir::describe(type_of(leaves_[i])));
    }
    if (shape.empty()) return ir::replay(builder, pointwise, arguments);
    const ir::LoopLayout loop{.sequences = static_cast<int>(2 * leaves_.size())};
    for (int i = 0; i < loop.sequences; ++i)
      arguments[i] = builder.reshape(arguments[i], {ir::product(shape)});
    ir::Values results = builder.add(loop.operation(ir::product(shape), pointwise), std::move(arguments));
    for (ir::Value& result : results) result = builder.reshape(result, shape);
    return results;
  }

  const detail::FlatTree& xs_;
  Carry carry_;
  SourceLine line_;
  bool pointwise_;
  ir::AssociativeLayout layout_;
  Tensors leaves_;                      // The tensors of xs.
  std::vector<std::size_t> positions_;  // Of those among all its leaves.
};

}  // namespace
}  // namespace weft::lazy

namespace weft::detail {

Leaves record_associative_scan(const CombineBody& combine, const FlatTree& xs, AssociativeScanOptions options,
                               SourceLine line) {
  return lazy::AssociativeCall(xs, options, line).run(combine);
}

}  // namespace weft::detail
