#include "jit/target/partition.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "ir/index.h"

namespace weft::jit {
namespace {

// Cores run at different speeds, and a symbolic size may be a quarter of its nominal value.
constexpr double tasks_per_core = 4;
// Taking up a task costs far less than waking a thread.
constexpr double tasks_per_launch = 8;
// Rounding to whole blocks then still leaves ample tasks.
constexpr double spare_blocks = 2;
// Blocks that take the place of other tasks must be so many times as many.
constexpr double least_gain = 4;
// Independent registers that keep two pipes busy through their latency.
constexpr int registers_in_task = 4;

double least_task_cost(const Machine& machine) {
  return std::max(static_cast<double>(machine.launch_cost) / tasks_per_launch, 1.0);
}

}  // namespace

double wanted_tasks(double cost, const Machine& machine) {
  if (machine.cores == 1 || cost < static_cast<double>(machine.launch_cost)) return 1;
  return std::min(tasks_per_core * machine.cores, cost / least_task_cost(machine));
}

// Halving the longest side keeps blocks square, which has them read the least of their operands.
std::vector<std::int64_t> cut_results(const std::vector<ResultAxis>& axes, double tasks) {
  const auto fit = [](const ResultAxis& axis, std::int64_t granules) {
    return axis.granule *
           ir::even_share(ir::ceil_div(axis.extent, axis.granule), std::max<std::int64_t>(granules, 1));
  };
  std::vector<std::int64_t> lengths;
  lengths.reserve(axes.size());
  for (const ResultAxis& axis : axes) lengths.push_back(fit(axis, axis.longest / axis.granule));
  while (true) {
    double blocks = 1;
    std::optional<std::size_t> longest;
    for (std::size_t i = 0; i < axes.size(); ++i) {
      blocks *= std::ceil(ir::nominal(axes[i].extent) / static_cast<double>(lengths[i]));
      if (lengths[i] > axes[i].granule && (!longest || lengths[i] > lengths[*longest])) longest = i;
    }
    if (blocks >= tasks || !longest) return lengths;
    lengths[*longest] = fit(axes[*longest], (lengths[*longest] / axes[*longest].granule + 1) / 2);
  }
}

double tasks_across(double results, const Machine& machine) {
  return std::ceil(results /
                   std::max(registers_in_task * machine.lanes(sizeof(float)), machine.task_threads));
}

std::int64_t fixed_block(const FoldedAxis& axis, const Machine& machine) {
  const double share = ir::nominal(axis.extent) / (spare_blocks * machine.ample_tasks);
  const double length = std::max(std::min(share, static_cast<double>(axis.longest)),
                                 least_task_cost(machine) / std::max(axis.step_cost, 1.0));
  return std::max(static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(length))),
                  axis.shortest);
}

std::optional<std::int64_t> cut_fold(const FoldedAxis& axis, double result_tasks, double fewest_blocks,
                                     const Machine& machine) {
  const std::int64_t length = fixed_block(axis, machine);
  const double blocks = ir::nominal(axis.extent) / static_cast<double>(length);
  const bool pays = result_tasks < machine.ample_tasks &&
                    ir::nominal(axis.extent) * axis.step_cost >= static_cast<double>(machine.launch_cost) &&
                    blocks >= std::min<double>(fewest_blocks, machine.ample_tasks);
  return pays ? std::optional(length) : std::nullopt;
}

// Each block stores all the results, so those must be few at any size.
std::optional<std::int64_t> cut_terms(const FoldedAxis& axis, const ir::Size& tiles, const Machine& machine) {
  if (!tiles.is_constant()) return std::nullopt;
  return cut_fold(axis, ir::nominal(tiles), least_gain * ir::nominal(tiles), machine);
}

}  // namespace weft::jit
