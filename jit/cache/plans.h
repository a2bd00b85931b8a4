#pragma once

#include "jit/cache/arms.h"
#include "jit/cache/key.h"

namespace weft::jit {

/// A new plan, with the calls that it serves.
struct CompiledVariant {
  Pattern pattern;
  std::shared_ptr<const Arms> arms;
};

/// The cached plan of `backend` that fits `key`, or else what `compile` makes, given the pattern of the
/// structure's newest plan if there is one. Threads that miss on one structure compile in turn, each after
/// looking again. Plans are evicted to keep Budgets::plans and Budgets::code_bytes.
std::shared_ptr<const Arms> find_or_compile_plan(const Backend& backend, const GraphKey& key,
                                                 FunctionRef<CompiledVariant(const Pattern*)> compile);

/// Evicts plans until those budgets are kept, now that one has grown.
void trim_plans();

}  // namespace weft::jit
