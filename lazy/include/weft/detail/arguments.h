#pragma once

#include <weft/detail/flat_tree.h>

#include <functional>

// The types that the arguments of a jitted function convert to before they are flattened, so that a 3
// passed for a Dim is a leaf and not a plain value. Not part of the API.
namespace weft::detail {

/// A call's argument types.
template <class... T>
struct TypeList {};

/// The parameters of a function that is no template.
template <class Result, class... Parameters>
std::tuple<std::decay_t<Parameters>...> parameters_of(const std::function<Result(Parameters...)>&);

/// Whether `F` declares exactly `Count` parameters, none of them `auto`.
template <class F, std::size_t Count>
concept DeclaresParameters =
    std::tuple_size_v<decltype(parameters_of(std::function(std::declval<F>())))> == Count;

/// Whether `F` declares the parameter between `Before` and `After` as one that takes a `Leaf`. Braces
/// deduce nothing, so an `auto` parameter says no without its body being compiled.
template <class F, class Leaf, class... Before, class... After>
constexpr bool takes_between(TypeList<Before...> /*before*/, TypeList<After...> /*after*/) {
  return requires(F& f) { f(std::declval<Before>()..., {std::declval<Leaf>()}, std::declval<After>()...); };
}

/// The same for the parameter at `Position`, in a call with the types in the tuple `Args`.
template <class F, class Leaf, class Args, std::size_t Position>
constexpr bool takes_at() {
  return []<std::size_t... B, std::size_t... A>(std::index_sequence<B...>, std::index_sequence<A...>) {
    return takes_between<F, Leaf>(TypeList<std::tuple_element_t<B, Args>...>(),
                                  TypeList<std::tuple_element_t<Position + 1 + A, Args>...>());
  }(std::make_index_sequence<Position>(), std::make_index_sequence<std::tuple_size_v<Args> - Position - 1>());
}

/// The type, in a std::type_identity, that the argument at `Position` converts to.
template <class F, class Args, std::size_t Position>
constexpr auto converted_argument() {
  using Argument = std::tuple_element_t<Position, Args>;
  if constexpr (DeclaresParameters<F, std::tuple_size_v<Args>>) {
    using Declared =
        std::tuple_element_t<Position, decltype(parameters_of(std::function(std::declval<F>())))>;
    // A parameter such as a span of tensors would hide the argument's leaves, so it converts at the call.
    constexpr bool keeps_all = part_of<Declared> != Part::plain ||
                               (part_of<Argument> == Part::plain && std::equality_comparable<Declared>);
    return std::type_identity<std::conditional_t<keeps_all, Declared, Argument>>();
  } else if constexpr (!Arithmetic<Argument>) {
    return std::type_identity<Argument>();
  } else if constexpr (takes_at<F, Scalar, Args, Position>()) {
    return std::type_identity<Scalar>();
  } else {
    return std::type_identity<std::conditional_t<takes_at<F, Dim, Args, Position>(), Dim, Argument>>();
  }
}

/// Only ever named, for ConvertedArguments.
template <class F, class Args, std::size_t... Position>
std::tuple<typename decltype(converted_argument<F, Args, Position>())::type...> converted_arguments(
    std::index_sequence<Position...>);

/// The function that declares the parameters of `F`: `F` itself or, for a transform, the one that it wraps.
template <class F>
struct Declaring {
  using type = F;  ///< That function.
};
template <class F>
  requires requires { typename F::Transformed; }
struct Declaring<F> : Declaring<typename F::Transformed> {};

/// The tuple that `F` is called with when it is given `Args`.
template <class F, class... Args>
using ConvertedArguments =
    decltype(converted_arguments<typename Declaring<F>::type, std::tuple<std::decay_t<const Args>...>>(
        std::index_sequence_for<Args...>()));

/// Only ever named, for HeldArguments.
template <class... Args, class... Converted>
std::tuple<std::conditional_t<std::same_as<Args, Converted>, const Args&, Converted>...> held_arguments(
    TypeList<Args...>, const std::tuple<Converted...>&);

/// The tuple `Converted`, with references in place of copies for those of `Args` that do not convert.
template <class Converted, class... Args>
using HeldArguments = decltype(held_arguments(TypeList<Args...>(), std::declval<Converted>()));

}  // namespace weft::detail
