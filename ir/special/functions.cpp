#include "ir/special/functions.h"

#include <numeric>

#include "ir/diagnostics.h"
#include "ir/special/formulas.h"
#include "ir/transforms/derivatives.h"

namespace weft::ir {
namespace special {
namespace {

// How often a function is differentiated by each operand.
using Orders = std::vector<std::int64_t>;

bool differentiates(const Orders& orders) {
  return std::ranges::any_of(orders, [](std::int64_t order) { return order > 0; });
}

// The function, or a derivative that has a formula of its own, which is then taken off `orders`.
Expr closed_form(Op name, Orders& orders, const Exprs& operands, DType precision) {
  const Expr a = operands.front();
  const Expr x = operands.back();
  if (name == Op::digamma && orders.back() > 0)
    return polygamma(static_cast<int>(std::exchange(orders.back(), 0)), x, precision);
  if (operands.size() > 1 && orders.back() > 0) {
    const bool to_vary = --orders.back() > 0;
    if (name == Op::betainc) return beta_density(a, operands[1], x, to_vary);
    const Expr density = gamma_density(a, x, to_vary);
    return name == Op::gammainc ? density : -density;
  }
  // clang-format off
  switch (name) {
    case Op::erfc:      return erfc(x);
    case Op::erfcx:     return erfcx(x);
    case Op::erfinv:    return erfinv(x);
    case Op::ndtr:      return ndtr(x);
    case Op::log_ndtr:  return log_ndtr(x);
    case Op::ndtri:     return ndtri(x);
    case Op::i0e:       return scaled_bessel(0, x);
    case Op::i1e:       return scaled_bessel(1, x);
    case Op::digamma:   return digamma(x);
    case Op::gammainc:
    case Op::gammaincc: return incomplete_gamma(a, x, name == Op::gammaincc, precision);
    case Op::betainc:   return incomplete_beta(a, operands[1], x, precision);
    default:            internal_error("a special function has no formula");
  }
  // clang-format on
}

// The derivative of a pointwise `function` by one operand. It is NaN wherever the function is.
Graph partial_derivative(const Builder& outer, const Graph& function, std::size_t operand) {
  Mask varying(function.parameters.size());
  varying[operand] = true;
  const Graph with_tangent = forward_derivative(function, varying, outer.guards());
  return make_region(outer, function.types(function.parameters), [&](const Exprs& x) {
    Builder& builder = x.front().builder();
    const Exprs arguments = joined(x, Exprs{x[operand].filled(1, x[operand].shape())});
    const Exprs both = exprs_of(builder, replay(builder, with_tangent, values_of(arguments)));
    return Exprs{where(is_nan(both[0]), both[0], both[1])};
  });
}

// A loop reads its operands from memory, so a formula around one would store dozens of values for each
// element. As the body of a scan of one step, all of it runs in one kernel and in registers.
Expr add_in_one_kernel(const std::function<Expr(const Exprs&)>& add_formula, const Exprs& operands) {
  // What all elements share is captured, so that the work on it leaves the scan.
  const auto is_shared = [](Expr x) { return x.type().elements() == 1; };
  Exprs sequences;
  Exprs captures;
  for (const Expr& operand : operands) {
    if (is_shared(operand)) {
      captures.push_back(operand);
    } else {
      sequences.push_back(unsqueeze(operand, {0}));
    }
  }
  if (sequences.empty()) return add_formula(operands);
  const LoopLayout layout{.sequences = static_cast<int>(sequences.size())};
  const auto body = [&](const Exprs& x) {
    auto sequence = x.begin();
    auto capture = sequence + layout.sequences;
    Exprs in_order;
    for (const Expr& operand : operands) in_order.push_back(is_shared(operand) ? *capture++ : *sequence++);
    return Exprs{add_formula(in_order)};
  };
  const Expr stacked = add_scan(layout, 1, joined(sequences, captures), body).front();
  return reshape(stacked, part(stacked.shape(), 1));
}

}  // namespace
}  // namespace special

void check_order(const Operation& function) {
  const double most = function.op == Op::digamma ? 100 : 5;
  const double order = std::accumulate(function.ints.begin(), function.ints.end(), 0.0);
  if (order > most)
    fail<LimitError>("{} has derivatives up to order {}, not {}", info(function.op).name, most, order);
}

formula::Expr expand_special(const Operation& function, const formula::Exprs& operands) {
  using namespace special;
  check_order(function);
  Builder& builder = operands.front().builder();
  const DType dtype = operands.front().dtype();
  Orders orders = function.ints;
  // A fit loses digits when it is differentiated, and an exponent of several parameters cancels.
  const DType working = differentiates(orders) || operands.size() > 1 ? f64 : dtype;
  const std::vector<Type> types = builder.graph().types(values_of(operands));
  Graph graph = make_region(builder, types, [&](Exprs x) {
    for (Expr& operand : x) operand = cast(operand, working);
    return Exprs{closed_form(function.op, orders, x, dtype)};
  });
  for (std::size_t operand = 0; operand < orders.size(); ++operand) {
    for (std::int64_t i = 0; i < orders[operand]; ++i) graph = partial_derivative(builder, graph, operand);
  }
  const auto add_formula = [&](const Exprs& x) {
    Builder& into = x.front().builder();
    return cast({into, replay(into, graph, values_of(x)).front()}, dtype);
  };
  const bool iterates = std::ranges::any_of(graph.nodes, [](const Node& node) { return is_loop(node.op()); });
  return iterates ? add_in_one_kernel(add_formula, operands) : add_formula(operands);
}

}  // namespace weft::ir
