// Tile by tile: each goes into oneDNN's layout, through its kernel and back while it is in the cache.
#include "backends/onednn/conv.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <functional>
#include <map>
#include <numeric>
#include <tuple>
#include <utility>

#include "backends/cpu/thread_pool.h"
#include "backends/onednn/conv_kernel.h"
#include "ir/index.h"

namespace weft::onednn {
namespace {

// oneDNN's vectors run over channels, and generated code's along rows. This many pairs of an input and an
// output channel fill one of the former.
constexpr double least_channel_pairs = 8;
// For one image: as long as the three calls into oneDNN take by themselves.
constexpr double least_image_multiplies = 32 << 10;
// oneDNN's kernels multiply a stride, a padding or a dilation by a size in 32 bits.
constexpr std::int64_t longest_slide = 1 << 10;
constexpr double conv_multiplies_per_instruction = 8;
// For each thread, so that one that is held up delays little.
constexpr std::int64_t least_conv_tasks = 3;

std::int64_t element_count(std::span<const std::int64_t> shape) {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
}

float* first_float(const jit::LibraryTensor& tensor) {
  return reinterpret_cast<float*>(tensor.first.buffer + tensor.first.offset);
}

ImagePart part_of(const jit::LibraryTensor& images, std::int64_t image, const Corner& corner) {
  return {first_float(images) + image * element_count(images.shape.subspan(1)), images.shape[2],
          images.shape[3], corner};
}

// One call's convolution. None of its tensors is empty.
class Convolution {
 public:
  Convolution(ConvTiling tiling, const jit::LibraryTensor& images, const jit::LibraryTensor& filters,
              const jit::LibraryTensor& result)
      : images_(images), filters_(filters), result_(result), tiling_(std::move(tiling)) {
    for (const ConvTile& tile : tiling_.tiles) {
      const auto& kernel = kernels_.emplace_back(ConvKernel::find(tile.shape));
      workspace_bytes_ = std::max(workspace_bytes_, kernel->workspace_bytes());
    }
    pack_filters();
  }

  void run() const {
    const double cost = static_cast<double>(element_count(result_.shape)) *
                        static_cast<double>(element_count(filters_.shape.subspan(1))) /
                        conv_multiplies_per_instruction;
    // The tiles of a rectangle share its load, so they part only where threads would otherwise idle.
    const std::int64_t rectangles = images_.shape[0] * std::ssize(tiling_.tiles) / tiling_.blocks;
    const std::int64_t threads = cpu::threads_for(cost);
    const std::int64_t wanted = threads == 1 ? 1 : threads * least_conv_tasks;
    const std::int64_t parts = std::min((wanted + rectangles - 1) / rectangles, tiling_.blocks);
    cpu::parallel_for(rectangles * parts, cost, [&](std::int64_t begin, std::int64_t end) {
      run_tiles(begin * tiling_.blocks / parts, end * tiling_.blocks / parts);
    });
  }

 private:
  // A block of the filters in one layout.
  struct Packing {
    std::string key;
    std::size_t tile;  // The first that reads it.
    jit::Buffer buffer{};
  };

  // Before any tile runs, so that no two threads pack the same block.
  void pack_filters() {
    std::map<std::string, std::size_t> numbers;
    for (std::size_t tile = 0; tile < kernels_.size(); ++tile) {
      const std::string key = fmt::format("onednn.conv {}+{} {}", filters_.first.offset,
                                          tiling_.tiles[tile].filter_offset, kernels_[tile]->filter_layout());
      const auto [found, is_new] = numbers.emplace(key, packings_.size());
      if (is_new) packings_.push_back({key, tile});
      packing_of_.push_back(found->second);
    }
    const auto cost = static_cast<double>(element_count(filters_.shape));
    cpu::parallel_for(std::ssize(packings_), cost, [&](std::int64_t begin, std::int64_t end) {
      for (Packing& packing : std::span(packings_).subspan(begin, end - begin)) {
        const auto make = [&] { return pack(packing.tile); };
        packing.buffer =
            filters_.packed != nullptr ? filters_.packed->find_or_make(packing.key, make) : make();
      }
    });
  }

  [[nodiscard]] jit::Buffer pack(std::size_t tile) const {
    jit::Buffer packed = jit::allocate_host(kernels_[tile]->packed_bytes());
    kernels_[tile]->pack(first_float(filters_) + tiling_.tiles[tile].filter_offset, packed.memory.get());
    return packed;
  }

  // Tiles are numbered through the whole batch.
  void run_tiles(std::int64_t begin, std::int64_t end) const {
    const jit::Buffer workspace = jit::allocate_host(workspace_bytes_);
    std::tuple<const ConvKernel*, std::int64_t, Corner> loaded;
    for (std::int64_t number = begin; number < end; ++number) {
      const std::int64_t image = number / std::ssize(tiling_.tiles);
      const std::int64_t tile = number % std::ssize(tiling_.tiles);
      const ConvKernel& kernel = *kernels_[tile];
      const ConvTile& place = tiling_.tiles[tile];
      const std::tuple wanted(&kernel, image, place.image);
      if (std::exchange(loaded, wanted) != wanted)
        kernel.load(part_of(images_, image, place.image), workspace.memory.get());
      kernel.run(packings_[packing_of_[tile]].buffer.memory.get(), workspace.memory.get(),
                 part_of(result_, image, place.result));
    }
  }

  jit::LibraryTensor images_;
  jit::LibraryTensor filters_;
  jit::LibraryTensor result_;
  ConvTiling tiling_;
  std::vector<std::shared_ptr<const ConvKernel>> kernels_;  // For each tile.
  std::vector<std::size_t> packing_of_;                     // Likewise.
  std::vector<Packing> packings_;
  std::int64_t workspace_bytes_ = 0;
};

class Conv final : public jit::LibraryOp {
 public:
  Conv(const ir::ConvLayout& layout, SymbolicAxes symbolic) : layout_(layout), symbolic_(symbolic) {}

  [[nodiscard]] std::string name() const override { return "onednn.conv"; }

  void run(std::span<const jit::LibraryTensor> operands, const jit::LibraryTensor& result) const override {
    if (element_count(operands[0].shape) == 0 || element_count(result.shape) == 0) {
      std::fill_n(first_float(result), element_count(result.shape),
                  0.F);  // oneDNN would leave them unwritten.
      return;
    }
    ConvTiling tiling = cut_conv(layout_, symbolic_, operands[0].shape, operands[1].shape, result.shape);
    // The first call makes the kernels for all sizes, so that no later one pays for any.
    if (!has_run_.exchange(true)) std::ranges::for_each(tiling.shapes, ConvKernel::find);
    Convolution(std::move(tiling), operands[0], operands[1], result).run();
  }

 private:
  ir::ConvLayout layout_;
  SymbolicAxes symbolic_;
  mutable std::atomic<bool> has_run_ = false;
};

}  // namespace

std::shared_ptr<const jit::LibraryOp> claim_conv(const ir::ConvLayout& layout, const ir::Type& images,
                                                 const ir::Type& filters) {
  const double channel_pairs = ir::nominal(filters.shape[0]) * ir::nominal(filters.shape[1]);
  double multiplies = channel_pairs;
  for (const int i : {0, 1}) {
    const ir::Slide& slide = layout.slides[i];
    if (std::max({slide.stride, slide.padding, slide.dilation}) > longest_slide) return nullptr;
    const ir::Size& window = filters.shape[2 + i];
    multiplies *= ir::nominal(window) * ir::nominal(slide.count(images.shape[2 + i], window));
  }
  const bool repays = channel_pairs >= least_channel_pairs && multiplies >= least_image_multiplies;
  const SymbolicAxes symbolic{!images.shape[2].is_constant(), !images.shape[3].is_constant()};
  return images.dtype == f32 && repays ? std::make_shared<Conv>(layout, symbolic) : nullptr;
}

}  // namespace weft::onednn
