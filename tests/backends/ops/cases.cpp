#include "tests/backends/ops/family.h"

namespace weft::testing {
namespace {

std::vector<OpCase>& table() {
  static std::vector<OpCase> rows;
  return rows;
}

}  // namespace

Family::Family(std::initializer_list<OpCase> rows) { table().insert(table().end(), rows); }

Tensors OpCase::operator()(Tensors arguments) const {
  arguments.resize(3);
  return call.record(arguments[0], arguments[1], arguments[2]);
}

std::span<const OpCase> op_cases() { return table(); }

}  // namespace weft::testing
