#include "backends/reference/special.h"

#include "backends/reference/interpreter.h"
#include "ir/special/functions.h"

namespace weft::reference {

void special_function(const ir::Operation& operation, std::span<const Array> operands, const Array& result) {
  ir::Guards guards;
  ir::Builder builder(guards);
  ir::formula::Exprs wide;
  for (const Array& operand : operands) {
    const ir::Value given =
        builder.parameter({operand.dtype(), {operand.shape().begin(), operand.shape().end()}});
    wide.emplace_back(builder, builder.cast(given, f64));
  }
  const ir::Value value = builder.cast(ir::expand_special(operation, wide).value(), result.dtype());
  Observer observer;
  result.assign(
      interpret(std::move(builder).finish({value}), {operands.begin(), operands.end()}, observer).front());
}

}  // namespace weft::reference
