// weft._core: the public C++ API, one to one.
#include "python/src/bindings.h"

NB_MODULE(_core, core) {  // NOLINT: the names and the casts are the macro's.
  using namespace weft::python;
  // What a daemon thread or a cache still holds at exit is no fault.
  nanobind::set_leak_warnings(false);
  prepare_calls();
  bind_errors(core);
  bind_source_lines(core);
  bind_enums(core);
  bind_sizes(core);
  bind_runtime(core);
  bind_tensor(core);
  bind_elementwise(core);
  bind_movement(core);
  bind_reductions(core);
  bind_linalg(core);
  bind_nn(core);
  bind_signals(core);
  bind_random(core);
  bind_loops(core);
  bind_host_call(core);
  bind_transforms(core);
  bind_program(core);
  bind_staged(core);
}
