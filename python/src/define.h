#pragma once

#include <cstddef>
#include <tuple>
#include <type_traits>
#include <utility>

#include "python/src/bindings.h"
#include "python/src/calls.h"
#include "python/src/conversions.h"

// One row for each function: its Python name, the C++ function, and the names of its leading parameters. An
// option struct after those becomes keywords, and a SourceLine is filled in.
namespace weft::python {

using namespace nb::literals;
using nb::overload_cast;

/// A field of an option struct.
template <class Options, class T>
struct Keyword {
  using Type = T;
  const char* name;
  T Options::* member;
};
template <class Options, class T>
Keyword(const char*, T Options::*) -> Keyword<Options, T>;

/// A tuple with a Keyword for each field. The defaults are the struct's own.
template <class Options>
inline constexpr std::tuple<> keywords{};

namespace rows {

struct NoOptions {};

template <class Parameter>
using Exposed =
    std::conditional_t<std::is_same_v<Parameter, TensorRef>, Tensor, std::remove_cvref_t<Parameter>>;

template <class Parameter, class T>
decltype(auto) located(T& argument, [[maybe_unused]] SourceLine line) {
  if constexpr (std::is_same_v<Parameter, TensorRef>) {
    return TensorRef(argument, line);
  } else {
    if constexpr (std::is_same_v<T, Operand> || std::is_same_v<T, Axis>) argument.line = line;
    return std::as_const(argument);
  }
}

template <class Options, std::size_t J>
using KeywordType = typename std::tuple_element_t<J, std::remove_const_t<decltype(keywords<Options>)>>::Type;

template <class Options, class R, class... P, std::size_t... I, std::size_t... J, class... Extras>
void define(R (*function)(P...), std::index_sequence<I...> /*leading*/,
            std::index_sequence<J...> /*keywords*/, const Extras&... extras) {
  using Parameters = std::tuple<P...>;
  const auto call = [function](Exposed<std::tuple_element_t<I, Parameters>>... arguments,
                               KeywordType<Options, J>... values) {
    [[maybe_unused]] const SourceLine line = caller_line();
    [[maybe_unused]] Options options;
    ((options.*std::get<J>(keywords<Options>).member = std::move(values)), ...);
    const auto with = [&](const auto&... rest) {
      return function(located<std::tuple_element_t<I, Parameters>>(arguments, line)..., rest...);
    };
    return in_library([&] {
      constexpr std::size_t rest = sizeof...(P) - sizeof...(I);
      if constexpr (rest == 0) {
        return with();
      } else if constexpr (rest == 2) {
        return with(options, line);
      } else if constexpr (sizeof...(J) > 0) {
        return with(options);
      } else {
        return with(line);
      }
    });
  };
  if constexpr (sizeof...(J) == 0) {
    nb::cpp_function_def(call, extras...);
  } else {
    const Options defaults;
    nb::cpp_function_def(
        call, extras..., nb::kw_only(),
        (nb::arg(std::get<J>(keywords<Options>).name) = defaults.*std::get<J>(keywords<Options>).member)...);
  }
}

template <std::size_t Leading, class R, class... P, class... Extras>
void define(R (*function)(P...), const Extras&... extras) {
  using Next = std::remove_cvref_t<std::tuple_element_t<Leading, std::tuple<P..., SourceLine>>>;
  using Options = std::conditional_t<std::is_same_v<Next, SourceLine>, NoOptions, Next>;
  constexpr std::size_t count = std::tuple_size_v<decltype(keywords<Options>)>;
  static_assert(count > 0 || std::is_same_v<Options, NoOptions>,
                "a parameter has neither a name nor keywords");
  define<Options>(function, std::make_index_sequence<Leading>(), std::make_index_sequence<count>(),
                  extras...);
}

}  // namespace rows

/// A function of a module, or a static one of a class. A lambda must capture nothing.
template <class Function, class... Names>
void function(nb::handle scope, const char* name, Function body, const Names&... names) {
  rows::define<sizeof...(Names)>(+body, nb::scope(scope), nb::name(name), names...);
}

/// A method, whose first parameter needs no name.
template <class Function, class... Names>
void method(nb::handle type, const char* name, Function body, const Names&... names) {
  rows::define<sizeof...(Names) + 1>(+body, nb::scope(type), nb::name(name), nb::is_method(), names...);
}

/// A binary operator, which gives NotImplemented for an operand of another kind.
template <class Function>
void binary_operator(nb::handle type, const char* name, Function body) {
  rows::define<2>(+body, nb::scope(type), nb::name(name), nb::is_method(), nb::is_operator());
}

/// A row of a table of functions that have one signature.
template <class Signature>
struct Row {
  const char* name;
  Signature* body;
};

/// All rows of such a table.
template <class Signature, class... Names>
void functions(nb::handle scope, std::initializer_list<Row<Signature>> table, const Names&... names) {
  for (const auto& [name, body] : table) function(scope, name, body, names...);
}

}  // namespace weft::python
