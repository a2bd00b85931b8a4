#pragma once

#include <type_traits>

namespace weft::testing {

/// A parameter as weft declares it without the library's header: an enum as `Whole`.
template <class Whole, class T>
using Plain = std::conditional_t<std::is_enum_v<T> && sizeof(T) == sizeof(Whole), Whole, T>;

template <class Whole, class Function>
struct WithoutEnums;

/// The type of a function with each enum of its parameters and its result as `Whole`.
template <class Whole, class Result, class... Parameters>
struct WithoutEnums<Whole, Result(Parameters...)> {
  using type = Plain<int, Result>(Plain<Whole, Parameters>...);
};

}  // namespace weft::testing
