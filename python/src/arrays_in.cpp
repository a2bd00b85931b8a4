#include <weft/from_host.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "python/src/arrays.h"
#include "python/src/conversions.h"

namespace weft::python {
namespace {

using Code = nb::dlpack::dtype_code;

// The elements of another library's array, which stay where they are while `owner` lives.
struct ForeignArray {
  nb::object owner;
  nb::dlpack::dltensor view{};
  std::vector<std::int64_t> shape_and_strides{};  // Of a buffer, which counts them otherwise.
};

[[noreturn]] void reject_array(nb::handle array, SourceLine line) {
  const nb::object kind = nb::hasattr(array, "dtype") ? nb::str("an array of {}").format(array.attr("dtype"))
                                                      : nb::str("a {}").format(nb::inst_name(array));
  const std::string_view file = line.file != nullptr ? line.file : "";
  throw TypeError(std::string(file.substr(file.rfind('/') + 1)) + ":" + std::to_string(line.line) +
                  ": cannot make a tensor of " + nb::str(kind).c_str());
}

// From a format of the module struct, in this machine's byte order.
std::optional<Code> code_of_format(std::string_view format) {
  if (format.starts_with('@') || format.starts_with('=') || format.starts_with('<')) format.remove_prefix(1);
  const auto is_in = [&](std::string_view letters) {
    return format.size() == 1 && letters.find(format) != letters.npos;
  };
  if (is_in("efd")) return Code::Float;
  if (is_in("bhilqn")) return Code::Int;
  if (is_in("BHILQN")) return Code::UInt;
  if (is_in("?")) return Code::Bool;
  if (format == "Zf" || format == "Zd") return Code::Complex;
  return std::nullopt;
}

// NumPy and JAX give a buffer several times faster than a capsule.
std::optional<ForeignArray> view_buffer(nb::handle array) {
  if (PyObject_CheckBuffer(array.ptr()) == 0) return std::nullopt;
  ForeignArray foreign{nb::steal(PyMemoryView_FromObject(array.ptr()))};
  if (!foreign.owner.is_valid()) {
    PyErr_Clear();
    return std::nullopt;
  }
  const Py_buffer& buffer = *PyMemoryView_GET_BUFFER(foreign.owner.ptr());
  const std::optional<Code> code = code_of_format(buffer.format);
  if (!code || buffer.suboffsets != nullptr) return std::nullopt;
  std::vector<std::int64_t>& numbers = foreign.shape_and_strides;
  numbers.resize(2 * static_cast<std::size_t>(buffer.ndim));
  for (int axis = 0; axis < buffer.ndim; ++axis) {
    if (buffer.strides[axis] % buffer.itemsize != 0) return std::nullopt;
    numbers[axis] = buffer.shape[axis];
    numbers[buffer.ndim + axis] = buffer.strides[axis] / buffer.itemsize;
  }
  foreign.view = {
      .data = buffer.buf,
      .device = {nb::device::cpu::value, 0},
      .ndim = buffer.ndim,
      .dtype = {static_cast<std::uint8_t>(*code), static_cast<std::uint8_t>(8 * buffer.itemsize), 1},
      .shape = numbers.data(),
      .strides = numbers.data() + buffer.ndim};
  return foreign;
}

// The capsule keeps its name, and so calls the deleter itself when it goes.
std::optional<ForeignArray> view_capsule(nb::handle capsule) {
  if (PyCapsule_IsValid(capsule.ptr(), "dltensor") != 0)
    return ForeignArray{nb::borrow(capsule),
                        static_cast<DLManagedTensor*>(PyCapsule_GetPointer(capsule.ptr(), "dltensor"))->view};
  if (PyCapsule_IsValid(capsule.ptr(), "dltensor_versioned") == 0) return std::nullopt;
  const auto* managed =
      static_cast<DLManagedTensorVersioned*>(PyCapsule_GetPointer(capsule.ptr(), "dltensor_versioned"));
  if (managed->major_version != 1) return std::nullopt;
  return ForeignArray{nb::borrow(capsule), managed->view};
}

nb::object ask_for_capsule(nb::handle array) {
  try {
    return array.attr("__dlpack__")(nb::arg("max_version") = nb::make_tuple(1, 0));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
    return array.attr("__dlpack__")();
  }
}

// NumPy offers no bfloat16 in either protocol. Another byte order, or a field of a record, takes a copy.
std::optional<ForeignArray> view_unusual_numpy(nb::handle given) {
  const nb::object array = nb::module_::import_("numpy").attr("asarray")(given);
  const nb::object dtype = array.attr("dtype");
  const bool is_bf16 = nb::str(dtype.attr("name")).equal(nb::str("bfloat16"));
  if (!is_bf16) return view_buffer(array.attr("astype")(dtype.attr("newbyteorder")("=")));
  std::optional<ForeignArray> foreign = view_buffer(array.attr("view")("uint16"));
  if (foreign) foreign->view.dtype.code = static_cast<std::uint8_t>(Code::Bfloat);
  return foreign;
}

std::optional<ForeignArray> view_array(nb::handle array) {
  if (auto foreign = view_buffer(array)) return foreign;
  if (PyCapsule_CheckExact(array.ptr())) return view_capsule(array);
  if (nb::hasattr(array, "__array_interface__")) return view_unusual_numpy(array);
  if (nb::hasattr(array, "__dlpack__")) return view_capsule(ask_for_capsule(array));
  return std::nullopt;
}

Tensor borrow_view(ForeignArray foreign, SourceLine line) {
  const auto release = [](DLManagedTensor* self) {
    release_later(static_cast<PyObject*>(self->context));
    delete self;
  };
  return from_dlpack(new DLManagedTensor{foreign.view, foreign.owner.release().ptr(), release}, line);
}

}  // namespace

Tensor borrow_array(nb::handle array, SourceLine line) {
  if (const Tensor* own = unboxed<Tensor>(array)) return *own;
  std::optional<ForeignArray> foreign = view_array(array);
  if (!foreign) reject_array(array, line);
  return borrow_view(*std::move(foreign), line);
}

Tensor copy_array(nb::handle array, SourceLine line) {
  const bool is_list = PyList_Check(array.ptr()) || PyTuple_Check(array.ptr());
  const Tensor borrowed =
      borrow_array(is_list ? nb::module_::import_("numpy").attr("asarray")(array) : nb::borrow(array), line);
  return in_library([&] {
    const Exported dense(to_dlpack_unversioned({borrowed, line}));
    const Shape shape = borrowed.shape();
    return detail::copy_from(dense->view.data, borrowed.size().value(), borrowed.dtype(), &shape, line);
  });
}

}  // namespace weft::python
