#include "jit/fusion/strided_view.h"

#include <algorithm>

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

StridedView matrix_view(const ir::Graph& graph, ir::Value value) {
  const ir::Index own = ir::make_full_index(graph.type(value).shape);
  StridedView best;
  for (ir::Index index = own;;) {
    const auto view = affine_view(value, ir::flat_offset(index, graph.type(value).shape), own);
    if (view) best = *view;
    // A flip makes a stride negative, a broadcast or a window lets rows overlap, and a BLAS takes neither.
    const ir::Node* node = graph.producer(value);
    if (!view || node == nullptr || node->kind() != ir::OpKind::view || node->op() == ir::Op::flip ||
        node->op() == ir::Op::broadcast_to || node->op() == ir::Op::window) {
      return best;
    }
    index = ir::viewed_index(graph, *node, index);
    value = node->operands.front();
  }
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
