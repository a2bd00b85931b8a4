#pragma once

#include <weft/tensor.h>

#include <cstdint>
#include <optional>

// Look-ups in a vector that is in the order of `sort`, with NaN last. Each query takes O(log n) steps. The
// order is not checked: in any other, a result is some position of the vector.
namespace weft {

/// Whether a value goes before or after the elements that equal it.
enum class SearchSide : std::uint8_t { left, right };

/// The options of searchsorted.
struct SearchOptions {
  SearchSide side = SearchSide::left;  ///< Where a value goes among equal elements.
  std::optional<Tensor> sorter{};      ///< The positions that put the vector in order, as argsort gives them.
};
/// For each of `values`, the i64 position in `sorted` at which it could be inserted. The types promote.
Tensor searchsorted(TensorRef sorted, const Operand& values, const SearchOptions& options = {});

/// The options of isin.
struct IsinOptions {
  bool invert = false;  ///< Gives the negation.
};
/// Whether each element of `x` equals any of `candidates`, which have any shape and order. NaN equals none.
Tensor isin(const Operand& x, const Operand& candidates, IsinOptions options = {});

/// What interp does beyond its points.
struct InterpOptions {
  std::optional<Operand> left{};   ///< The result before the first point. By default that one's value.
  std::optional<Operand> right{};  ///< The result after the last point. By default that one's value.
  /// All positions are taken modulo this, and then need no order. `left` and `right` have no effect.
  std::optional<Operand> period{};
};
/// The function that joins the points (xp, fp) by straight lines, at each element of `x`. `xp` ascends, and
/// is not empty. Bools and integers give f32.
Tensor interp(const Operand& x, const Tensor& xp, const Tensor& fp, const InterpOptions& options = {});

}  // namespace weft
