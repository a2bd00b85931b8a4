#pragma once

#include <string_view>

#include "ir/function_ref.h"

namespace weft::cpu {

/// Does `work`, which calls LLVM. If LLVM would end the process meanwhile, by a fatal error or a crash, this
/// throws a CompileError that names `kernel`, or for a lack of memory std::bad_alloc. No destructor runs
/// inside `work` then, and the objects that LLVM was working on must be neither used nor freed.
void survive_llvm(std::string_view kernel, FunctionRef<void()> work);

/// Makes the survive_llvm that this thread is in throw, with this cause.
[[noreturn]] void abandon_llvm(std::string_view cause);

}  // namespace weft::cpu
