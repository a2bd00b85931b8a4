#include "backends/gpu/source/layout.h"

#include <algorithm>

#include "ir/diagnostics.h"
#include "jit/runtime/overloaded.h"

namespace weft::gpu {
namespace {

namespace kernel = jit::kernel;

// In bytes. Every OpenCL device has 32 KB of shared memory, and the rest of that is left to reductions.
constexpr std::int64_t most_shared_bytes = 20 << 10;
constexpr std::int64_t largest_own_array = 2 << 10;
// NVIDIA sets aside this much for every thread that could be resident.
constexpr std::int64_t most_own_bytes = 4 << 10;
constexpr std::int64_t scratch_alignment = 128;

// How lanes meet a local array.
struct ArrayUse {
  bool declared = false;
  bool read = false;
  bool written = false;
  bool is_atomic = false;  // Also outside lanes. Atomics take global memory.
};

std::vector<ArrayUse> uses_in_lanes(const kernel::Kernel& kernel) {
  std::vector<ArrayUse> uses(kernel.memories.size());
  const jit::Overloaded note{[&](const kernel::Declare& declare) { uses[declare.memory].declared = true; },
                             [&](const kernel::Load& load) { uses[load.memory].read = true; },
                             [&](const kernel::Store& store) { uses[store.memory].written = true; },
                             [](const auto&) {}};
  for_each_statement(kernel.body, [&](const kernel::Statement& statement, bool in_lanes) {
    if (in_lanes) std::visit(note, statement.form);
    const auto* store = std::get_if<kernel::Store>(&statement.form);
    if (store != nullptr && store->combine) uses[store->memory].is_atomic = true;
  });
  return uses;
}

// Code outside lanes runs alike in all threads, so each may keep its own copy of what only that code writes.
void place_arrays(const kernel::Kernel& kernel, KernelLayout& layout) {
  const std::vector<ArrayUse> uses = uses_in_lanes(kernel);
  std::int64_t own_room = most_own_bytes;
  std::int64_t shared_room = most_shared_bytes;
  const auto place = [&](const kernel::Memory& memory, ArrayUse use) {
    if (memory.kind != kernel::Memory::Kind::local)
      return memory.kind == kernel::Memory::Kind::input ? Space::input : Space::output;
    const ir::Size bytes = memory.elements * ir::byte_width(memory.dtype);
    const auto takes = [&](std::int64_t& room, std::int64_t most) {
      const bool fits = !use.is_atomic && bytes.is_constant() && bytes.constant() <= std::min(room, most);
      if (fits) room -= bytes.constant();
      return fits;
    };
    const bool may_be_own = use.declared || (!use.written && (!use.read || memory.elements == 1));
    if (may_be_own && takes(own_room, largest_own_array)) return Space::own;
    if (!use.declared && takes(shared_room, most_shared_bytes)) return Space::shared;
    layout.scratch_bytes =
        layout.scratch_bytes +
        ir::ceil_div(bytes * (use.declared ? layout.threads : 1), scratch_alignment) * scratch_alignment;
    return use.declared ? Space::own_scratch : Space::scratch;
  };
  for (std::size_t i = 0; i < uses.size(); ++i) {
    layout.scratch_at.push_back(layout.scratch_bytes);
    layout.spaces.push_back(place(kernel.memories[i], uses[i]));
  }
}

void place_arguments(const kernel::Kernel& kernel, KernelLayout& layout) {
  const auto outputs = static_cast<std::size_t>(std::ranges::count(layout.spaces, Space::output));
  ir::ensure(outputs <= most_parameters, "a kernel has more outputs than parameters");
  layout.arguments = outputs + std::ranges::count(layout.spaces, Space::input);
  layout.has_table =
      KernelLayout::first_offset_number + 2 * layout.arguments + kernel.sizes.size() > most_parameters;
  std::size_t inputs = 0;
  for (int i = 0; i < static_cast<int>(layout.arguments); ++i) {
    const bool fits = layout.spaces[i] == Space::output || ++inputs + outputs <= most_parameters;
    (fits ? layout.pointers : layout.in_table).push_back(i);
  }
}

}  // namespace

void for_each_inside(const kernel::Statement& statement, const Visitor& visit, bool in_lanes) {
  const auto inside = [&](const kernel::Block& inner, bool has_lanes = false) {
    for_each_statement(inner, visit, in_lanes || has_lanes);
  };
  const jit::Overloaded descend{[&](const kernel::Loop& loop) { inside(loop.body, loop.lanes > 1); },
                                [&](const kernel::If& branch) {
                                  inside(branch.yes);
                                  inside(branch.no);
                                },
                                [&](const kernel::While& loop) {
                                  inside(loop.test);
                                  inside(loop.body);
                                },
                                [](const auto&) {}};
  std::visit(descend, statement.form);
}

void for_each_statement(const kernel::Block& block, const Visitor& visit, bool in_lanes) {
  for (const kernel::Statement& statement : block) {
    visit(statement, in_lanes);
    for_each_inside(statement, visit, in_lanes);
  }
}

bool may_stop(const kernel::Block& block) {
  bool found = false;
  for_each_statement(block, [&](const kernel::Statement& statement, bool /*in_lanes*/) {
    found = found || std::holds_alternative<kernel::Fail>(statement.form) ||
            std::holds_alternative<kernel::While>(statement.form);
  });
  return found;
}

KernelLayout lay_out(const kernel::Kernel& kernel) {
  KernelLayout layout;
  for_each_statement(kernel.body, [&](const kernel::Statement& statement, bool /*in_lanes*/) {
    if (const auto* loop = std::get_if<kernel::Loop>(&statement.form))
      layout.threads = std::max(layout.threads, loop->lanes);
  });
  layout.has_record = may_stop(kernel.body);
  place_arrays(kernel, layout);
  place_arguments(kernel, layout);
  return layout;
}

}  // namespace weft::gpu
