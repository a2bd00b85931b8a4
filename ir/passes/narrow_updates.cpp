// Two common spellings of a small change would touch far more than they change: an update of a slice that is
// then put back, and a choice between a tensor and its update.
#include <algorithm>
#include <array>
#include <map>
#include <ranges>
#include <set>

#include "ir/expr.h"
#include "ir/index.h"
#include "ir/passes/passes.h"
#include "ir/scatter.h"
#include "ir/updates.h"

namespace weft::ir {
namespace {

using formula::Expr;

// Beyond this share, one pass that chooses every element is as fast.
constexpr double most_chosen_share = 0.5;

// Whether `part` is the slice that `update` replaces.
bool is_replaced_by(const Graph& graph, const Node& update, Value part) {
  const Node* slice = graph.producer(part);
  if (slice == nullptr || (slice->op() != Op::dynamic_slice && slice->op() != Op::slice) ||
      slice->operation.axis() != update.operation.axis())
    return false;
  if (slice->op() == Op::dynamic_slice)
    return std::ranges::equal(slice->operands, std::span(update.operands).first(update.operands.size() - 1));
  const Node* start = graph.producer(update.operands[1]);
  return update.operands.size() == 3 && slice->operands.front() == update.operands.front() &&
         slice->operation.step() == 1 && start != nullptr && start->op() == Op::full &&
         start->operation.bits() == slice->operation.start();
}

// Along an axis that both updates index, the sum of their starts would escape the check of the inner one.
std::optional<Value> merge_nested(Builder& builder, const Node& outer) {
  const Graph& graph = builder.graph();
  const Node* inner = graph.producer(outer.operands.back());
  if (inner == nullptr || inner->op() != Op::update_slice ||
      !is_replaced_by(graph, outer, inner->operands.front()))
    return std::nullopt;
  std::map<int, Value> starts;
  for (const Node* update : {&outer, inner}) {
    for (int i = 1; i + 1 < std::ssize(update->operands); ++i) {
      if (!starts.emplace(update->operation.axis() + i - 1, update->operands[i]).second) return std::nullopt;
    }
  }
  const Value part = inner->operands.back();
  const int first = starts.begin()->first;
  Values operands{outer.operands.front()};
  for (int axis = first; axis <= starts.rbegin()->first; ++axis)
    operands.push_back(starts.contains(axis) ? starts.at(axis) : builder.constant(0, i64));
  operands.push_back(part);
  return builder.apply({.op = Op::update_slice, .ints = {first}}, std::move(operands));
}

Combine combine_of(const Node& update) {
  return update.op() == Op::update_slice ? Combine::overwrite : ScatterLayout::of(update.operation).combine;
}

// Whether `update` has a term that leaves an element as it is.
bool can_be_masked(const Node& update) {
  return update.op() != Op::scatter_reduce ||
         (combine_of(update) != Combine::mean && ScatterLayout::of(update.operation).include_self);
}

class UpdateNarrowing {
 public:
  explicit UpdateNarrowing(const Graph& old_graph) : old_uses_(old_graph.use_counts()) {}

  Values operator()(const Site& site) {
    builder_ = &site.builder;
    std::optional<Value> narrowed;
    if (site.operation.op == Op::where) narrowed = choose(site.operands);
    if (site.operation.op == Op::update_slice)
      narrowed = merge_nested(site.builder, {site.operation, site.operands, {}});
    const Values results = narrowed ? Values{*narrowed} : site.keep();
    if (old_uses_[site.old_node.result().id] > 1) shared_.insert(results.front());
    return results;
  }

 private:
  // One arm of a `where`.
  struct Arm {
    Value start;                  // What its updates start from.
    std::vector<Node> updates{};  // The last comes first.
    bool stays = false;           // They must run as they are, so the other arm is reached by undoing them.
  };

  std::optional<Value> choose(const Values& operands) {
    const Graph& graph = builder_->graph();
    const Type type = graph.type(operands[1]);
    const Shape flags = graph.type(operands[0]).shape;
    const auto fits = [](const Size& own, const Size& whole) { return own == 1 || own == whole; };
    if (type != graph.type(operands[2]) || is_updated_by_selects(type) || flags.size() > type.shape.size() ||
        !std::equal(flags.rbegin(), flags.rend(), type.shape.rbegin(), fits))
      return std::nullopt;

    std::array<Arm, 2> arms{Arm{operands[1]}, Arm{operands[2]}};
    double share = 0;
    while (arms[0].start != arms[1].start) {
      Arm& later = arms[arms[0].start < arms[1].start ? 1 : 0];
      const Node* node = graph.producer(later.start);
      if (node == nullptr || (node->op() != Op::reshape && !is_update(node->op()))) return std::nullopt;
      if (is_update(node->op())) {
        if (node->op() != Op::update_slice && IndexedAxes(*node).count > 1) return std::nullopt;
        later.updates.push_back(*node);
        share += written_share(graph, *node);
      }
      later.stays = later.stays || shared_.contains(later.start) || !can_be_masked(*node);
      later.start = node->operands.front();
    }
    for (Arm& arm : arms) arm.stays = arm.stays && !arm.updates.empty();
    if (share > most_chosen_share || (arms[0].stays && arms[1].stays)) return std::nullopt;

    const Expr yes{*builder_, operands[0]};
    const std::array taken{broadcast(yes, type.shape), broadcast(~yes, type.shape)};
    const int first = arms[1].stays ? 1 : 0;
    Expr result{*builder_, arms[first].stays ? operands[1 + first] : arms[first].start};
    for (const int arm : {first, 1 - first}) {
      if (arms[arm].stays) {
        for (const Node& update : arms[arm].updates) result = undo_unless(taken[arm], update, result);
      } else {
        for (const Node& update : arms[arm].updates | std::views::reverse)
          result = apply_if(taken[arm], update, result);
      }
    }
    return reshape(result, type.shape).value();
  }

  Expr written_part(const Node& update, Expr whole) {
    shared_.insert(whole.value());
    builder_->set_origin(update.operation.origin);
    return {*builder_, read_written_part(*builder_, update, shaped_for(update, whole).value())};
  }

  Expr shaped_for(const Node& update, Expr whole) const {
    return reshape(whole, builder_->type(update.result()).shape);
  }

  Expr write(const Operation& operation, const Node& update, Expr whole, Expr part) {
    Values operands = update.operands;
    operands.front() = shaped_for(update, whole).value();
    operands.back() = part.value();
    return {*builder_, builder_->apply(operation, std::move(operands))};
  }

  Expr apply_if(Expr flags, const Node& update, Expr whole) {
    const Expr taken = written_part(update, flags);
    const Combine combine = combine_of(update);
    Expr idle;
    if (combine == Combine::overwrite) {
      idle = written_part(update, whole);
    } else {
      idle =
          combine == Combine::sum
              ? whole.filled(-0.0)
              : Expr(*builder_, builder_->apply(make_full(identity(folding_op(combine), whole.dtype())), {}));
    }
    return write(update.operation, update, whole,
                 where(taken, Expr(*builder_, update.operands.back()), idle));
  }

  Expr undo_unless(Expr flags, const Node& update, Expr whole) {
    const Expr taken = written_part(update, flags);
    const Expr before = written_part(update, {*builder_, update.operands.front()});
    const Expr after = written_part(update, whole);
    return write(update.op() == Op::update_slice
                     ? update.operation
                     : ScatterLayout{update.operation.axis()}.operation(Op::scatter),
                 update, whole, where(taken, after, before));
  }

  std::vector<int> old_uses_;
  std::set<Value> shared_;  // The values of the new graph that have several readers.
  Builder* builder_ = nullptr;
};

}  // namespace

Graph narrow_updates(Graph graph, Guards& guards) {
  bool updates = false;
  for_each_operation(graph,
                     [&](const Operation& operation) { updates = updates || is_update(operation.op); });
  if (!updates) return graph;
  return remove_dead_code(
      rewrite(graph, guards, RuleFactory([](const Graph& old_graph) { return UpdateNarrowing(old_graph); })));
}

}  // namespace weft::ir
