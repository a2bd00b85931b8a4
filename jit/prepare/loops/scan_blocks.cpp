// Blocks combine each slice twice. Narrow slices make up for that in lanes, on any machine. Wider ones take a
// task for each block, which pays only where a plain scan would leave most of the cores idle.
#include "jit/prepare/loops/scan_blocks.h"

#include <algorithm>
#include <bit>

#include "ir/index.h"
#include "jit/fusion/work.h"
#include "jit/target/partition.h"

namespace weft::jit {
namespace {

// A block takes about this many cycles, within these bounds on its steps. A long one lets the prefetcher
// follow each lane, but the steps that fill no blocks run on one thread.
constexpr double block_cycles = 32 << 10;
constexpr double shortest_block = 256;
constexpr double longest_block = 4096;
// In steps. A power of two would put all lanes in one cache set.
constexpr std::int64_t block_stagger = 32;
// A constant length of up to this many blocks shortens them to fit, since much of it would be left over.
constexpr std::int64_t most_fitted_blocks = 32;
// In elements. A lane keeps such values in registers, and no matmul of them is tiled.
constexpr std::int64_t largest_value_in_lanes = 63;
// In cycles: how long an op waits for the one before it, and what moving an element to or from a lane takes.
constexpr double op_latency = 4;
constexpr double lane_move_cost = 2;
// Blocks read their input twice and write once.
constexpr double moves_in_blocks = 3;
// Lanes are weighed as for this many cores, so that the real number changes no bit.
constexpr double assumed_cores = 2;

// One combine.
struct CombineCost {
  CombineCost(const ir::Graph& combine, const Machine& machine) {
    std::int64_t widest = 1;
    for (const ir::Type& type : combine.types(combine.results)) {
      widest = std::max(widest, ir::byte_width(type.dtype));
      elements += ir::nominal(type.elements());
      tasks = std::max(tasks, tasks_across(ir::nominal(type.elements()), machine));
    }
    lanes = machine.lanes(widest);
    for (const ir::Node& node : combine.nodes) {
      const ir::Shape& shape = combine.type(node.result()).shape;
      const double own = ir::nominal(total_work(combine, node));
      work += own;
      cycles += op_latency * own / std::clamp<double>(ir::nominal(ir::product(shape)), 1, lanes);
      if (node.op() == ir::Op::matmul)
        tasks = std::min(tasks, ir::nominal(ir::product(std::span(shape).first(shape.size() - 2))));
    }
    tasks = std::max({tasks, cycles / static_cast<double>(machine.launch_cost), 1.0});
  }

  int lanes;
  double elements = 0;
  double work = 0;
  double cycles = 0;  // In a plain scan, where each op waits for the one before it.
  double tasks = 1;   // That share a plain scan.
};

// `together` blocks make a task, in which each has one of so many `threads`, if there are several.
std::int64_t steps_in_block(const ir::Size& steps, double cycles, int together, int threads,
                            const Machine& machine) {
  const auto longest = static_cast<std::int64_t>(
      std::max(std::clamp(block_cycles / std::max(cycles, 1.0), shortest_block, longest_block) / threads,
               shortest_block / 2));
  const auto shortest = static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(longest)) / 2);
  const std::int64_t usual =
      block_stagger +
      std::min(fixed_block({ir::floor_div(steps, together), cycles * together, shortest, longest}, machine),
               longest);
  if (!steps.is_constant() ||
      steps.constant() <= together * (static_cast<std::int64_t>(shortest_block) + block_stagger) ||
      steps.constant() > most_fitted_blocks * usual)
    return usual;
  const std::int64_t share =
      (steps.constant() - 1) / (ir::ceil_div(steps - 1, together * usual).constant() * together);
  return share - (share - block_stagger) % (2 * block_stagger);
}

}  // namespace

ScanBlocks cut_scan(const ir::Graph& combine, const ir::Graph& step, const ir::Size& steps, bool is_in_region,
                    const Machine& machine) {
  const auto is_plain = [](const ir::Node& node) {
    return node.kind() != ir::OpKind::control && node.kind() != ir::OpKind::ordering &&
           node.op() != ir::Op::conv;
  };
  if (!std::ranges::all_of(step.nodes, is_plain) || std::ssize(step.results) > machine.most_outputs)
    return {};
  const auto is_small = [](const ir::Graph::Definition& value) {
    return value.type.elements().is_constant() && value.type.elements().constant() <= largest_value_in_lanes;
  };
  const CombineCost cost(combine, machine);
  const int threads = std::min(machine.streams, machine.task_threads);
  const int lanes = std::min(machine.streams, std::max(cost.lanes, threads));
  const double cycles_in_lanes =
      2 * cost.work / lanes + moves_in_blocks * lane_move_cost * cost.elements / threads;
  const bool in_lanes =
      std::ranges::all_of(step.definitions, is_small) && cycles_in_lanes / assumed_cores <= cost.cycles;

  // Vector lanes take blocks in whole sets, so that none is masked.
  const int together = in_lanes ? machine.streams / threads : 1;
  const std::int64_t length = steps_in_block(steps, cost.cycles, together, in_lanes ? threads : 1, machine);
  const ir::Size count = ir::floor_div(steps - ir::min(steps, 1), together * length) * together;
  // Blocks take the tasks and lanes that a batch of loops around them could have, so there they must fill
  // those.
  const double fewest = !is_in_region ? 2 : in_lanes ? lanes : machine.ample_tasks;
  if (count.is_constant() ? ir::nominal(count) < fewest : is_in_region) return {};
  if (in_lanes) return {count, length, lanes};
  const bool is_shared = ir::nominal(steps) * cost.cycles / op_latency * machine.task_threads >=
                         static_cast<double>(machine.launch_cost);
  const bool pays =
      is_shared && moves_in_blocks * cost.tasks <= std::min<double>(machine.cores, ir::nominal(count));
  return pays ? ScanBlocks{count, length} : ScanBlocks{};
}

}  // namespace weft::jit
