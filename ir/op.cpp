#include "ir/op.h"

#include <limits>
#include <ranges>

#include "ir/diagnostics.h"

namespace weft::ir {

bool contains(Domain domain, DType dtype) {
  switch (domain) {
    case Domain::any:
      return true;
    case Domain::ordered:
      return !is_complex(dtype);
    case Domain::number:
      return dtype != bool_;
    case Domain::real:
      return is_float(dtype) || is_integer(dtype);
    case Domain::inexact:
      return is_inexact(dtype);
    case Domain::complex:
      return is_complex(dtype);
    case Domain::floating:
      return is_float(dtype);
    case Domain::integer:
      return is_integer(dtype);
    case Domain::bits:
      return is_integral(dtype);
  }
  return false;
}

std::size_t position_of(Op op, Attr name) {
  std::size_t position = 0;
  for (const Attr earlier : info(op).attributes) {
    if (earlier == name) return position;
    if (info(earlier).is_size() == info(name).is_size())
      position += info(earlier).form == AttrInfo::Form::pair ? 2 : 1;
  }
  return std::numeric_limits<std::size_t>::max();
}

std::vector<std::string_view> spellings(Attr name) {
  std::vector<std::string_view> words;
  for (const auto word : std::views::split(info(name).text, '|'))
    words.emplace_back(word.begin(), word.end());
  return words;
}

Op combiner(Op reduction) {
  ensure(info(reduction).kind == OpKind::reduction, "not a reduction");
  if (reduction == Op::reduce_sum) return Op::add;
  if (reduction == Op::reduce_prod) return Op::mul;
  return reduction == Op::reduce_min ? Op::minimum : Op::maximum;
}

Literal identity(Op combiner, DType dtype) {
  if (combiner == Op::add || combiner == Op::mul)
    return Literal::from_int(combiner == Op::add ? 0 : 1, dtype);
  ensure(combiner == Op::minimum || combiner == Op::maximum, "the op has no identity");
  return combiner == Op::minimum ? highest(dtype) : lowest(dtype);
}

}  // namespace weft::ir
