#include <weft/weft.h>

#include "tests/backends/ops/family.h"

namespace weft::testing::networks_cases {
namespace {

// Points that differ in each coordinate, and reach beyond the image.
Tensor points_from(const Tensor& y, int axes) {
  std::vector<Tensor> coordinates{y * 0.375, 0.125 - y * 0.25, y * 0.5 + 0.0625};
  coordinates.resize(axes);
  return stack(coordinates, -1);
}

// clang-format off
const Family family{
  {"conv3d",           "mild[b,2c,n+1,m+1,m+1] mild[2c,c,n+1,1,m+1]", {f32}, value,
   OP(conv3d(x, y, {.stride = {2, 1, 2}, .padding = {2, 0, 1}, .groups = 2}))},
  {"conv_transpose1d", "mild[c,n+1] mild[c,c,k+1]", {f32, i32, bf16}, value,
   OP(conv_transpose1d(x, y, {.stride = 3, .padding = 1, .output_padding = 2, .dilation = 2}))},
  {"conv_transpose2d", "mild[c,2c,n+1,n+1] mild[2c,c,1,1]", {f32}, value,
   OP(conv_transpose2d(x, concatenate({y, -y, y * 2}, 2), {.stride = 2, .padding = {1, 0}, .output_padding = 1, .groups = 2}))},
  {"conv_transpose3d", "mild[c,n+1,1,n+1] mild[c,c,1,1,1]", {f32}, value,
   OP(conv_transpose3d(x, concatenate({y, -y}, 2), {.stride = {2, 1, 3}}))},
  {"pool1d",           "term[c,n+1]", plain, relative,
   OP(max_pool1d(x, 2, {.padding = 1, .dilation = 2}), avg_pool1d(x, 3, {.stride = 2, .padding = 1}))},
  {"pool3d",           "term[c,n+1,m+1,m+1]", {f32}, relative,
   OP(max_pool3d(x, {3, 1, 2}, {.padding = {1, 0, 1}}),
      avg_pool3d(x, 3, {.stride = 2, .padding = 1, .ceil_mode = true, .count_include_pad = false}))},
  {"grid_sample",      "mild[b,b,n+1,n+1] mild[b,m,m]", {f64}, relative,
   OP(grid_sample(x, points_from(y, 2)),
      grid_sample(x, points_from(y, 2), {Interpolation::nearest, GridPadding::border, true}))},
  {"grid_sample_cubic", "mild[1,1,n+1,n+1] mild[1,1,n]", {f64}, relative,
   OP(grid_sample(x, points_from(y, 2), {Interpolation::bicubic, GridPadding::reflection}))},
  {"grid_sample_3d",   "mild[1,1,n+1,n+1,n+1] mild[1,1,1,n]", wide, relative,
   OP(grid_sample(x, points_from(y, 3), {.padding_mode = GridPadding::reflection, .align_corners = true}))},
};
// clang-format on

}  // namespace
}  // namespace weft::testing::networks_cases
