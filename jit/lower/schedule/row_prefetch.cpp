#include "jit/lower/schedule/row_prefetch.h"

#include <algorithm>

#include "jit/lower/schedule/sweep_work.h"

namespace weft::jit {
namespace {

// The one axis of `sweep`, if it has no other and runs in lanes.
const SharedAxis* lone_lanes(const Sweep& sweep) {
  if (sweep.kept.size() + sweep.reduced.size() != 1) return nullptr;
  const Level& level = sweep.kept.empty() ? sweep.reduced.front() : sweep.kept.front();
  return level.kind == Level::Kind::lanes && level.axes.size() == 1 ? &level.axes.front() : nullptr;
}

// The reads and the write of `nest` that go to memory, unless it computes positions.
std::vector<Element> accesses_to_memory(const Group& group, const LoopNest& nest) {
  std::vector<Element> accesses;
  for (const Element& element : nest.elements) {
    if (!element.starts.empty()) return {};
    if (element.is_read && group.find(element.value) == nullptr) accesses.push_back(element);
  }
  if (nest.in_memory) accesses.push_back({nest.value(), nest.index});
  return accesses;
}

bool contains(const SharedAxis& axis, const ir::Symbol& symbol) {
  return std::ranges::count(axis.symbols, symbol) > 0;
}

}  // namespace

std::vector<RowPrefetch> plan_row_prefetches(const ir::Graph& graph, const Group& group,
                                             const Schedule& schedule, const Machine& machine) {
  if (!machine.prefetches || schedule.rows.empty() || schedule.rows.back().kind != Level::Kind::grid)
    return {};
  const std::vector<Work> works = work_of(graph, group, schedule.sweeps);
  const auto cost = [&](const Sweep& sweep) {
    return lone_lanes(sweep) != nullptr ? works[&sweep - schedule.sweeps.data()].cost : 0;
  };
  const Sweep& dearest = *std::ranges::max_element(schedule.sweeps, {}, cost);
  const SharedAxis* own = lone_lanes(dearest);
  if (own == nullptr || std::ranges::count_if(schedule.sweeps, lone_lanes) < 2) return {};

  const auto least_fetched_bytes = static_cast<double>(2 * machine.l2_bytes);
  // A longer row would leave the cache again before its turn.
  const double longest_fetched_row_bytes = static_cast<double>(machine.l2_bytes) / 8;
  std::vector<RowPrefetch> ahead;
  for (const Sweep& sweep : schedule.sweeps) {
    const SharedAxis* lanes = lone_lanes(sweep);
    if (lanes == nullptr || lanes->extent != own->extent) continue;
    const ir::Substitution next_turn = [&](const ir::Symbol& symbol) -> std::optional<ir::Size> {
      if (contains(*lanes, symbol)) return own->symbols.front();
      if (&sweep <= &dearest && contains(schedule.rows.back().axes.back(), symbol))
        return ir::Size(symbol) + 1;
      return std::nullopt;
    };
    for (const LoopNest* nest : sweep.nests) {
      for (Element& access : accesses_to_memory(group, *nest)) {
        const ir::Type& type = graph.type(access.value);
        for (ir::Size& position : access.index) position = ir::substitute(position, next_turn);
        const auto stride =
            ir::linear_coefficient(ir::flat_offset(access.index, type.shape), own->symbols.front());
        if (stride == ir::Size(1) && ir::nominal(type.bytes()) >= least_fetched_bytes &&
            ir::nominal(own->extent * ir::byte_width(type.dtype)) <= longest_fetched_row_bytes &&
            std::ranges::count(ahead, access.value, &RowPrefetch::value) == 0)
          ahead.push_back({&dearest, access.value, std::move(access.index)});
      }
    }
  }
  return ahead;
}

}  // namespace weft::jit
