// A view is its shape and its map of indices. Its kernels, derivatives and rule for vmap follow from those
// and from its row of ops.def.
#include "ir/views.h"

#include "ir/infer/inference.h"

namespace weft::ir {
namespace {

class ViewRules : Inference {
 public:
  explicit ViewRules(const Inference& site) : Inference(site) {}

  [[nodiscard]] Type result() const {
    // clang-format off
    switch (operation_.op) {
      case Op::reshape:      return reshape();
      case Op::broadcast_to: return broadcast_to();
      case Op::transpose:    return transpose();
      case Op::flip:         return along_axis(first().shape[axis()]);
      case Op::slice:        return slice();
      case Op::window:       return window();
      default:               internal_error("a view has no shape");
    }
    // clang-format on
  }

 private:
  [[nodiscard]] Type reshape() const {
    Type type{first().dtype, extents(operation_.shape())};
    if (!facts_.equal(type.elements(), first().elements())) {
      fail<ShapeError>("cannot reshape {} into {}", describe(first()), describe(type));
    }
    return type;
  }

  [[nodiscard]] Type broadcast_to() const {
    Type type{first().dtype, extents(operation_.shape())};
    if (!facts_.broadcasts_to(first().shape, type.shape)) {
      fail<ShapeError>("cannot broadcast {} to {}", describe(first()), describe(type));
    }
    return type;
  }

  [[nodiscard]] Type transpose() const {
    Type type{first().dtype};
    std::vector<bool> seen(first().shape.size());
    for (const std::int64_t from : operation_.order()) {
      type.shape.push_back(first().shape[checked_axis(from)]);
      seen[from] = true;
    }
    if (type.rank() != first().rank() || std::ranges::count(seen, false) > 0) {
      fail<ShapeError>("the order must name each axis of {} once", describe(first()));
    }
    return type;
  }

  [[nodiscard]] Type slice() const {
    const std::int64_t step = operation_.step();
    const Size& start = operation_.start();
    const Size length = extent(operation_.length());
    const bool inside =
        length == 0 ||
        (facts_.at_most(0, start) && facts_.at_most(start + (length - 1) * step + 1, first().shape[axis()]));
    // Assumptions would grant that a slice which cannot lie inside is empty.
    if (step <= 0 || !(inside || (facts_.has_values() && facts_.equal(length, 0)))) {
      fail<ShapeError>("{} elements from {} in steps of {} do not lie inside axis {} of {}", describe(length),
                       describe(start), step, axis(), describe(first()));
    }
    return along_axis(length);
  }

  [[nodiscard]] Type window() const {
    const Size& length = operation_.length();
    Type type = along_axis(
        window_count(axis(), length, {.stride = operation_.stride(), .dilation = operation_.dilation()}));
    type.shape.insert(type.shape.begin() + axis() + 1, length);
    return type;
  }
};

}  // namespace

Type Inference::view() const { return ViewRules(*this).result(); }

Index viewed_index(const Graph& graph, const Node& view, const Index& index) {
  const Operation& operation = view.operation;
  const Shape& operand = graph.type(view.operands.front()).shape;
  const int axis = operation.has(Attr::axis) ? operation.axis() : 0;
  Index mapped = index;
  switch (view.op()) {
    case Op::reshape:
      return reshaped_index(index, graph.type(view.result()).shape, operand);
    case Op::broadcast_to:
      break;
    case Op::transpose:
      for (std::size_t i = 0; i < index.size(); ++i) mapped[operation.order()[i]] = index[i];
      break;
    case Op::flip:
      mapped[axis] = operand[axis] - 1 - index[axis];
      break;
    case Op::slice:
      mapped[axis] = operation.start() + index[axis] * operation.step();
      break;
    case Op::window:
      mapped[axis] = index[axis] * operation.stride() + index[axis + 1] * operation.dilation();
      mapped.erase(mapped.begin() + axis + 1);
      break;
    default:
      internal_error("a view has no map of indices");
  }
  return broadcast_index(mapped, operand);
}

Operation make_slice(int axis, const Size& start, const Size& length, std::int64_t step) {
  return {.op = Op::slice, .ints = {axis, step}, .sizes = {start, length}};
}

Operation make_reversal(int axis) { return {.op = Op::flip, .ints = {axis}}; }

bool is_reversal(const Node& node, int axis) {
  return node.op() == Op::flip && node.operation.axis() == axis;
}

}  // namespace weft::ir
