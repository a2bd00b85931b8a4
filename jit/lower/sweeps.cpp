#include "jit/lower/sweeps.h"

#include <algorithm>

namespace weft::jit {
namespace {

std::vector<Level> levels_of(const std::vector<StageAxis>& axes) {
  std::vector<Level> levels;
  levels.reserve(axes.size());
  for (const StageAxis& axis : axes) levels.push_back({{{{axis.symbol}, axis.begin, axis.extent}}});
  return levels;
}

// The loops of a stage that only maps, or only reduces, within a row. Any other stage shares no sweep.
std::vector<StageAxis> shareable_axes(const Stage& stage) {
  std::vector<StageAxis> kept = stage.within_row();
  if (stage.node->kind() != ir::OpKind::reduction) return kept;
  return kept.empty() ? stage.reduced : std::vector<StageAxis>();
}

// Whether `read` is of the element that `producer` has just computed, when both run in the same loops.
bool is_in_step(const Stage& reader, const Element& read, const Stage& producer) {
  if (producer.node->kind() == ir::OpKind::reduction) return false;
  const std::vector<StageAxis> own = shareable_axes(reader);
  const std::vector<StageAxis> theirs = producer.within_row();
  for (std::size_t axis = 0; axis < theirs.size(); ++axis) {
    const auto position =
        std::ranges::find(producer.index, ir::Size(theirs[axis].symbol)) - producer.index.begin();
    if (read.index[position].as_symbol() != own[axis].symbol) return false;
  }
  return true;
}

bool can_share(const Group& group, const Sweep& sweep, const Stage& stage,
               const std::vector<const Stage*>& waiting) {
  const std::vector<StageAxis> axes = shareable_axes(stage);
  if (axes.empty() || !std::ranges::equal(axes, shareable_axes(*sweep.stages.front()), {}, &StageAxis::extent,
                                          &StageAxis::extent)) {
    return false;
  }
  return std::ranges::all_of(stage.elements, [&](const Element& element) {
    const Stage* producer = element.is_read ? group.find(element.value) : nullptr;
    if (std::ranges::count(sweep.stages, producer) > 0) return is_in_step(stage, element, *producer);
    return std::ranges::count(waiting, producer) == 0;
  });
}

void share(Sweep& sweep, const Stage& stage) {
  if (!stage.reduced.empty() && sweep.reduced.empty()) std::swap(sweep.kept, sweep.reduced);
  std::vector<Level>& levels = sweep.kept.empty() ? sweep.reduced : sweep.kept;
  const std::vector<StageAxis> axes = shareable_axes(stage);
  for (std::size_t i = 0; i < axes.size(); ++i) levels[i].axes.front().symbols.push_back(axes[i].symbol);
  sweep.stages.push_back(&stage);
}

}  // namespace

std::vector<Level> row_levels(const Group& group) {
  std::vector<Level> levels(group.stages.front().rows.size(), Level{{SharedAxis{}}});
  for (const Stage& stage : group.stages) {
    for (std::size_t row = 0; row < levels.size(); ++row) {
      const StageAxis& axis = stage.kept[stage.rows[row]];
      levels[row].axes.front().symbols.push_back(axis.symbol);
      levels[row].axes.front().extent = axis.extent;
    }
  }
  return levels;
}

std::vector<Sweep> make_sweeps(const Group& group) {
  std::vector<const Stage*> waiting;
  waiting.reserve(group.stages.size());
  for (const Stage& stage : group.stages) waiting.push_back(&stage);

  std::vector<Sweep> sweeps;
  while (!waiting.empty()) {
    const Stage& first = *waiting.front();
    waiting.erase(waiting.begin());
    Sweep sweep{{&first}, levels_of(first.within_row()), levels_of(first.reduced)};
    for (auto next = waiting.begin(); next != waiting.end();) {
      if (can_share(group, sweep, **next, waiting)) {
        share(sweep, **next);
        next = waiting.erase(next);
      } else {
        ++next;
      }
    }
    sweeps.push_back(std::move(sweep));
  }
  return sweeps;
}

}  // namespace weft::jit
