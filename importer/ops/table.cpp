#include "importer/ops/table.h"

namespace weft::importer {

Row::Row(std::string_view op, Tensors (*rule)(const Call&), std::string_view known, int since)
    : name(op), record(rule), attributes(known), oldest_opset(since) {}

Row::Row(std::string_view op, Tensor (*rule)(const Call&), std::string_view known, int since)
    : name(op),
      record([rule](const Call& call) { return Tensors{rule(call)}; }),
      attributes(known),
      oldest_opset(since) {}

Row::Row(std::string_view op, Tensor (*function)(TensorRef))
    : name(op),
      record([function](const Call& call) { return Tensors{function(call[0]).to(call[0].dtype())}; }) {}

Row::Row(std::string_view op, Tensor (*function)(const Operand&, const Operand&))
    : name(op), record([function](const Call& call) {
        Tensor result = call[0];
        for (const Tensor& next : call.inputs(1)) result = function(result, next);
        return Tensors{result};
      }) {}

bool Row::knows(std::string_view attribute) const {
  return fmt::format(" {} ", attributes).find(fmt::format(" {} ", attribute)) != std::string::npos;
}

const std::map<std::string_view, Row>& all_rows() {
  // Never freed, so that programs work while statics are destroyed.
  static const auto& table = *[] {
    auto* rows = new std::map<std::string_view, Row>;
    for (const auto family : {activation_rows, attention_rows, control_rows, creation_rows, elementwise_rows,
                              indexing_rows, loss_rows, normalization_rows, pooling_rows, product_rows,
                              quantization_rows, recurrent_rows, reduction_rows, resize_rows, shape_rows}) {
      for (const Row& row : family()) rows->emplace(row.name, row);
    }
    return rows;
  }();
  return table;
}

const Row* find_row(std::string_view op) {
  const auto found = all_rows().find(op);
  return found == all_rows().end() ? nullptr : &found->second;
}

}  // namespace weft::importer
