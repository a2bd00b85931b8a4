#include "backends/gpu/source/expressions.h"

#include <fmt/format.h>

#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "backends/c_functions.h"
#include "ir/size/size.h"

namespace weft::gpu {
namespace {

using ir::Op;

std::string whole_text(std::int64_t number) {
  // The least has no literal, since its digits overflow before the sign applies.
  return number == std::numeric_limits<std::int64_t>::min() ? fmt::format("({}L - 1)", number + 1)
                                                            : fmt::format("{}L", number);
}

// Truncates and saturates, with NaN as 0. Both bounds are powers of two, or 0, and so exact as floats.
std::string saturated_text(const std::string& x, DType from, DType to) {
  const auto bound = [&](double value) { return literal_text(ir::Literal::from_double(value, from)); };
  return fmt::format("{0} != {0} ? 0 : {0} <= {1} ? {2} : {0} >= {3} ? {4} : ({5}){0}", x,
                     bound(ir::lowest(to).to_double()), literal_text(ir::lowest(to)),
                     bound(ir::highest(to).to_double() + 1), literal_text(ir::highest(to)),
                     register_type(to));
}

std::string atom_text(Functions& functions, const ir::Atom& atom, const ir::SymbolNamer& namer) {
  if (atom.kind == ir::Atom::Kind::symbol) return namer(atom.symbol);
  const std::string argument = size_text(functions, atom.argument, namer);
  if (atom.kind == ir::Atom::Kind::positive_part)
    return fmt::format("{}({})", functions.name("positive_part", i64), argument);
  const bool is_unsigned = ir::provably_nonnegative(atom.argument) && ir::provably_nonnegative(atom.divisor);
  if (is_unsigned && atom.divisor.is_constant())
    return fmt::format("(i64)((u64)({}) / {})", argument, atom.divisor.constant());
  return fmt::format("{}({}, {})", functions.name(is_unsigned ? "index_div" : "size_div", i64), argument,
                     size_text(functions, atom.divisor, namer));
}

}  // namespace

std::string literal_text(ir::Literal literal) {
  if (ir::is_half(literal.dtype)) {
    std::uint16_t bits = 0;
    literal.store(reinterpret_cast<std::byte*>(&bits));
    return fmt::format("(u16){:#x}", bits);
  }
  if (ir::is_integral(literal.dtype))
    return fmt::format("({}){}", register_type(literal.dtype), whole_text(literal.bits));
  const double wide = literal.to_double();
  if (literal.dtype == f64)
    return std::isfinite(wide)
               ? fmt::format("{:#}", wide)
               : fmt::format("f64_of_bits({:#x}UL)", static_cast<std::uint64_t>(literal.bits));
  const auto narrow = static_cast<float>(wide);
  return std::isfinite(narrow) ? fmt::format("{:#}f", narrow)
                               : fmt::format("f32_of_bits({:#x}u)", std::bit_cast<std::uint32_t>(narrow));
}

// A half lies in a register as its bits.
std::string bitcast_text(const std::string& x, DType from, DType to) {
  const std::string bits = from == f32 || from == f64 ? fmt::format("bits_of_{}({})", ir::name(from), x) : x;
  if (to == f32 || to == f64) return fmt::format("{}_of_bits({})", ir::name(to), bits);
  return fmt::format("({}){}", register_type(to), bits);
}

std::string cast_text(Functions& functions, const std::string& x, DType from, DType to) {
  if (from == to) return x;
  if (from == f16) return cast_text(functions, fmt::format("f32_of_f16({})", x), f32, to);
  if (from == bf16) return cast_text(functions, fmt::format("f32_of_bits((u32){} << 16)", x), f32, to);
  if (ir::is_half(to)) {
    const bool is_exact = from == f32 || ir::byte_width(from) < 4;
    const std::string single =
        is_exact ? "(f32)" : functions.name(from == f64 ? "odd_f32_of" : "sticky_f32_of", from);
    return fmt::format("{}({}({}))", to == f16 ? "f16_of_f32" : functions.name("bf16_of", f32), single, x);
  }
  if (to == bool_) return fmt::format("{} != 0", x);
  if (ir::is_float(from) && ir::is_integer(to)) return saturated_text(x, from, to);
  return fmt::format("({}){}", register_type(to), x);
}

std::string elementwise_text(Functions& functions, Op op, DType dtype,
                             std::span<const std::string> operands) {
  const std::string& a = operands.front();
  const std::string& b = operands.back();
  const bool is_float = ir::is_float(dtype);
  const auto infix = [&](std::string_view sign) { return fmt::format("{} {} {}", a, sign, b); };
  const auto call = [&](std::string_view name) {
    return fmt::format("{}({})", name, fmt::join(operands, ", "));
  };
  const auto own = [&](std::string_view generic) { return call(functions.name(generic, dtype)); };
  // Signed overflow is undefined in C.
  const auto wrapping = [&](const std::string& left, std::string_view sign) {
    if (is_float) return infix(sign);
    return fmt::format("({0})(({1}){2} {3} ({1}){4})", register_type(dtype), wrapping_type(dtype), left, sign,
                       b);
  };
  const auto extreme = [&](std::string_view sign) {
    return fmt::format("({}{} ? {} : {})", infix(sign), is_float ? fmt::format(" || {0} != {0}", a) : "", a,
                       b);
  };
  // clang-format off
  switch (op) {
    case Op::copy:         return a;
    case Op::neg:          return is_float ? "-" + a : wrapping("0", "-");
    case Op::abs:          return is_float ? call("fabs") : fmt::format("{0} < 0 ? {1} : {0}", a, wrapping("0", "-"));
    case Op::bit_not:      return (dtype == bool_ ? "!" : "~") + a;
    case Op::add:          return wrapping(a, "+");
    case Op::sub:          return wrapping(a, "-");
    case Op::mul:          return wrapping(a, "*");
    case Op::div:          return infix("/");
    case Op::pow:          return is_float ? fmt::format("{1} == 2 ? {0} * {0} : {2}", a, b, call("pow")) : own("whole_power");
    case Op::floor_divide: return own(is_float ? "real_quotient" : "whole_quotient");
    case Op::remainder:    return own(is_float ? "real_remainder" : "whole_remainder");
    case Op::minimum:      return extreme("<");
    case Op::maximum:      return extreme(">");
    case Op::bit_and:      return infix("&");
    case Op::bit_or:       return infix("|");
    case Op::bit_xor:      return infix("^");
    case Op::shift_left:   return own("shift_left");
    case Op::shift_right:  return own("shift_right");
    case Op::equal:        return infix("==");
    case Op::not_equal:    return infix("!=");
    case Op::less:         return infix("<");
    case Op::less_equal:   return infix("<=");
    case Op::where:        return fmt::format("{} ? {} : {}", a, operands[1], b);
    case Op::fma:          return call("fma");
    default:               return call(c_function(op).name);  // Both dialects overload C's names.
  }
  // clang-format on
}

std::string binary_text(Functions& functions, ir::Op op, DType dtype, std::string a, std::string b) {
  return elementwise_text(functions, op, dtype, std::array{std::move(a), std::move(b)});
}

std::string size_text(Functions& functions, const ir::Size& size, const ir::SymbolNamer& namer) {
  std::vector<std::string> summands;
  for (const ir::Term& term : size.terms()) {
    std::vector<std::string> factors;
    if (term.coefficient != 1) factors.push_back(whole_text(term.coefficient));
    for (const ir::Atom& atom : term.factors) factors.push_back(atom_text(functions, atom, namer));
    summands.push_back(fmt::format("{}", fmt::join(factors, " * ")));
  }
  if (summands.empty() || size.constant() != 0) summands.push_back(whole_text(size.constant()));
  return fmt::format("{}", fmt::join(summands, " + "));
}

}  // namespace weft::gpu
