#include "ir/op.h"

#include "ir/diagnostics.h"

namespace weft::ir {

bool contains(Domain domain, DType dtype) {
  switch (domain) {
    case Domain::any:
      return true;
    case Domain::number:
      return dtype != bool_;
    case Domain::floating:
      return is_float(dtype);
    case Domain::integer:
      return is_integer(dtype);
    case Domain::bits:
      return !is_float(dtype);
  }
  return false;
}

bool is_comparison(Op op) {
  return op == Op::equal || op == Op::not_equal || op == Op::less || op == Op::less_equal;
}

Op combiner(Op reduction) {
  switch (reduction) {
    case Op::reduce_sum:
      return Op::add;
    case Op::reduce_prod:
      return Op::mul;
    case Op::reduce_min:
      return Op::minimum;
    case Op::reduce_max:
    case Op::any_item:
      return Op::maximum;
    default:
      internal_error("not a reduction");
  }
}

Literal identity(Op combiner, DType dtype) {
  switch (combiner) {
    case Op::add:
      return Literal::from_int(0, dtype);
    case Op::mul:
      return Literal::from_int(1, dtype);
    case Op::minimum:
      return highest(dtype);
    case Op::maximum:
      return lowest(dtype);
    default:
      internal_error("the op has no identity");
  }
}

}  // namespace weft::ir
