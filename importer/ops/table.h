#pragma once

#include "importer/call.h"

// The table from ONNX's ops to weft's. Each file of this folder has the rows of one family, whose rules call
// public ops alone.
namespace weft::importer {

/// The newest version of the standard ops that the table follows.
inline constexpr int newest_opset = 27;

/// How one op is recorded.
struct Row {
  /// A rule with any number of outputs, of which the node may take the first few.
  Row(std::string_view op, Tensors (*rule)(const Call&), std::string_view known = {}, int since = 7);
  /// A rule with one output.
  Row(std::string_view op, Tensor (*rule)(const Call&), std::string_view known = {}, int since = 7);
  /// An op that is weft's `function` of its input, in the type of that.
  Row(std::string_view op, Tensor (*function)(TensorRef));
  /// An op that is weft's `function` of its two inputs, or of any number from left to right.
  Row(std::string_view op, Tensor (*function)(const Operand&, const Operand&));

  /// Whether the rule knows what that attribute means.
  [[nodiscard]] bool knows(std::string_view attribute) const;

  std::string_view name;                       ///< A literal.
  std::function<Tensors(const Call&)> record;  ///< The rule.
  std::string attributes;                      ///< With spaces between.
  int oldest_opset = 1;                        ///< Before it, the op meant something else.
};
using Rows = std::vector<Row>;  ///< Those of a family.

/// Every row, by its name.
const std::map<std::string_view, Row>& all_rows();
/// The row of `op`, or null.
const Row* find_row(std::string_view op);

Rows activation_rows();     ///< Relu, Softmax and their like.
Rows attention_rows();      ///< The ops of transformers and state-space models.
Rows control_rows();        ///< If, Loop and Scan.
Rows creation_rows();       ///< Constants and ranges.
Rows elementwise_rows();    ///< Arithmetic, comparisons and casts.
Rows indexing_rows();       ///< Gathers and scatters.
Rows loss_rows();           ///< Classification losses.
Rows normalization_rows();  ///< LayerNormalization and its like.
Rows pooling_rows();        ///< Pooling and its inverses.
Rows product_rows();        ///< Matrix products and convolutions.
Rows quantization_rows();   ///< To and from 8-bit integers, and products of those.
Rows recurrent_rows();      ///< RNN, GRU and LSTM.
Rows reduction_rows();      ///< Reductions, prefix sums and TopK.
Rows resize_rows();         ///< Resize.
Rows shape_rows();          ///< What only rearranges elements.

}  // namespace weft::importer
