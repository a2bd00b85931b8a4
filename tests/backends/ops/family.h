#pragma once

#include <initializer_list>
#include <vector>

#include "tests/backends/ops/cases.h"

// What a file of families/ writes its rows with. Each has a namespace of its own, as they compile as one
// unit.
namespace weft::testing {

/// A constant of this type adds its rows to op_cases().
struct Family {
  Family(std::initializer_list<OpCase> rows);
};

using enum Accuracy;

// The first dtype of each list gets the fullest sweep.
inline const std::vector every{f32, bool_, u8, i8, i16, i32, u32, i64, u64, f16, bf16, f64};
inline const std::vector numbers{f32, u8, i8, i16, i32, u32, i64, u64, f16, bf16, f64};
inline const std::vector floats{f32, f16, bf16, f64};
inline const std::vector integers{i32, u8, i8, i16, u32, i64, u64};
inline const std::vector bitwise{i32, bool_, u8, i8, i16, u32, i64, u64};
inline const std::vector widths{f32, bool_, bf16, i64};  // For ops that only move elements.
inline const std::vector promoted{f32, f16, bf16, f64, i32};
inline const std::vector wide{f32, f64};
inline const std::vector plain{f32, i32};

inline constexpr bool refuses_empty = true;

}  // namespace weft::testing

// clang-format off
#define OP(...)                                                                                             \
  {[](const Tensor& x, [[maybe_unused]] const Tensor& y, [[maybe_unused]] const Tensor& z) -> Tensors {     \
     return {__VA_ARGS__};                                                                                  \
   }, #__VA_ARGS__}
// clang-format on
