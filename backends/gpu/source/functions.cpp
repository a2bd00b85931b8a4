#include "backends/gpu/source/functions.h"

#include <algorithm>
#include <array>
#include <vector>

#include "ir/diagnostics.h"

namespace weft::gpu {
namespace {

// In the text, $T is the element's type, $U its wrapping type and $BITS its width.
struct Generic {
  std::string_view name;
  std::string_view calls;  // Another of them, for the same type.
  std::string_view text;
};

constexpr std::array generics{
    // Of sizes, where a division by 0 gives 0.
    Generic{"size_div", "", R"(
FUNCTION $T size_div_$T($T a, $T b) {
  if (b == 0) return 0;
  const $T q = a / b;
  return q * b != a && (a < 0) != (b < 0) ? q - 1 : q;
})"},
    // A GPU divides 64 bits several times more slowly than 32.
    Generic{"index_div", "", R"(
FUNCTION $T index_div_$T($T a, $T b) {
  if (b == 0) return 0;
  return ((u64)(a | b) >> 32) == 0 ? ($T)((u32)a / (u32)b) : ($T)((u64)a / (u64)b);
})"},
    Generic{"positive_part", "", R"(
FUNCTION $T positive_part_$T($T a) { return a > 0 ? a : 0; })"},
    // The first word of a record says whether it is taken.
    Generic{"fail", "", R"(
FUNCTION void fail_$T(GLOBAL $T* record, $T site, $T a, $T b, $T c) {
  if (swap_if_u32((GLOBAL u32*)record, 0u, 1u) != 0) return;
  record[1] = site;
  record[2] = a;
  record[3] = b;
  record[4] = c;
})"},
    Generic{"has_failed", "", R"(
FUNCTION bool has_failed_$T(GLOBAL $T* record) { return swap_if_u32((GLOBAL u32*)record, 0u, 0u) != 0; })"},
    // Rounding a NaN could carry it into an infinity or a zero.
    Generic{"bf16_of", "", R"(
FUNCTION u16 bf16_of_$T($T x) {
  const u32 bits = bits_of_f32(x);
  return (u16)((x != x ? bits | 0x400000u : bits + 0x7fffu + ((bits >> 16) & 1u)) >> 16);
})"},
    // These two give an f32 that rounds to a half as `x` does. The bits that they drop leave a mark in the
    // last
    // that they keep, so that nothing becomes a tie.
    Generic{"odd_f32_of", "", R"(
FUNCTION f32 odd_f32_of_$T($T x) {
  const f32 nearest = (f32)x;
  return nearest == x ? nearest : f32_of_bits((bits_of_f32(nearest) - (fabs(nearest) > fabs(x) ? 1u : 0u)) | 1u);
})"},
    Generic{"sticky_f32_of", "", R"(
FUNCTION f32 sticky_f32_of_$T($T x) {
  const f32 size = fabs((f32)x);
  const i32 bits = size < 0x1p24f ? 0 : size < 0x1p38f ? 14 : size < 0x1p52f ? 28 : 42;
  const $U dropped = ($U)(((u64)1 << bits) - 1);
  return (f32)($T)((($U)x | ((($U)x & dropped) + dropped)) & ~dropped);
})"},
    Generic{"whole_quotient", "", R"(
FUNCTION $T whole_quotient_$T($T a, $T b) {
  if (b == 0) return 0;
  if (b < 0 && b == ($T)-1) return ($T)(($U)0 - ($U)a);
  const $T q = a / b;
  return q * b != a && (a < 0) != (b < 0) ? q - 1 : q;
})"},
    Generic{"whole_remainder", "whole_quotient", R"(
FUNCTION $T whole_remainder_$T($T a, $T b) { return ($T)(($U)a - ($U)whole_quotient_$T(a, b) * ($U)b); })"},
    // 1 and -1 are their own reciprocals, so for them only a negative exponent's parity counts.
    Generic{"whole_power", "", R"(
FUNCTION $T whole_power_$T($T base, $T exponent) {
  if (exponent < 0 && base != 1 && base != ($T)-1) return 0;
  $U product = 1, square = ($U)base;
  for ($U bits = exponent < 0 ? ($U)exponent & 1 : ($U)exponent; bits != 0; bits >>= 1, square *= square) {
    if ((bits & 1) != 0) product *= square;
  }
  return ($T)product;
})"},
    Generic{"shift_left", "", R"(
FUNCTION $T shift_left_$T($T a, $T count) { return ($U)count < $BITS ? ($T)(($U)a << count) : 0; })"},
    Generic{"shift_right", "", R"(
FUNCTION $T shift_right_$T($T a, $T count) { return ($U)count < $BITS ? a >> count : a < 0 ? ($T)-1 : 0; })"},
    // `nearly` is a whole number but for rounding, so it goes to the nearest one.
    Generic{"real_quotient", "", R"(
FUNCTION $T real_quotient_$T($T a, $T b) {
  if (b == 0) return a / b;
  const $T rest = fmod(a, b);
  const $T nearly = (a - rest) / b - (rest != 0 && (rest < 0) != (b < 0) ? 1 : 0);
  const $T below = floor(nearly);
  return nearly == 0 ? copysign(($T)0, a / b) : nearly - below > 0.5f ? below + 1 : below;
})"},
    Generic{"real_remainder", "", R"(
FUNCTION $T real_remainder_$T($T a, $T b) {
  const $T rest = fmod(a, b);
  return rest == 0 ? copysign(($T)0, b) : (rest < 0) != (b < 0) ? rest + b : rest;
})"},
    // Four neighbours in one access, where they are all there and aligned. A whole warp agrees on the latter.
    Generic{"four", "", R"(
typedef struct ALIGNED($BITS < 32 ? $BITS / 2 : 16) { $T at[4]; } four_$T;
FUNCTION bool is_whole_$T(GLOBAL const $T* first, i32 count) {
  return count == 4 && (size_t)first % ($BITS < 32 ? $BITS / 2 : 16) == 0;
})"},
    Generic{"load", "four", R"(
FUNCTION four_$T load_$T(GLOBAL const $T* from, i32 count) {
  if (is_whole_$T(from, count)) return *(GLOBAL const four_$T*)from;
  four_$T x;
  UNROLL for (i32 j = 0; j < 4; ++j) x.at[j] = j < count ? from[j] : 0;
  return x;
})"},
    Generic{"store", "four", R"(
FUNCTION void store_$T(GLOBAL $T* to, four_$T x, i32 count) {
  if (is_whole_$T(to, count)) {
    *(GLOBAL four_$T*)to = x;
  } else {
    UNROLL for (i32 j = 0; j < 4; ++j) if (j < count) to[j] = x.at[j];
  }
})"},
};

// The first guess at the old bits is 0, since a plain read would race.
constexpr std::string_view swapping_loop = R"(
  $U guess, seen = 0;
  do {
    guess = seen;
    const $T old = $DECODE(guess);
    seen = swap_if_$U((GLOBAL $U*)element, guess, $ENCODE(($T)($COMBINED)));
  } while (seen != guess);
)";

using Replacements = std::vector<std::pair<std::string_view, std::string>>;

std::string instantiate(std::string text, DType dtype, Replacements replacements = {}) {
  replacements.insert(replacements.end(), {{"$T", std::string(stored_type(dtype))},
                                           {"$U", std::string(wrapping_type(dtype))},
                                           {"$BITS", std::to_string(8 * ir::byte_width(dtype))}});
  for (const auto& [mark, meaning] : replacements) {
    for (auto at = text.find(mark); at != std::string::npos; at = text.find(mark, at + meaning.size()))
      text.replace(at, mark.size(), meaning);
  }
  return text + "\n";
}

}  // namespace

std::string_view stored_type(DType dtype) { return ir::info(dtype).c; }

std::string_view register_type(DType dtype) { return dtype == bool_ ? "bool" : stored_type(dtype); }

std::string_view wrapping_type(DType dtype) { return ir::byte_width(dtype) == 8 ? "u64" : "u32"; }

std::string Functions::name(std::string_view generic, DType dtype) {
  std::string name = fmt::format("{}_{}", generic, stored_type(dtype));
  if (!defined_.insert(name).second) return name;
  const auto* found = std::ranges::find(generics, generic, &Generic::name);
  ir::ensure(found != generics.end(), "a kernel calls an unknown function");
  if (!found->calls.empty()) this->name(found->calls, dtype);
  text_ += instantiate(std::string(found->text), dtype);
  return name;
}

std::string Functions::atomic(std::string_view combine, DType dtype, std::string_view combined) {
  std::string name = fmt::format("{}_into_{}", combine, stored_type(dtype));
  if (!defined_.insert(name).second) return name;
  const bool is_float = ir::is_float(dtype);
  std::string body(swapping_loop);
  if (combine == "add")
    body = is_float ? "\n#ifdef HAS_FLOAT_ATOMICS\n  add_to_$T(element, x);\n#else" + body + "#endif\n"
                    : "\n  add_to_$U((GLOBAL $U*)element, ($U)x);\n";
  text_ += instantiate(fmt::format("\nFUNCTION void {}(GLOBAL $T* element, $T x) {{{}}}", name, body), dtype,
                       {{"$COMBINED", std::string(combined)},
                        {"$DECODE", is_float ? "$T_of_bits" : "($T)"},
                        {"$ENCODE", is_float ? "bits_of_$T" : "($U)"}});
  return name;
}

}  // namespace weft::gpu
