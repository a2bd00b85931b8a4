// op(transpose(x)) is transpose(op'(x)), where op' acts on the same axes under their other numbers. Applied
// in graph order, this carries the transpose after one convolution on to that before the next, where they
// cancel.
#include <algorithm>
#include <numeric>
#include <set>

#include "ir/axes.h"
#include "ir/builder.h"
#include "ir/passes/passes.h"
#include "jit/fusion/storage.h"
#include "jit/prepare/passes.h"

namespace weft::jit {
namespace {

using ir::Op;
using ir::Value;

// The order of a transpose: for each axis that the program sees, the one that is stored.
using AxisOrder = std::vector<std::int64_t>;

// The transpose that undoes `order`, whose elements need only be distinct.
AxisOrder undoing(const AxisOrder& order) {
  AxisOrder back(order.size());
  std::iota(back.begin(), back.end(), 0);
  std::ranges::stable_sort(back, {}, [&](std::int64_t axis) { return order[axis]; });
  return back;
}

// `keys` as 0, 1, 2 and so on, in the same order. Of equal ones, the first is the least.
AxisOrder renumbered(const AxisOrder& keys) { return undoing(undoing(keys)); }

ir::Shape stored_shape(const ir::Shape& shape, const AxisOrder& order) {
  ir::Shape stored(shape.size());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) stored[order[axis]] = shape[axis];
  return stored;
}

// A reshape keeps the layout if each run of axes that it merges is stored side by side.
std::optional<AxisOrder> order_after_reshape(const ir::Shape& from, const AxisOrder& order,
                                             const ir::Shape& to) {
  ir::Shape extents;
  AxisOrder places;
  for (std::size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] == 1) continue;
    extents.push_back(from[axis]);
    places.push_back(order[axis]);
  }
  places = renumbered(places);

  AxisOrder keys;
  std::size_t taken = 0;
  ir::Size have = 1;  // The elements of the axes that are taken, and those of the new axes so far.
  ir::Size need = 1;
  for (const ir::Size& extent : to) {
    bool merges = have != need;
    for (need = need * extent; !ir::exact_div(have, need); merges = true) {
      if (taken == places.size() || (merges && places[taken] != places[taken - 1] + 1)) return std::nullopt;
      have = have * extents[taken++];
    }
    keys.push_back(taken == 0 ? 0 : places[taken - 1]);
  }
  return renumbered(keys);
}

class TransposeSinker {
 public:
  ir::Values operator()(const ir::Site& site) {
    builder_ = &site.builder;
    int rank = 0;
    for (const Value operand : site.operands) rank = std::max(rank, type(operand).rank());
    const auto carrier = std::ranges::find_if(site.operands, [&](Value operand) {
      return moving_.contains(operand) && type(operand).rank() == rank;
    });
    if (site.operation.op == Op::transpose &&
        (carrier != site.operands.end() || is_convolved(site.operands[0])))
      return {moving(merged(site.operands[0], site.operation.order()))};
    // Behind a result there is nothing to gain, and one that appends to an input must stay a concatenate.
    if (carrier == site.operands.end() ||
        std::ranges::count(site.old_graph.results, site.old_node.result()) > 0)
      return site.keep();
    const std::optional<Value> sunk = sink(site, *carrier);
    return sunk ? ir::Values{*sunk} : site.keep();
  }

 private:
  [[nodiscard]] ir::Type type(Value value) const { return builder_->type(value); }

  [[nodiscard]] bool is_convolved(Value value) const {
    const ir::Node* maker = builder_->graph().producer(through_views(builder_->graph(), value));
    return maker != nullptr && maker->op() == Op::tiled_conv;
  }

  // `value` transposed, by one op. That is a reshape if no element moves.
  Value merged(Value value, AxisOrder order) {
    if (const ir::Node* maker = builder_->graph().producer(value);
        maker != nullptr && maker->op() == Op::transpose) {
      for (std::int64_t& axis : order) axis = maker->operation.order()[axis];
      value = maker->operands.front();
    }
    if (std::ranges::is_sorted(order)) return value;
    const ir::Shape shape = type(value).shape;
    AxisOrder long_axes = order;
    std::erase_if(long_axes, [&](std::int64_t axis) { return shape[axis] == 1; });
    if (std::ranges::is_sorted(long_axes))
      return builder_->reshape(value, stored_shape(shape, undoing(order)));
    return builder_->apply({.op = Op::transpose, .ints = std::move(order)}, {value});
  }

  Value moving(Value value) {
    const ir::Node* maker = builder_->graph().producer(value);
    if (maker != nullptr && maker->op() == Op::transpose) moving_.insert(value);
    return value;
  }

  Value as_stored(Value operand, const AxisOrder& order) {
    ir::Shape shape = type(operand).shape;
    if (shape.empty()) return operand;
    if (shape.size() < order.size()) {
      shape.insert(shape.begin(), order.size() - shape.size(), 1);
      operand = builder_->reshape(operand, std::move(shape));
    }
    return merged(operand, undoing(order));
  }

  // Renumbers the axes of `operation`, and returns the order of its result; or nothing if it has no such
  // form.
  std::optional<AxisOrder> renumber(ir::Operation& operation, const ir::Site& site,
                                    const AxisOrder& order) const {
    const ir::OpInfo& row = ir::info(operation.op);
    if (row.kind == ir::OpKind::elementwise) return order;
    if (operation.op == Op::reshape) {
      auto reshaped = order_after_reshape(type(site.operands.front()).shape, order, operation.sizes);
      if (reshaped) operation.sizes = stored_shape(operation.sizes, *reshaped);
      return reshaped;
    }
    // An update must keep its place, and the axes that a move indexes must stay side by side.
    if (row.axes.kind != ir::AxisRule::Kind::along || row.trait == ir::Trait::writes_at) return std::nullopt;
    const AxisOrder named = ir::named_axes(operation, site.operands.size());
    if (ir::takes(operation.op, ir::Attr::axes)) {
      for (std::int64_t& axis : operation.ints) axis = order[axis];
      std::ranges::sort(operation.ints);
    } else if (named.size() == 1) {
      operation.set(ir::Attr::axis, order[named.front()]);
    } else {
      return std::nullopt;
    }
    const auto growth = site.old_graph.type(site.old_node.result()).rank() - std::ssize(order);
    AxisOrder keys;
    for (int axis = 0; axis < std::ssize(order); ++axis)
      keys.insert(keys.end(), std::ranges::count(named, axis) > 0 ? 1 + growth / std::ssize(named) : 1,
                  order[axis]);
    return renumbered(keys);
  }

  std::optional<Value> sink(const ir::Site& site, Value carrier) {
    const AxisOrder order = builder_->graph().producer(carrier)->operation.order();
    ir::Operation operation = site.operation;
    const std::optional<AxisOrder> after = renumber(operation, site, order);
    if (!after) return std::nullopt;
    ir::Values operands;
    for (const Value operand : site.operands) operands.push_back(as_stored(operand, order));
    return moving(merged(builder_->apply(std::move(operation), std::move(operands)), *after));
  }

  ir::Builder* builder_ = nullptr;
  std::set<Value> moving_;  // The transposes that come from a convolution.
};

}  // namespace

ir::Graph keep_channels_last(ir::Graph graph, ir::Guards& guards) {
  bool convolves = false;
  ir::for_each_operation(graph, [&](const ir::Operation& operation) {
    convolves = convolves || operation.op == Op::tiled_conv;
  });
  if (!convolves) return graph;
  return ir::remove_dead_code(
      ir::rewrite(graph, guards, ir::RuleFactory([](const ir::Graph&) { return TransposeSinker(); })));
}

}  // namespace weft::jit
