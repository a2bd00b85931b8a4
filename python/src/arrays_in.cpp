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

nb::object ask_for_capsule(nb::handle array) {
  try {
    return array.attr("__dlpack__")(nb::arg("max_version") = nb::make_tuple(1, 0));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
    return array.attr("__dlpack__")();
  }
}

}  // namespace

ForeignArray::ForeignArray(nb::handle array, SourceLine line) {
  if (const Tensor* own = unboxed<Tensor>(array)) {
    own_ = *own;
  } else if (!view_any(array)) {
    reject_array(array, line);
  }
}

// NumPy and JAX give a buffer several times faster than a capsule.
bool ForeignArray::view_any(nb::handle array) {
  if (view_buffer(array)) return true;
  if (PyCapsule_CheckExact(array.ptr())) return view_capsule(array);
  if (nb::hasattr(array, "__array_interface__")) return view_unusual_numpy(array);
  return nb::hasattr(array, "__dlpack__") && view_capsule(ask_for_capsule(array));
}

bool ForeignArray::view_buffer(nb::handle array) {
  if (PyObject_CheckBuffer(array.ptr()) == 0) return false;
  const nb::object memory = nb::steal(PyMemoryView_FromObject(array.ptr()));
  if (!memory.is_valid()) {
    PyErr_Clear();
    return false;
  }
  const Py_buffer& buffer = *PyMemoryView_GET_BUFFER(memory.ptr());
  const std::optional<Code> code = code_of_format(buffer.format);
  if (!code || buffer.suboffsets != nullptr) return false;
  shape_and_strides_.resize(2 * static_cast<std::size_t>(buffer.ndim));
  view_ = {.data = buffer.buf,
           .device = {nb::device::cpu::value, 0},
           .ndim = buffer.ndim,
           .dtype = {static_cast<std::uint8_t>(*code), static_cast<std::uint8_t>(8 * buffer.itemsize), 1},
           .shape = shape_and_strides_.data(),
           .strides = shape_and_strides_.data() + buffer.ndim};
  for (int axis = 0; axis < buffer.ndim; ++axis) {
    if (buffer.strides[axis] % buffer.itemsize != 0) return false;
    view_.shape[axis] = buffer.shape[axis];
    view_.strides[axis] = buffer.strides[axis] / buffer.itemsize;
  }
  owner_ = Held(memory);
  return true;
}

// The capsule keeps its name, and so calls the deleter itself when it goes.
bool ForeignArray::view_capsule(nb::handle capsule) {
  owner_ = Held(capsule);
  if (const auto* old = contents_of<DLManagedTensor>(capsule.ptr())) {
    view_ = old->view;
    return true;
  }
  const auto* versioned = contents_of<DLManagedTensorVersioned>(capsule.ptr());
  if (versioned == nullptr || versioned->major_version != 1) return false;
  view_ = versioned->view;
  return true;
}

// NumPy offers no bfloat16 in either protocol. Another byte order, or a field of a record, takes a copy.
bool ForeignArray::view_unusual_numpy(nb::handle given) {
  const nb::object array = nb::module_::import_("numpy").attr("asarray")(given);
  const nb::object dtype = array.attr("dtype");
  if (!nb::str(dtype.attr("name")).equal(nb::str("bfloat16")))
    return view_buffer(array.attr("astype")(dtype.attr("newbyteorder")("=")));
  const bool is_viewed = view_any(array.attr("view")("uint16"));
  view_.dtype.code = static_cast<std::uint8_t>(Code::Bfloat);
  return is_viewed;
}

Tensor ForeignArray::borrow(SourceLine line) const {
  if (own_) return *own_;
  struct Loan : DLManagedTensor {
    Held owner;
  };
  const auto end_loan = [](DLManagedTensor* loan) { delete static_cast<Loan*>(loan); };
  return from_dlpack(new Loan{{view_, nullptr, end_loan}, owner_}, line);
}

Tensor borrow_array(nb::handle array, SourceLine line) {
  const ForeignArray foreign(array, line);
  return in_library([&] { return foreign.borrow(line); });
}

Tensor copy_array(nb::handle array, std::optional<DType> for_lists, SourceLine line) {
  const bool is_list = PyList_Check(array.ptr()) || PyTuple_Check(array.ptr());
  const Tensor borrowed =
      borrow_array(is_list ? nb::module_::import_("numpy").attr("asarray")(array) : nb::borrow(array), line);
  return in_library([&] {
    const Exported dense(to_dlpack_unversioned({borrowed, line}));
    const Shape shape = borrowed.shape();
    return detail::copy_from(dense->view.data, borrowed.size().value(), borrowed.dtype(), &shape,
                             is_list && for_lists ? detail::As(*for_lists, line) : line);
  });
}

}  // namespace weft::python
