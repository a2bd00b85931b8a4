// Two common spellings of a small change would touch far more than they change: an update of a slice or a
// transpose that is then put back, and a choice between a tensor and its update.
#include <algorithm>
#include <array>
#include <map>
#include <optional>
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

bool is_constant(const Graph& graph, Value value, const Size& number) {
  const Node* node = graph.producer(value);
  return node != nullptr && node->op() == Op::full && node->operation.bits() == number;
}

// Whether `start` is `index` or `index + extent`. At most one of those lies inside the axis.
bool is_counted_from_front(const Graph& graph, Value start, Value index, const Size& extent) {
  const Node* choice = graph.producer(start);
  if (choice == nullptr || choice->op() != Op::where || choice->operands[2] != index) return false;
  const Node* sum = graph.producer(choice->operands[1]);
  return sum != nullptr && sum->op() == Op::add && sum->operands[0] == index &&
         is_constant(graph, sum->operands[1], extent);
}

// Whether `part` is the slice that `update` replaces.
bool is_replaced_by(const Graph& graph, const Node& update, Value part) {
  const Node* read = graph.producer(through_reshapes(graph, part));
  if (read == nullptr || (read->op() != Op::slice && info(read->op()).trait != Trait::reads_at)) return false;
  const IndexedAxes axes(update);
  if (read->operands.front() != update.operands.front() || read->operation.axis() != axes.first ||
      IndexedAxes(*read).count != axes.count ||
      graph.type(read->result()) != graph.type(update.operands.back()))
    return false;
  if (read->op() == Op::slice)
    return read->operation.step() == 1 && is_constant(graph, update.operands[1], read->operation.start());
  return std::ranges::all_of(std::views::iota(0, axes.count), [&](int i) {
    const Value start = update.operands[1 + i];
    const Value index = through_reshapes(graph, read->operands[1 + i]);
    return through_reshapes(graph, start) == index ||
           (read->op() == Op::gather && read->operation.from_end() &&
            is_counted_from_front(graph, start, index, graph.type(read->operands[0]).shape[axes.first + i]));
  });
}

// An update_slice with a start for some axes. `part` is whole along the others.
Value update_at(Builder& builder, Value whole, const std::map<int, Value>& starts, Value part) {
  const int first = starts.begin()->first;
  Values operands{whole};
  for (int axis = first; axis <= starts.rbegin()->first; ++axis)
    operands.push_back(starts.contains(axis) ? starts.at(axis) : builder.constant(0, i64));
  operands.push_back(part);
  return builder.apply({.op = Op::update_slice, .ints = {first}}, std::move(operands));
}

// The updates that make `slice`, done on the tensor that `outer` puts it back into.
std::optional<Value> merge_nested(Builder& builder, const Node& outer, Value slice) {
  const Graph& graph = builder.graph();
  const Node* maker = graph.producer(through_reshapes(graph, slice));
  if (maker == nullptr || maker->op() != Op::update_slice) return std::nullopt;
  const Node inner = *maker;  // A copy, since the graph grows.
  const IndexedAxes axes(outer);
  // An integer index drops its axis.
  const int dropped = graph.type(inner.result()) == graph.type(outer.operands.back()) ? 0 : axes.count;
  const auto restored = [&](Value value) {
    Shape shape = graph.type(value).shape;
    shape.insert(shape.begin() + std::min<std::ptrdiff_t>(axes.first, std::ssize(shape)), dropped, 1);
    return shape;
  };
  if (restored(inner.result()) != graph.type(outer.operands.back()).shape) return std::nullopt;
  std::map<int, Value> starts;
  for (int i = 0; i < axes.count; ++i) starts.emplace(axes.first + i, outer.operands[1 + i]);
  for (int i = 0; i < IndexedAxes(inner).count; ++i) {
    const int axis = inner.operation.axis() + i;
    // Along an axis that both updates index, the sum of their starts would escape the check of the inner one.
    if (!starts.emplace(axis < axes.first ? axis : axis + dropped, inner.operands[1 + i]).second)
      return std::nullopt;
  }
  const std::optional<Value> whole = is_replaced_by(graph, outer, inner.operands.front())
                                         ? outer.operands.front()
                                         : merge_nested(builder, outer, inner.operands.front());
  if (!whole) return std::nullopt;
  const Value part = inner.operands.back();
  return update_at(builder, *whole, starts, reshape(Expr(builder, part), restored(part)).value());
}

// `value` transposed by `order`, if it is made by small updates of the opposite transpose.
std::optional<Value> merge_transposes(Builder& builder, const formula::AxisList& order, Value value) {
  const Graph& graph = builder.graph();
  if (graph.producer(value) == nullptr) return std::nullopt;
  const Node node = *graph.producer(value);
  const auto moved = [&](std::int64_t axis) {
    return static_cast<int>(std::ranges::find(order, axis) - order.begin());
  };
  if (node.op() == Op::transpose &&
      std::ranges::equal(node.operation.order(), std::views::iota(0, static_cast<int>(order.size())), {}, {},
                         moved))
    return node.operands.front();
  if (!is_update(node.op()) || written_share(graph, node) > most_chosen_share ||
      (node.op() != Op::update_slice && IndexedAxes(node).count > 1))
    return std::nullopt;
  const std::optional<Value> whole = merge_transposes(builder, order, node.operands.front());
  if (!whole) return std::nullopt;
  const auto turned = [&](Value operand) { return transpose(Expr(builder, operand), order).value(); };
  const IndexedAxes axes(node);
  builder.set_origin(node.operation.origin);
  if (node.op() != Op::update_slice) {
    ScatterLayout layout = ScatterLayout::of(node.operation);
    layout.axis = moved(axes.first);
    return builder.apply(layout.operation(node.op()),
                         {*whole, turned(node.operands[1]), turned(node.operands[2])});
  }
  std::map<int, Value> starts;
  for (int i = 0; i < axes.count; ++i) starts.emplace(moved(axes.first + i), node.operands[1 + i]);
  return update_at(builder, *whole, starts, turned(node.operands.back()));
}

Combine combine_of(const Node& update) {
  return update.op() == Op::update_slice ? Combine::overwrite : ScatterLayout::of(update.operation).combine;
}

// Whether `update` has a term that leaves an element as it is. That of an extreme would tie with an infinity,
// and take half of its gradient.
bool can_be_masked(const Node& update) {
  if (update.op() == Op::reshape) return true;
  const Combine combine = combine_of(update);
  return (combine == Combine::overwrite || combine == Combine::sum || combine == Combine::prod) &&
         (update.op() != Op::scatter_reduce || ScatterLayout::of(update.operation).include_self);
}

class UpdateNarrowing {
 public:
  explicit UpdateNarrowing(const Graph& old_graph) : old_uses_(old_graph.use_counts()) {}

  Values operator()(const Site& site) {
    builder_ = &site.builder;
    std::optional<Value> narrowed;
    if (site.operation.op == Op::where) narrowed = choose(site.operands);
    if (site.operation.op == Op::update_slice)
      narrowed = merge_nested(site.builder, {site.operation, site.operands, {}}, site.operands.back());
    if (site.operation.op == Op::transpose)
      narrowed = merge_transposes(site.builder, site.operation.order(), site.operands.front());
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
    const Expr idle = combine == Combine::overwrite ? written_part(update, whole)
                                                    : whole.filled(combine == Combine::sum ? -0.0 : 1.0);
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
