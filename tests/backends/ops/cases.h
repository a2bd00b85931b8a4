#pragma once

#include <span>
#include <string_view>

#include "tests/support/harness.h"

// The table of op cases, whose rows are in families/. The reference is checked against stored values for
// each, and cpu against the reference. A new case also needs a row in its family's file in tools/op_values.
namespace weft::testing {

/// How close floats must come. Integers and bools are always exact, and NaN matches NaN.
enum class Accuracy : std::uint8_t {
  bits,        ///< The same, down to the sign of zero.
  value,       ///< The same, but a zero may have either sign.
  elementary,  ///< 4 units in the last place; 1 for the half types, which compute in f32.
  relative,    ///< working_accuracy() of max(1, |result|), and a half type's last rounding.
  factorised,  ///< Ten times that. A side of 67 rounds each element 67 times, however good its condition.
};
/// The comparison for `accuracy`.
Tolerance tolerance_for(Accuracy accuracy);

/// What a case records.
struct Call {
  /// Takes the inputs, with empty handles for those that it lacks.
  Tensors (*record)(const Tensor& x, const Tensor& y, const Tensor& z);
  std::string_view source;  ///< The expressions as they are written.
};

/// One op, or a few forms of one.
struct OpCase {
  std::string name;
  /// The inputs of the size sweeps, such as "term[m,n+2] mild[3n]". inputs.cpp says what data each word
  /// stands for. Each letter is swept in turn, and is a small constant otherwise.
  std::string inputs;
  std::vector<DType> dtypes;
  Accuracy accuracy;
  Call call;
  bool refuses_empty = false;  ///< Size 0 is a ShapeError.
  std::string_view guard{};    ///< Why a symbolic sweep needs a second compile, if it does.

  /// Records the case.
  [[nodiscard]] Tensors operator()(Tensors arguments) const;
};

/// All cases.
std::span<const OpCase> op_cases();

/// The letters in a case's inputs, with `n` first.
std::string letters_of(const OpCase& op);
/// Whether every axis that `letter` sizes adds to it, as in "n+1", so that none is ever empty.
bool is_always_offset(const OpCase& op, char letter);
/// Whether a letter sizes each axis of the inputs that is not 1, and no offset keeps one from being 1.
bool sweeps_every_axis(const OpCase& op);
/// Whether to run a case with `letter` at `size`, or symbolic at -1. For a device whose compiler is slow,
/// WEFT_SWEEP_SHARE=N picks a fixed one in N.
bool is_in_share(const OpCase& op, char letter, std::int64_t size);
/// A case's inputs on the default device, with `letter` at `size`. If `marked`, the axes that it sizes
/// are dynamic. The same arguments give the same data.
Tensors make_inputs(const OpCase& op, DType dtype, char letter, std::int64_t size, bool marked);

}  // namespace weft::testing
