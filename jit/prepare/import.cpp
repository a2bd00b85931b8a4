#include "jit/prepare/import.h"

#include <ranges>

namespace weft::jit {

ir::Value import_views(const ir::Graph& outer, ir::Value value, ir::Builder& region, ir::Values& operands) {
  std::vector<const ir::Node*> chain;
  const ir::Node* node = outer.producer(value);
  for (; node != nullptr && node->kind() == ir::OpKind::view; node = outer.producer(value)) {
    chain.push_back(node);
    value = node->operands.front();
  }
  ir::Value imported;
  if (node != nullptr && node->kind() == ir::OpKind::source) {
    imported = region.apply(node->operation, {});
  } else {
    imported = region.parameter(outer.type(value));
    operands.push_back(value);
  }
  for (const ir::Node* view : chain | std::views::reverse)
    imported = region.apply(view->operation, {imported});
  return imported;
}

}  // namespace weft::jit
