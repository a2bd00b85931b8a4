#include "backends/onednn/conv_kernel.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <map>
#include <mutex>
#include <oneapi/dnnl/dnnl.hpp>
#include <unordered_map>

#include "backends/onednn/single_threaded.h"
#include "ir/diagnostics.h"
#include "jit/buffer.h"
#include "jit/cache/budget.h"

namespace weft::onednn {
namespace {

using Dims = dnnl::memory::dims;
using Layout = dnnl::memory::desc;
using Tag = dnnl::memory::format_tag;
using ConvPlan = dnnl::convolution_forward::primitive_desc;

constexpr auto floats = dnnl::memory::data_type::f32;
constexpr std::int64_t workspace_alignment = 64;

// All that kernels share. It is never freed, so that tensors work while statics are destroyed.
struct ConvState {
  struct Kept {
    std::shared_ptr<const ConvKernel> kernel;
    std::int64_t last_use;
  };

  dnnl::engine engine{dnnl::engine::kind::cpu, 0};
  std::atomic<std::int64_t> filters_packed = 0;
  std::mutex mutex;  // For all below.
  std::map<TileShape, Kept> kept;
  std::int64_t uses = 0;
  std::int64_t kernels_made = 0;
};

ConvState& conv_state() {
  static ConvState& state = *new ConvState;
  return state;
}

// Every call into oneDNN goes through here, so that it stays on this thread and throws weft's errors.
template <class Action>
auto with_onednn(const Action& action) {
  const SingleThreaded inline_only;
  try {
    return action();
  } catch (const dnnl::error& error) {
    if (error.status == dnnl_out_of_memory) ir::fail<LimitError>("oneDNN ran out of memory in a convolution");
    ir::internal_error(fmt::format("oneDNN refused a convolution: {}", error.what()));
  }
}

dnnl::primitive_attr shareable_and_exact() {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);  // Its own would be shared between threads.
  attributes.set_fpmath_mode(dnnl::fpmath_mode::strict);  // The environment could otherwise ask for bf16.
  return attributes;
}

// ---- A tile's operands ----

// oneDNN lays out images in no other way.
PixelLayout pixel_layout_of(const Layout& chosen, std::int64_t channels, std::int64_t height,
                            std::int64_t width) {
  const std::array<std::pair<Tag, std::int64_t>, 5> blocks{
      {{Tag::nchw, 1}, {Tag::nhwc, channels}, {Tag::nChw4c, 4}, {Tag::nChw8c, 8}, {Tag::nChw16c, 16}}};
  for (const auto& [tag, block] : blocks) {
    if (chosen == Layout({1, channels, height, width}, floats, tag)) return {channels, height, width, block};
  }
  ir::internal_error("oneDNN chose an unknown layout for an image");
}

Dims filter_dims(const TileShape& shape) {
  Dims dims{shape.out, shape.in, shape.down.window, shape.across.window};
  if (shape.groups > 1) dims.insert(dims.begin(), shape.groups);
  return dims;
}

Layout plain_filters(const TileShape& shape) {
  return {filter_dims(shape), floats, shape.groups > 1 ? Tag::goihw : Tag::oihw};
}

// ---- Where oneDNN 2 and 3 differ ----

#if DNNL_VERSION_MAJOR >= 3
template <class... Arguments>
ConvPlan plan_conv_of(const Arguments&... arguments) {
  return {conv_state().engine, arguments..., shareable_and_exact()};
}

std::string blocking_of(const Layout& layout) {
  return fmt::format("{} {} {}", layout.get_strides(), layout.get_inner_blks(), layout.get_inner_idxs());
}
#else
template <class... Arguments>
ConvPlan plan_conv_of(const Arguments&... arguments) {
  return {dnnl::convolution_forward::desc(arguments...), shareable_and_exact(), conv_state().engine};
}

std::string blocking_of(const Layout& layout) {
  const dnnl_blocking_desc_t& blocking = layout.data.format_desc.blocking;
  return fmt::format("{} {} {}", Dims(blocking.strides, blocking.strides + layout.data.ndims),
                     Dims(blocking.inner_blks, blocking.inner_blks + blocking.inner_nblks),
                     Dims(blocking.inner_idxs, blocking.inner_idxs + blocking.inner_nblks));
}
#endif

// ---- Primitives ----

// oneDNN chooses all three layouts. Given any of them, it may find no kernel but its reference.
ConvPlan plan_conv(const TileShape& shape) {
  const auto& [groups, in, out, down, across] = shape;
  const Dims gaps{down.dilation - 1, across.dilation - 1};  // It counts dilation from 0.
  return plan_conv_of(dnnl::prop_kind::forward_inference, dnnl::algorithm::convolution_direct,
                      Layout({1, groups * in, down.input, across.input}, floats, Tag::any),
                      Layout(filter_dims(shape), floats, Tag::any),
                      Layout({1, groups * out, down.output, across.output}, floats, Tag::any),
                      Dims{down.stride, across.stride}, gaps, Dims{down.before, across.before},
                      Dims{down.after, across.after});
}

std::int64_t aligned_bytes(const Layout& layout) {
  const auto bytes = static_cast<std::int64_t>(layout.get_size());
  return (bytes + workspace_alignment - 1) / workspace_alignment * workspace_alignment;
}

// oneDNN has one type of handle for what it reads and what it writes.
dnnl::memory memory_at(const Layout& layout, const void* first) {
  return {layout, conv_state().engine, const_cast<void*>(first)};
}

void execute(const dnnl::primitive& primitive, const std::unordered_map<int, dnnl::memory>& arguments) {
  dnnl::stream stream(conv_state().engine);
  primitive.execute(stream, arguments);
  stream.wait();
}

// The copy of filters from weft's layout to a kernel's.
class FilterReorder {
 public:
  FilterReorder(const Layout& from, const Layout& to)
      : plan_(conv_state().engine, from, conv_state().engine, to, shareable_and_exact()), primitive_(plan_) {}

  void operator()(const float* filters, std::byte* packed) const {
    const jit::Buffer scratch = jit::allocate_host(aligned_bytes(plan_.scratchpad_desc()));
    execute(primitive_, {{DNNL_ARG_FROM, memory_at(plan_.src_desc(), filters)},
                         {DNNL_ARG_TO, memory_at(plan_.dst_desc(), packed)},
                         {DNNL_ARG_SCRATCHPAD, memory_at(plan_.scratchpad_desc(), scratch.memory.get())}});
  }

 private:
  dnnl::reorder::primitive_desc plan_;
  dnnl::reorder primitive_;
};

// A workspace holds the image, then the result, both in oneDNN's layouts, and then the scratchpad.
class PrimitiveConvKernel final : public ConvKernel {
 public:
  static constexpr int primitives = 2;

  explicit PrimitiveConvKernel(const TileShape& shape)
      : plan_(plan_conv(shape)),
        convolve_(plan_),
        image_(plan_.src_desc()),
        filters_(plan_.weights_desc()),
        result_(plan_.dst_desc()),
        scratch_(plan_.scratchpad_desc()),
        pack_(plain_filters(shape), filters_),
        filter_layout_(fmt::format("{} {}", filter_dims(shape), blocking_of(filters_))),
        image_pixels_(pixel_layout_of(image_, shape.groups * shape.in, shape.down.input, shape.across.input)),
        result_pixels_(
            pixel_layout_of(result_, shape.groups * shape.out, shape.down.output, shape.across.output)),
        result_offset_(aligned_bytes(image_)),
        scratch_offset_(result_offset_ + aligned_bytes(result_)) {}

  [[nodiscard]] std::string implementation() const override { return plan_.impl_info_str(); }
  [[nodiscard]] const std::string& filter_layout() const override { return filter_layout_; }
  [[nodiscard]] std::int64_t packed_bytes() const override { return aligned_bytes(filters_); }
  [[nodiscard]] std::int64_t workspace_bytes() const override {
    return scratch_offset_ + aligned_bytes(scratch_);
  }

  void pack(const float* filters, std::byte* packed) const override {
    with_onednn([&] { pack_(filters, packed); });
    ++conv_state().filters_packed;
  }

  void load(const ImagePart& image, std::byte* workspace) const override {
    load_tile(image, image_pixels_, reinterpret_cast<float*>(workspace));
  }

  void run(const std::byte* packed, std::byte* workspace, const ImagePart& result) const override {
    with_onednn([&] {
      execute(convolve_, {{DNNL_ARG_SRC, memory_at(image_, workspace)},
                          {DNNL_ARG_WEIGHTS, memory_at(filters_, packed)},
                          {DNNL_ARG_DST, memory_at(result_, workspace + result_offset_)},
                          {DNNL_ARG_SCRATCHPAD, memory_at(scratch_, workspace + scratch_offset_)}});
    });
    store_tile(reinterpret_cast<const float*>(workspace + result_offset_), result_pixels_, result);
  }

 private:
  ConvPlan plan_;
  dnnl::convolution_forward convolve_;
  Layout image_;
  Layout filters_;
  Layout result_;
  Layout scratch_;
  FilterReorder pack_;
  std::string filter_layout_;
  PixelLayout image_pixels_;
  PixelLayout result_pixels_;
  std::int64_t result_offset_;
  std::int64_t scratch_offset_;
};

// oneDNN's own cache would keep an evicted kernel's code alive. It is shrunk only for a moment, since its
// capacity is the host program's setting.
void shrink_onednn_cache(std::int64_t kernels) {
  const int capacity = dnnl::get_primitive_cache_capacity();
  if (kernels >= capacity / PrimitiveConvKernel::primitives) return;
  dnnl::set_primitive_cache_capacity(static_cast<int>(kernels) * PrimitiveConvKernel::primitives);
  dnnl::set_primitive_cache_capacity(capacity);
}

void evict_conv_kernels() {
  ConvState& state = conv_state();
  jit::Budget& budget = jit::budgets.primitives;
  const std::lock_guard lock(state.mutex);
  if (!budget.is_exceeded()) return;
  for (; budget.is_exceeded(); budget.add(-1)) {
    state.kept.erase(
        std::ranges::min_element(state.kept, {}, [](const auto& entry) { return entry.second.last_use; }));
  }
  shrink_onednn_cache(budget.used());
}

}  // namespace

std::shared_ptr<const ConvKernel> ConvKernel::find(const TileShape& shape) {
  ConvState& state = conv_state();
  {
    const std::lock_guard lock(state.mutex);
    if (const auto found = state.kept.find(shape); found != state.kept.end()) {
      found->second.last_use = ++state.uses;
      return found->second.kernel;
    }
  }
  // Without the lock, since generating the code takes a good part of a millisecond.
  auto kernel = with_onednn([&] { return std::make_shared<const PrimitiveConvKernel>(shape); });
  {
    const std::lock_guard lock(state.mutex);
    ++state.kernels_made;
    if (state.kept.insert({shape, {kernel, ++state.uses}}).second) jit::budgets.primitives.add(1);
  }
  jit::budgets.primitives.trim_with(evict_conv_kernels);
  evict_conv_kernels();
  return kernel;
}

ConvCounts conv_counts() {
  ConvState& state = conv_state();
  const std::lock_guard lock(state.mutex);
  return {state.kernels_made, state.filters_packed};
}

}  // namespace weft::onednn
