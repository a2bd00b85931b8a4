#include <weft/bitcast.h>
#include <weft/complex.h>
#include <weft/create.h>
#include <weft/elementwise.h>
#include <weft/move.h>

#include "lazy/ops/views.h"

namespace weft {
namespace {

DType unsigned_as_wide_as(DType dtype) {
  const int bits = ir::info(dtype).bits;
  return bits == 8 ? u8 : bits == 16 ? u16 : bits == 32 ? u32 : u64;
}

Tensor same_bits(const Tensor& x, DType dtype) {
  return x.dtype() == dtype ? x : lazy::record({.op = ir::Op::bitcast, .dtype = dtype}, {x});
}

// `x` with its last axis, of length 2 n, as [2, n].
Tensor in_two_halves(const Tensor& x) {
  ir::Shape shape = lazy::type_of(x).shape;
  shape.back() = ir::floor_div(shape.back(), 2);
  shape.insert(shape.end() - 1, 2);
  return lazy::reshape_to(x, std::move(shape));
}

// The last axis of `x` is already known to fit.
Tensor regrouped_bits(const Tensor& x, DType dtype) {
  const DType from = x.dtype();
  const int own = ir::info(from).bits;
  const int wanted = ir::info(dtype).bits;
  if (from == dtype) return lazy::unchanged(x);
  if (ir::is_complex(dtype) && own <= wanted) {
    const Tensor pairs = regrouped_bits(2 * own < wanted ? in_two_halves(x) : x, ir::real_type(dtype));
    return make_complex(select(pairs, -1, 0), select(pairs, -1, 1));
  }
  if (ir::is_complex(from)) {
    const Tensor pieces = regrouped_bits(stack({real(x), imag(x)}, -1), dtype);
    return 2 * wanted < own ? flatten(pieces, -2) : pieces;
  }
  if (own == wanted) return same_bits(x, dtype);

  const Tensor bits = same_bits(x, unsigned_as_wide_as(from));
  const DType result = unsigned_as_wide_as(dtype);
  if (wanted < own)
    return same_bits(right_shift(unsqueeze(bits, -1), arange(own / wanted, bits.dtype()) * wanted).to(result),
                     dtype);
  Tensor word = select(bits, -1, 0).to(result);
  for (int i = 1; i < wanted / own; ++i) word |= left_shift(select(bits, -1, i).to(result), i * own);
  return same_bits(word, dtype);
}

}  // namespace

Tensor bitcast(TensorRef x, DType dtype) {
  const ir::CallSite site("bitcast", x.line);
  if (x->dtype() == bool_ || dtype == bool_)
    ir::fail<TypeError>("cannot read {} as {}, since a bool is only 0 or 1", lazy::describe(x),
                        ir::name(dtype));
  const std::int64_t pieces = ir::byte_width(dtype) / ir::byte_width(x->dtype());
  if (pieces > 1 && (x->rank() == 0 || x->shape(-1) != pieces)) {
    ir::fail<ShapeError>("{} needs a last axis of {} to be read as {}", lazy::describe(x), pieces,
                         ir::name(dtype));
  }
  // Its bits are those of the type that it has now.
  return regrouped_bits(lazy::convert_operand(x, x->dtype(), false), dtype);
}

}  // namespace weft
