#include "jit/lower/schedule/sweeps.h"

#include <algorithm>

namespace weft::jit {
namespace {

std::vector<Level> levels_of(const std::vector<NestAxis>& axes) {
  std::vector<Level> levels;
  levels.reserve(axes.size());
  for (const NestAxis& axis : axes) levels.push_back({{{{axis.symbol}, axis.begin, axis.extent}}});
  return levels;
}

// The loops of a nest that only maps, or only reduces, within a row. Any other nest shares no sweep.
std::vector<NestAxis> shareable_axes(const LoopNest& nest) {
  std::vector<NestAxis> kept = nest.within_row();
  if (nest.node->kind() != ir::OpKind::reduction) return kept;
  return kept.empty() ? nest.reduced : std::vector<NestAxis>();
}

// Whether `read` is of the element that `producer` has just computed, when both run in the same loops.
bool is_in_step(const LoopNest& reader, const Element& read, const LoopNest& producer) {
  if (producer.node->kind() == ir::OpKind::reduction) return false;
  const std::vector<NestAxis> own = shareable_axes(reader);
  const std::vector<NestAxis> theirs = producer.within_row();
  for (std::size_t axis = 0; axis < theirs.size(); ++axis) {
    const auto position =
        std::ranges::find(producer.index, ir::Size(theirs[axis].symbol)) - producer.index.begin();
    if (read.index[position].as_symbol() != own[axis].symbol) return false;
  }
  return true;
}

bool can_share(const Group& group, const Sweep& sweep, const LoopNest& nest,
               const std::vector<const LoopNest*>& waiting) {
  const std::vector<NestAxis> axes = shareable_axes(nest);
  if (axes.empty() || !std::ranges::equal(axes, shareable_axes(*sweep.nests.front()), {}, &NestAxis::extent,
                                          &NestAxis::extent)) {
    return false;
  }
  return std::ranges::all_of(nest.elements, [&](const Element& element) {
    const LoopNest* producer = element.is_read ? group.find(element.value) : nullptr;
    if (std::ranges::count(sweep.nests, producer) > 0) return is_in_step(nest, element, *producer);
    return std::ranges::count(waiting, producer) == 0;
  });
}

void share(Sweep& sweep, const LoopNest& nest) {
  if (!nest.reduced.empty() && sweep.reduced.empty()) std::swap(sweep.kept, sweep.reduced);
  std::vector<Level>& levels = sweep.kept.empty() ? sweep.reduced : sweep.kept;
  const std::vector<NestAxis> axes = shareable_axes(nest);
  for (std::size_t i = 0; i < axes.size(); ++i) levels[i].axes.front().symbols.push_back(axes[i].symbol);
  sweep.nests.push_back(&nest);
}

}  // namespace

std::vector<Level> row_levels(const Group& group) {
  std::vector<Level> levels(group.nests.front().rows.size(), Level{{SharedAxis{}}});
  for (const LoopNest& nest : group.nests) {
    for (std::size_t row = 0; row < levels.size(); ++row) {
      const NestAxis& axis = nest.kept[nest.rows[row]];
      levels[row].axes.front().symbols.push_back(axis.symbol);
      levels[row].axes.front().extent = axis.extent;
    }
  }
  return levels;
}

std::vector<Sweep> make_sweeps(const Group& group) {
  std::vector<const LoopNest*> waiting;
  waiting.reserve(group.nests.size());
  for (const LoopNest& nest : group.nests) waiting.push_back(&nest);

  std::vector<Sweep> sweeps;
  while (!waiting.empty()) {
    const LoopNest& first = *waiting.front();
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
