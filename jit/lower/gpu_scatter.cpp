// Three ways to keep threads apart, among which order_scatters has chosen. But for atomics, each element
// meets its updates in the order of the index, and so gets the bits that the CPU gives it.
#include "jit/lower/gpu_scatter.h"

#include <ranges>

#include "jit/lower/gpu_schedule.h"
#include "jit/lower/scatter_elements.h"

namespace weft::jit {
namespace {

class GpuScatter : ScatterElements {
 public:
  GpuScatter(kernel::Builder& builder, const ir::Graph& graph, const Stage& stage, Placement placement,
             const GpuLimits& limits, const PlaceOf& place_of)
      : ScatterElements(builder, graph, stage, place_of), placement_(placement), limits_(limits) {}

  void run() {
    std::vector<StageAxis> axes = outer_;
    if (layout_.any_order || layout_.sorted) axes.push_back(along_);
    axes.insert(axes.end(), row_.begin(), row_.end());
    in_threads(axes, [&] {
      if (layout_.any_order) return combine_atomically();
      layout_.sorted ? combine_own_run() : combine_own_column();
    });
  }

 private:
  using Reg = kernel::Reg;

  // Gives each point of `axes` a thread.
  void in_threads(const std::vector<StageAxis>& axes, const std::function<void()>& body) {
    if (axes.empty()) return body();
    const ir::Size points = count(axes);
    kernel::Loop loop{ir::make_index("i", points), 0, points, group_size(points, 1, limits_), 1, {}, {}};
    if (placement_ == Placement::own_kernel) {
      const ir::Size tiles = ir::ceil_div(points, loop.lanes);
      const ir::Symbol tile = ir::make_index("tile", tiles);
      builder_.grid(tile, tiles);
      loop.begin = ir::Size(tile) * loop.lanes;
      loop.extent = ir::min(loop.lanes, points - loop.begin);
    }
    loop.body = builder_.block([&] {
      ir::Size rest = loop.index;
      for (const StageAxis& axis : axes | std::views::reverse) {
        bind(axis.symbol, builder_.number(ir::floor_mod(rest, axis.extent)));
        rest = ir::floor_div(rest, axis.extent);
      }
      body();
    });
    builder_.add({std::move(loop)});
  }

  void combine_atomically() {
    bind(root_.start, checked_position());
    const Reg value = update();
    const Place place = locate(root_);
    builder_.add({kernel::Store{place.memory, place.offset, value, ir::folding_op(layout_.combine)}});
  }

  void combine_own_column() {
    builder_.add({kernel::Loop{along_.symbol, 0, along_.extent, 1, 1, {}, builder_.block([&] {
                                 bind(root_.start, checked_position());
                                 combine(update());
                               })}});
  }

  // The thread at the head of a run of equal positions takes all of it.
  void combine_own_run() {
    const ir::Symbol head = ir::make_index("head", along_.extent);
    bind(head, builder_.number(along_.symbol));
    const Reg own = checked_position();
    bind(root_.start, own);
    const auto has_own_position = [&](const ir::Size& at) {
      kernel::If inside{builder_.fresh(bool_), is_below(builder_.number(at), along_.extent), {}, {}, {}, {}};
      inside.yes = builder_.block([&] {
        bind(along_.symbol, builder_.number(at));
        inside.yes_value = builder_.compute(ir::Op::equal, {position(), own});
      });
      inside.no = builder_.block([&] { inside.no_value = builder_.number(0, bool_); });
      const Reg result = inside.result;
      builder_.add({std::move(inside)});
      return result;
    };
    kernel::If is_later{{}, has_own_position(ir::Size(head) - 1), {}, {}, {}, {}};
    is_later.no = builder_.block([&] {
      kernel::While run{ir::make_symbol({.name = "taken"}), {}, {}, {}};
      run.test = builder_.block([&] { run.go = has_own_position(ir::Size(head) + run.index); });
      run.body = builder_.block([&] {
        bind(along_.symbol, builder_.number(ir::Size(head) + run.index));
        combine(update());
      });
      builder_.add({std::move(run)});
    });
    builder_.add({std::move(is_later)});
  }

  Placement placement_;
  const GpuLimits& limits_;
};

}  // namespace

void lower_gpu_scatter(kernel::Builder& builder, const ir::Graph& graph, const Stage& stage,
                       Placement placement, const GpuLimits& limits, const PlaceOf& place_of) {
  GpuScatter(builder, graph, stage, placement, limits, place_of).run();
}

}  // namespace weft::jit
