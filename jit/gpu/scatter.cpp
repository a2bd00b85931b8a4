// Three ways to keep threads apart, among which order_scatters has chosen. But for atomics, each element
// meets its updates in the order of the index, and a long sum of f32 is carried in f64.
#include "jit/gpu/scatter.h"

#include "jit/gpu/schedule.h"
#include "jit/lower/scatter/elements.h"
#include "jit/lower/scatter/wide_totals.h"

namespace weft::jit {
namespace {

class GpuScatter : ScatterElements {
 public:
  GpuScatter(kernel::Builder& builder, const ir::Graph& graph, const LoopNest& nest, Placement placement,
             const Machine& machine, const PlaceOf& place_of)
      : ScatterElements(builder, graph, nest, place_of), placement_(placement), machine_(machine) {}

  void run() {
    std::vector<NestAxis> axes = outer_;
    if (layout_.any_order || layout_.sorted || is_long_sum()) axes.push_back(along_);
    axes.insert(axes.end(), row_.begin(), row_.end());
    in_threads(axes, [&] {
      if (layout_.any_order) return combine_atomically();
      if (layout_.sorted) return combine_own_run();
      is_long_sum() ? sum_own_position() : combine_own_column();
    });
  }

 private:
  using Reg = kernel::Reg;

  // Gives each point of `axes` a thread.
  void in_threads(const std::vector<NestAxis>& axes, const std::function<void()>& body) {
    if (axes.empty()) return body();
    const ir::Size points = count(axes);
    NestAxis point{ir::make_index("i", points), 0, points};
    const int threads = group_size(points, 1, machine_);
    if (placement_ == Placement::own_kernel) {
      const ir::Size tiles = ir::ceil_div(points, threads);
      const ir::Symbol tile = ir::make_index("tile", tiles);
      builder_.grid(tile, tiles);
      point.begin = ir::Size(tile) * threads;
      point.extent = ir::min(threads, points - point.begin);
    }
    const Emit at_point = [&] {
      bind_point(axes, point.symbol);
      body();
    };
    loop(point, at_point, threads);
  }

  void combine_atomically() {
    bind(position_, checked_position());
    const Reg value = update();
    const Place place = locate(root_);
    builder_.add({kernel::Store{place.memory, place.offset, value, ir::folding_op(layout_.combine)}});
  }

  void combine_own_column() {
    loop(along_, [&] {
      bind(position_, checked_position());
      combine(update());
    });
  }

  // The thread of the first update to a position finds all the others, which a short index makes cheap.
  void sum_own_position() {
    const ir::Symbol first = ir::make_index("first", along_.extent);
    bind(first, builder_.number(along_.symbol));
    const Reg own = checked_position();
    bind(position_, own);
    // Runs `on_match` for each update from `begin` to `end` that has this position, and counts them.
    const auto for_each_match = [&](const ir::Size& begin, const ir::Size& end,
                                    const std::function<void()>& on_match) {
      const ir::Symbol other = ir::make_index("other", along_.extent);
      return count_where({other, begin, end - begin}, [&](Reg) {
        bind(along_.symbol, builder_.number(other));
        const Reg matches = builder_.compute(ir::Op::equal, {position(), own});
        builder_.add({kernel::If{{}, matches, builder_.block(on_match), {}, {}, {}}});
        return matches;
      });
    };
    kernel::If is_later{{}, builder_.cast(for_each_match(0, first, [] {}), bool_), {}, {}, {}, {}};
    is_later.no = builder_.block([&] {
      const Place total = new_total();
      const Reg count = for_each_match(first, along_.extent, [&] { add_to_both(total, update()); });
      finish_total(total, is_long_count(builder_, count));
    });
    builder_.add({std::move(is_later)});
  }

  Place new_total() {
    Place total{builder_.local(f64, 1)};
    start_total(total);
    return total;
  }

  // The thread at the head of a run of equal positions takes all of it.
  void combine_own_run() {
    const ir::Symbol head = ir::make_index("head", along_.extent);
    bind(head, builder_.number(along_.symbol));
    const Reg own = checked_position();
    bind(position_, own);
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
      const Place total = is_long_sum() ? new_total() : Place();
      kernel::While run{ir::make_symbol({.name = "taken"}), {}, {}, {}};
      run.test = builder_.block([&] { run.go = has_own_position(ir::Size(head) + run.index); });
      run.body = builder_.block([&] {
        bind(along_.symbol, builder_.number(ir::Size(head) + run.index));
        is_long_sum() ? add_to_both(total, update()) : combine(update());
      });
      const ir::Size taken = run.index;
      builder_.add({std::move(run)});
      if (is_long_sum()) finish_total(total, is_long_count(builder_, builder_.number(taken)));
    });
    builder_.add({std::move(is_later)});
  }

  Placement placement_;
  const Machine& machine_;
};

}  // namespace

ir::Size lower_gpu_scatter(kernel::Builder& builder, const ir::Graph& graph, const LoopNest& nest,
                           Placement placement, const Machine& machine, const PlaceOf& place_of) {
  GpuScatter(builder, graph, nest, placement, machine, place_of).run();
  return 0;  // A GPU runs all its tasks at once, whatever they cost.
}

}  // namespace weft::jit
