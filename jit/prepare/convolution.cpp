#include "jit/prepare/convolution.h"

namespace weft::jit {
namespace {

ir::Value pad_with_zeros(ir::Builder& builder, ir::Value x, int axis, std::int64_t padding) {
  if (padding == 0) return x;
  ir::Type type = builder.type(x);
  type.shape[axis] = padding;
  const ir::Value margin = builder.apply(ir::make_full(ir::Literal::from_int(0, type.dtype), type.shape), {});
  return builder.apply({.op = ir::Op::concatenate, .ints = {axis}}, {margin, x, margin});
}

}  // namespace

ir::Value expand_conv(ir::Builder& builder, const ir::ConvLayout& layout, ir::Value images,
                      ir::Value filters) {
  for (const int i : {0, 1}) images = pad_with_zeros(builder, images, 2 + i, layout.slides[i].padding);
  const ir::Shape padded = builder.type(images).shape;
  const ir::Shape filter = builder.type(filters).shape;

  // The axes of the product are [batch, group, out, in, down, row, across, column].
  ir::Value windows = builder.reshape(images, {padded[0], layout.groups, 1, filter[1], padded[2], padded[3]});
  for (const int i : {1, 0})
    windows = builder.apply(layout.slides[i].windows(4 + i, filter[2 + i]), {windows});
  const ir::Value weights = builder.reshape(
      filters, {layout.groups, floor_div(filter[0], layout.groups), filter[1], 1, filter[2], 1, filter[3]});
  const ir::Value sums =
      builder.reduce(ir::Op::reduce_sum, builder.apply(ir::Op::mul, {windows, weights}), {3, 5, 7});

  const ir::Shape grouped = builder.type(sums).shape;
  return builder.reshape(sums, {padded[0], filter[0], grouped[3], grouped[4]});
}

}  // namespace weft::jit
