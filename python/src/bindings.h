#pragma once

#include <nanobind/nanobind.h>

// The parts of weft._core, in the order in which they are made. Each may use the types of those before it.
namespace weft::python {

void prepare_calls();
void bind_errors(nanobind::module_& core);
void bind_source_lines(nanobind::module_& core);
void bind_enums(nanobind::module_& core);
void bind_sizes(nanobind::module_& core);
void bind_runtime(nanobind::module_& core);
void bind_tensor(nanobind::module_& core);
void bind_elementwise(nanobind::module_& core);
void bind_movement(nanobind::module_& core);
void bind_reductions(nanobind::module_& core);
void bind_linalg(nanobind::module_& core);
void bind_nn(nanobind::module_& core);
void bind_signals(nanobind::module_& core);
void bind_random(nanobind::module_& core);
void bind_loops(nanobind::module_& core);
void bind_transforms(nanobind::module_& core);
void bind_program(nanobind::module_& core);
void bind_staged(nanobind::module_& core);
void bind_host_call(nanobind::module_& core);

}  // namespace weft::python
