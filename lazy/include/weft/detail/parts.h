#pragma once

#include <weft/detail/fields.h>
#include <weft/tensor.h>

#include <array>
#include <deque>
#include <filesystem>
#include <functional>
#include <list>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <unordered_set>

namespace weft {

/// Specialise it as true for a class that holds no tensor, to make that a plain value in a tree.
template <class T>
inline constexpr bool is_plain =
    std::same_as<T, Shape> || std::same_as<T, Axes> || std::same_as<T, std::filesystem::path>;

}  // namespace weft

// What each C++ type is to a tree. Not part of the API.
namespace weft::detail {

/// What a part of a tree is. `fields` is a pair, a tuple, a struct or a class, and `list` a sequence.
/// `optional` has one child at most, and so stands for a variant too.
enum class Part : std::uint8_t { tensor, dim, scalar, plain, fields, list, optional, map };

/// Whether `T` is made from `Template`.
template <class T, template <class...> class Template>
inline constexpr bool is_instance = false;
template <class... Arguments, template <class...> class Template>
inline constexpr bool is_instance<Template<Arguments...>, Template> = true;

/// Whether `T` is made from one of `Templates`.
template <class T, template <class...> class... Templates>
concept InstanceOf = (is_instance<T, Templates> || ...);

/// Whether `T` is a std::array or a C array.
template <class T>
inline constexpr bool is_array = std::is_bounded_array_v<T>;
template <class T, std::size_t N>
inline constexpr bool is_array<std::array<T, N>> = true;

/// Whether `T` has a tree_members() of its own. One that it inherits would leave its other members out.
template <class T>
concept ListsMembers = requires(T& object) {
  requires std::same_as<decltype(&T::tree_members), decltype(object.tree_members()) (T::*)()> ||
               std::same_as<decltype(&T::tree_members), decltype(object.tree_members()) (T::*)() noexcept>;
};

/// Whether a map's key can be written in a path.
template <class T>
concept MapKey = std::same_as<T, std::string> || std::same_as<T, std::string_view> || std::integral<T> ||
                 std::is_enum_v<T>;

/// Behind part_of.
template <class T>
constexpr Part classify() {
  if constexpr (is_plain<T>) {
    return Part::plain;
  } else if constexpr (ListsMembers<T> || InstanceOf<T, std::pair, std::tuple>) {
    return Part::fields;
  } else if constexpr (is_array<T>) {
    return Part::list;
  } else if constexpr (InstanceOf<T, std::vector, std::deque, std::list>) {
    return std::same_as<typename T::value_type, bool> ? Part::plain : Part::list;
  } else if constexpr (InstanceOf<T, std::optional, std::variant>) {
    return Part::optional;
  } else if constexpr (InstanceOf<T, std::map, std::unordered_map>) {
    return MapKey<typename T::key_type> ? Part::map : Part::plain;
  } else {
    return PlainStruct<T> ? Part::fields : Part::plain;
  }
}

/// Which Part a `T` is.
template <class T>
inline constexpr Part part_of = classify<T>();
template <>
inline constexpr Part part_of<Tensor> = Part::tensor;
template <>
inline constexpr Part part_of<Dim> = Part::dim;
template <>
inline constexpr Part part_of<Scalar> = Part::scalar;

/// Tensor, Dim or Scalar.
template <class T>
concept IsLeaf = part_of<std::remove_const_t<T>> < Part::plain;

/// Whether `Members`, as tree_members() returns them, are references that can account for all of a `T`.
template <class T, class Members>
inline constexpr bool covers = false;
template <class T, class... Member>
inline constexpr bool covers<T, std::tuple<Member&...>> =
    sizeof(T) <= (std::is_polymorphic_v<T> ? 2 * alignof(T) - 1 : alignof(T) - 1) +
                     (std::size_t{std::is_empty_v<T>} + ... +
                      ((sizeof(Member) + alignof(T) - 1) / alignof(T) * alignof(T)));

/// Throws the TypeError for a listed member that lies outside its object, where a copy would share it.
[[noreturn]] void reject_shared_member();

/// Returns `visit` of all the members of `tree`, which is a Part::fields.
template <class T, class Visit>
auto visit_members(T& tree, const Visit& visit) {
  using Class = std::remove_const_t<T>;
  if constexpr (ListsMembers<Class>) {
    // One function serves for reading and writing, so its members get the const back here.
    auto members = const_cast<Class&>(tree).tree_members();  // NOLINT(*-const-cast)
    static_assert(covers<Class, decltype(members)>, "tree_members() must return std::tie of every member");
    const auto is_inside = [&](const void* member) {
      return !std::less<const void*>()(member, std::addressof(tree)) &&
             std::less<const void*>()(member, std::addressof(tree) + 1);
    };
    if (!std::apply([&](auto&... member) { return (is_inside(std::addressof(member)) && ...); }, members))
      reject_shared_member();
    if constexpr (std::is_const_v<T>) {
      return std::apply([&](const auto&... member) { return visit(member...); }, members);
    } else {
      return std::apply(visit, members);
    }
  } else if constexpr (std::is_aggregate_v<T>) {
    return visit_fields(tree, visit);
  } else {
    return std::apply(visit, tree);
  }
}

/// Some types, of which nothing is instantiated.
template <class... T>
struct Contents {};

/// What a container, a pointer or a view of the type `T` leads to, as far as its name tells.
template <class T>
inline constexpr Contents<> contents_of{};
template <class T>
inline constexpr Contents<T> contents_of<T*>{};
template <template <class...> class Template, class... T>
inline constexpr Contents<T...> contents_of<Template<T...>>{};
template <template <class, std::size_t> class Template, class T, std::size_t N>
inline constexpr Contents<T> contents_of<Template<T, N>>{};

/// The standard library's owners of memory that hold only their contents.
template <class T>
concept StandardOwner =
    InstanceOf<T, std::basic_string, std::vector, std::deque, std::list, std::optional, std::variant,
               std::map, std::multimap, std::unordered_map, std::set, std::multiset, std::unordered_set,
               std::shared_ptr, std::unique_ptr, std::weak_ptr>;

/// Whether a tensor may lie in a `T` or behind it. A Tensor has a destructor, so a class without one holds
/// none. `Seen` are the types on the way here, which ends the recursion.
template <class T, class... Seen>
constexpr bool may_hold_tensor() {
  constexpr auto any_of = []<class... Inner>(Contents<Inner...>) {
    return (may_hold_tensor<std::remove_cv_t<std::remove_all_extents_t<std::remove_cvref_t<Inner>>>, T,
                            Seen...>() ||
            ...);
  };
  // NOLINTBEGIN(*-branch-clone, *-sizeof-expression): a test compiles only for what the earlier ones leave.
  if constexpr (is_plain<T> || (std::same_as<T, Seen> || ...) || std::is_void_v<T> || std::is_function_v<T>) {
    return false;
  } else if constexpr (std::same_as<T, Tensor> || std::same_as<T, TensorRef> || std::same_as<T, Scalar>) {
    return true;
  } else if constexpr (!requires { sizeof(T); } || std::same_as<T, Dim>) {
    return false;
  } else if constexpr (std::is_empty_v<T>) {
    return false;
  } else if constexpr (StandardOwner<T> || is_array<T> || std::is_trivially_destructible_v<T>) {
    return any_of(contents_of<T>);
  } else if constexpr (part_of<T> == Part::fields) {
    const auto types = []<class... Member>(Member&...) { return Contents<Member...>(); };
    return any_of(decltype(visit_members(std::declval<const T&>(), types))());
  } else {
    return true;
  }
  // NOLINTEND(*-branch-clone, *-sizeof-expression)
}

/// Compiles only if `T`, which is no tree, can be taken for a plain value.
template <class T>
constexpr void require_tree_or_plain_value() {
  static_assert(
      !may_hold_tensor<T>(),
      "this type may hide tensors, and is not a tree. To make a class a tree, give it a public `auto "
      "tree_members() { return std::tie(/* every member */); }`. In place of a pointer, a view or a "
      "closure, hold the tensors by value. If the type holds no tensor, write `template <> inline "
      "constexpr bool weft::is_plain<Type> = true;`");
}

}  // namespace weft::detail
