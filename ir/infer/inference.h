#pragma once

#include <array>

#include "ir/conv.h"
#include "ir/diagnostics.h"
#include "ir/index.h"
#include "ir/infer/facts.h"

namespace weft::ir {

/// The type rules, for one application of an op.
class Inference {
 public:
  /// All three must outlive it.
  Inference(const Operation& operation, OperandTypes operands, Facts& facts)
      : operation_(operation), operands_(operands), facts_(facts) {}

  /// The results of any op.
  [[nodiscard]] std::vector<Type> all_results() const;
  /// The result of an op that has one, and no region but the function of a call.
  [[nodiscard, gnu::noinline]] Type single_result() const;
  /// The result of an elementwise op other than cast and where.
  [[nodiscard, gnu::always_inline]] Type elementwise() const {
    const DType dtype = common_dtype(operands_);
    return {is_comparison(operation_.op) ? bool_ : dtype, facts_.broadcast_all(operands_)};
  }

 protected:
  [[nodiscard]] const Type& first() const { return *operands_.front(); }
  [[nodiscard]] std::string describe(const Type& type) const { return facts_.describe(std::array{&type}); }
  [[nodiscard]] std::string describe(const Size& size) const {
    return to_string(facts_.has_values() ? Size(size.value()) : size);
  }
  [[nodiscard, gnu::always_inline]] DType common_dtype(OperandTypes types) const {
    const DType dtype = types.front()->dtype;
    if (!std::ranges::all_of(types, [&](const Type* type) { return type->dtype == dtype; })) {
      fail<TypeError>("{} must have one element type", facts_.describe(types));
    }
    if (!contains(info(operation_.op).domain, dtype))
      fail<TypeError>("is not defined for {}", describe(*types.front()));
    return dtype;
  }

  // ---- infer.cpp ----

  [[nodiscard]] int checked_axis(std::int64_t axis) const;
  [[nodiscard]] int axis() const;
  [[nodiscard]] Type along_axis(const Size& extent) const;
  [[nodiscard]] Size extent(const Size& size) const;
  [[nodiscard]] Size window_count(int along, const Size& window, const Slide& slide) const;
  [[nodiscard]] Shape extents(std::span<const Size> sizes) const;
  void expect_type(const Type& actual, const Type& expected) const;

  [[nodiscard]] std::vector<Type> spectral_results() const;  // spectra.cpp

  const Operation& operation_;
  OperandTypes operands_;
  Facts& facts_;

 private:
  [[nodiscard]] Type view() const;        // ir/views.cpp
  [[nodiscard]] Type move() const;        // moves.cpp
  [[nodiscard]] Type arithmetic() const;  // arithmetic.cpp

  [[nodiscard]] std::vector<Type> several_results() const;  // factors.cpp

  // ---- regions.cpp ----

  [[nodiscard]] std::vector<Type> loop() const;
  [[nodiscard]] std::vector<Type> associative_scan() const;
  [[nodiscard]] std::vector<Type> cond() const;
  [[nodiscard]] std::vector<Type> with_rule() const;
  [[nodiscard]] std::vector<Type> host_call() const;
  [[nodiscard]] std::vector<Type> map() const;
  [[nodiscard]] std::vector<Type> call() const;
  static void expect_results(const std::vector<Type>& results, std::size_t count, std::string_view why);
  [[nodiscard]] Type call_result(std::size_t position) const;
  // Checks that the region takes what the op gives it.
  [[nodiscard]] std::vector<Type> region_results(int number) const;
};

}  // namespace weft::ir
