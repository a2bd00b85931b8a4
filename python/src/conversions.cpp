#include "python/src/conversions.h"

#include <weft/create.h>
#include <weft/from_host.h>

#include <complex>
#include <cstdint>
#include <string>
#include <variant>

namespace weft::python {
namespace {

// Python's or NumPy's. A Dim or an array of one element has __index__ too, but that would fix or evaluate it.
bool is_integer(nb::handle object) {
  if (PyLong_Check(object.ptr())) return true;
  return PyIndex_Check(object.ptr()) != 0 && unboxed<Dim>(object) == nullptr &&
         !nb::hasattr(object, "__len__");
}

bool is_list_or_tuple(nb::handle object) { return PyTuple_Check(object.ptr()) || PyList_Check(object.ptr()); }

template <class T>
std::optional<std::vector<T>> list_of(nb::handle object) {
  const bool is_sequence = is_list_or_tuple(object) || PyRange_Check(object.ptr());
  return is_sequence ? maybe<std::vector<T>>(object) : std::nullopt;
}

std::optional<Scalar> constant_from(nb::handle object) {
  PyObject* const number = object.ptr();
  if (PyBool_Check(number)) return Scalar(number == Py_True);
  if (PyFloat_Check(number)) return Scalar(PyFloat_AsDouble(number));
  if (PyComplex_Check(number))
    return Scalar(std::complex(PyComplex_RealAsDouble(number), PyComplex_ImagAsDouble(number)));
  if (!is_integer(object)) return std::nullopt;
  if (const auto small = maybe<std::int64_t>(object)) return Scalar(*small);
  if (const auto large = maybe<std::uint64_t>(object)) return Scalar(*large);
  return std::nullopt;
}

// One for each of `count` axes.
std::optional<std::vector<int>> per_axis(nb::handle object, std::size_t count) {
  if (is_integer(object)) {
    const auto all = maybe<int>(object);
    return all ? std::optional(std::vector(count, *all)) : std::nullopt;
  }
  auto each = list_of<int>(object);
  return each && each->size() == count ? each : std::nullopt;
}

}  // namespace

std::optional<Tensor> Conversion<Tensor>::from(nb::handle object) {
  if (const Tensor* held = unboxed<Tensor>(object)) return *held;
  const std::optional<Scalar> number = constant_from(object);
  if (!number) return std::nullopt;
  return PyFloat_Check(object.ptr()) ? full({}, *number) : tensor(*number);
}
nb::object Conversion<Tensor>::to(const Tensor& value) { return nb::cast(Boxed<Tensor>{value}); }

std::optional<Dim> Conversion<Dim>::from(nb::handle object) {
  if (const Dim* held = unboxed<Dim>(object)) return *held;
  if (!is_integer(object)) return std::nullopt;
  return maybe<std::int64_t>(object);
}
nb::object Conversion<Dim>::to(const Dim& value) {
  return value.is_static() ? nb::cast(value.value()) : nb::cast(Boxed<Dim>{value});
}

std::optional<Scalar> Conversion<Scalar>::from(nb::handle object) {
  if (const Scalar* held = unboxed<Scalar>(object)) return *held;
  if (const Dim* size = unboxed<Dim>(object)) return *size;
  return constant_from(object);
}
nb::object Conversion<Scalar>::to(const Scalar& value) { return nb::cast(Boxed<Scalar>{value}); }

std::optional<Operand> Conversion<Operand>::from(nb::handle object) {
  if (const Tensor* held = unboxed<Tensor>(object)) return Operand(*held, {});
  if (const auto number = Conversion<Scalar>::from(object)) return Operand(*number, {});
  return std::nullopt;
}
nb::object Conversion<Operand>::to(const Operand& value) { return nb::cast(value.value); }

std::optional<Shape> Conversion<Shape>::from(nb::handle object) { return list_of<Dim>(object); }
nb::object Conversion<Shape>::to(const Shape& value) {
  nb::list sizes;
  for (const Dim& size : value) sizes.append(size);
  return nb::tuple(sizes);
}

std::optional<Axis> Conversion<Axis>::from(nb::handle object) {
  if (const Dim* argument_of_jit = unboxed<Dim>(object)) return Axis(argument_of_jit->value(), {});
  const auto axis = is_integer(object) ? maybe<std::int64_t>(object) : std::nullopt;
  return axis ? std::optional(Axis(*axis, {})) : std::nullopt;
}
nb::object Conversion<Axis>::to(const Axis& value) { return nb::cast(value.value); }

std::optional<Axes> Conversion<Axes>::from(nb::handle object) {
  if (const auto axis = Conversion<Axis>::from(object)) return Axes(*axis);
  if (const auto axes = list_of<Axis>(object)) return Axes(*axes);
  return std::nullopt;
}
nb::object Conversion<Axes>::to(const Axes& value) { return nb::cast(value.values); }

std::optional<Pair> Conversion<Pair>::from(nb::handle object) {
  const auto each = per_axis(object, 2);
  return each ? std::optional(Pair((*each)[0], (*each)[1])) : std::nullopt;
}
nb::object Conversion<Pair>::to(const Pair& value) { return nb::make_tuple(value.height, value.width); }

std::optional<Triple> Conversion<Triple>::from(nb::handle object) {
  const auto each = per_axis(object, 3);
  return each ? std::optional(Triple((*each)[0], (*each)[1], (*each)[2])) : std::nullopt;
}
nb::object Conversion<Triple>::to(const Triple& value) {
  return nb::make_tuple(value.depth, value.height, value.width);
}

std::optional<NormOrder> Conversion<NormOrder>::from(nb::handle object) {
  if (object.is_none()) return NormOrder();
  if (const auto text = maybe<std::string>(object)) return NormOrder(*text);
  if (const auto number = maybe<double>(object)) return NormOrder(*number);
  return std::nullopt;
}
nb::object Conversion<NormOrder>::to(const NormOrder& value) { return nb::cast(value.value); }

std::optional<NormAxes> Conversion<NormAxes>::from(nb::handle object) {
  if (object.is_none()) return NormAxes();
  if (const auto axes = Conversion<Axes>::from(object)) return NormAxes(*axes);
  return std::nullopt;
}
nb::object Conversion<NormAxes>::to(const NormAxes& value) { return nb::cast(value.given); }

std::optional<rng::Key> Conversion<rng::Key>::from(nb::handle object) {
  const Tensor* bits = unboxed<Tensor>(object);
  return bits != nullptr ? std::optional(rng::Key{*bits}) : std::nullopt;
}
nb::object Conversion<rng::Key>::to(const rng::Key& value) { return nb::cast(value.bits); }

}  // namespace weft::python
