// LAPACK's factors are column-major, so a call gives their transposes, and a view turns them back. A
// substitution reads through such views.
#include "backends/lapack/solvers.h"

#include "backends/lapack/panels.h"
#include "ir/passes/factorisations/expand.h"

namespace weft::lapack {
namespace {

namespace formula = ir::formula;

Exprs with_matrices_transposed(Exprs results) {
  for (Expr& result : results) result = ir::is_inexact(result.dtype()) ? matrix_transpose(result) : result;
  return results;
}

Exprs transposed_factors(const ir::Operation& operation, const Exprs& operands) {
  return with_matrices_transposed(add_node(operands.front().builder(), operation, operands));
}

// The calls for one offer.
class SolverCalls {
 public:
  explicit SolverCalls(const jit::Offer& offer) : offer_(offer) {}

  [[nodiscard]] Exprs add(const ir::Operation& operation, const Exprs& operands) const {
    const auto add_part = [this](const ir::Operation& part, const Exprs& x) { return add(part, x); };
    switch (operation.op) {
      case ir::Op::solve:
        return {solve_by_factors(operands[0], operands[1], add_part)};
      case ir::Op::solve_triangular:
        return {substitute(operation, operands[0], operands[1])};
      case ir::Op::cholesky:
        return call(operation, {"potrf", 1. / 3, run_cholesky}, operands);
      case ir::Op::lu:
        return with_matrices_transposed(
            call(operation, {"getrf", 2. / 3, run_lu, transposed_factors}, operands));
      case ir::Op::qr:
        return factorise_qr(operation, operands[0]);
      default:
        return {determinant_by_factors(operation.op, operands[0], add_part)};
    }
  }

 private:
  // It replaces `operation` and not the offered op, so that the ops which need one factorisation share it.
  [[nodiscard]] Exprs call(const ir::Operation& operation, Call routine, const Exprs& operands) const {
    ir::Site site = offer_.site;
    site.operation = operation;
    site.operation.origin = offer_.site.operation.origin;
    return add_call({site, offer_.around, offer_.real_time}, std::move(routine), operands);
  }

  [[nodiscard]] Exprs factorise_qr(const ir::Operation& qr, Expr a) const {
    if (offer_.site.old_uses[offer_.site.old_node.result().id] > 0)
      return with_matrices_transposed(call(qr, {"geqrf_orgqr", 8. / 3, run_qr, transposed_factors}, {a}));
    const auto only_r = [](const ir::Operation& operation, const Exprs& x) {
      return Exprs{transposed_factors(operation, x).back()};
    };
    const Expr r = matrix_transpose(call(qr, {"geqrf", 4. / 3, run_qr_without_q, only_r}, {a}).front());
    return {a.filled(0, with_last_axes(a, {a.extent(-2), r.extent(-2)})), r};
  }

  [[nodiscard]] Expr substitute(const ir::Operation& solve, Expr a, Expr b) const {
    if (a.rank() == 2 && b.rank() > 2) {
      // All right sides become columns, so that the matrix is read once.
      const Expr rows_first = move_axis(b, b.rank() - 2, 0);
      const Expr x = substitute(solve, a, merge_axes(rows_first, 1, b.rank() - 1));
      return move_axis(reshape(x, rows_first.shape()), 0, b.rank() - 2);
    }
    bool is_transposed = false;
    for (; untransposed(a); is_transposed = !is_transposed) a = untransposed(a);
    if (!is_transposed) return call(solve, {"trsm", 1, run_substitution}, {a, b}).front();
    const auto of_transposed = [](const ir::Operation& operation, const Exprs& x) {
      return Exprs{formula::op(operation, {matrix_transpose(x[0]), x[1]})};
    };
    return call(solve, {"trsm_transposed", 1, run_transposed_substitution, of_transposed}, {a, b}).front();
  }

  const jit::Offer& offer_;
};

}  // namespace

ir::Values claim_solver(const jit::Offer& offer) {
  const ir::Site& site = offer.site;
  Exprs operands = formula::exprs_of(site.builder, site.operands);
  if (!has_large_matrices(operands.front()) || !admits(offer)) return {};
  for (Expr& operand : operands) operand = widened(operand);
  Exprs results = SolverCalls(offer).add(site.operation, operands);
  for (std::size_t i = 0; i < results.size(); ++i)
    results[i] = cast(results[i], site.old_graph.type(site.old_node.results[i]).dtype);
  return values_of(results);
}

}  // namespace weft::lapack
