#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

// The members of a plain struct, which C++20 can reach only by structured bindings. Not part of the API.
namespace weft::detail {

/// The most members that a struct in a tree may have.
inline constexpr std::size_t max_fields = 24;

/// Initialises any member. The conversion is const so that a member's own converting constructor, such as
/// std::optional's, is the better match and not an ambiguous one.
template <std::size_t>
struct AnyField {
  /// Only ever named, never called.
  template <class T>
  operator T() const;
};

/// Whether the braces of `T` take that many values.
template <class T, std::size_t... I>
constexpr bool takes_fields(std::index_sequence<I...> /*positions*/) {
  return requires { T{AnyField<I>{}...}; };
}

/// The number of members. It counts down, since too few values fail as well if a member has no default.
template <class T, std::size_t Count = max_fields + 1>
constexpr std::size_t field_count() {
  if constexpr (Count == 0 || takes_fields<T>(std::make_index_sequence<Count>())) {
    return Count;
  } else {
    return field_count<T, Count - 1>();
  }
}

/// Initialises a base class of `T`, and nothing else.
template <class T>
struct AnyBase {
  /// Only ever named, never called.
  template <class Base>
    requires(std::is_base_of_v<Base, T> && !std::is_same_v<Base, T>)
  operator Base() const;
  /// Keeps the braces from passing it on to a member of the first member.
  template <class Other>
    requires(!std::is_base_of_v<Other, T>)
  operator Other() const = delete;
  /// Keeps a member that takes any value, such as a std::any, from taking this.
  AnyBase(const AnyBase&) = delete;
  AnyBase() = default;
};

/// Whether the first value in the braces of `T` goes to a base class. `I` counts the others.
template <class T, std::size_t... I>
constexpr bool starts_with_base(std::index_sequence<I...> /*positions*/) {
  return requires { T{AnyBase<T>(), AnyField<I>{}...}; };
}

/// Whether `T` is an aggregate class whose members are all its own.
template <class T>
concept PlainStruct =
    std::is_class_v<T> && std::is_aggregate_v<T> &&
    (field_count<T>() == 0 ||
     !starts_with_base<T>(std::make_index_sequence<field_count<T>() - (field_count<T>() > 0)>()));

/// Returns `visit` of all the members of `object`.
template <class T, class Visit>
auto visit_fields([[maybe_unused]] T& object, const Visit& visit) {
  constexpr std::size_t count = field_count<std::remove_const_t<T>>();
  static_assert(count <= max_fields,
                "a struct in a tree has at most 24 members; nest it, or give it a tree_members()");
  static_assert(count > 0 || std::is_empty_v<T>, "a struct in a tree cannot hold references");
  if constexpr (count == 0) return visit();
#define WEFT_FIELDS(number, ...)     \
  if constexpr (count == (number)) { \
    auto& [__VA_ARGS__] = object;    \
    return visit(__VA_ARGS__);       \
  }
  WEFT_FIELDS(1, a)
  WEFT_FIELDS(2, a, b)
  WEFT_FIELDS(3, a, b, c)
  WEFT_FIELDS(4, a, b, c, d)
  WEFT_FIELDS(5, a, b, c, d, e)
  WEFT_FIELDS(6, a, b, c, d, e, f)
  WEFT_FIELDS(7, a, b, c, d, e, f, g)
  WEFT_FIELDS(8, a, b, c, d, e, f, g, h)
  WEFT_FIELDS(9, a, b, c, d, e, f, g, h, i)
  WEFT_FIELDS(10, a, b, c, d, e, f, g, h, i, j)
  WEFT_FIELDS(11, a, b, c, d, e, f, g, h, i, j, k)
  WEFT_FIELDS(12, a, b, c, d, e, f, g, h, i, j, k, l)
  WEFT_FIELDS(13, a, b, c, d, e, f, g, h, i, j, k, l, m)
  WEFT_FIELDS(14, a, b, c, d, e, f, g, h, i, j, k, l, m, n)
  WEFT_FIELDS(15, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o)
  WEFT_FIELDS(16, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p)
  WEFT_FIELDS(17, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q)
  WEFT_FIELDS(18, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r)
  WEFT_FIELDS(19, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s)
  WEFT_FIELDS(20, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t)
  WEFT_FIELDS(21, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u)
  WEFT_FIELDS(22, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v)
  WEFT_FIELDS(23, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w)
  WEFT_FIELDS(24, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x)
#undef WEFT_FIELDS
}

}  // namespace weft::detail
