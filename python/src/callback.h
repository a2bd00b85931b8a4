#pragma once

#include <map>
#include <optional>
#include <string>

#include "python/src/calls.h"
#include "python/src/conversions.h"

namespace weft::python {

/// A Python function that the library calls while it traces, on the thread that entered it.
template <class Result, class... Parameters>
struct Callback {
  Held callable;

  Result operator()(const Parameters&... arguments) const {
    std::optional<Result> result;
    in_python([&] {
      const nb::object returned = call_from_library(callable.get(), nb::make_tuple(arguments...));
      result = maybe<Result>(returned);
      if (result) return;
      const nb::object name = nb::getattr(callable.get(), "__qualname__", callable.get());
      const nb::str cause =
          nb::str("{} must return tensors in the form that its signature asks for, not a {}");
      throw nb::type_error(cause.format(name, nb::inst_name(returned)).c_str());
    });
    return *std::move(result);
  }
};

/// The annotation of what the library hands to a callback.
template <class Parameter>
inline constexpr auto handed_over = nb::detail::const_name("typing.Any");
template <>
inline constexpr auto handed_over<Tensors> = nb::detail::const_name("list[weft._core.Tensor]");
template <>
inline constexpr auto handed_over<std::map<std::string, Tensor>> =
    nb::detail::const_name("dict[str, weft._core.Tensor]");

/// The most common kind.
using OnTensors = Callback<Tensors, Tensors>;

template <class Result, class... Parameters>
struct Conversion<Callback<Result, Parameters...>> {
  static constexpr auto name =
      nb::detail::const_name("collections.abc.Callable[[") + nb::detail::concat(handed_over<Parameters>...) +
      nb::detail::const_name("], ") + nb::detail::make_caster<Result>::Name + nb::detail::const_name("]");

  static std::optional<Callback<Result, Parameters...>> from(nb::handle object) {
    if (PyCallable_Check(object.ptr()) == 0) return std::nullopt;
    return Callback<Result, Parameters...>{Held(object)};
  }
};

}  // namespace weft::python
