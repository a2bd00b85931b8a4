#include "jit/lower/place.h"

#include <algorithm>

namespace weft::jit {

ir::Size Place::at(const ir::Index& index, const ir::Shape& shape) const {
  return offset + (layout ? layout(index) : ir::flat_offset(index, shape));
}

Place Place::reshaped(const ir::Shape& shape, const ir::Shape& other) const {
  if (!layout || shape == other) return *this;
  return {memory, offset, [inner = layout, shape, other](const ir::Index& index) {
            return inner(ir::reshaped_index(index, other, shape));
          }};
}

Place Place::block(const ir::Shape& shape, const ir::Index& corner, const ir::Shape& block_shape) const {
  const auto first_long =
      std::ranges::find_if(block_shape, [](const ir::Size& extent) { return extent != 1; });
  const bool dense =
      first_long == block_shape.end() ||
      std::equal(first_long + 1, block_shape.end(), shape.begin() + (first_long + 1 - block_shape.begin()));
  if (dense && !layout) return {memory, at(corner, shape)};
  return {memory, 0, [whole = *this, shape, corner](ir::Index index) {
            std::ranges::transform(index, corner, index.begin(), std::plus<>());
            return whole.at(index, shape);
          }};
}

Place Place::select(const ir::Shape& shape, int axis, const ir::Size& position) const {
  ir::Index corner(shape.size());
  corner[axis] = position;
  ir::Shape thin = shape;
  thin[axis] = 1;
  ir::Shape without = shape;
  without.erase(without.begin() + axis);
  return block(shape, corner, thin).reshaped(thin, without);
}

}  // namespace weft::jit
