#pragma once

#include <optional>
#include <vector>

#include "ir/size/size.h"
#include "jit/target/machine.h"

// How products, convolutions, reductions, scans and scatters are cut into tasks.
//
// Cutting the results changes no value, so it follows the cores. Cutting an axis that is reduced or scanned
// regroups its terms, so that follows the shape alone, and gives any number of cores the same bits.
namespace weft::jit {

/// An axis of the results, whose blocks are whole granules.
struct ResultAxis {
  ir::Size extent;
  std::int64_t granule;
  std::int64_t longest;  ///< The block that runs best on one core.
};

/// How many tasks suit `cost` instructions: enough to balance the cores, unless they would be too small.
double wanted_tasks(double cost, const Machine& machine);

/// For each axis the length of a block, as long as it can be if there are to be `tasks` blocks in all.
std::vector<std::int64_t> cut_results(const std::vector<ResultAxis>& axes, double tasks);

/// How many tasks share so many adjacent results, if lanes run across them.
double tasks_across(double results, const Machine& machine);

/// An axis that is reduced or scanned.
struct FoldedAxis {
  ir::Size extent;
  double step_cost;       ///< In instructions, for one position of one task.
  std::int64_t shortest;  ///< A block, which must repay its partial results.
  std::int64_t longest;   ///< Unless a task would then be too small.
};

/// The length of its blocks.
std::int64_t fixed_block(const FoldedAxis& axis, const Machine& machine);

/// The same; or nothing if the results alone give ample tasks, or if there would be under `fewest_blocks`.
std::optional<std::int64_t> cut_fold(const FoldedAxis& axis, double result_tasks, double fewest_blocks,
                                     const Machine& machine);

/// The same for the terms of a product with so many `tiles` of results, all of which each block computes.
std::optional<std::int64_t> cut_terms(const FoldedAxis& axis, const ir::Size& tiles, const Machine& machine);

}  // namespace weft::jit
