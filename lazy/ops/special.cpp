#include <weft/elementwise.h>
#include <weft/special.h>

#include "ir/special/functions.h"
#include "lazy/ops/promote.h"

namespace weft {
namespace {

using ir::Op;

Tensor record_special(std::string_view name, ir::Operation function, lazy::Operands operands) {
  const ir::CallSite site(name, operands.begin()->get().line);
  ir::check_order(function);
  const DType result = lazy::float_type(lazy::common_type(operands));
  const DType dtype = lazy::computing_type(result, operands);
  lazy::Tensors converted;
  for (const Operand& operand : operands) converted.push_back(lazy::materialize(operand, dtype));
  return lazy::record(std::move(function), converted).to(result);
}

Tensor record_special(Op op, lazy::Operands operands) {
  return record_special(ir::info(op).name, ir::make_special(op), operands);
}

Tensor special_of_one(Op op, const Operand& x) { return record_special(op, {x}); }

// Where `x` is 0 and the logarithm is not finite, that is taken at its `root`. Elsewhere the product keeps
// its derivative by `x`.
Tensor times_logarithm(const Operand& x, const Operand& y, Tensor (*logarithm)(TensorRef), int root) {
  const DType result = lazy::float_type(lazy::common_type({x, y}));
  const Tensor factor = lazy::meet(x, y, lazy::working_type(result));
  const Tensor argument = lazy::meet(y, x, lazy::working_type(result));
  const Tensor vanishes = (factor == 0) & ((argument <= root - 1) | isinf(argument));
  return (factor * logarithm(where(vanishes, root, argument)) + 0).to(result);  // The sum turns -0 into 0.
}

}  // namespace

Tensor erfc(TensorRef x) { return special_of_one(Op::erfc, x); }
Tensor erfcx(TensorRef x) { return special_of_one(Op::erfcx, x); }
Tensor erfinv(TensorRef x) { return special_of_one(Op::erfinv, x); }
Tensor ndtr(TensorRef x) { return special_of_one(Op::ndtr, x); }
Tensor log_ndtr(TensorRef x) { return special_of_one(Op::log_ndtr, x); }
Tensor ndtri(TensorRef p) { return special_of_one(Op::ndtri, p); }
Tensor i0e(TensorRef x) { return special_of_one(Op::i0e, x); }
Tensor i1e(TensorRef x) { return special_of_one(Op::i1e, x); }
Tensor digamma(TensorRef x) { return special_of_one(Op::digamma, x); }

Tensor polygamma(int n, TensorRef x) {
  const ir::CallSite site("polygamma", x.line);
  if (n < 0) ir::fail<ValueError>("the order cannot be negative, as {} is", n);
  const Operand operand = x;
  return record_special("polygamma", {.op = Op::digamma, .ints = {n}}, {operand});
}

Tensor gammainc(const Operand& a, const Operand& x) { return record_special(Op::gammainc, {a, x}); }
Tensor gammaincc(const Operand& a, const Operand& x) { return record_special(Op::gammaincc, {a, x}); }

Tensor betainc(const Operand& a, const Operand& b, const Operand& x) {
  return record_special(Op::betainc, {a, b, x});
}

Tensor xlogy(const Operand& x, const Operand& y) {
  const ir::CallSite site("xlogy", x.line);
  return times_logarithm(x, y, log, 1);
}

Tensor xlog1py(const Operand& x, const Operand& y) {
  const ir::CallSite site("xlog1py", x.line);
  return times_logarithm(x, y, log1p, 0);
}

}  // namespace weft
