#include "jit/plan/excerpt.h"

#include <algorithm>
#include <map>
#include <set>

#include "jit/fusion/storage.h"

namespace weft::jit {
namespace {

class ExcerptBuilder {
 public:
  explicit ExcerptBuilder(const Footprint& footprint)
      : whole_(*footprint.graph), inputs_(footprint.reads.begin(), footprint.reads.end()) {
    for (const auto& [value, place] : footprint.writes) {
      const ir::Node& node = *whole_.producer(value);
      for (const ir::Value operand : node.operands) {
        const std::optional<int> result = donated_to(whole_, operand);
        if (result && node.results[*result] == value)
          inputs_.insert_or_assign(whole_.producer(operand)->operands.front(), place);
      }
    }
    for (const auto& [value, place] : footprint.writes) reach(value);
    copy_nodes();
    for (const auto& [value, place] : footprint.writes) {
      excerpt_.graph.results.push_back(renamed_.at(value));
      excerpt_.results.push_back(place);
    }
  }

  Excerpt finish() && { return std::move(excerpt_); }

 private:
  void reach(ir::Value root) {
    for (ir::Values waiting{root}; !waiting.empty();) {
      const ir::Value value = waiting.back();
      waiting.pop_back();
      const auto input = inputs_.find(value);
      const ir::Node* node = whole_.producer(value);
      if (input == inputs_.end() && node != nullptr) {
        if (nodes_.insert(node).second)
          waiting.insert(waiting.end(), node->operands.begin(), node->operands.end());
      } else if (!renamed_.contains(value)) {
        renamed_[value] = excerpt_.graph.add_parameter(whole_.type(value));
        excerpt_.parameters.push_back(input != inputs_.end() ? input->second : Place{});
      }
    }
  }

  void copy_nodes() {
    for (const ir::Node* node : nodes_) {
      ir::Values operands;
      for (const ir::Value operand : node->operands) operands.push_back(renamed_.at(operand));
      const ir::Values results =
          excerpt_.graph.add_node(node->operation, operands, whole_.types(node->results));
      for (std::size_t i = 0; i < results.size(); ++i) renamed_.emplace(node->results[i], results[i]);
    }
  }

  const ir::Graph& whole_;
  std::map<ir::Value, Place> inputs_;
  std::set<const ir::Node*> nodes_;  // In the graph's order, since they lie in one vector.
  std::map<ir::Value, ir::Value> renamed_;
  Excerpt excerpt_;
};

}  // namespace

Excerpt excerpt_of(const Footprint& footprint, std::span<const std::int64_t> slots) {
  Excerpt excerpt = ExcerptBuilder(footprint).finish();
  std::set<ir::Symbol> bound;
  ir::for_each_operation(excerpt.graph, [&](const ir::Operation& operation) {
    for (const auto& region : operation.regions) bound.insert(region->symbols.begin(), region->symbols.end());
  });
  excerpt.graph = ir::substitute(std::move(excerpt.graph), [&](const ir::Symbol& symbol) {
    return bound.contains(symbol) ? std::nullopt : std::optional<ir::Size>(slots[symbol->slot]);
  });
  return excerpt;
}

}  // namespace weft::jit
