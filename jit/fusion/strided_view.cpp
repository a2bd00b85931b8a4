#include "jit/fusion/strided_view.h"

#include <algorithm>

#include "ir/external.h"

namespace weft::jit {
namespace {

// `address` as an offset and a stride for each symbol of `index`, if it is affine in them.
std::optional<StridedView> affine_view(ir::Value stored, ir::Size address, const ir::Index& index) {
  StridedView view{stored, 0, {}};
  for (const ir::Size& position : index) {
    const auto stride = position == 0 ? ir::Size(0) : ir::linear_coefficient(address, position.as_symbol());
    if (!stride) return std::nullopt;
    view.strides.push_back(*stride);
    address = address - *stride * position;
  }
  view.offset = address;
  const auto contiguous = [](const ir::Size& stride) { return stride == 0 || stride == 1; };
  return std::ranges::any_of(std::span(view.strides).last(2), contiguous) ? std::optional(view)
                                                                          : std::nullopt;
}

}  // namespace

StridedView dense_view(const ir::Graph& graph, ir::Value value) {
  const std::span<const ir::Size> shape = graph.type(value).shape;
  StridedView view{ir::through_reshapes(graph, value), 0, {}};
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    view.strides.push_back(ir::product(shape.subspan(axis + 1)));
  return view;
}

StridedView operand_view(const ir::Graph& graph, const ir::Node& node, ir::Value operand) {
  const ir::External* external = node.operation.external.get();
  if (external == nullptr || !external->reads_views || external->runs_in_kernels ||
      graph.type(operand).rank() < 2)
    return dense_view(graph, operand);
  const ir::Index own = ir::make_full_index(graph.type(operand).shape);
  StridedView best;
  for (ir::Index index = own;;) {
    const auto view = affine_view(operand, ir::flat_offset(index, graph.type(operand).shape), own);
    if (view) best = *view;
    // Other views make a stride negative or let rows overlap, and a BLAS takes neither.
    const ir::Node* maker = graph.producer(operand);
    if (!view || maker == nullptr ||
        (maker->op() != ir::Op::reshape && maker->op() != ir::Op::transpose && maker->op() != ir::Op::slice))
      return best;
    index = ir::viewed_index(graph, *maker, index);
    operand = maker->operands.front();
  }
}

Element through_slices(const ir::Graph& graph, ir::Value value) {
  ir::Index corner(graph.type(value).shape.size());
  for (const ir::Node* view = graph.producer(value);
       view != nullptr && view->op() == ir::Op::slice && view->operation.step() == 1;
       view = graph.producer(value)) {
    corner = ir::viewed_index(graph, *view, corner);
    value = view->operands.front();
  }
  return {value, std::move(corner), true};
}

Element read_along(const ir::Graph& graph, ir::Value value, ir::Index index, const ir::Symbol& axis) {
  for (const ir::Node* view = graph.producer(value); view != nullptr && view->kind() == ir::OpKind::view;
       view = graph.producer(value)) {
    ir::Index viewed = ir::viewed_index(graph, *view, index);
    if (!ir::linear_coefficient(ir::flat_offset(viewed, graph.type(view->operands.front()).shape), axis))
      break;
    value = view->operands.front();
    index = std::move(viewed);
  }
  return {value, std::move(index), true};
}

}  // namespace weft::jit
