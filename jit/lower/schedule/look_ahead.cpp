#include "jit/lower/schedule/look_ahead.h"

#include <algorithm>
#include <cmath>

#include "ir/index.h"

namespace weft::jit {
namespace {

using ir::Size;

constexpr std::int64_t shortest_unforeseen_jump = 4;  // In lines.
// Rows whose distance is a power of two share a few sets of the cache, so more would evict each other.
constexpr std::int64_t steps_ahead = 2;
// In the op table's costs. The processor itself runs ahead into the steps that follow a cheaper one.
constexpr int cheapest_hinted_step = 48;

int rough_cost(const kernel::Block& block) {
  int cost = 0;
  for (const kernel::Statement& statement : block) {
    if (const auto* compute = std::get_if<kernel::Compute>(&statement.form))
      cost += ir::info(compute->op).cost;
    if (std::holds_alternative<kernel::Loop>(statement.form)) cost += cheapest_hinted_step;
  }
  return cost;
}

std::optional<kernel::Prefetch> touched_by(const kernel::Statement& statement) {
  if (const auto* load = std::get_if<kernel::Load>(&statement.form)) return {{load->memory, load->index}};
  if (const auto* store = std::get_if<kernel::Store>(&statement.form)) return {{store->memory, store->index}};
  return std::nullopt;
}

}  // namespace

kernel::Block prefetch_lanes(const kernel::Builder& builder, const Machine& machine,
                             const kernel::Prefetch& first, std::int64_t width, bool is_aligned) {
  const kernel::Memory& memory = builder.memory(first.memory);
  const std::int64_t line = machine.line_bytes / ir::byte_width(memory.dtype);
  kernel::Block lines;
  for (std::int64_t lane = 0; lane < width; lane += line)
    lines.push_back({kernel::Prefetch{first.memory, first.index + lane}});
  if (!is_aligned) lines.push_back({kernel::Prefetch{first.memory, first.index + width - 1}});
  // Only whole lines can go round the cache, and those must not be fetched.
  if (!is_aligned || width % line != 0 || ir::provably_at_most(memory.uncached, 0)) return lines;
  kernel::Block unless_streamed;
  unless_streamed.push_back({kernel::If{{}, memory.uncached - 1, std::move(lines), {}, {}, {}}});
  return unless_streamed;
}

void look_ahead(const kernel::Builder& builder, const Machine& machine, kernel::Loop& steps,
                const ir::Symbol& item, std::int64_t width) {
  if (!machine.prefetches || ir::provably_at_most(steps.extent, steps_ahead) ||
      rough_cost(steps.body) < cheapest_hinted_step)
    return;
  std::vector<std::pair<int, Size>> seen;
  kernel::Block body;
  for (kernel::Statement& statement : steps.body) {
    const std::optional<kernel::Prefetch> touched = touched_by(statement);
    body.push_back(std::move(statement));
    if (!touched || std::ranges::count(seen, std::pair(touched->memory, touched->index)) > 0) continue;
    const kernel::Memory& memory = builder.memory(touched->memory);
    const std::int64_t bytes = ir::byte_width(memory.dtype);
    const std::optional<Size> stride = ir::linear_coefficient(touched->index, steps.index);
    if (memory.kind == kernel::Memory::Kind::local ||
        ir::linear_coefficient(touched->index, item) != Size(1) || !stride ||
        std::abs(ir::nominal(*stride * bytes)) <
            static_cast<double>(shortest_unforeseen_jump * machine.line_bytes))
      continue;
    seen.emplace_back(touched->memory, touched->index);

    const bool is_aligned = ir::exact_div(*stride * bytes, machine.line_bytes).has_value();
    std::ranges::move(
        prefetch_lanes(builder, machine, {touched->memory, touched->index + *stride * steps_ahead}, width,
                       is_aligned),
        std::back_inserter(body));
  }
  steps.body = std::move(body);
}

}  // namespace weft::jit
