#pragma once

#include <exception>
#include <string>

#include "backends/cpu/vector_unit.h"
#include "jit/runtime/cancel.h"
#include "jit/target/target.h"

namespace llvm {
class Module;
}

namespace weft::cpu {

struct KernelTask;

/// Runs a library on behalf of a kernel, and returns false if that throws. See library_call.cpp.
bool call_from_kernel(KernelTask* task, std::size_t callee, const std::int64_t* description,
                      std::size_t operands, std::size_t results, jit::LibraryTensor* tensors,
                      std::byte* scratch) noexcept;

/// All that a kernel reaches outside its arrays, and where it says why it stopped.
struct KernelTask {
  const std::shared_ptr<const jit::LibraryOp>* callees = nullptr;
  decltype(&call_from_kernel) call = call_from_kernel;
  jit::Failure failure{};
  std::exception_ptr thrown{};
};

/// A compiled kernel. It runs tiles [begin, end), which is not empty, and returns false after it has left a
/// failure or an exception in `task`. `scratch` is its own for the call, and aligned to a cache line. Once
/// `cancelled` is set, each While ends.
using KernelFunction = bool (*)(const jit::Address* arguments, const std::int64_t* sizes, std::int64_t begin,
                                std::int64_t end, std::byte* scratch, KernelTask* task,
                                const jit::CancelFlag* cancelled);

/// Adds `kernel` to `module` as a KernelFunction called `name`, in explicit vector code. Returns the bytes
/// of scratch that it needs, which evaluates on the values of Kernel::sizes.
ir::Size emit_kernel(llvm::Module& module, const jit::kernel::Kernel& kernel, const std::string& name,
                     VectorUnit unit);

}  // namespace weft::cpu
