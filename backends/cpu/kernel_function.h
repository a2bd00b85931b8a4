#pragma once

#include <llvm/IR/Function.h>

#include <string>

#include "jit/kernel/kernel.h"

// How a kernel is called: a KernelFunction unpacks its argument block for a function with the kernel's code.
namespace weft::cpu {

/// The parameters of the tile function that come before the kernel's arguments.
enum Parameter : std::uint8_t {
  sizes_parameter,
  begin_parameter,
  end_parameter,
  scratch_parameter,
  task_parameter,
  cancelled_parameter,
  first_argument
};

/// The function with the kernel's code, still empty. It takes each array as a parameter of its own, since
/// only parameters can promise not to alias.
llvm::Function* declare_tiles(llvm::Module& module, const jit::kernel::Kernel& kernel,
                              const std::string& name);

/// Adds the KernelFunction that calls `tiles`.
void define_entry(llvm::Function& tiles, const std::string& name);

}  // namespace weft::cpu
