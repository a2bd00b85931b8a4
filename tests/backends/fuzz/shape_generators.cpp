#include <weft/weft.h>

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "tests/backends/fuzz/generators.h"

namespace weft::testing::fuzz {
namespace {

// ---- Sources and views ----

void create(Builder& b) {
  const Value like = b.pick(has_axes);
  const int axis = b.random().below(like.rank());
  const DType dtype = b.random_dtype();
  if (b.random().chance(30)) {
    b.add({like}, [=](X t) { return full(t[0].shape(), 1, dtype); }, {1});
  } else {
    const Bound bound{longest(like.shape[axis]) * 1.01};
    b.add({like}, [=](X t) { return arange(t[0].shape(axis)).to(dtype); }, bound);
  }
}

std::vector<Dim> dims_of(const Tensor& x) {
  const Shape shape = x.shape();
  return {shape.begin(), shape.end()};
}

void regroup(Builder& b) {
  const Value x = b.pick(has_axes);
  const int axis = b.random().below(x.rank());
  const int factor = b.random().among({1, 2, 2, 3, 4});
  const bool last = axis + 1 == x.rank();
  // Two neighbouring axes merge or trade sizes, or one axis splits.
  const int form = last ? b.random().between(2, 3) : b.random().below(4);
  const auto op = [=](X t) {
    std::vector<Dim> dims = dims_of(t[0]);
    const auto at = dims.begin() + axis;
    if (form == 0) {
      at[0] *= at[1];
      dims.erase(at + 1);
    } else if (form == 1) {
      std::swap(at[0], at[1]);
    } else {
      at[0] /= factor;
      dims.insert(form == 2 ? at : at + 1, factor);
    }
    return reshape(t[0], dims);
  };
  b.add({x}, op, x.bound);
}

void permute(Builder& b) {
  const Value x = b.pick([](const Value& v) { return v.rank() > 1; });
  std::vector<int> order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  for (std::size_t i = order.size(); i > 1; --i) std::swap(order[i - 1], order[b.random().below(i)]);
  b.add({x}, [=](X t) { return transpose(t[0], order); }, x.bound);
}

void stretch(Builder& b) {
  const Value x = b.pick();
  const Value like = b.pick(has_axes);
  const int from = b.random().below(like.rank());
  const int axis = b.random().between(0, x.rank());
  const auto op = [=](X t) {
    std::vector<Dim> dims = dims_of(t[0]);
    dims.insert(dims.begin() + axis, t[1].shape(from));
    return broadcast_to(unsqueeze(t[0], axis), dims);
  };
  b.add({x, like}, op, x.bound);
}

void along_axis(Builder& b) {
  const Value x = b.pick(has_axes);
  const int axis = b.random().below(x.rank());
  const int start = b.random().between(-3, 3);
  const int stop = b.random().among({-2, -1, 2, 5, 9, 1'000'000, 1'000'000});
  const int step = b.random().among({1, 1, 1, 2, 3});
  const Builder::Op op = b.random().among<Builder::Op>({
      [=](X t) { return flip(t[0], axis); },
      [=](X t) { return flip(t[0], axis); },
      [=](X t) { return slice(t[0], axis, std::abs(start), stop, step); },
      [=](X t) { return slice(t[0], axis, start, stop, step); },
      [=](X t) { return slice(t[0], axis, -1 - std::abs(start), {}, -step); },
      [=](X t) { return slice(t[0], axis, t[0].shape(axis) / 2); },
      [=](X t) { return select(t[0], axis, start / 2); },
      [=](X t) { return unsqueeze(t[0], axis); },
      [=](X t) { return roll(t[0], start, axis); },
      [=](X t) { return pad(t[0], axis, std::abs(start), step - 1, 1); },
      [=](X t) { return repeat(t[0], step, axis); },
  });
  b.add({x}, op, either(x.bound, {1}));
}

// Views compose into one index expression, so chains of them test the algebra most.
void chain_of_views(Builder& b) {
  for (int left = b.random().between(2, 4); left > 0; --left) {
    b.random().among({regroup, regroup, permute, along_axis})(b);
  }
}

// ---- Moves ----

// A value of x's dtype, and of its shape except along `axis`. A new input has `extent` there.
Value neighbour(Builder& b, const Value& x, int axis, const Extent& extent) {
  Extents shape = x.shape;
  shape[axis] = extent;
  const auto fits = [&](Value other) {
    if (other.rank() == x.rank()) other.shape[axis] = extent;
    return other.shape == shape;
  };
  return b.partner(x.dtype, fits, shape);
}

void join(Builder& b) {
  Values parts{b.pick(has_axes)};
  const int axis = b.random().below(parts[0].rank());
  Bound bound = parts[0].bound;
  for (int left = b.random().between(1, 3); left > 0; --left) {
    parts.push_back(neighbour(b, parts[0], axis, b.random_extent()));
    bound = either(bound, parts.back().bound);
  }
  b.add(parts, [=](X t) { return concatenate(t, axis); }, bound);
}

// Any integer, to be wrapped into a start that lies inside an axis.
Value position(Builder& b) {
  return b.partner(i64, [](const Value& v) { return v.rank() == 0 && v.exact(); }, {});
}

void read_window(Builder& b) {
  const Value x = b.pick(has_axes);
  const int axis = b.random().below(x.rank());
  const int most = b.random().among({0, 1, 3, 8});
  const auto op = [=](X t) {
    const Dim extent = t[0].shape(axis);
    const Dim length = most == 0 ? extent / 2 : minimum(extent, Dim(most));
    return dynamic_slice(t[0], axis, remainder(t[1], extent - length + 1), length);
  };
  b.add({x, position(b)}, op, x.bound);
}

void write_window(Builder& b) {
  const Value x = b.pick(has_axes);
  const int axis = b.random().below(x.rank());
  const int most = b.random().among({1, 1, 3, 9});
  Extent length = x.shape[axis];
  for (std::int64_t& size : length) size = std::min<std::int64_t>(size, most);
  const Value update = neighbour(b, x, axis, length);
  for (int trial = 0; trial < trial_count; ++trial)
    require(update.shape[axis][trial] <= x.shape[axis][trial]);
  const auto op = [=](X t) {
    return update_slice(t[0], axis, remainder(t[1], t[0].shape(axis) - t[2].shape(axis) + 1), t[2]);
  };
  b.add({x, position(b), update}, op, either(x.bound, update.bound));
}

// Any integers, to be wrapped into positions inside an axis.
Value positions(Builder& b, const Extents& shape) {
  return b.partner(i64, [&](const Value& v) { return v.shape == shape && v.exact(); }, shape);
}

void look_up(Builder& b) {
  const Value x = b.pick(has_axes);
  const int axis = b.random().below(x.rank());
  require(std::ranges::count(x.shape[axis], 0) == 0);
  const bool whole_slices = b.random().chance(50);
  Extents shape = whole_slices ? Extents(b.random().below(3)) : x.shape;
  for (int i = 0; i < std::ssize(shape); ++i) {
    if (whole_slices || i == axis) shape[i] = b.random_extent();
  }
  const auto op = [=](X t) {
    const Dim extent = t[0].shape(axis);
    return whole_slices ? take(t[0], remainder(t[1], 2 * extent) - extent, axis)
                        : gather(t[0], axis, remainder(t[1], extent));
  };
  b.add({x, positions(b, shape)}, op, x.bound);
}

// How one axis is indexed: by a slice, or by the program's positions, of which each axis makes its own.
using AxisIndex = std::optional<Range>;

std::vector<AxisIndex> random_indices(Builder& b, const Value& x) {
  std::vector<AxisIndex> indices(b.random().between(1, x.rank()));
  for (std::size_t axis = 0; axis < indices.size(); ++axis) {
    if (b.random().chance(50) && std::ranges::count(x.shape[axis], 0) == 0) continue;
    indices[axis] =
        b.random().among({Range{}, Range{1, -1}, Range{-2, {}, -1}, Range{1, {}, 2}, Range{0, 3}});
  }
  return indices;
}

Tensor::Selection selection(const Tensor& x, const std::vector<AxisIndex>& indices, const Tensor& numbers) {
  std::vector<Tensor::Index> all;
  for (int axis = 0; axis < std::ssize(indices); ++axis) {
    const Dim extent = x.shape(axis);
    const AxisIndex& range = indices[axis];
    all.push_back(range ? Tensor::Index(*range) : remainder(numbers * (axis + 1), 2 * extent) - extent);
  }
  return x.at(std::move(all));
}

// Reads on several axes at once, and may write back there what it read, in the opposite order.
void select_elements(Builder& b) {
  const Value x = b.pick(has_axes);
  const std::vector<AxisIndex> indices = random_indices(b, x);
  Extents shape(b.random().below(3));
  for (Extent& extent : shape) extent = b.random_extent();
  const int kind = b.random().below(4);
  const auto op = [=](X t) {
    const Tensor::Selection part = selection(t[0], indices, t[1]);
    if (kind == 0) return part.get();
    return kind == 1 ? part.max(flip(part.get())) : part.set(flip(part.get()));
  };
  b.add({x, positions(b, shape)}, op, x.bound);
}

// Copies a block of at most 3 by 3 from one place to another.
void move_block(Builder& b) {
  const Value x = b.pick([](const Value& v) { return v.rank() >= 2; });
  const auto op = [most = b.random().between(1, 3)](X t) {
    const Dim rows = minimum(t[0].shape(0), Dim(most));
    const Dim columns = minimum(t[0].shape(1), Dim(3));
    const auto corner = [&](const Tensor& number) {
      return std::vector<Operand>{remainder(number, t[0].shape(0) - rows + 1),
                                  remainder(number * 3, t[0].shape(1) - columns + 1)};
    };
    return update_slice(t[0], corner(t[1]), dynamic_slice(t[0], corner(t[1] + 1), {rows, columns}));
  };
  b.add({x, position(b)}, op, x.bound);
}

}  // namespace

Generators shape_generators() {
  return {
      {"create", 2, create},
      {"regroup", 4, regroup},
      {"permute", 4, permute},
      {"stretch", 2, stretch},
      {"along_axis", 7, along_axis},
      {"chain_of_views", 4, chain_of_views},
      {"join", 3, join},
      {"read_window", 2, read_window},
      {"write_window", 3, write_window},
      {"look_up", 5, look_up},
      {"select_elements", 5, select_elements},
      {"move_block", 2, move_block},
  };
}

}  // namespace weft::testing::fuzz
