#include "ir/transforms/zeros.h"

#include <algorithm>
#include <map>

#include "ir/transforms/activity.h"
#include "ir/transforms/modes.h"

namespace weft::ir::autodiff {
namespace {

// How many scalings, casts and views may lie between a length and its square.
constexpr int deepest_scaling = 6;

// The operands of the node that makes `x`, if that is a `name`.
Exprs operands_if(Op name, Expr x) {
  const Node* node = x.producer();
  return node != nullptr && node->op() == name ? exprs_of(x.builder(), node->operands) : Exprs();
}

bool is_literal_zero(Expr x) {
  const auto number = x.producer() != nullptr ? literal_of(x.producer()->operation) : std::nullopt;
  return number && is_float(x.dtype()) && number->to_double() == 0;
}

// The x of a test x == 0.
Expr tested_for_zero(Expr test) {
  const Exprs sides = operands_if(Op::equal, test);
  return !sides.empty() && is_literal_zero(sides[1]) ? sides[0] : Expr();
}

// The s of where(s == 0, 0, sqrt(s)), as norms and deviations end.
Expr under_guarded_root(const Exprs& choice) {
  const Expr s = tested_for_zero(choice[0]);
  const Exprs root = operands_if(Op::sqrt, choice[2]);
  if (!s || root.empty() || !is_literal_zero(choice[1])) return {};
  const Exprs guard = operands_if(Op::where, root[0]);
  const bool is_guarded = !guard.empty() && guard[0].value() == choice[0].value();
  return (is_guarded ? guard[2] : root[0]).value() == s.value() ? s : Expr();
}

// The square of a length without its root, or nothing if `x` is no length.
Expr smooth_square(Expr x, int depth = deepest_scaling) {
  if (depth == 0 || x.producer() == nullptr || !is_float(x.dtype())) return {};
  const Operation operation = x.producer()->operation;
  const Exprs operands = exprs_of(x.builder(), x.producer()->operands);
  const auto inner = [&](Expr operand) { return smooth_square(operand, depth - 1); };
  const auto of_sides = [&](const Exprs& sides) {
    Expr total;
    for (const Expr side : sides) {
      const Expr square = inner(side);
      total = total + (square ? square : side * side);
    }
    return total;
  };
  switch (operation.op) {
    case Op::abs: {
      if (!is_complex(operands[0].dtype())) return {};
      const Exprs parts = operands_if(Op::make_complex, operands[0]);
      return parts.empty() ? squared_abs(operands[0]) : of_sides(parts);
    }
    case Op::hypot:
      return of_sides(operands);
    case Op::where:
      return under_guarded_root(operands);
    case Op::div:
      return inner(operands[0]) / operands[1] / operands[1];
    case Op::mul:
      if (const Expr first = inner(operands[0])) return first * operands[1] * operands[1];
      return inner(operands[1]) * operands[0] * operands[0];
    case Op::cast:
    case Op::reshape:
    case Op::transpose:
    case Op::slice:
    case Op::broadcast_to:
      return op(operation, {inner(operands[0])});
    default:
      return {};
  }
}

// A factor of a product, and that product with another value in its place.
struct Factor {
  Expr value;
  std::function<Expr(Expr)> replaced;
};

std::vector<Factor> factors_in(Expr x, int depth = 2) {
  std::vector<Factor> found{{x, std::identity()}};
  const Node* node = x.producer();
  if (depth == 0 || node == nullptr ||
      (node->op() != Op::mul && node->op() != Op::div && node->op() != Op::neg))
    return found;
  const Exprs operands = exprs_of(x.builder(), node->operands);
  for (int side = 0; side < (node->op() == Op::mul ? 2 : 1); ++side) {
    for (const Factor& factor : factors_in(operands[side], depth - 1)) {
      found.push_back({factor.value, [=, name = node->op()](Expr other) {
                         Exprs changed = operands;
                         changed[side] = factor.replaced(other);
                         return op(name, changed);
                       }});
    }
  }
  return found;
}

// A length has no derivative at 0, but its square has all.
Expr with_smooth_square(Expr product, Expr a, Expr b) {
  const std::vector<Factor> seconds = factors_in(b);
  for (const Factor& first : factors_in(a)) {
    const Expr length = first.value;
    const auto second =
        std::ranges::find(seconds, length.value(), [](const Factor& other) { return other.value.value(); });
    if (const Expr square = second != seconds.end() ? smooth_square(length) : Expr()) {
      return where(equal(length, 0) & equal(square, 0),
                   first.replaced(square) * second->replaced(length.filled(1)), product);
    }
  }
  return product;
}

// xlogy records x * log(where(x == 0 & ..., 1, y)), whose slope by x is 0 there. This gives a zero with the
// infinite slope that is left out, or nothing for another product.
Expr cusp_of_logarithm(Expr x, Expr logarithm) {
  const Exprs argument = joined(operands_if(Op::log, logarithm), operands_if(Op::log1p, logarithm));
  const Exprs choice = argument.empty() ? Exprs() : operands_if(Op::where, argument[0]);
  const Exprs tests = choice.empty() ? Exprs() : operands_if(Op::bit_and, choice[0]);
  if (tests.empty() || operands_if(Op::bit_or, tests[1]).empty()) return {};
  if (const Expr tested = tested_for_zero(tests[0]); !tested || tested.value() != x.value()) return {};
  // Two factors that overflow keep a tangent of 0, as an infinite one would not.
  const Expr zero = widened(where(choice[0], x, 0));
  const Expr huge = zero.filled(zero.dtype() == f64 ? 1e300 : 1e38);
  return cast(zero * where(less(1, choice[2]), huge, -huge) * huge, x.dtype());
}

// For each graph, the values that move in proportion to an argument. Any other 0, as that of a softmax or of
// a mask, may have no slope itself, and an infinite one would make NaN of the whole gradient.
using DirectValues = std::map<const Graph*, Mask>;

void find_direct_values(const Graph& graph, const Mask& parameters, DirectValues& all) {
  Mask& direct = all[&graph] = Mask(graph.definitions.size());
  set_items(graph.parameters, parameters, direct);
  const auto is_number = [&](Value value) {
    return graph.producer(value) != nullptr && graph.producer(value)->op() == Op::full;
  };
  for (const Node& node : graph.nodes) {
    Mask operands = items_of(node.operands, direct);
    const Op name = node.op();
    if (runs_regions(node.operation)) {
      std::fill_n(operands.begin(), fed_back(node.operation), false);
      for (const auto& region : node.operation.regions)
        find_direct_values(*region, for_parameters(node.operation, operands), all);
    } else if (node.kind() == OpKind::view || node.kind() == OpKind::move || name == Op::cast ||
               name == Op::neg || name == Op::add || name == Op::sub || name == Op::where ||
               name == Op::reduce_sum || (name == Op::mul && std::ranges::any_of(node.operands, is_number)) ||
               (name == Op::div && is_number(node.operands[1]))) {
      direct[node.result().id] = any_set(operands);
    }
  }
}

}  // namespace

Graph with_slopes_at_zero(const Graph& graph, const Mask& varying, Guards& guards) {
  DirectValues direct;
  find_direct_values(graph, varying, direct);
  return rewrite(
      graph, guards, Rule([&](const Site& site) {
        Values kept = site.keep();
        const Op name = site.operation.op;
        if ((name != Op::mul && name != Op::pow) || !is_float(site.builder.graph().type(kept.front()).dtype))
          return kept;
        const Expr y(site.builder, kept.front());
        const Exprs x = exprs_of(site.builder, site.operands);
        if (name == Op::pow) {
          const Expr square = smooth_square(x[0]);
          return square ? values_of({where(equal(x[0], 0) & equal(square, 0) & equal(x[1], 2), square, y)})
                        : kept;
        }
        const auto own = direct.find(&site.old_graph);
        const bool is_direct = own != direct.end() && own->second[site.old_node.operands.front().id];
        return values_of(
            {with_smooth_square(y, x[0], x[1]) + (is_direct ? cusp_of_logarithm(x[0], x[1]) : Expr())});
      }));
}

}  // namespace weft::ir::autodiff
