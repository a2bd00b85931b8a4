#include "lazy/host/handles.h"

#include <map>

#include "ir/text/names.h"
#include "lazy/pending/node.h"

namespace weft::lazy {

Tensor handle_tensor(jit::Buffer handle) {
  const NodePtr node = make_data({u64}, {&jit::find_backend("reference"), std::move(handle)});
  node->backend = nullptr;
  return Access::tensor(node);
}

std::shared_ptr<const jit::HostFunction> function_behind(const Tensor& tensor) {
  const Node& node = *Access::node(tensor);
  const bool may_be_one =
      node.kind == Node::Kind::data && node.backend == nullptr && node.type == ir::Type{u64};
  return may_be_one ? jit::find_host_function(node.storage()->buffer.memory.get()) : nullptr;
}

Tensors record_host_call(const Tensor& handle, const ir::HostCallLayout& layout,
                         std::span<const Tensor> inputs) {
  Tensors operands{handle, record(ir::Literal::from_int(1, bool_))};
  operands.append(inputs);
  return record_all(layout.operation(), operands);
}

ir::FunctionStore function_store(const std::vector<HostOp>& ops) {
  std::map<std::string, std::shared_ptr<std::byte>> handles;
  for (const HostOp& op : ops) {
    if (!handles.emplace(op.name(), jit::make_handle(checked_function_of(op)).memory).second)
      ir::fail<ValueError>("two of the ops are named {}", ir::quote(op.name()));
  }
  return [handles = std::move(handles)](const ir::FunctionLabel& label) {
    if (label.prints) return jit::make_handle(printer_of(label.text)).memory;
    const auto found = handles.find(label.text);
    if (found == handles.end()) {
      ir::fail<FormatError>(
          "the program calls the op {}, whose code no file holds; pass that HostOp along with the file",
          ir::quote(label.text));
    }
    return found->second;
  };
}

void require_distinct_names(const ir::Module& module) {
  std::map<std::string, const std::byte*> handles;
  for (const ir::Constant& constant : module.constants) {
    if (!constant.function || constant.function->prints) continue;
    const std::string& name = constant.function->text;
    if (handles.emplace(name, constant.elements.get()).first->second != constant.elements.get())
      ir::fail<ValueError>("the program calls two ops that are named {}, but its text knows only names",
                           ir::quote(name));
  }
}

}  // namespace weft::lazy
