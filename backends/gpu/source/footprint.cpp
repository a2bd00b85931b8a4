#include "backends/gpu/source/footprint.h"

#include <algorithm>

#include "jit/runtime/overloaded.h"

namespace weft::gpu {
namespace {

bool meet(const std::set<int>& a, const std::set<int>& b) {
  return std::ranges::any_of(a, [&](int memory) { return b.contains(memory); });
}

}  // namespace

Footprint::Footprint(const jit::kernel::Statement& statement, const KernelLayout& layout) {
  note(statement, false, layout);
  for_each_inside(statement,
                  [&](const jit::kernel::Statement& inner, bool in_lanes) { note(inner, in_lanes, layout); });
}

Footprint::Footprint(const jit::kernel::Block& block, const KernelLayout& layout) {
  for (const jit::kernel::Statement& statement : block) add({statement, layout});
}

void Footprint::note(const jit::kernel::Statement& statement, bool in_lanes, const KernelLayout& layout) {
  const auto touch = [&](std::set<int>& memories, int memory) {
    const Space space = layout.spaces[memory];
    if (layout.threads > 1 && (space == Space::output || space == Space::shared || space == Space::scratch))
      memories.insert(memory);
  };
  std::visit(jit::Overloaded{[&](const jit::kernel::Load& load) { touch(read_, load.memory); },
                             [&](const jit::kernel::Store& store) {
                               touch(in_lanes ? written_ : written_by_first_, store.memory);
                             },
                             [&](const jit::kernel::Copy& copy) {
                               touch(read_, copy.from);
                               touch(is_shared_out(copy, layout) ? written_ : written_by_first_, copy.to);
                             },
                             [](const auto&) {}},
             statement.form);
}

void Footprint::add(const Footprint& other) {
  read_.insert(other.read_.begin(), other.read_.end());
  written_.insert(other.written_.begin(), other.written_.end());
  written_by_first_.insert(other.written_by_first_.begin(), other.written_by_first_.end());
}

void Footprint::keep_local_arrays(const KernelLayout& layout) {
  for (std::set<int>* memories : {&read_, &written_, &written_by_first_})
    std::erase_if(*memories, [&](int memory) { return layout.spaces[memory] == Space::output; });
}

bool Footprint::conflicts_with(const Footprint& other) const {
  const auto disturbs = [](const Footprint& a, const Footprint& b) {
    return meet(a.written_, b.read_) || meet(a.written_, b.written_) ||
           meet(a.written_, b.written_by_first_) || meet(a.written_by_first_, b.read_);
  };
  return disturbs(*this, other) || disturbs(other, *this);
}

// An index that differs between threads would push a thread's own array out of its registers.
bool is_shared_out(const jit::kernel::Copy& copy, const KernelLayout& layout) {
  return layout.threads > 1 && layout.spaces[copy.to] != Space::own && layout.spaces[copy.from] != Space::own;
}

}  // namespace weft::gpu
