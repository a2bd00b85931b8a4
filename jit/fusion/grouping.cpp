#include "jit/fusion/grouping.h"

#include <algorithm>

namespace weft::jit {
namespace {

// Bounds on one kernel, which keep compile time linear in the graph.
constexpr std::size_t most_stages = 24;
constexpr std::size_t most_group_elements = 1024;
// In elements. What a stage holds for one row should stay in the L2 cache.
constexpr double largest_row = 32 << 10;
// A row is one thread's work, so dropping a row axis must not make it long.
constexpr double longest_row = 1 << 20;
// A group with no rows has only one thread.
constexpr double longest_without_rows = 4 << 10;
// Rows that are not the leading axes walk memory with a stride, which only a few streams can afford.
constexpr double longest_strided_row = 64;

constexpr int unshared = -1;

// Whether all of the group reads the producer, along its kept axis `axis`, at the index of row axis `row`.
bool is_shared(const Group& group, std::size_t row, const Stage& producer, const StageAxis& axis) {
  const auto position = std::ranges::find(producer.index, ir::Size(axis.symbol)) - producer.index.begin();
  return std::ranges::all_of(group.stages, [&](const Stage& reader) {
    const StageAxis& own = reader.kept[reader.rows[row]];
    return own.extent == axis.extent && std::ranges::all_of(reader.elements, [&](const Element& element) {
             return element.value != producer.value() || element.index[position].as_symbol() == own.symbol;
           });
  });
}

// For each row axis of the group, the producer's axis that it runs along, or `unshared`.
std::vector<int> shared_rows(const Group& group, const Stage& producer) {
  std::vector<int> rows(group.stages.front().rows.size(), unshared);
  for (std::size_t row = 0; row < rows.size(); ++row) {
    const auto found = std::ranges::find_if(
        producer.kept, [&](const StageAxis& axis) { return is_shared(group, row, producer, axis); });
    if (found != producer.kept.end()) rows[row] = static_cast<int>(found - producer.kept.begin());
  }
  return rows;
}

std::vector<int> keep_shared(const std::vector<int>& rows, const std::vector<int>& shared) {
  std::vector<int> kept;
  for (std::size_t row = 0; row < rows.size(); ++row) {
    if (shared[row] != unshared) kept.push_back(rows[row]);
  }
  return kept;
}

// What one row asks of a stage.
struct RowLoad {
  ir::Size held = 1;
  ir::Size iterations = 1;
};

RowLoad row_load(const Stage& stage, const std::vector<int>& rows) {
  RowLoad load;
  for (int axis = 0; axis < std::ssize(stage.kept); ++axis) {
    if (std::ranges::count(rows, axis) == 0) load.held = load.held * stage.kept[axis].extent;
  }
  load.iterations = load.held;
  for (const StageAxis& axis : stage.reduced) load.iterations = load.iterations * axis.extent;
  return load;
}

bool has_room(const Group& group, const Stage& producer) {
  std::size_t elements = producer.elements.size();
  for (const Stage& stage : group.stages) elements += stage.elements.size();
  return group.stages.size() < most_stages && elements <= most_group_elements;
}

bool stands_alone(const Stage& stage) {
  return stage.is_blocked() || stage.overwrites || stage.node->op() == ir::Op::pack;
}

bool is_pointwise(const Stage& stage) {
  return stage.within_row().empty() && stage.node->kind() != ir::OpKind::reduction;
}

}  // namespace

bool try_join(Group& group, Stage& producer) {
  if (stands_alone(producer) || stands_alone(group.stages.front()) || group.stages.back().is_product() ||
      !has_room(group, producer))
    return false;
  const std::vector<int> shared = shared_rows(group, producer);
  const std::vector<int> rows = keep_shared(shared, shared);
  const bool drops_rows = rows.size() < shared.size();
  if (producer.is_product() &&
      (drops_rows || rows.size() < producer.kept.size() || !std::ranges::all_of(group.stages, is_pointwise)))
    return false;
  const bool drops_leading_rows = !std::equal(rows.begin(), rows.end(), shared.begin());

  const auto fits = [&](const RowLoad& load) {
    const double iterations = ir::nominal(load.iterations);
    if (ir::nominal(load.held) > largest_row || (drops_rows && iterations > longest_row)) return false;
    if (drops_leading_rows) return load.iterations.is_constant() && iterations <= longest_strided_row;
    return !rows.empty() || (load.iterations.is_constant() && iterations <= longest_without_rows);
  };
  const auto still_fits = [&](const Stage& stage) {
    return fits(row_load(stage, keep_shared(stage.rows, shared)));
  };
  if (!fits(row_load(producer, rows)) || (drops_rows && !std::ranges::all_of(group.stages, still_fits)))
    return false;

  for (Stage& stage : group.stages) stage.rows = keep_shared(stage.rows, shared);
  producer.rows = rows;
  group.stages.push_back(std::move(producer));
  return true;
}

}  // namespace weft::jit
