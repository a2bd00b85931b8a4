#pragma once

#include <weft/embedding.h>

#include <new>

#include "ir/diagnostics.h"
#include "ir/float_mode.h"
#include "jit/runtime/cancel.h"
#include "jit/runtime/host_function.h"

namespace weft::lazy {

/// Does `work` for the host program: in IEEE's default mode whatever the host's is, and so that running out
/// of memory or being cancelled is a weft::Error that blames the current CallSite.
template <class Work>
decltype(auto) for_host(const Work& work) {
  const ir::DefaultFloatMode ieee;
  try {
    return work();
  } catch (const std::bad_alloc&) {
    ir::fail<LimitError>("there is not enough memory");
  } catch (const jit::FunctionsBadAlloc& users) {
    std::rethrow_exception(users.thrown);
  } catch (const jit::Cancelled&) {
    ir::fail<CancelledError>("the evaluation was cancelled");
  }
}

}  // namespace weft::lazy
