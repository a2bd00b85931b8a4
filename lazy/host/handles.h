#pragma once

#include <weft/host_op.h>

#include "ir/host_call.h"
#include "ir/text/module.h"
#include "jit/runtime/host_function.h"
#include "lazy/record.h"

// Host functions as tensors, and as the constants of programs. See jit/runtime/host_function.h.
namespace weft::lazy {

/// A handle in host memory as a tensor, which follows the others to any device.
Tensor handle_tensor(jit::Buffer handle);
/// The function that `tensor` stands for, or null if it is no handle.
std::shared_ptr<const jit::HostFunction> function_behind(const Tensor& tensor);
/// Records an Op::host_call of the function behind `handle`.
Tensors record_host_call(const Tensor& handle, const ir::HostCallLayout& layout,
                         std::span<const Tensor> inputs);

/// The function that prints with `format`.
jit::HostFunction printer_of(std::string format);
/// The function of `op`, which also checks the types that a text states for a call against the op's rule.
jit::HostFunction checked_function_of(const HostOp& op);

/// The store in which a text finds `ops` by name, and its printers. Two ops of one name are a ValueError.
ir::FunctionStore function_store(const std::vector<HostOp>& ops);
/// Throws a ValueError if the text of `module` would not tell its ops apart.
void require_distinct_names(const ir::Module& module);

}  // namespace weft::lazy
