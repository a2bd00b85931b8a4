#include "jit/lower/schedule.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <ranges>

#include "jit/lower/sweeps.h"

namespace weft::jit {
namespace {

using ir::Size;
using Kind = Level::Kind;

// The cost model, in instructions. A strided access costs its share for every lane.
constexpr double strided_load_cost = 1;
constexpr double strided_store_cost = 1.5;
constexpr double across_lanes_cost = 8;
// Four independent registers keep two pipes busy through a latency of four cycles. A dearer body has
// parallelism of its own.
constexpr int reduction_interleave = 4;
constexpr double dearest_interleaved = 40;
// Narrow registers go in pairs, which overlaps their chains of polynomials and stores whole lines.
constexpr double dearest_paired = 200;
constexpr int line_bytes = 64;
// Enough work in a tile to pay for finding it, and little enough to balance threads.
constexpr double tile_cost = 4096;
// Unrolling stops at these sizes of code.
constexpr std::int64_t longest_unrolled = 16;
constexpr double unrolled_in_kernel = 64;
constexpr double unrolled_in_loop = 640;

// An expression that decides an address or a branch.
struct Access {
  Size address;
  double strided_cost;
  bool within_group;  // If lanes run over rows, each has its own copy, so there is no stride.
};

// What one iteration of a sweep does.
struct Work {
  std::vector<Access> accesses;
  double cost = 0;
  std::int64_t widest_element = 1;
  int reductions = 0;
};

void add_work(Work& work, const ir::Graph& graph, const Group& group, const Stage& stage) {
  const auto touch = [&](ir::Value value, const ir::Index& index, double strided_cost) {
    const Stage* producer = group.find(value);
    const bool within_group = producer != nullptr && (!producer->in_memory ||
                                                      (producer != &stage && producer->within_row().empty()));
    work.accesses.push_back({ir::flat_offset(index, graph.type(value).shape), strided_cost, within_group});
    work.cost += 1;
  };
  work.cost += stage.cost;
  work.reductions += stage.reduced.empty() ? 0 : 1;
  touch(stage.value(), stage.index, stage.reduced.empty() ? strided_store_cost : 0);
  for (const Element& element : stage.elements) {
    const ir::Node* node = graph.producer(element.value);
    const bool varies =
        std::ranges::any_of(element.index, [](const Size& position) { return !position.is_constant(); });
    if (varies)
      work.widest_element = std::max(work.widest_element, ir::byte_width(graph.type(element.value).dtype));
    if (element.is_read) {
      touch(element.value, element.index, strided_load_cost);
    } else if (node->op() == ir::Op::iota) {
      work.accesses.push_back({element.index.front(), 0, false});
    } else if (node->op() == ir::Op::concatenate || node->op() == ir::Op::update_slice) {
      work.accesses.push_back({element.index[node->operation.axis()], 0, false});
    } else if (node->op() == ir::Op::gather) {
      // Along an axis where the position changes, the read jumps: its stride is neither 0 nor 1.
      const Element& position = stage.elements[element.operands[1]];
      const Size jumps = 2 * ir::flat_offset(position.index, graph.type(position.value).shape);
      work.accesses.push_back({jumps, 2 * strided_load_cost, false});
    }
  }
}

// How far `address` moves with one step along `axis`, if that is always the same.
std::optional<Size> stride(const Size& address, const SharedAxis& axis) {
  for (const ir::Symbol& symbol : axis.symbols) {
    if (ir::depends_on(address, symbol)) return ir::linear_coefficient(address, symbol);
  }
  return 0;
}

// Merges neighbouring levels that every access treats as one run, from position `first` on.
void merge_contiguous(std::vector<Level>& levels, std::span<const Work> works, std::size_t first = 0) {
  for (std::size_t inner = levels.size(); inner-- > first + 1;) {
    const SharedAxis& outer_axis = levels[inner - 1].axes.back();
    const SharedAxis& inner_axis = levels[inner].axes.front();
    const auto runs_on = [&](const Access& access) {
      const auto step = stride(access.address, inner_axis);
      return step && stride(access.address, outer_axis) == *step * inner_axis.extent;
    };
    if (!std::ranges::all_of(works,
                             [&](const Work& work) { return std::ranges::all_of(work.accesses, runs_on); }))
      continue;
    levels[inner - 1].axes.insert(levels[inner - 1].axes.end(), levels[inner].axes.begin(),
                                  levels[inner].axes.end());
    levels.erase(levels.begin() + static_cast<std::ptrdiff_t>(inner));
  }
}

double iterations(std::span<const Level> levels) {
  double count = 1;
  for (const Level& level : levels) count *= ir::nominal(level.extent());
  return count;
}

double iterations(const Sweep& sweep) { return iterations(sweep.kept) * iterations(sweep.reduced); }

// Makes `level` the innermost of its list, where it is one of them.
void move_inward(std::vector<Level>& levels, const Level* level) {
  const auto found = std::ranges::find_if(levels, [&](const Level& other) { return &other == level; });
  if (found != levels.end()) std::rotate(found, found + 1, levels.end());
}

class Scheduler {
 public:
  Scheduler(const ir::Graph& graph, const Group& group, Placement placement, const Limits& limits)
      : schedule_{row_levels(group), make_sweeps(group), 0},
        placement_(placement),
        limits_(limits),
        first_free_row_(group.stages.front().is_blocked() ? 1 : 0) {
    for (const Sweep& sweep : schedule_.sweeps) {
      Work& work = works_.emplace_back();
      for (const Stage* stage : sweep.stages) add_work(work, graph, group, *stage);
    }
  }

  Schedule run() && {
    merge_contiguous(schedule_.rows, works_, first_free_row_);
    for (std::size_t i = 0; i < works_.size(); ++i) {
      merge_contiguous(schedule_.sweeps[i].kept, std::span(works_).subspan(i, 1));
      merge_contiguous(schedule_.sweeps[i].reduced, std::span(works_).subspan(i, 1));
    }
    if (placement_ != Placement::in_lanes) place_lanes();
    unroll();
    if (placement_ == Placement::own_kernel) make_grid();
    return std::move(schedule_);
  }

 private:
  // A level to run in lanes, if any, and the instructions for one row that follow from it.
  struct Choice {
    Level* level = nullptr;
    double cost = 0;
  };

  [[nodiscard]] int lanes_for(std::span<const Work> works) const {
    return limits_.lanes(std::ranges::max(works, {}, &Work::widest_element).widest_element);
  }

  static double strided_cost(const Work& work, const Level& level, bool over_rows) {
    double cost = 0;
    for (const Access& access : work.accesses) {
      const auto step =
          over_rows && access.within_group ? Size(0) : stride(access.address, level.axes.back());
      if (!step)
        cost += 2 * access.strided_cost;
      else if (*step != 0 && *step != 1 && *step != -1)
        cost += access.strided_cost;
    }
    return cost;
  }

  // For one iteration.
  static double cost_in_lanes(const Work& work, const Level& level, int lanes, bool over_rows) {
    const double extent = std::max(ir::nominal(level.extent()), 1.0);
    return work.cost * std::ceil(extent / lanes) / extent + strided_cost(work, level, over_rows);
  }

  Choice best_within_row(Sweep& sweep, const Work& work) const {
    Choice best{nullptr, iterations(sweep) * work.cost};
    for (std::vector<Level>* levels : {&sweep.kept, &sweep.reduced}) {
      for (Level& level : *levels) {
        double cost = iterations(sweep) * cost_in_lanes(work, level, lanes_for({&work, 1}), false);
        if (levels == &sweep.reduced)
          cost += iterations(sweep) / std::max(ir::nominal(level.extent()), 1.0) * work.reductions *
                  across_lanes_cost;
        if (cost <= best.cost) best = {&level, cost};
      }
    }
    return best;
  }

  // Lanes run either over one axis of the rows, or over an axis of each sweep: whichever costs less.
  void place_lanes() {
    std::vector<Choice> within;
    Choice best;
    for (std::size_t i = 0; i < works_.size(); ++i) {
      best.cost += within.emplace_back(best_within_row(schedule_.sweeps[i], works_[i])).cost;
    }
    for (Level& level : std::span(schedule_.rows).subspan(first_free_row_)) {
      double cost = 0;
      for (std::size_t i = 0; i < works_.size(); ++i) {
        cost += iterations(schedule_.sweeps[i]) * cost_in_lanes(works_[i], level, lanes_for(works_), true);
      }
      if (cost <= best.cost) best = {&level, cost};
    }
    row_cost_ = std::max(best.cost, 1.0 / 16);

    if (best.level != nullptr) {
      run_in_lanes(*best.level, works_, true);
      move_inward(schedule_.rows, best.level);
      return;
    }
    for (std::size_t i = 0; i < works_.size(); ++i) {
      if (within[i].level == nullptr) continue;
      run_in_lanes(*within[i].level, std::span(works_).subspan(i, 1), false);
      move_inward(schedule_.sweeps[i].kept, within[i].level);
      move_inward(schedule_.sweeps[i].reduced, within[i].level);
    }
  }

  void run_in_lanes(Level& level, std::span<const Work> works, bool over_rows) const {
    double cost = 0;
    bool strided = false;
    bool reduces = false;
    for (const Work& work : works) {
      cost += work.cost;
      strided = strided || strided_cost(work, level, over_rows) > 0;
      reduces = reduces || work.reductions > 0;
    }
    level.kind = Kind::lanes;
    level.lanes = lanes_for(works);
    if (strided) return;
    if (reduces && cost <= dearest_interleaved) {
      level.interleave = reduction_interleave;
    } else if (cost <= dearest_paired && limits_.vector_bytes < line_bytes) {
      level.interleave = 2;
    }
  }

  // Unrolls from the inside out while the code stays small, and returns the size that it then has.
  [[nodiscard]] double unroll(std::vector<Level>& levels, double code) const {
    const double most = placement_ == Placement::own_kernel ? unrolled_in_kernel : unrolled_in_loop;
    for (Level& level : levels | std::views::reverse) {
      const Size extent = level.extent();
      if (level.kind == Kind::lanes) continue;
      if (!extent.is_constant() || extent.constant() > longest_unrolled || code * ir::nominal(extent) > most)
        break;
      level.kind = Kind::unrolled;
      code *= ir::nominal(extent);
    }
    return code;
  }

  void unroll() {
    double code = 0;
    for (std::size_t i = 0; i < works_.size(); ++i) {
      code += unroll(schedule_.sweeps[i].kept, unroll(schedule_.sweeps[i].reduced, works_[i].cost));
    }
    if (placement_ != Placement::own_kernel) std::ignore = unroll(schedule_.rows, code);
  }

  void make_grid() {
    // The model's costs, with the true extents in place of nominal ones.
    double modelled = 0;
    for (std::size_t i = 0; i < works_.size(); ++i)
      modelled += iterations(schedule_.sweeps[i]) * works_[i].cost;
    const double speedup = std::max(modelled, 1.0) / row_cost_;
    Size scalar_cost = 0;
    for (std::size_t i = 0; i < works_.size(); ++i) {
      Size cost = static_cast<std::int64_t>(works_[i].cost);
      for (const auto* levels : {&schedule_.sweeps[i].kept, &schedule_.sweeps[i].reduced}) {
        for (const Level& level : *levels) cost = cost * level.extent();
      }
      scalar_cost = scalar_cost + cost;
    }
    scalar_cost = ir::in_first_block(scalar_cost);

    for (Level& level : schedule_.rows) {
      if (level.kind != Kind::lanes) {
        level.kind = Kind::grid;
        continue;
      }
      const auto wanted =
          static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(tile_cost / row_cost_)));
      const std::int64_t tile = std::max<std::int64_t>(wanted, std::int64_t{level.lanes} * level.interleave);
      if (!ir::provably_at_most(level.extent(), tile)) level.tile = tile;
      scalar_cost = scalar_cost * ir::min(level.extent(), tile);
    }
    schedule_.tile_cost = ir::ceil_div(scalar_cost, std::max<std::int64_t>(std::llround(speedup), 1));
  }

  Schedule schedule_;
  std::vector<Work> works_;  // For each sweep.
  Placement placement_;
  Limits limits_;
  std::size_t first_free_row_;  // The blocks of a reduction set its bounds, so they stay a level of the grid.
  double row_cost_ = 1;
};

}  // namespace

Size Level::extent() const {
  Size count = 1;
  for (const SharedAxis& axis : axes) count = count * axis.extent;
  return count;
}

Schedule make_schedule(const ir::Graph& graph, const Group& group, Placement placement,
                       const Limits& limits) {
  return Scheduler(graph, group, placement, limits).run();
}

}  // namespace weft::jit
