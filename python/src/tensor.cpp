#include <nanobind/stl/complex.h>
#include <weft/elementwise.h>
#include <weft/from_host.h>
#include <weft/inspect.h>
#include <weft/linalg.h>
#include <weft/tree.h>
#include <weft/type_info.h>

#include <complex>
#include <cstdint>
#include <sstream>
#include <string>
#include <variant>

#include "python/src/arrays.h"
#include "python/src/define.h"

namespace weft::python {
namespace {

using TensorClass = nb::class_<Boxed<Tensor>>;
using Indices = std::vector<Tensor::Index>;
using Number = std::variant<bool, std::int64_t, std::uint64_t, double, std::complex<double>>;

std::optional<Dim> slice_bound(nb::handle bound) {
  if (bound.is_none()) return std::nullopt;
  if (std::optional<Dim> size = maybe<Dim>(bound)) return size;
  throw nb::type_error("the bounds of a slice must be integers of 64 bits, Dims or None");
}

Tensor::Index index_from(nb::handle index, SourceLine line) {
  if (index.is_none()) return {newaxis, line};
  if (index.is(nb::ellipsis())) return {ellipsis, line};
  if (const Tensor* positions = unboxed<Tensor>(index)) return {*positions, line};
  if (PySlice_Check(index.ptr())) {
    const auto* slice = reinterpret_cast<PySliceObject*>(index.ptr());
    const std::optional<int> step = slice->step == Py_None ? 1 : maybe<int>(slice->step);
    if (!step) throw nb::type_error("the step of a slice must be an integer of 32 bits or None");
    return {Range{slice_bound(slice->start), slice_bound(slice->stop), *step}, line};
  }
  if (const auto position = maybe<Dim>(index); position && !PyBool_Check(index.ptr()))
    return {*position, line};
  throw nb::type_error("an index must be an integer, a Dim, a slice, a Tensor, None or an ellipsis");
}

Tensor::Selection select_elements(const Tensor& x, nb::handle index) {
  const SourceLine line = caller_line();
  if (!PyTuple_Check(index.ptr())) return x.at(index_from(index, line));
  Indices indices;
  for (const nb::handle each : index) indices.push_back(index_from(each, line));
  return x.at(std::move(indices));
}

void bind_indexing(nb::module_& core, TensorClass& type) {
  using Selection = Tensor::Selection;
  const nb::class_<Selection> selection(core, "Selection", "Some elements of a tensor, as at() gives them.");
  method(selection, "get", [](const Selection& self) { return self.get(); });
  method(
      selection, "set", [](const Selection& self, const Operand& value) { return self.set(value); },
      "value"_a);
  method(
      selection, "add", [](const Selection& self, const Operand& value) { return self.add(value); },
      "value"_a);
  method(
      selection, "mul", [](const Selection& self, const Operand& value) { return self.mul(value); },
      "value"_a);
  method(
      selection, "min", [](const Selection& self, const Operand& value) { return self.min(value); },
      "value"_a);
  method(
      selection, "max", [](const Selection& self, const Operand& value) { return self.max(value); },
      "value"_a);
  type.attr("__iter__") = nb::none();  // Otherwise a tensor would pass for the list of its rows.
  type.def("at", select_elements, "index"_a.none());
  type.def(
      "__getitem__",
      [](const Tensor& x, nb::handle index) {
        const Selection elements = select_elements(x, index);
        return in_library([&] { return elements.get(); });
      },
      "index"_a.none());
}

using Binary = Tensor(const Operand&, const Operand&);

template <Binary* op>
Tensor reflected(const Operand& b, const Operand& a) {
  return op(a, b);
}

template <Binary* op>
void bind_operator(nb::handle type, const std::string& name) {
  binary_operator(type, ("__" + name + "__").c_str(), op);
  binary_operator(type, ("__r" + name + "__").c_str(), reflected<op>);
}

void bind_operators(TensorClass& type) {
  bind_operator<(operator+)>(type, "add");
  bind_operator<(operator-)>(type, "sub");
  bind_operator<(operator*)>(type, "mul");
  bind_operator<(operator/)>(type, "truediv");
  bind_operator<(operator&)>(type, "and");
  bind_operator<(operator|)>(type, "or");
  bind_operator<(operator^)>(type, "xor");
  bind_operator<floor_divide>(type, "floordiv");
  bind_operator<remainder>(type, "mod");
  bind_operator<pow>(type, "pow");
  bind_operator<left_shift>(type, "lshift");
  bind_operator<right_shift>(type, "rshift");
  const std::initializer_list<Row<Binary>> comparisons{
      {"__eq__", operator== },
       {"__ne__", operator!= },
        {"__lt__", operator<}, {"__le__", operator<= }, {"__gt__", operator> }, {"__ge__", operator>= } };
  for (const auto& [name, body] : comparisons) binary_operator(type, name, body);
  binary_operator(type, "__matmul__", static_cast<Tensor (*)(TensorRef, const Tensor&)>(matmul));
  method(type, "__neg__", overload_cast<const Operand&>(operator-));
  method(type, "__pos__", [](const Tensor& x) { return x; });
  method(type, "__invert__", operator~);
  method(type, "__abs__", abs);
  type.attr("__array_ufunc__") = nb::none();  // Otherwise `array + tensor` would evaluate the tensor.
}

Number only_element(TensorRef x) {
  const DType dtype = x->dtype();
  if (dtype == bool_) return x->item<bool>(x.line);
  if (dtype == u64) return x->item<std::uint64_t>(x.line);
  if (isdtype(dtype, TypeKind::integral)) return x->item<std::int64_t>(x.line);
  if (isdtype(dtype, TypeKind::real_floating)) return x->item<double>(x.line);
  return x->item<std::complex<double>>(x.line);
}

nb::object python_number(const Tensor& x) {
  const SourceLine line = caller_line();
  return nb::cast(in_library([&] { return only_element({x, line}); }));
}

nb::object numpy_of(const Tensor& x) {
  const SourceLine line = caller_line();
  return to_numpy(in_library([&] { return Exported(to_dlpack_unversioned({x, line})); }));
}

nb::object dlpack_of(const Tensor& x, nb::handle stream, std::optional<std::pair<int, int>> max_version,
                     std::optional<std::pair<int, int>> dl_device, std::optional<bool> copy) {
  if (!stream.is_none() || (dl_device && dl_device->first != nb::device::cpu::value))
    throw nb::buffer_error("weft shares host memory alone, and takes no stream");
  return to_capsule(x, max_version && max_version->first >= 1, copy.value_or(false));
}

std::string text_of_type(const Tensor& x) {
  std::ostringstream out;
  out << "Tensor(" << x.dtype() << x.shape() << ")";
  return out.str();
}

void bind_reading(TensorClass& type) {
  type.def("item", python_number, nb::sig("def item(self) -> typing.Any"))
      .def("__bool__", [](const Tensor& x) { return nb::bool_(python_number(x)); })
      .def("__int__", [](const Tensor& x) { return nb::int_(python_number(x)); })
      .def("__float__", [](const Tensor& x) { return nb::float_(python_number(x)); })
      .def("numpy", numpy_of, nb::sig("def numpy(self) -> numpy.typing.NDArray[typing.Any]"))
      .def(
          "__array__",
          [](const Tensor& x, nb::handle dtype, nb::handle copy) {
            return nb::module_::import_("numpy").attr("array")(numpy_of(x), dtype, "copy"_a = copy);
          },
          "dtype"_a = nb::none(), "copy"_a = nb::none(),
          nb::sig("def __array__(self, dtype: typing.Any = None, copy: bool | None = None) -> "
                  "numpy.typing.NDArray[typing.Any]"))
      .def("__dlpack__", dlpack_of, nb::kw_only(), "stream"_a = nb::none(), "max_version"_a = nb::none(),
           "dl_device"_a = nb::none(), "copy"_a = nb::none())
      .def("__dlpack_device__", [](const Tensor&) { return std::pair(nb::device::cpu::value, 0); })
      .def("__repr__", text_of_type);
  method(type, "__complex__", [](TensorRef x) { return x->item<std::complex<double>>(x.line); });
}

Tensor make_tensor(nb::handle value, std::optional<DType> dtype) {
  const SourceLine line = caller_line();
  // A NumPy scalar keeps its type.
  if (const auto number = maybe<Scalar>(value); number && PyObject_CheckBuffer(value.ptr()) == 0)
    return in_library([&] { return dtype ? tensor(*number, {*dtype, line}) : tensor(*number, line); });
  const Tensor* own = unboxed<Tensor>(value);
  const Tensor copy = own != nullptr ? *own : copy_array(value, dtype, line);
  return in_library([&] { return copy.to(dtype.value_or(copy.dtype()), line); });
}

template <class Tree>
void bind_tree_functions(nb::module_& core) {
  function(core, "eval", [](const Tree& tree, SourceLine line) { eval({tree, line}); }, "tree"_a);
  function(
      core, "dump", [](const Tree& tree, Stage stage, SourceLine line) { return dump({tree, line}, stage); },
      "tree"_a, "stage"_a = Stage::traced);
  function(
      core, "dynamic",
      [](const Tree& tree, Axis axis, const std::string& name) { return dynamic(tree, axis, name); },
      "tree"_a, "axis"_a, "name"_a);
}

}  // namespace

void bind_tensor(nb::module_& core) {
  TensorClass type(core, "Tensor", "An immutable array. Ops only record it, and reading it evaluates it.",
                   nb::is_final(), nb::is_weak_referenceable());
  type.def_prop_ro("shape", [](const Tensor& x) { return x.shape(); })
      .def_prop_ro("dtype", [](const Tensor& x) { return x.dtype(); })
      .def_prop_ro("ndim", [](const Tensor& x) { return x.rank(); })
      .def_prop_ro("size", [](const Tensor& x) { return x.size(); })
      .def_prop_ro("device", [](const Tensor& x) { return x.device(); })
      .def_prop_ro("is_evaluated", [](const Tensor& x) { return x.is_evaluated(); })
      .def("__hash__",
           [](nb::handle self) { return reinterpret_cast<std::uintptr_t>(self.ptr()) / alignof(PyObject); });
  method(type, "to", [](TensorRef x, DType dtype) { return x->to(dtype, x.line); }, "dtype"_a.noconvert());
  method(type, "to", [](TensorRef x, Device device) { return x->to(device, x.line); }, "device"_a);
  bind_indexing(core, type);
  bind_operators(type);
  bind_reading(type);

  core.def("tensor", make_tensor, "value"_a, "dtype"_a = nb::none(),
           "A copy of an array, nested lists or a number.");
  core.def(
      "from_dlpack", [](nb::handle array) { return borrow_array(array, caller_line()); }, "array"_a,
      "Borrows the memory of an array, which may change between calls.");
  function(core, "unchanging", unchanging, "x"_a);
  bind_tree_functions<Tensor>(core);
  bind_tree_functions<Tensors>(core);
}

}  // namespace weft::python
