#pragma once

#include <weft/tensor.h>

#include <vector>

#include "importer/model.h"

// ONNX computes shapes with tensor ops, and weft needs them as sizes. So every op is recorded alike, and
// where a rule needs the elements of a tensor, these work them out from the ops that it recorded. They
// compile nothing.
namespace weft::importer {

/// No size is as far from 0 as this. Exporters write "no limit" as a number beyond it.
inline constexpr std::int64_t beyond_any_size = std::int64_t{1} << 60;

/// Thrown for elements that depend on the arguments of an open body.
struct UnknownElements : FormatError {
  /// Blames the current ir::CallSite.
  explicit UnknownElements(std::vector<Tensor> needed);

  std::vector<Tensor> placeholders;  ///< Those arguments.
};

/// Whether the elements of `tensor` follow from sizes and constants alone.
bool is_foldable(const Tensor& tensor);
/// The elements as i64. Those that come from symbols by whole-number arithmetic stay expressions. A
/// comparison on the way becomes a guard, and any other op fixes the symbols that reach it.
std::vector<Dim> fold_to_sizes(const Tensor& tensor);
/// The same where the arguments of open bodies cancel out, as the step t does in (t + 2) - t. Otherwise
/// nothing.
std::optional<std::vector<Dim>> fold_if_steady(const Tensor& tensor);
/// The elements, with every symbol in them fixed.
Reals fold_to_numbers(const Tensor& tensor);

}  // namespace weft::importer
