#include "backends/gpu/source/wide.h"

#include <algorithm>

#include "backends/gpu/source/layout.h"
#include "ir/diagnostics.h"

namespace weft::gpu {

WideAccesses find_wide_accesses(const jit::kernel::Kernel& kernel, const jit::kernel::Loop& loop) {
  using jit::kernel::Load, jit::kernel::Store;
  ir::ensure(loop.interleave == 4, "a thread takes one iteration at a time, or four");
  std::vector<int> loads(kernel.memories.size());
  std::vector<int> stores(kernel.memories.size());
  std::vector<ir::Symbol> from_data;
  for_each_statement(loop.body, [&](const jit::kernel::Statement& statement, bool /*in_lanes*/) {
    if (const auto* load = std::get_if<Load>(&statement.form)) ++loads[load->memory];
    if (const auto* store = std::get_if<Store>(&statement.form)) ++stores[store->memory];
    if (const auto* bind = std::get_if<jit::kernel::Bind>(&statement.form)) from_data.push_back(bind->symbol);
  });
  const auto is_run = [&](const auto* access) {
    return access != nullptr && kernel.memories[access->memory].kind != jit::kernel::Memory::Kind::local &&
           ir::linear_coefficient(access->index, loop.index) == ir::Size(1) &&
           std::ranges::none_of(
               from_data, [&](const ir::Symbol& symbol) { return ir::depends_on(access->index, symbol); });
  };

  WideAccesses wide;
  const bool has_checks = may_stop(loop.body);  // A load must then wait for them.
  for (const jit::kernel::Statement& statement : loop.body) {
    const auto* load = std::get_if<Load>(&statement.form);
    if (!has_checks && is_run(load) && stores[load->memory] == 0) wide.loads.push_back(load);
    const auto* store = std::get_if<Store>(&statement.form);
    if (is_run(store) && stores[store->memory] == 1 && loads[store->memory] == 0)
      wide.stores.push_back(store);
  }
  return wide;
}

}  // namespace weft::gpu
