#pragma once

#include <weft/detail/fields.h>
#include <weft/detail/small_vector.h>
#include <weft/tensor.h>

#include <array>
#include <cmath>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <typeinfo>

// Takes trees apart and puts them together again, so that all else about them needs no template.
// Not part of the API.
namespace weft::detail {

/// What a part of a tree is. `fields` is a pair, a tuple or a struct, and `list` an array or a vector.
enum class Part : std::uint8_t { tensor, dim, scalar, plain, fields, list, optional, map };

/// Which Part a `T` is.
template <class T>
inline constexpr Part part_of = std::is_class_v<T> && std::is_aggregate_v<T> ? Part::fields : Part::plain;
template <>
inline constexpr Part part_of<Tensor> = Part::tensor;
template <>
inline constexpr Part part_of<Dim> = Part::dim;
template <>
inline constexpr Part part_of<Scalar> = Part::scalar;
template <class A, class B>
inline constexpr Part part_of<std::pair<A, B>> = Part::fields;
template <class... T>
inline constexpr Part part_of<std::tuple<T...>> = Part::fields;
template <class T, std::size_t N>
inline constexpr Part part_of<std::array<T, N>> = Part::list;
template <class T, class Allocator>
inline constexpr Part part_of<std::vector<T, Allocator>> = std::same_as<T, bool> ? Part::plain : Part::list;
template <class T>
inline constexpr Part part_of<std::optional<T>> = Part::optional;
template <class T, class Order, class Allocator>
inline constexpr Part part_of<std::map<std::string, T, Order, Allocator>> = Part::map;

/// Tensor, Dim or Scalar.
template <class T>
concept IsLeaf = part_of<std::remove_const_t<T>> < Part::plain;

/// What may change from one call or step to the next.
using Leaf = std::variant<Tensor, Dim, Scalar>;
/// The leaves of a tree, in order.
using Leaves = SmallVector<Leaf, 4>;

/// A copy of any other member of a tree.
class PlainValue {
 public:
  /// Copies `value`; of a string view or a C string, the text.
  template <class T>
  static PlainValue of(const T& value) {
    PlainValue plain;
    if constexpr (std::same_as<T, const char*> || std::same_as<T, char*>) {
      return value == nullptr ? of(nullptr) : of(std::string(value));
    } else if constexpr (std::same_as<T, std::string_view>) {
      return of(std::string(value));
    } else if constexpr (std::copy_constructible<T> && (std::equality_comparable<T> || std::is_empty_v<T>)) {
      plain.type_ = &typeid(T);
      plain.value_ = std::make_shared<const T>(value);
      plain.equal_ = [](const void* a, const void* b) {
        return same(*static_cast<const T*>(a), *static_cast<const T*>(b));
      };
    }
    return plain;
  }

  /// Whether its type can be copied and compared. If not, it equals nothing.
  [[nodiscard]] bool is_comparable() const noexcept { return equal_ != nullptr; }
  /// Whether the two have one type and one value.
  friend bool operator==(const PlainValue& a, const PlainValue& b) {
    return a.equal_ && b.equal_ && *a.type_ == *b.type_ && a.equal_(a.value_.get(), b.value_.get());
  }

 private:
  // Unlike ==, this tells 0.0 from -0.0, which give other results, and finds a NaN again.
  template <class T>
  static bool same([[maybe_unused]] const T& a, [[maybe_unused]] const T& b) {
    if constexpr (std::floating_point<T>) {
      return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
    } else if constexpr (std::equality_comparable<T>) {
      return a == b;
    } else {
      return true;
    }
  }

  const std::type_info* type_ = nullptr;
  std::shared_ptr<const void> value_;
  bool (*equal_)(const void*, const void*) = nullptr;
};

/// Calls `visit(child, key)` for each child of a tree that is neither a leaf nor plain. Only maps have keys.
template <class T, class Visit>
void for_each_child(T& tree, const Visit& visit) {
  constexpr Part part = part_of<std::remove_const_t<T>>;
  constexpr std::string_view no_key;
  if constexpr (part == Part::list) {
    for (auto& child : tree) visit(child, no_key);
  } else if constexpr (part == Part::optional) {
    if (tree) visit(*tree, no_key);
  } else if constexpr (part == Part::map) {
    for (auto& [key, child] : tree) visit(child, key);
  } else {
    const auto visit_all = [&](auto&... children) { (visit(children, no_key), ...); };
    if constexpr (std::is_aggregate_v<T>) {
      visit_fields(tree, visit_all);
    } else {
      std::apply(visit_all, tree);
    }
  }
}

/// A tree of any type.
struct FlatTree {
  /// One part of the tree.
  struct Entry {
    Part part = Part::plain;   ///< What it is.
    std::size_t children = 0;  ///< How many of the parts that follow hang directly under it.
    std::string key;           ///< Its key, if it is in a map.

    /// A part with no children yet.
    Entry(Part what, std::string_view map_key)
        : part(what), key(map_key.empty() ? std::string() : std::string(map_key)) {}
    /// Whether all three members are equal.
    friend bool operator==(const Entry&, const Entry&) = default;
  };

  SmallVector<Entry, 8> outline;   ///< Every part, each before its children.
  Leaves leaves;                   ///< In the outline's order.
  std::vector<PlainValue> plains;  ///< In the outline's order.

  /// Appends `tree`.
  template <class T>
  void add(const T& tree, std::string_view key = {}) {
    const std::size_t entry = outline.size();
    outline.emplace_back(part_of<T>, key);
    if constexpr (IsLeaf<T>) {
      leaves.emplace_back(std::in_place_type<T>, tree);
    } else if constexpr (part_of<T> == Part::plain) {
      plains.push_back(PlainValue::of(tree));
    } else {
      for_each_child(tree, [this, entry](const auto& child, std::string_view child_key) {
        ++outline[entry].children;
        this->add(child, child_key);
      });
    }
  }
};

/// Takes `tree` apart.
template <class T>
FlatTree flatten(const T& tree) {
  FlatTree flat;
  flat.add(tree);
  return flat;
}

/// The tensors of a tree argument, with the caller's line.
struct LocatedTensors {
  SmallVector<Tensor, 4> tensors;  ///< In order.
  SourceLine line;                 ///< Where the tree was passed.

  /// From any tree.
  template <class T>
  LocatedTensors(const T& tree, SourceLine where = SourceLine::current()) : line(where) {
    add(tree);
  }

  /// Appends those of `tree`.
  template <class T>
  void add(const T& tree) {
    if constexpr (part_of<T> == Part::tensor) {
      tensors.push_back(tree);
    } else if constexpr (part_of<T> > Part::plain) {
      for_each_child(tree, [this](const auto& child, std::string_view /*key*/) { this->add(child); });
    }
  }
};

/// Whether a copy of a `T` still refers to the original's members, as one of std::tie's result does.
template <class T>
inline constexpr bool holds_references = false;
template <class... T>
inline constexpr bool holds_references<std::tuple<T...>> = (std::is_reference_v<T> || ...);
template <class A, class B>
inline constexpr bool holds_references<std::pair<A, B>> = std::is_reference_v<A> || std::is_reference_v<B>;

/// Calls `change` on each leaf, in order.
template <class T, class Change>
void change_leaves([[maybe_unused]] T& tree, const Change& change) {
  static_assert(!holds_references<T>, "a tree that is rebuilt must hold values, not references");
  if constexpr (IsLeaf<T>) {
    static_assert(!std::is_const_v<T>, "a tree that is rebuilt cannot have const leaves");
    change(tree);
  } else if constexpr (part_of<std::remove_const_t<T>> != Part::plain) {
    for_each_child(tree, [&](auto& child, std::string_view /*key*/) { change_leaves(child, change); });
  }
}

/// `tree` with `leaves` in place of its own, which are of the same kinds.
template <class T>
T with_leaves(T tree, const Leaves& leaves) {
  auto next = leaves.begin();
  change_leaves(tree, [&]<class L>(L& leaf) { leaf = std::get<L>(*next++); });
  return tree;
}

}  // namespace weft::detail
