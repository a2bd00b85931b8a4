#include <weft/conv.h>
#include <weft/nn.h>

#include "python/src/define.h"

namespace weft::python {

template <>
inline constexpr auto keywords<AttentionOptions> =
    std::tuple{Keyword{"mask", &AttentionOptions::mask}, Keyword{"causal", &AttentionOptions::causal},
               Keyword{"scale", &AttentionOptions::scale}};
template <>
inline constexpr auto keywords<ResizeOptions> = std::tuple{
    Keyword{"mode", &ResizeOptions::mode}, Keyword{"align_corners", &ResizeOptions::align_corners}};
template <>
inline constexpr auto keywords<GridSampleOptions> = std::tuple{
    Keyword{"mode", &GridSampleOptions::mode}, Keyword{"padding_mode", &GridSampleOptions::padding_mode},
    Keyword{"align_corners", &GridSampleOptions::align_corners}};
template <class PerAxis>
inline constexpr auto keywords<ConvOptions<PerAxis>> = std::tuple{
    Keyword{"stride", &ConvOptions<PerAxis>::stride}, Keyword{"padding", &ConvOptions<PerAxis>::padding},
    Keyword{"dilation", &ConvOptions<PerAxis>::dilation}, Keyword{"groups", &ConvOptions<PerAxis>::groups}};
template <class PerAxis>
inline constexpr auto keywords<ConvTransposeOptions<PerAxis>> =
    std::tuple{Keyword{"stride", &ConvTransposeOptions<PerAxis>::stride},
               Keyword{"padding", &ConvTransposeOptions<PerAxis>::padding},
               Keyword{"output_padding", &ConvTransposeOptions<PerAxis>::output_padding},
               Keyword{"dilation", &ConvTransposeOptions<PerAxis>::dilation},
               Keyword{"groups", &ConvTransposeOptions<PerAxis>::groups}};
template <class PerAxis>
inline constexpr auto keywords<MaxPoolOptions<PerAxis>> =
    std::tuple{Keyword{"stride", &MaxPoolOptions<PerAxis>::stride},
               Keyword{"padding", &MaxPoolOptions<PerAxis>::padding},
               Keyword{"dilation", &MaxPoolOptions<PerAxis>::dilation},
               Keyword{"ceil_mode", &MaxPoolOptions<PerAxis>::ceil_mode}};
template <class PerAxis>
inline constexpr auto keywords<AvgPoolOptions<PerAxis>> =
    std::tuple{Keyword{"stride", &AvgPoolOptions<PerAxis>::stride},
               Keyword{"padding", &AvgPoolOptions<PerAxis>::padding},
               Keyword{"ceil_mode", &AvgPoolOptions<PerAxis>::ceil_mode},
               Keyword{"count_include_pad", &AvgPoolOptions<PerAxis>::count_include_pad}};

void bind_nn(nb::module_& core) {
  functions<Tensor(TensorRef)>(core,
                               {{"relu", relu},
                                {"sigmoid", sigmoid},
                                {"silu", silu},
                                {"softplus", softplus},
                                {"gelu", gelu},
                                {"gelu_tanh", gelu_tanh}},
                               "x"_a);
  function(core, "softmax", softmax, "x"_a, "axis"_a = -1);
  function(core, "log_softmax", log_softmax, "x"_a, "axis"_a = -1);
  function(core, "layer_norm", layer_norm, "x"_a, "gain"_a, "bias"_a, "epsilon"_a = 1e-5);
  function(core, "rms_norm", rms_norm, "x"_a, "gain"_a, "epsilon"_a = 1e-6);
  function(core, "linear", linear, "x"_a, "weight"_a, "bias"_a = nb::none());
  function(core, "attention", attention, "query"_a, "key"_a, "value"_a);
  function(core, "resize", resize, "x"_a, "height"_a, "width"_a);
  function(core, "grid_sample", grid_sample, "x"_a, "grid"_a);
  function(core, "conv1d", conv1d, "x"_a, "filters"_a);
  function(core, "conv2d", conv2d, "x"_a, "filters"_a);
  function(core, "conv3d", conv3d, "x"_a, "filters"_a);
  function(core, "conv_transpose1d", conv_transpose1d, "x"_a, "filters"_a);
  function(core, "conv_transpose2d", conv_transpose2d, "x"_a, "filters"_a);
  function(core, "conv_transpose3d", conv_transpose3d, "x"_a, "filters"_a);
  function(core, "max_pool2d", max_pool2d, "x"_a, "window"_a);
  function(core, "max_pool1d", max_pool1d, "x"_a, "window"_a);
  function(core, "max_pool3d", max_pool3d, "x"_a, "window"_a);
  function(core, "avg_pool2d", avg_pool2d, "x"_a, "window"_a);
  function(core, "avg_pool1d", avg_pool1d, "x"_a, "window"_a);
  function(core, "avg_pool3d", avg_pool3d, "x"_a, "window"_a);
}

}  // namespace weft::python
