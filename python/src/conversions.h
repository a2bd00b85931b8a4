#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>
#include <weft/conv.h>
#include <weft/norm.h>
#include <weft/rng.h>
#include <weft/tensor.h>

#include <optional>
#include <vector>

// How the values of the C++ API look in Python.
namespace weft::python {

namespace nb = nanobind;

using Tensors = std::vector<Tensor>;

/// The Python object of a Tensor, a Scalar or a symbolic Dim. Those types themselves convert from numbers
/// too.
template <class T>
struct Boxed {
  T value;
};

/// Has `name`, the annotation as an argument and as a result; `from`, which gives nothing for an object of
/// another kind; and `to`.
template <class T>
struct Conversion;
/// Whether `T` has one.
template <class T>
concept Convertible = requires { Conversion<T>::name; };

#define WEFT_CONVERSION(Type, argument, result)                         \
  template <>                                                           \
  struct Conversion<Type> {                                             \
    static constexpr auto name = nb::detail::io_name(argument, result); \
    static std::optional<Type> from(nb::handle object);                 \
    static nb::object to(const Type& value);                            \
  }

WEFT_CONVERSION(Tensor, "weft._core.Tensor | complex", "weft._core.Tensor");
WEFT_CONVERSION(Dim, "int | weft._core.Dim", "int | weft._core.Dim");
WEFT_CONVERSION(Scalar, "complex | weft._core.Dim | weft._core.Scalar", "weft._core.Scalar");
WEFT_CONVERSION(Operand, "weft._core.Tensor | complex | weft._core.Dim | weft._core.Scalar", "object");
WEFT_CONVERSION(Shape, "collections.abc.Sequence[int | weft._core.Dim]", "tuple[int | weft._core.Dim, ...]");
WEFT_CONVERSION(Axis, "int", "int");
WEFT_CONVERSION(Axes, "int | collections.abc.Sequence[int]", "list[int]");
WEFT_CONVERSION(Pair, "int | collections.abc.Sequence[int]", "tuple[int, int]");
WEFT_CONVERSION(Triple, "int | collections.abc.Sequence[int]", "tuple[int, int, int]");
WEFT_CONVERSION(NormOrder, "float | str | None", "float | str | None");
WEFT_CONVERSION(NormAxes, "int | collections.abc.Sequence[int] | None", "list[int] | None");
WEFT_CONVERSION(rng::Key, "weft._core.Tensor", "weft._core.Tensor");

#undef WEFT_CONVERSION

/// `object` as a `T`, if it is one.
template <class T>
std::optional<T> maybe(nb::handle object) {
  nb::detail::make_caster<T> caster;
  nb::detail::cleanup_list* const no_temporaries = nullptr;
  if (!caster.from_python(object, nb::detail::cast_flags::convert, no_temporaries)) return std::nullopt;
  return std::optional<T>(caster.operator nb::detail::cast_t<T>());
}

/// What `object` holds if it is a Python object of `T`, and otherwise null.
template <class T>
const T* unboxed(nb::handle object) {
  static const nb::handle type = nb::type<Boxed<T>>();
  const bool is_one = object.type().is(type) && nb::inst_ready(object);
  return is_one ? &nb::inst_ptr<Boxed<T>>(object)->value : nullptr;
}

}  // namespace weft::python

// NOLINTBEGIN(readability-identifier-naming): the names are nanobind's.
namespace nanobind::detail {

template <class T>
struct type_caster<T, std::enable_if_t<weft::python::Convertible<T>, int>> {
  using Conversion = weft::python::Conversion<T>;
  using Value = T;
  static constexpr auto Name = Conversion::name;
  template <class>
  using Cast = T&&;
  template <class>
  static constexpr bool can_cast() {
    return true;
  }

  bool from_python(handle object, std::uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    value.reset();
    if (std::optional<T> converted = Conversion::from(object)) value.emplace(*std::move(converted));
    return value.has_value();
  }
  static handle from_cpp(const T& result, rv_policy /*policy*/, cleanup_list* /*cleanup*/) noexcept {
    return Conversion::to(result).release();
  }
  explicit operator T&&() { return *std::move(value); }

  std::optional<T> value;
};

template <>
struct has_arg_defaults<weft::NormOrder> : std::true_type {};
template <>
struct has_arg_defaults<weft::NormAxes> : std::true_type {};

}  // namespace nanobind::detail
// NOLINTEND(readability-identifier-naming)
