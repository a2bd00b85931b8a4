#include <weft/weft.h>

#include <cmath>
#include <numbers>

#include "importer/fold.h"
#include "importer/ops/helpers.h"
#include "importer/ops/table.h"

namespace weft::importer {
namespace {

Tensor constant(const Call& c) {
  if (c.has_attribute("value_float")) return tensor(c.real("value_float"), f32);
  if (c.has_attribute("value_floats")) return tensor(c.list<Reals>("value_floats"), f32);
  if (c.has_attribute("value_ints")) return tensor(c.list<Integers>("value_ints"));
  if (const auto only = c.list<Integers>("value_int"); only.size() == 1) return tensor(only.front());
  return c.tensor("value");
}

Tensor constant_of_shape(const Call& c) {
  return broadcast_to(c.has_attribute("value") ? reshape(c.tensor("value"), {}) : zeros({}), c.sizes(0));
}

// With a whole step the length stays an expression, also where a size was cast to a float.
Tensor range(const Call& c) {
  const Tensor start = widened(c.scalar(0));
  const double step = c.number(2);
  if (step == 0 || !std::isfinite(step)) ir::fail<ValueError>("the step cannot be {}", step);
  const Tensor span = c.scalar(1) - start;
  const Dim stride = fold_to_sizes(abs(c.scalar(2))).front();
  const Dim length = static_cast<double>(stride.value()) == std::abs(step)
                         ? (fold_to_sizes(ceil(step > 0 ? span : -span)).front() + stride - 1) / stride
                         : fold_to_sizes(ceil(span.to(f64) / step)).front();
  return (start + arange(length, start.dtype()) * c.scalar(2)).to(c[0].dtype());
}

// For each element of the matrices of `x`, how far it lies above the main diagonal.
Tensor diagonal_offsets(const Tensor& x) { return arange(x.shape(-1)) - unsqueeze(arange(x.shape(-2)), 1); }

Tensor eye_like(const Call& c) {
  return (diagonal_offsets(c.with_rank(0, 2)) == c.integer("k", 0)).to(c.dtype("dtype", c[0].dtype()));
}

Tensor triangle(const Call& c) {
  const Tensor k = c.has(1) ? c.scalar(1) : zeros({}, i64);
  const Tensor offsets = diagonal_offsets(c[0]);
  return where(c.flag("upper", true) ? offsets >= k : offsets <= k, c[0], zeros({}, c[0].dtype()));
}

Tensor one_hot_with_values(const Call& c) {
  const Dim depth = c.size(1);
  const Tensor is_hot = one_hot(counted_from_front(c[0], depth), depth, bool_);
  return where(moveaxis(is_hot, -1, c.integer("axis", -1)), c.with_rank(2, 1)[1], c[2][0]);
}

Tensor cosine_window(const Call& c, double constant_term, double first, double second) {
  const Dim length = c.size(0);
  const Tensor angle =
      2 * std::numbers::pi * arange(length, f64) / (c.flag("periodic", true) ? length : length - 1);
  return (constant_term - first * cos(angle) + second * cos(2 * angle)).to(c.dtype("output_datatype", f32));
}

}  // namespace

Rows creation_rows() {
  constexpr std::string_view window = "output_datatype periodic";
  return {
      {"BlackmanWindow", [](const Call& c) { return cosine_window(c, 0.42, 0.5, 0.08); }, window},
      {"Constant", constant, "value value_float value_floats value_int value_ints"},
      {"ConstantOfShape", constant_of_shape, "value"},
      {"EyeLike", eye_like, "dtype k"},
      {"HammingWindow", [](const Call& c) { return cosine_window(c, 25. / 46, 21. / 46, 0); }, window},
      {"HannWindow", [](const Call& c) { return cosine_window(c, 0.5, 0.5, 0); }, window},
      {"OneHot", one_hot_with_values, "axis", 11},
      {"Range", range, "stash_type"},
      {"Trilu", triangle, "upper"},
  };
}

}  // namespace weft::importer
