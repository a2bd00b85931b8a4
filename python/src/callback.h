#pragma once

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

/// The annotation of what the library hands over.
template <class Name>
constexpr auto as_result(const Name& name) {
  return nb::detail::const_name('$') + name + nb::detail::const_name('!');
}

/// The most common kind.
using OnTensors = Callback<Tensors, Tensors>;

template <class Result, class... Parameters>
struct Conversion<Callback<Result, Parameters...>> {
  static constexpr auto name = nb::detail::const_name("collections.abc.Callable[[") +
                               nb::detail::concat(as_result(nb::detail::make_caster<Parameters>::Name)...) +
                               nb::detail::const_name("], ") + nb::detail::make_caster<Result>::Name +
                               nb::detail::const_name("]");

  static std::optional<Callback<Result, Parameters...>> from(nb::handle object) {
    if (PyCallable_Check(object.ptr()) == 0) return std::nullopt;
    return Callback<Result, Parameters...>{Held(object)};
  }
};

}  // namespace weft::python
