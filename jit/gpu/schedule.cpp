// Either each row has a thread, or a whole group of threads shares each row. Threads are too many to leave
// idle along a short axis, so they always run over all the axes of a nest as one, and divide to tell them
// apart.
#include "jit/gpu/schedule.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <ranges>

#include "jit/gpu/gpu.h"
#include "jit/gpu/scatter.h"
#include "jit/lower/schedule/sweep_work.h"
#include "jit/lower/schedule/sweeps.h"

namespace weft::jit {
namespace {

// How many threads a multiprocessor keeps in flight.
constexpr double threads_in_core = 2048;
// A smaller group would leave part of a warp idle on most hardware. No result depends on it.
constexpr int fewest_threads = 32;
// A thread that strides alone uses an eighth of each sector that it fetches.
constexpr double uncoalesced_penalty = 8;
// In instructions: the barriers and the shared memory of one reduction across a group.
constexpr double across_group_cost = 100;
// In iterations. So short a row is never worth a group, nor so small a part of a loop's step its barrier.
constexpr double longest_lone_row = 32;
constexpr double largest_lone_step = 64;
// Neighbours that a thread takes together, in one access of 16 bytes if they are f32.
constexpr int wide_elements = 4;
// In instructions. A dearer body does not wait for memory, and its copies would only slow the compile.
constexpr double dearest_wide_body = 200;

class GpuScheduler {
 public:
  GpuScheduler(const ir::Graph& graph, const Group& group, Placement placement, const Machine& machine)
      : schedule_{row_levels(group), make_sweeps(group), 0},
        works_(work_of(graph, group, schedule_.sweeps)),
        placement_(placement),
        machine_(machine) {}

  Schedule run() && {
    if (!is_too_small_to_share()) {
      order_for_coalescing(schedule_.rows, works_, true);
      time_by_threads() <= time_by_groups() ? give_rows_threads() : give_rows_groups();
    }
    unroll(schedule_, works_, placement_);
    return std::move(schedule_);
  }

 private:
  [[nodiscard]] std::span<const Work> work(std::size_t sweep) const {
    return std::span(works_).subspan(sweep, 1);
  }

  [[nodiscard]] double longest_sweep() const {
    return iterations(
        std::ranges::max(schedule_.sweeps, {}, [](const Sweep& sweep) { return iterations(sweep); }));
  }

  [[nodiscard]] bool is_too_small_to_share() const {
    const double most = placement_ == Placement::own_kernel ? 1 : largest_lone_step;
    return iterations(schedule_.rows) * longest_sweep() <= most;
  }

  static double strides(std::span<const Work> works, const Level& level, bool over_rows) {
    double cost = 0;
    for (const Work& work : works) cost += strided_cost(work, level, over_rows);
    return cost;
  }

  static void order_for_coalescing(std::vector<Level>& levels, std::span<const Work> works, bool over_rows) {
    if (levels.empty()) return;
    const auto inside_out = levels | std::views::reverse;
    move_inward(levels, &*std::ranges::min_element(inside_out, {}, [&](const Level& level) {
                  return strides(works, level, over_rows);
                }));
  }

  // One iteration, with neighbouring threads along the last of `levels`.
  static double iteration_cost(const Work& work, std::span<const Level> levels, bool over_rows) {
    return work.cost +
           (levels.empty() ? 0 : uncoalesced_penalty * strided_cost(work, levels.back(), over_rows));
  }

  // How many turns the device takes for so many threads.
  [[nodiscard]] double waves(double threads) const {
    return std::max(threads / (placement_ == Placement::own_kernel ? machine_.cores * threads_in_core
                                                                   : machine_.task_threads),
                    1.0);
  }

  [[nodiscard]] double time_by_threads() const {
    if (longest_sweep() <= longest_lone_row) return 0;
    double time = 0;
    for (std::size_t i = 0; i < works_.size(); ++i)
      time += iterations(schedule_.sweeps[i]) * iteration_cost(works_[i], schedule_.rows, true);
    return time * waves(iterations(schedule_.rows));
  }

  [[nodiscard]] double time_by_groups() const {
    double time = 0;
    for (std::size_t i = 0; i < works_.size(); ++i) {
      const Sweep& sweep = schedule_.sweeps[i];
      const std::vector<Level>& shared = shares_reduction(sweep) ? sweep.reduced : sweep.kept;
      const double length = std::max(iterations(shared), 1.0);
      const double turns = std::ceil(length / machine_.task_threads);
      time += iterations(sweep) / length *
              (turns * iteration_cost(works_[i], shared, false) +
               (shares_reduction(sweep) ? across_group_cost : 0));
    }
    const double threads = placement_ == Placement::own_kernel
                               ? std::min<double>(longest_sweep(), machine_.task_threads)
                               : machine_.task_threads;
    return time * waves(iterations(schedule_.rows) * threads);
  }

  // Whether a group's threads split the terms of each result, and not the results.
  static bool shares_reduction(const Sweep& sweep) {
    return iterations(sweep.kept) < fewest_threads && iterations(sweep.reduced) > iterations(sweep.kept);
  }

  // Leaves `levels` as one.
  void run_in_threads(std::vector<Level>& levels, std::span<const Work> works, bool over_rows,
                      bool is_innermost) const {
    if (levels.empty()) return;
    double cost = 0;
    for (const Work& work : works) cost += work.cost;
    const bool is_wide = is_innermost && placement_ == Placement::own_kernel && cost <= dearest_wide_body &&
                         iterations(levels) >= wide_elements * fewest_threads &&
                         strides(works, levels.back(), over_rows) == 0;
    Level all{.axes = {}, .kind = Level::Kind::lanes, .interleave = is_wide ? wide_elements : 1};
    for (const Level& level : levels) all.axes.insert(all.axes.end(), level.axes.begin(), level.axes.end());
    all.lanes = group_size(all.extent(), all.interleave, machine_);
    levels = {std::move(all)};
  }

  void give_rows_threads() {
    run_in_threads(schedule_.rows, works_, true, longest_sweep() == 1);
    if (placement_ == Placement::own_kernel && !schedule_.rows.empty()) {
      Level& all = schedule_.rows.front();
      const std::int64_t tile = std::int64_t{all.lanes} * all.interleave;
      if (!ir::provably_at_most(all.extent(), tile)) all.tile = tile;
    }
    for (std::size_t i = 0; i < works_.size(); ++i) {
      merge_contiguous(schedule_.sweeps[i].kept, work(i));
      merge_contiguous(schedule_.sweeps[i].reduced, work(i));
    }
  }

  void give_rows_groups() {
    if (placement_ == Placement::own_kernel) {
      for (Level& level : schedule_.rows) level.kind = Level::Kind::grid;
    }
    for (std::size_t i = 0; i < works_.size(); ++i) {
      Sweep& sweep = schedule_.sweeps[i];
      if (shares_reduction(sweep)) {
        run_in_threads(sweep.reduced, work(i), false, true);
      } else {
        order_for_coalescing(sweep.kept, work(i), false);
        run_in_threads(sweep.kept, work(i), false, sweep.reduced.empty());
      }
    }
  }

  Schedule schedule_;
  std::vector<Work> works_;  // For each sweep.
  Placement placement_;
  Machine machine_;
};

}  // namespace

int group_size(const ir::Size& extent, int each, const Machine& machine) {
  const double wanted =
      std::clamp<double>(std::ceil(ir::nominal(extent) / each),
                         std::min(fewest_threads, machine.task_threads), machine.task_threads);
  return static_cast<int>(std::bit_ceil(static_cast<unsigned>(wanted)));
}

constinit const Scheduler gpu_scheduler{
    [](const ir::Graph& graph, const Group& group, Placement placement, const Machine& machine) {
      return GpuScheduler(graph, group, placement, machine).run();
    },
    lower_gpu_scatter};

}  // namespace weft::jit
