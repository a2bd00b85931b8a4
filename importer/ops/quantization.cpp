#include <weft/weft.h>

#include "importer/ops/helpers.h"
#include "importer/ops/products.h"
#include "importer/ops/table.h"

namespace weft::importer {
namespace {

// A scale or a zero point, for all of `x`, for each position along an axis or for each block of positions.
Tensor lined_up(const Tensor& parameter, const Tensor& x, const Call& c) {
  if (always_equal(parameter.size(), 1)) return reshape(parameter, {});
  const int axis = c.axis(x.rank(), 1);
  if (c.integer("block_size", 0) == 0) return along_axis(parameter, axis, x.rank());
  return slice(repeat(parameter, c.count("block_size"), axis), axis, 0, x.shape(axis));
}

Tensor saturated(const Tensor& steps, const Tensor& zero_point) {
  if (!ir::is_integer(zero_point.dtype())) malformed("its zero point is no integer");
  return (round(steps) + zero_point).to(zero_point.dtype());
}

Tensor quantize(const Call& c) {
  const Tensor zero_point = c.input_or(2, zeros({}, c.dtype("output_dtype", u8)));
  const DType precision = c.dtype("precision", ir::is_float(c[1].dtype()) ? c[1].dtype() : f32);
  return saturated(widened(c[0].to(precision) / lined_up(c[1], c[0], c).to(precision)),
                   lined_up(zero_point, c[0], c));
}

Tensor dequantize(const Call& c) {
  const Tensor steps = c.has(2) ? c[0].to(i32) - lined_up(c[2], c[0], c) : c[0];
  return (steps.to(f32) * lined_up(c[1], c[0], c)).to(c.dtype("output_dtype", c[1].dtype()));
}

Tensors quantize_dynamically(const Call& c) {
  const Tensor low = minimum(min(c[0]), 0);
  const Tensor high = maximum(max(c[0]), 0);
  const Tensor scale = where(high == low, 1, (high - low) / 255);
  const Tensor zero_point = round(-low / scale).to(u8);
  return {saturated(c[0] / scale, zero_point), scale, zero_point};
}

// A parameter of the left factor that is a vector has an element for each row.
Tensor by_row(const Tensor& parameter) {
  if (always_equal(parameter.size(), 1)) return reshape(parameter, {});
  return parameter.rank() == 1 ? unsqueeze(parameter, 1) : parameter;
}

Tensor integer_product(const Tensor& a, const Tensor& a_zero, const Tensor& b, const Tensor& b_zero) {
  return matmul(a.to(i32) - by_row(a_zero), b.to(i32) - b_zero);
}

Tensor integer_convolution(const Call& c, const Tensor& x_zero, const Tensor& filters,
                           const Tensor& filters_zero) {
  return convolve(c, c[0].to(i32) - reshape(x_zero, {}),
                  filters.to(i32) - along_axis(filters_zero, 0, filters.rank()));
}

Tensor zero_point_or_0(const Call& c, std::size_t position) { return c.input_or(position, zeros({}, i32)); }

Tensor matmul_integer(const Call& c) {
  return integer_product(c[0], zero_point_or_0(c, 2), c[1], zero_point_or_0(c, 3));
}

Tensor conv_integer(const Call& c) {
  return integer_convolution(c, zero_point_or_0(c, 2), c[1], zero_point_or_0(c, 3));
}

// The inputs are the two factors and the result's, each followed by its scale and zero point.
Tensor quantized_product(const Call& c) {
  const Tensor scale = widened(by_row(c[1])) * c[4] / by_row(c[6]);
  return saturated(integer_product(c[0], c[2], c[3], c[5]).to(f32) * scale, by_row(c[7]));
}

Tensor quantized_convolution(const Call& c) {
  Tensor sums = integer_convolution(c, c[2], c[3], c[5]);
  if (c.has(8)) sums += along_axis(c[8], 1, sums.rank());
  return saturated(sums.to(f32) * along_axis(c.scalar(1) * c[4] / c.scalar(6), 1, sums.rank()), c.scalar(7));
}

}  // namespace

Rows quantization_rows() {
  return {
      {"ConvInteger", conv_integer, convolution_attributes},
      {"DequantizeLinear", dequantize, "axis block_size output_dtype"},
      {"DynamicQuantizeLinear", quantize_dynamically},
      {"MatMulInteger", matmul_integer},
      {"QLinearConv", quantized_convolution, convolution_attributes},
      {"QLinearMatMul", quantized_product},
      {"QuantizeLinear", quantize, "axis block_size output_dtype precision saturate"},
  };
}

}  // namespace weft::importer
