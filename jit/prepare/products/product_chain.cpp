#include "jit/prepare/products/product_chain.h"

#include <algorithm>
#include <ranges>

#include "ir/index.h"
#include "jit/fusion/storage.h"

namespace weft::jit {
namespace {

using ir::Op;
using ir::OpKind;
using ir::Value;

// These keep the search linear in the graph.
constexpr int farthest_from_product = 24;
constexpr std::size_t longest_chain = 96;
// Attention has two. A third is a layer of weights, which gains nothing from small blocks.
constexpr int most_products = 2;
// By the op table.
constexpr int dearest_spread_op = 2;
constexpr double cached_matrix_bytes = 512 << 10;
// How many times larger than any input the value must be that blocks keep out of memory. If they must fetch
// their matrices again, it is more than the fourfold of a transformer's hidden layer.
constexpr double least_swelling = 2;
constexpr double least_swelling_uncached = 5;
// Threads share only the blocks of a chain, but also the columns of a whole product. So large weights need
// rows for many blocks, which one symbolic axis does not promise.
constexpr double fewest_rows_for_large_weights = 1536;

bool can_be_link(const ir::Node& node) {
  return node.op() == Op::tiled_matmul || node.kind() == OpKind::elementwise ||
         node.kind() == OpKind::reduction || node.kind() == OpKind::view;
}

// A transpose at the end has blocks written where its readers want them, as when heads are joined.
bool can_be_last(const ir::Node& node) {
  return node.op() == Op::transpose ? node.operation.order().back() == std::ssize(node.operation.order()) - 1
                                    : can_be_link(node) && node.kind() != OpKind::view;
}

}  // namespace

ProductChains::ProductChains(const ir::Graph& graph)
    : graph_(graph),
      uses_(graph.use_counts()),
      is_spread_(graph.definitions.size()),
      distances_(graph.definitions.size(), farthest_from_product) {
  for (const ir::Node& node : graph.nodes) {
    paths_.emplace_back(graph, node);
    if (node.kind() != OpKind::source && !can_be_link(node)) continue;
    const Value result = node.result();
    const bool is_cheap = node.kind() != OpKind::reduction && node.kind() != OpKind::contraction &&
                          ir::info(node.op()).cost <= dearest_spread_op;
    is_spread_[result.id] = is_cheap && std::ranges::all_of(node.operands, [&](Value operand) {
                              return is_spread_[operand.id] || elements(operand) < elements(result);
                            });
    for (const Value operand : node.operands)
      distances_[result.id] = std::min(distances_[result.id], distances_[operand.id] + 1);
    if (node.op() == Op::tiled_matmul) distances_[result.id] = 0;
  }
}

double ProductChains::elements(Value value) const { return ir::nominal(graph_.type(value).elements()); }

std::vector<ProductChain> ProductChains::worth_blocking() const {
  std::vector<ProductChain> chains;
  std::vector<bool> is_taken(graph_.definitions.size());
  for (const ir::Node& node : graph_.nodes | std::views::reverse) {
    if (!can_be_last(node) || is_taken[node.result().id] ||
        distances_[node.result().id] >= farthest_from_product)
      continue;
    // The last axis is the columns, unless a reduction has removed those.
    const int rank = graph_.type(node.result()).rank();
    for (const int cut_axes : {rank - 1, rank}) {
      ProductChain chain = grow_from(node.result(), cut_axes);
      if (!weigh(chain)) continue;
      for (const auto& [value, cuts] : chain.values) is_taken[value.id] = true;
      chains.push_back(std::move(chain));
      break;
    }
  }
  return chains;
}

// Takes in, from the last to the first, each value that has all the cut axes and no other reader.
ProductChain ProductChains::grow_from(Value last, int cut_axes) const {
  struct Reads {
    Cuts cuts;
    int count = 0;  // Of those that agree on the cuts.
  };
  Cuts all;
  for (int axis = 0; axis < cut_axes; ++axis) {
    if (graph_.type(last).shape[axis] != 1) all.push_back({axis, axis});
  }
  ProductChain chain{last, {}, ir::product(std::span(graph_.type(last).shape).first(std::max(cut_axes, 0)))};
  std::map<Value, Reads> frontier;
  if (!all.empty()) frontier[last] = {all, uses_[last.id]};
  int products = 0;
  while (!frontier.empty() && products < most_products && chain.values.size() < longest_chain) {
    const auto [value, reads] = *frontier.rbegin();
    frontier.erase(value);
    const ir::Node* node = graph_.producer(value);
    if (node == nullptr || !can_be_link(*node) || reads.count != uses_[value.id]) continue;
    const CutPaths& paths = paths_[graph_.definitions[value.id].node];
    if (paths.passable(reads.cuts).size() != all.size()) continue;
    chain.values.emplace(value, reads.cuts);
    for (int i = 0; i < std::ssize(node->operands); ++i) {
      const Cuts cuts = paths.of_operand(i, reads.cuts);
      Reads& known = frontier.try_emplace(node->operands[i], Reads{cuts}).first->second;
      known.count += known.cuts == cuts ? 1 : 0;
    }
    if (node->op() != Op::tiled_matmul) continue;
    ++products;
    for (const Cut& cut : paths.of_operand(1, reads.cuts)) chain.matrix_axes.push_back(cut.part);
  }
  return chain;
}

// Fills in the measures of `chain`, and says whether blocks pay.
bool ProductChains::weigh(ProductChain& chain) const {
  double largest_input = 1;
  double largest_stored = 0;
  double matrix_bytes = 0;
  bool are_weights = chain.matrix_axes.empty();
  const auto count_as_stored = [&](Value value) {
    largest_stored = std::max(largest_stored, elements(value));
    chain.widest_row = std::max(chain.widest_row, ir::nominal(graph_.type(value).shape.back()));
  };
  std::vector<Value> products;  // So far. A reduction after one has it stored.
  for (const auto& [value, cuts] : chain.values) {
    const ir::Node& node = *graph_.producer(value);
    for (const Value operand : node.operands) {
      if (!chain.values.contains(operand) && !is_spread(operand))
        largest_input = std::max(largest_input, elements(operand));
    }
    if (node.kind() == OpKind::reduction) std::ranges::for_each(products, count_as_stored);
    if (node.op() != Op::tiled_matmul) continue;
    products.push_back(value);
    if (chain.values.contains(through_views(graph_, node.operands[0]))) count_as_stored(node.operands[0]);
    const ir::Type& panels = graph_.type(node.operands[1]);
    are_weights = are_weights && panels.elements().is_constant();
    matrix_bytes += ir::nominal(ir::product(std::span(panels.shape).last(3)) * ir::byte_width(panels.dtype));
  }
  chain.matrices_stay_cached = matrix_bytes <= cached_matrix_bytes;
  if (are_weights && !chain.matrices_stay_cached && ir::nominal(chain.rows) < fewest_rows_for_large_weights)
    return false;
  return largest_stored >=
         largest_input * (chain.matrices_stay_cached ? least_swelling : least_swelling_uncached);
}

}  // namespace weft::jit
