// The walk over a derivative, and the rules for the ops with regions. A region takes and gives each value
// that has a mask with that right after it, so carries, sequences and leaves stay in their groups.
#include <algorithm>
#include <map>
#include <tuple>

#include "ir/associative.h"
#include "ir/diagnostics.h"
#include "ir/passes/passes.h"
#include "ir/transforms/live.h"
#include "ir/transforms/live/masks.h"
#include "ir/transforms/modes.h"

namespace weft::ir::autodiff {
namespace {

// All that is known of a Tracked where it enters or leaves a region.
struct Form {
  bool linear = false;
  bool masked = false;
  Mask varies{};  // For each axis, whether the mask varies along it.
  bool fixed = false;

  static Form of(const Tracked& x) {
    Form form{x.linear, static_cast<bool>(x.live), {}, x.fixed};
    for (int axis = 0; axis < x.value.rank(); ++axis) form.varies.push_back(autodiff::varies(x.live, axis));
    return form;
  }

  // The least form that can hold either.
  [[nodiscard]] Form joined_with(const Form& other) const {
    Form form{linear || other.linear, masked || other.masked || linear != other.linear, varies};
    for (std::size_t axis = 0; axis < varies.size(); ++axis)
      form.varies[axis] = varies[axis] || other.varies[axis];
    return form;
  }

  // That of one step along `axis`.
  [[nodiscard]] Form without(int axis) const {
    Form form{linear, masked, varies};
    form.varies.erase(form.varies.begin() + axis);
    return form;
  }

  // That of all steps, along a new `axis`.
  [[nodiscard]] Form with(int axis) const {
    Form form{linear, masked, varies};
    form.varies.insert(form.varies.begin() + axis, masked);
    return form;
  }

  [[nodiscard]] Shape mask_shape(Shape shape) const {
    for (std::size_t axis = 0; axis < shape.size(); ++axis) shape[axis] = varies[axis] ? shape[axis] : 1;
    return shape;
  }

  friend auto operator<=>(const Form&, const Form&) = default;
};
using Forms = std::vector<Form>;

Forms forms_of(const TrackedValues& values) {
  Forms forms;
  for (const Tracked& value : values) forms.push_back(Form::of(value));
  return forms;
}

Exprs interleaved(const TrackedValues& values, const Forms& forms) {
  Exprs all;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const Tracked x = forms[i].linear ? as_linear(values[i]) : values[i];
    all.push_back(x.value);
    if (forms[i].masked) all.push_back(mask_of(x, forms[i].mask_shape(x.value.shape())));
  }
  return all;
}

TrackedValues separated(const Exprs& all, const Forms& forms) {
  TrackedValues values;
  auto next = all.begin();
  for (const Form& form : forms) {
    const Expr value = *next++;
    values.push_back({value, form.linear, form.masked ? *next++ : Expr(), form.fixed});
  }
  return values;
}

class Walk {
 public:
  TrackedValues add_graph(Builder& builder, const Graph& graph, const TrackedValues& arguments) {
    return propagate(graph, arguments, [&](const Node& node, const TrackedValues& operands) {
      builder.set_origin(node.operation.origin);
      return add_any_node(builder, node, operands);
    });
  }

 private:
  // `operation` with a region that takes masks, on `operands` that have these `forms`.
  static Exprs add_with_masks(Operation operation, const std::shared_ptr<const Graph>& region,
                              const TrackedValues& operands, const Forms& forms) {
    operation.regions = {region};
    return add_node(operands.front().value.builder(),
                    regrouped(std::move(operation), [&](int i) { return forms[i].masked ? 2 : 1; }),
                    interleaved(operands, forms));
  }

  // A region with masks.
  struct Region {
    std::shared_ptr<const Graph> graph;
    Forms results;
    Forms least;  // Those that its results would have, had no others been asked for.
  };

  // Its first results have forms that can also hold `wanted`. Each is built once, since a loop asks again
  // until its carries settle, and nested loops would take exponential time.
  const Region& region_for(const Builder& outer, const Graph& graph, const Forms& parameters,
                           const Forms& wanted) {
    const auto [known, is_new] = regions_.try_emplace({&graph, parameters, wanted});
    Region& region = known->second;
    if (!is_new) return region;
    Builder builder = region_builder(outer);
    std::vector<Type> types;
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      types.push_back(graph.type(graph.parameters[i]));
      if (parameters[i].masked) types.push_back({bool_, parameters[i].mask_shape(types.back().shape)});
    }
    const TrackedValues results =
        add_graph(builder, graph, separated(add_parameters(builder, types), parameters));
    region.least = forms_of(results);
    for (std::size_t i = 0; i < results.size(); ++i)
      region.results.push_back(region.least[i].joined_with(i < wanted.size() ? wanted[i] : region.least[i]));
    const Values values = values_of(interleaved(results, region.results));
    region.graph = std::make_shared<const Graph>(std::move(builder).finish(values));
    return region;
  }

  // The body of a loop, after its `recurring` parameters have grown to hold its first results. They come
  // `times` times, and then the `others`.
  const Region& settled(const Builder& outer, const Graph& body, Forms& recurring, int times,
                        const Forms& others) {
    while (true) {
      const Forms first = times == 1 ? recurring : joined(recurring, recurring);
      const Region& region = region_for(outer, body, joined(first, others), recurring);
      Forms next = part(region.results, 0, std::ssize(recurring));
      if (next == recurring) return region;
      recurring = std::move(next);
    }
  }

  TrackedValues add_loop(Builder& builder, const Operation& loop, const TrackedValues& operands) {
    const LoopLayout layout = LoopLayout::of(loop);
    Forms outside = forms_of(operands);
    Forms inside;
    for (int i = 0; i < std::ssize(outside); ++i) {
      const bool is_sequence = i >= layout.carries && i < layout.carries + layout.sequences;
      outside[i].fixed = i >= layout.carries + layout.sequences;
      inside.push_back(is_sequence ? outside[i].without(0) : outside[i]);
      if (is_sequence) outside[i] = inside[i].with(0);
    }
    Forms carries = part(inside, 0, layout.carries);
    const Region& body = settled(builder, *loop.regions.front(), carries, 1, part(inside, layout.carries));
    std::ranges::copy(carries, outside.begin());
    Forms stacked = body.results;
    for (Form& output : std::span(stacked).subspan(carries.size())) output = output.with(0);

    TrackedValues results = separated(add_with_masks(loop, body.graph, operands, outside), stacked);
    // A carry that each step makes all live, such as a total, need not carry a mask for the sake of the end.
    for (std::size_t i = 0; i < carries.size(); ++i) {
      if (loop.op != Op::scan || !body.least[i].linear || body.least[i].masked) continue;
      const Expr has_steps = has_any(builder, loop.steps(), results[i].value.rank());
      results[i].live = either(as_linear(operands[i]).live, has_steps);
    }
    return results;
  }

  TrackedValues add_associative_scan(Builder& builder, const Operation& scan, const TrackedValues& operands) {
    const std::vector<int> axes = AssociativeLayout::of(scan).axes;
    Forms outside = forms_of(operands);
    Forms slices;
    for (const int axis : axes) slices.push_back(outside[slices.size()].without(axis));
    const Region& combine =
        settled(builder, *scan.regions.front(), slices, 2, part(outside, std::ssize(axes)));
    for (std::size_t i = 0; i < axes.size(); ++i) outside[i] = slices[i].with(axes[i]);
    return separated(add_with_masks(scan, combine.graph, operands, outside),
                     part(outside, 0, std::ssize(axes)));
  }

  TrackedValues add_cond(Builder& builder, Operation cond, const TrackedValues& operands) {
    const Forms parameters = forms_of(operands);
    const Forms of_first = region_for(builder, *cond.regions[0], parameters, {}).results;
    const Region& no = region_for(builder, *cond.regions[1], parameters, of_first);
    const Region& yes = region_for(builder, *cond.regions[0], parameters, no.results);
    cond.regions = {yes.graph, no.graph};
    return separated(add_node(builder, std::move(cond), interleaved(operands, parameters)), no.results);
  }

  TrackedValues add_any_node(Builder& builder, const Node& node, const TrackedValues& operands) {
    const Operation& operation = node.operation;
    if (std::ranges::any_of(operands, &Tracked::linear)) {
      if (node.op() == Op::call) return add_nonlinear_rule(builder, *operation.regions.front(), operands);
      if (is_loop(node.op())) return add_loop(builder, operation, operands);
      if (node.op() == Op::associative_scan) return add_associative_scan(builder, operation, operands);
      if (node.op() == Op::cond) return add_cond(builder, operation, operands);
      return {add_linear(operation, operands)};
    }
    Exprs values;
    for (const Tracked& operand : operands) values.push_back(operand.value);
    const bool fixed = (node.kind() == OpKind::view || node.op() == Op::cast) && operands.front().fixed;
    TrackedValues results;
    for (const Expr result : add_node(builder, operation, values))
      results.push_back({result, false, {}, fixed});
    return results;
  }

  std::map<std::tuple<const Graph*, Forms, Forms>, Region> regions_;
};

}  // namespace

Graph keep_dropped_zero(const Graph& derivative, std::size_t seeds, std::size_t linear_results,
                        Guards& guards) {
  Builder builder(guards);
  builder.set_origin({CallSite::line(), CallSite::name()});
  TrackedValues arguments;
  for (const Expr parameter : add_parameters(builder, derivative.types(derivative.parameters))) {
    const bool is_seed = arguments.size() + seeds >= derivative.parameters.size();
    arguments.push_back({parameter, is_seed, {}, !is_seed});
  }
  Values results;
  for (const Tracked& result : Walk().add_graph(builder, derivative, arguments)) {
    const bool is_linear = results.size() + linear_results >= derivative.results.size();
    results.push_back((is_linear ? as_linear(result) : result).value.value());
  }
  // A rule that no seed reaches is still a call.
  bool has_calls = false;
  Graph kept = std::move(builder).finish(std::move(results));
  for_each_operation(kept, [&](const Operation& operation) { has_calls |= operation.op == Op::call; });
  return has_calls ? inline_calls(kept, guards) : kept;
}

}  // namespace weft::ir::autodiff
