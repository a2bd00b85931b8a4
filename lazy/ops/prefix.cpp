#include <weft/prefix.h>

#include "ir/associative.h"
#include "ir/builder.h"
#include "lazy/ops/promote.h"
#include "lazy/record.h"

namespace weft {
namespace {

// The scan of `x` by one op with two operands.
Tensor running(ir::Op op, const Tensor& x, Axis axis) {
  const int along = lazy::normalize_axis(axis, x.rank());
  const ir::Type slice = ir::slice_type(lazy::type_of(x), along);
  ir::Builder combine(lazy::guards());
  const ir::Value result = combine.apply(op, {combine.parameter(slice), combine.parameter(slice)});
  ir::Operation scan = ir::AssociativeLayout{{along}}.operation(std::move(combine).finish({result}));
  return lazy::record_all(std::move(scan), {&x, 1}).front();
}

// Each step rounds, so a total in f32 would drift, and stand still after 2^24 equal terms.
Tensor running_total(ir::Op op, const Tensor& x, Axis axis) {
  if (ir::is_inexact(x.dtype())) return running(op, x.to(ir::double_type(x.dtype())), axis).to(x.dtype());
  return running(op, x.dtype() == u64 ? x : x.to(i64), axis);
}

}  // namespace

Tensor cumsum(TensorRef x, Axis axis) {
  const ir::CallSite site("cumsum", x.line);
  return running_total(ir::Op::add, x, axis);
}

Tensor cumprod(TensorRef x, Axis axis) {
  const ir::CallSite site("cumprod", x.line);
  return running_total(ir::Op::mul, x, axis);
}

Tensor cummax(TensorRef x, Axis axis) {
  const ir::CallSite site("cummax", x.line);
  return running(ir::Op::maximum, x, axis);
}

Tensor cummin(TensorRef x, Axis axis) {
  const ir::CallSite site("cummin", x.line);
  return running(ir::Op::minimum, x, axis);
}

Tensor logcumsumexp(TensorRef x, Axis axis) {
  const ir::CallSite site("logcumsumexp", x.line);
  return running(ir::Op::logaddexp, x->to(f64), axis).to(lazy::float_type(x->dtype()));
}

}  // namespace weft
