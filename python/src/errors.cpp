#include <weft/embedding.h>

#include <cstring>
#include <exception>
#include <string>

#include "python/src/bindings.h"

namespace weft::python {
namespace {

namespace nb = nanobind;

template <class Thrown>
nb::handle bind_error(nb::module_& core, const char* name, const nb::tuple& bases) {
  PyObject* type = PyErr_NewException((std::string("weft._core.") + name).c_str(), bases.ptr(), nullptr);
  if (type == nullptr) throw nb::python_error();
  core.attr(name) = nb::handle(type);
  const auto translate = [](const std::exception_ptr& thrown, void* python_type) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Thrown& error) {
      // A message may quote a damaged file.
      const auto length = static_cast<Py_ssize_t>(std::strlen(error.what()));
      const nb::object message = nb::steal(PyUnicode_DecodeUTF8(error.what(), length, "backslashreplace"));
      PyErr_SetObject(static_cast<PyObject*>(python_type), message.ptr());
    }
  };
  nb::register_exception_translator(translate, type);
  return type;
}

}  // namespace

void bind_errors(nb::module_& core) {
  const nb::handle base = bind_error<Error>(core, "Error", nb::make_tuple(nb::handle(PyExc_Exception)));
  const auto also = [&](PyObject* builtin) { return nb::make_tuple(base, nb::handle(builtin)); };
  bind_error<ShapeError>(core, "ShapeError", also(PyExc_ValueError));
  bind_error<TypeError>(core, "TypeError", also(PyExc_TypeError));
  bind_error<ValueError>(core, "ValueError", also(PyExc_ValueError));
  bind_error<IndexError>(core, "IndexError", also(PyExc_IndexError));
  bind_error<TraceError>(core, "TraceError", also(PyExc_TypeError));
  bind_error<FormatError>(core, "FormatError", also(PyExc_ValueError));
  bind_error<LimitError>(core, "LimitError", also(PyExc_MemoryError));
  bind_error<DeviceError>(core, "DeviceError", also(PyExc_RuntimeError));
  bind_error<CompileError>(core, "CompileError", also(PyExc_RuntimeError));
  bind_error<CheckError>(core, "CheckError", also(PyExc_RuntimeError));
  bind_error<CancelledError>(core, "CancelledError", also(PyExc_RuntimeError));
}

}  // namespace weft::python
