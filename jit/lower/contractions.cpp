#include "jit/lower/contractions.h"

#include "ir/builder.h"
#include "ir/index.h"
#include "jit/lower/convolution.h"

namespace weft::jit {
namespace {

using ir::Op;
using ir::Site;
using ir::Value;
using ir::Values;

constexpr double least_side = 8;
constexpr double least_multiplies = 32 * 32 * 32;

// The rows that meet one right operand. With a single matrix there, the left's batch joins them.
double rows_of(const ir::Type& left, const ir::Type& right) {
  const std::span<const ir::Size> leading = std::span(left.shape).first(left.shape.size() - 1);
  return ir::nominal(right.rank() == 2 ? ir::product(leading) : leading.back());
}

// A matmul is a sum over a broadcast product, and fusion stores neither.
Value expand_matmul(ir::Builder& builder, Value left, Value right) {
  const Value rows = builder.unsqueeze(left, std::vector<std::int64_t>{builder.type(left).rank()});
  const Value columns = builder.unsqueeze(right, std::vector<std::int64_t>{builder.type(right).rank() - 2});
  const Value products = builder.apply(Op::mul, {rows, columns});
  return builder.reduce(Op::reduce_sum, products, {builder.type(products).rank() - 2});
}

Values lower(const Site& site, const Target& target) {
  if (ir::info(site.operation.op).kind != ir::OpKind::contraction) return site.keep();
  if (target.claim(site.operation, site.builder.graph().types(site.operands))) return site.keep();
  if (site.operation.op == Op::conv)
    return {
        expand_conv(site.builder, ir::ConvLayout::of(site.operation), site.operands[0], site.operands[1])};
  return {expand_matmul(site.builder, site.operands[0], site.operands[1])};
}

}  // namespace

bool is_large_matmul(const ir::Type& left, const ir::Type& right) {
  const double k = ir::nominal(left.shape.back());
  const double n = ir::nominal(right.shape.back());
  return k >= least_side && n >= least_side && rows_of(left, right) * k * n >= least_multiplies;
}

ir::Graph lower_contractions(const ir::Graph& graph, ir::Guards& guards, const Target& target) {
  return ir::rewrite(graph, guards, ir::Rule([&](const Site& site) { return lower(site, target); }));
}

}  // namespace weft::jit
