#include "jit/cache/size_ranges.h"

#include <algorithm>
#include <array>
#include <limits>

#include "ir/associative.h"
#include "ir/passes/passes.h"
#include "jit/fusion/work.h"

namespace weft::jit {
namespace {

using ir::OpKind;
using ir::Size;

// Constants up to these unroll. In a loop body they also keep the carries in registers.
constexpr std::int64_t largest_constant_extent = 8;
constexpr std::int64_t largest_constant_in_loop = 16;
constexpr std::array<SizeRange, 8> wide_ranges{
    {{.least = 0, .most = largest_constant_in_loop, .typical = 12},
     {.least = largest_constant_in_loop + 1, .most = 32, .typical = 24},
     {.least = 33, .most = 63, .typical = 48},
     {.least = 64, .most = (2 << 10) - 1, .typical = ir::usual_extent},
     {.least = 2 << 10, .most = (32 << 10) - 1, .typical = 8 << 10},
     {.least = 32 << 10, .most = (512 << 10) - 1, .typical = 128 << 10},
     {.least = 512 << 10, .most = (8 << 20) - 1, .typical = 2 << 20},
     {.least = 8 << 20, .most = std::numeric_limits<std::int64_t>::max(), .typical = 32 << 20}}};

// A loop of unknown length costs about this many full registers' worth, however few elements it has.
constexpr double registers_for_short_loop = 4;
// Waking a second core costs as much as this many calls that do nothing.
constexpr double calls_in_launch = 32;
// A call with this many launches' worth of work for each op takes about a third as long as its compile.
constexpr double launches_for_heavy_op = 16;

bool mentions(const ir::Shape& shape, const Size& extent) {
  bool found = false;
  ir::for_each_symbol(extent, [&](const ir::Symbol& symbol) {
    found = found || std::ranges::any_of(shape, [&](const Size& own) { return ir::depends_on(own, symbol); });
  });
  return found;
}

Size steps_of(const ir::Graph& graph, const ir::Node& control) {
  if (control.op() == ir::Op::associative_scan)
    return graph.type(control.operands.front()).shape[ir::AssociativeLayout::of(control.operation).axes[0]];
  return control.op() == ir::Op::scan ? control.operation.steps() : guessed_while_steps;
}

}  // namespace

void RangeChooser::Work::add(const Size& each, std::span<const Size> times) {
  const auto add_term = [&](const ir::Term& term) {
    auto coefficient = static_cast<double>(term.coefficient);
    ir::Shape factors;
    for (const ir::Atom& atom : term.factors) factors.push_back(ir::to_size(atom));
    for (const Size& count : times) {
      if (count.is_constant()) {
        coefficient *= static_cast<double>(count.constant());
      } else {
        factors.push_back(count);
      }
    }
    terms_[factors] += coefficient;
  };
  std::ranges::for_each(each.terms(), add_term);
  if (each.constant() != 0) add_term({each.constant(), {}});
}

double RangeChooser::Work::at(std::span<const std::int64_t> slots) const {
  double sum = 0;
  for (const auto& [factors, coefficient] : terms_) {
    double term = coefficient;
    for (const Size& factor : factors) term *= static_cast<double>(factor.evaluate(slots));
    sum += term;
  }
  return sum;
}

RangeChooser::RangeChooser(const Computation& computation, const Machine& machine) : machine_(machine) {
  ir::Guards guards = computation.guards;
  std::set<Size, ir::SizeOrder> extents;
  survey(ir::remove_dead_code(ir::expand_composites(computation.graph, guards)), {}, extents);
  // An offset occurs in the extent of a slice that clamps, but does not make it grow.
  for (const Size& extent : extents) {
    ir::for_each_symbol(extent, [&](const ir::Symbol& symbol) {
      const auto at = [&](std::int64_t value) { return ir::nominal(ir::substitute(extent, symbol, value)); };
      Stake& stake = stakes_[symbol->slot];
      if (stake.largest_constant == 0 && at(ir::usual_extent / 8) > at(2))
        stake.largest_constant = stake.is_in_loop ? largest_constant_in_loop : largest_constant_extent;
    });
  }
  std::erase_if(stakes_, [](const auto& entry) { return entry.second.largest_constant == 0; });
}

// `steps` are those of the loops around `graph`.
void RangeChooser::survey(const ir::Graph& graph, const ir::Shape& steps,
                          std::set<Size, ir::SizeOrder>& extents) {
  for (const ir::Node& node : graph.nodes) {
    ++ops_;
    ir::Shape inner_steps = steps;
    if (ir::is_loop(node.op()) || node.op() == ir::Op::associative_scan)
      extents.insert(inner_steps.emplace_back(steps_of(graph, node)));
    for (const auto& region : node.operation.regions) survey(*region, inner_steps, extents);
    if (node.results.empty()) continue;

    // A view costs nothing itself, but decides how its readers walk memory.
    const bool only_moves =
        node.kind() == OpKind::view || node.kind() == OpKind::source || node.kind() == OpKind::control;
    const Size work = only_moves ? graph.type(node.result()).elements() : total_work(graph, node);
    total_.add(work, steps);
    std::map<int, std::set<Size, ir::SizeOrder>> tests;  // By slot.
    for (const Size& count : steps)
      ir::for_each_symbol(count, [&](const ir::Symbol& symbol) { tests[symbol->slot]; });
    const auto examine = [&](ir::Value value) {
      for (int axis = 0; const Size& extent : graph.type(value).shape) {
        ir::for_each_symbol(extent, [&](const ir::Symbol& symbol) {
          extents.insert(extent);
          stakes_[symbol->slot].is_in_loop |= !steps.empty();
          tests[symbol->slot].insert(exposure(graph, node, value, axis, work));
        });
        ++axis;
      }
    };
    std::ranges::for_each(node.operands, examine);
    examine(node.result());
    for (const auto& [slot, own] : tests) {
      stakes_[slot].all.add(work, steps);
      for (const Size& test : own) {
        if (test == 1 || (test != 0 && !own.contains(1))) stakes_[slot].exposed[test].add(work, steps);
      }
    }
  }
}

// A size that is positive if `node` suffers from not knowing that this axis of `value` is short. It does not
// if the axis only repeats long runs of elements, as the rows of a layer do.
Size RangeChooser::exposure(const ir::Graph& graph, const ir::Node& node, ir::Value value, int axis,
                            const Size& work) const {
  const ir::Shape& shape = graph.type(value).shape;
  const bool is_folded = node.kind() != OpKind::view && node.kind() != OpKind::control &&
                         !mentions(graph.type(node.result()).shape, shape[axis]);
  const bool decides_packing = node.op() == ir::Op::matmul && axis >= std::ssize(shape) - 2 &&
                               graph.type(node.operands.back()).rank() > 2;
  if (is_folded || decides_packing || node.kind() == OpKind::ordering) return 1;
  // The result of a reduction has short runs, but is little of its work. It suffers if threads must share
  // each of a few long rows.
  const bool counts_rows = node.kind() == OpKind::reduction && value == node.result();
  const Size test = counts_rows
                        ? work - graph.type(value).elements() * machine_.least_parallel_work()
                        : machine_.lanes(sizeof(float)) - ir::product(std::span(shape).subspan(axis + 1));
  return test.is_constant() ? Size(test.constant() > 0 ? 1 : 0) : test;
}

SizeRanges RangeChooser::choose(std::span<const std::int64_t> slots) const {
  SizeRanges ranges;
  for (const auto& [slot, stake] : stakes_) {
    const std::int64_t value = slots[slot];
    SizeRange range = *std::ranges::lower_bound(wide_ranges, value, {}, &SizeRange::most);
    if (range.typical == ir::usual_extent) continue;
    range.slot = slot;
    range.least = std::max(range.least, stake.largest_constant + 1);
    ranges.push_back(value < range.least ? SizeRange{slot, value, value, value} : range);
  }
  if (ranges.empty()) return ranges;
  const double total = total_.at(slots);
  if (total >= launches_for_heavy_op * static_cast<double>(machine_.least_parallel_work()) * ops_)
    return ranges;
  // Many symbols may lose together what none does alone, as the caches of a model's layers do.
  const double share = total / static_cast<double>(ranges.size());
  ranges.erase_if([&](const SizeRange& range) { return !repays(range, share, slots); });
  return ranges;
}

// Whether planning for the usual extent could lose half of `share`, and more than a call costs anyway.
bool RangeChooser::repays(const SizeRange& range, double share, std::span<const std::int64_t> slots) const {
  const Stake& stake = stakes_.at(range.slot);
  const auto launch = static_cast<double>(machine_.least_parallel_work());
  if (!range.is_short()) return stake.all.at(slots) >= std::max(share / 2, launch);
  double exposed = 0;
  for (const auto& [test, work] : stake.exposed) exposed += test.evaluate(slots) > 0 ? work.at(slots) : 0;
  const double slowdown = registers_for_short_loop * machine_.lanes(sizeof(float)) /
                          std::max(static_cast<double>(slots[range.slot]), 1.0);
  // A size that fills the lanes loses less, and so must have more at stake.
  const double least_loss = range.least > largest_constant_in_loop ? launch : launch / calls_in_launch;
  return exposed * slowdown >= std::max(share / 2, least_loss * machine_.task_threads);
}

}  // namespace weft::jit
