#pragma once

#include <nanobind/nanobind.h>

namespace weft::python {

/// Adds host_call, by which a graph calls Python.
void bind_host_call(nanobind::module_& core);

}  // namespace weft::python
