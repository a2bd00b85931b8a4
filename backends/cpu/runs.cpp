#include "backends/cpu/runs.h"

#include <algorithm>

namespace weft::cpu {
namespace {

using jit::kernel::Load;
using jit::kernel::Statement;
using jit::kernel::Store;

// Shuffles that stay within this many bytes of a register are the cheap ones.
constexpr std::int64_t run_bytes = 16;
// By the op table, for each walk. In a dearer body the moves hardly matter, and its copies slow the compile.
constexpr std::size_t dearest_per_walk = 8;
// The L1 cache picks a set by the place in a page, so rows that lie a multiple of this many bytes apart evict
// each other. Every access then misses, and fewer of them pay in a far dearer body.
constexpr std::int64_t colliding_bytes = 2048;
constexpr std::size_t dearest_per_colliding_walk = 128;

bool is_straight(const Statement& statement) {
  return std::holds_alternative<jit::kernel::Number>(statement.form) ||
         std::holds_alternative<jit::kernel::Compute>(statement.form) ||
         std::holds_alternative<jit::kernel::Declare>(statement.form) ||
         std::holds_alternative<Load>(statement.form) || std::holds_alternative<Store>(statement.form);
}

}  // namespace

Runs::Runs(const jit::kernel::Loop& loop, const std::vector<Array>& arrays, Lanes& lanes)
    : arrays_(arrays), lanes_(lanes) {
  if (ir::provably_at_most(loop.extent, iterations - 1) || !std::ranges::all_of(loop.body, is_straight))
    return;
  std::vector<int> loads(arrays.size());
  std::vector<int> stores(arrays.size());
  std::size_t cost = 0;
  for (const Statement& statement : loop.body) {
    if (const auto* load = std::get_if<Load>(&statement.form)) ++loads[load->memory];
    if (const auto* store = std::get_if<Store>(&statement.form)) ++stores[store->memory];
    if (const auto* compute = std::get_if<jit::kernel::Compute>(&statement.form))
      cost += ir::info(compute->op).cost;
  }
  std::size_t dearest = 0;
  const auto consider = [&](const auto& access) {
    const Array& array = arrays[access.memory];
    const auto length =
        static_cast<int>(std::min<std::int64_t>(iterations, run_bytes / ir::byte_width(array.dtype)));
    const std::optional<ir::Size> step = ir::linear_coefficient(access.index, loop.index);
    if ((step != ir::Size(1) && step != ir::Size(-1)) || lanes.state().width % length != 0 ||
        !lanes.is_strided(array, access.index))
      return;
    walks_.emplace(&access, Walk{length, step != ir::Size(1)});
    const ir::Size apart = ir::linear_coefficient(access.index, lanes.state().index).value_or(1);
    const bool collides = ir::exact_div(apart * ir::byte_width(array.dtype), colliding_bytes).has_value();
    dearest += collides ? dearest_per_colliding_walk : dearest_per_walk;
  };
  // Loads come early and stores late, so neither may pass another use of its memory.
  for (const Statement& statement : loop.body) {
    const auto* load = std::get_if<Load>(&statement.form);
    const auto* store = std::get_if<Store>(&statement.form);
    if (load != nullptr && stores[load->memory] == 0) consider(*load);
    if (store != nullptr && loads[store->memory] + stores[store->memory] == 1) consider(*store);
  }
  if (cost > dearest) walks_.clear();
}

int Runs::place_in(const Walk& walk) const {
  return walk.backward ? walk.length - 1 - iteration_ % walk.length : iteration_ % walk.length;
}

llvm::Value* Runs::load(const Load& access) {
  Walk& walk = walks_.at(&access);
  if (iteration_ % walk.length == 0)
    walk.run = lanes_.load_runs(arrays_[access.memory], access.index - place_in(walk), walk.length);
  return walk.run[place_in(walk)];
}

void Runs::store(const Store& access, llvm::Value* value) {
  Walk& walk = walks_.at(&access);
  walk.run.resize(walk.length);
  walk.run[place_in(walk)] = value;
  if ((iteration_ + 1) % walk.length == 0)
    lanes_.store_runs(arrays_[access.memory], access.index - place_in(walk), walk.run);
}

}  // namespace weft::cpu
