// A chain becomes a map, whose body is the chain on one block. So its values are a block's scratch, and stay
// in cache.
#include <algorithm>
#include <memory>
#include <ranges>

#include "ir/index.h"
#include "jit/prepare/import.h"
#include "jit/prepare/passes.h"
#include "jit/prepare/products/product_chain.h"

namespace weft::jit {
namespace {

using ir::Size;
using ir::Value;

// A block is a whole number of tiles of any height.
constexpr std::int64_t row_multiple = 12;
// In elements: two such values stay in the L2 cache beside the matrices.
constexpr double block_elements = 16 << 10;
// Enough to pay for fetching the matrices, from the L2 cache or from beyond.
constexpr std::int64_t fewest_rows = 24;
constexpr std::int64_t fewest_rows_uncached = 96;
constexpr std::int64_t most_rows = 240;

std::int64_t wanted_rows(const ProductChain& chain) {
  const auto fitting = static_cast<std::int64_t>(block_elements / chain.widest_row);
  return std::clamp(fitting / row_multiple * row_multiple,
                    chain.matrices_stay_cached ? fewest_rows : fewest_rows_uncached, most_rows);
}

// The length of a block along an axis of rows, each position of which holds `inner` rows of the block.
Size block_length(const Size& extent, const Size& inner, std::int64_t rows) {
  Size longest = ir::max(ir::floor_div(rows, ir::max(inner, 1)), 1);
  if (!extent.is_constant() || !longest.is_constant()) return longest;
  const std::int64_t even = ir::even_share(extent, longest.constant());
  // With a shorter last block the sizes inside are not constants, so a divisor is worth some rows.
  for (std::int64_t length = even; 2 * length > even; --length) {
    if (extent.constant() % length == 0 && (length == even || inner != 1)) return length;
  }
  return inner == 1 ? ir::ceil_div(even, row_multiple / 2) * (row_multiple / 2) : even;
}

// Builds the map of one chain.
class ChainMap {
 public:
  // `renamed` gives the value in `outer` for each value of `graph` that the chain reads.
  ChainMap(const ir::Graph& graph, const ProductChains& chains, const ProductChain& chain, ir::Builder& outer,
           const ir::Values& renamed)
      : graph_(graph),
        chains_(chains),
        chain_(chain),
        outer_(outer),
        renamed_(renamed),
        body_(outer.guards()) {}

  Value build() && {
    const Cuts cuts = choose_blocks();
    const Value result = part_of(chain_.last, cuts);
    return outer_.apply(layout_.operation(std::move(body_).finish({result}, numbers_)), captures_);
  }

 private:
  // Matrices are the outer axes of the grid, so that the blocks which share one follow each other.
  Cuts choose_blocks() {
    const ir::Shape& shape = graph_.type(chain_.last).shape;
    std::vector<Size> lengths(shape.size(), 1);
    Cuts cuts = chain_.values.at(chain_.last);
    const auto is_matrix_axis = [&](const Cut& cut) {
      return std::ranges::count(chain_.matrix_axes, cut.axis) > 0;
    };
    Size inner = 1;
    for (const Cut& cut : cuts | std::views::reverse) {
      if (is_matrix_axis(cut)) continue;
      lengths[cut.axis] = block_length(shape[cut.axis], inner, wanted_rows(chain_));
      inner = inner * ir::min(lengths[cut.axis], shape[cut.axis]);
    }
    std::erase_if(cuts,
                  [&](const Cut& cut) { return ir::provably_at_most(shape[cut.axis], lengths[cut.axis]); });

    parts_.resize(shape.size());
    Cuts in_grid_order = cuts;
    std::ranges::stable_partition(in_grid_order, is_matrix_axis);
    for (const Cut& cut : in_grid_order) {
      const Size& extent = shape[cut.axis];
      const Size& length = lengths[cut.axis];
      numbers_.push_back(ir::make_index("block", ir::ceil_div(extent, length)));
      parts_[cut.axis] = block_of(extent, length, numbers_.back());
      layout_.axes.push_back({extent, length, {cut.axis}});
    }
    return cuts;
  }

  Value part_of(Value value, const Cuts& cuts) {
    if (const auto known = made_.find({value, cuts}); known != made_.end()) return known->second;
    return made_[{value, cuts}] = make_part(value, cuts);
  }

  Value make_part(Value value, const Cuts& cuts) {
    if (chain_.values.contains(value) || chains_.is_spread(value)) {
      const ir::Node& node = *graph_.producer(value);
      if (const CutPaths paths(graph_, node); paths.passable(cuts) == cuts) {
        ir::Values operands;
        for (int i = 0; i < std::ssize(node.operands); ++i)
          operands.push_back(part_of(node.operands[i], paths.of_operand(i, cuts)));
        body_.set_origin(node.operation.origin);
        return apply_to_parts(body_, node.operation, std::move(operands), cuts, parts_);
      }
    }
    return slice_by(body_, import_views(outer_.graph(), renamed_[value.id], body_, captures_), cuts, parts_);
  }

  const ir::Graph& graph_;
  const ProductChains& chains_;
  const ProductChain& chain_;
  ir::Builder& outer_;
  const ir::Values& renamed_;
  ir::Builder body_;
  ir::Values captures_;
  ir::MapLayout layout_;
  std::vector<ir::Symbol> numbers_;
  std::vector<Part> parts_;  // By axis of the last value.
  std::map<std::pair<Value, Cuts>, Value> made_;
};

// Keeps every node, and leaves those that a map has replaced to remove_dead_code.
class ChainReplacer {
 public:
  explicit ChainReplacer(const ir::Graph& graph)
      : graph_(&graph), chains_(std::make_shared<ProductChains>(graph)), renamed_(graph.definitions.size()) {
    for (ProductChain& chain : chains_->worth_blocking()) by_last_.emplace(chain.last, std::move(chain));
  }

  ir::Values operator()(const ir::Site& site) {
    const ir::Node& node = site.old_node;
    for (std::size_t i = 0; i < node.operands.size(); ++i) renamed_[node.operands[i].id] = site.operands[i];
    const auto chain = node.results.empty() ? by_last_.end() : by_last_.find(node.result());
    if (chain == by_last_.end() || ir::provably_at_most(chain->second.rows, wanted_rows(chain->second)))
      return site.keep();
    return {ChainMap(*graph_, *chains_, chain->second, site.builder, renamed_).build()};
  }

 private:
  const ir::Graph* graph_;
  std::shared_ptr<const ProductChains> chains_;
  std::map<Value, ProductChain> by_last_;
  ir::Values renamed_;
};

}  // namespace

ir::Graph block_products(ir::Graph graph, ir::Guards& guards) {
  int products = 0;
  ir::for_each_operation(graph, [&](const ir::Operation& operation) {
    products += operation.op == ir::Op::tiled_matmul ? 1 : 0;
  });
  if (products == 0) return graph;
  return ir::rewrite(graph, guards,
                     ir::RuleFactory([](const ir::Graph& old_graph) { return ChainReplacer(old_graph); }));
}

}  // namespace weft::jit
