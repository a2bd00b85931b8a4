#pragma once

#include <weft/detail/parts.h>
#include <weft/detail/small_vector.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <typeinfo>

// Takes trees apart and puts them together again, so that all else about them needs no template.
// Not part of the API.
namespace weft::detail {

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
    } else if constexpr (std::is_trivially_copyable_v<T> && std::copy_constructible<T>) {
      plain.type_ = &typeid(T);
      const auto copy = std::make_shared<T>(value);
#if __has_builtin(__builtin_clear_padding)
      __builtin_clear_padding(copy.get());
#endif
      plain.value_ = copy;
      plain.bytes_ = sizeof(T);
    }
    return plain;
  }

  /// Whether its type can be copied, and has an ==.
  [[nodiscard]] bool is_comparable() const noexcept { return equal_ != nullptr; }
  /// Whether a copy is held, which is compared by its == or else by its bytes. If not, it equals nothing.
  [[nodiscard]] bool is_held() const noexcept { return value_ != nullptr; }
  /// Whether the two have one type and one value.
  friend bool operator==(const PlainValue& a, const PlainValue& b) {
    if (!a.is_held() || !b.is_held() || *a.type_ != *b.type_) return false;
    return a.equal_ ? a.equal_(a.value_.get(), b.value_.get())
                    : std::memcmp(a.value_.get(), b.value_.get(), a.bytes_) == 0;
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
  std::size_t bytes_ = 0;
};

/// A map's key as a path shows it.
template <MapKey Key>
auto key_text(const Key& key) {
  if constexpr (std::is_enum_v<Key>) {
    return std::to_string(static_cast<std::underlying_type_t<Key>>(key));
  } else if constexpr (std::integral<Key>) {
    return std::to_string(key);
  } else {
    return std::string_view(key);
  }
}

/// Calls `visit(child, key)` for each child of a tree that is neither a leaf nor plain. The child of a map
/// has a key, and that of a variant has the number of its alternative.
template <class T, class Visit>
void for_each_child(T& tree, const Visit& visit) {
  using Tree = std::remove_const_t<T>;
  constexpr std::string_view no_key;
  if constexpr (part_of<Tree> == Part::fields) {
    visit_members(tree, [&](auto&... children) { (visit(children, no_key), ...); });
  } else if constexpr (part_of<Tree> == Part::list) {
    for (auto& child : tree) visit(child, no_key);
  } else if constexpr (InstanceOf<Tree, std::optional>) {
    if (tree) visit(*tree, no_key);
  } else if constexpr (InstanceOf<Tree, std::variant>) {
    std::visit([&](auto& child) { visit(child, std::to_string(tree.index())); }, tree);
  } else if constexpr (InstanceOf<Tree, std::map>) {
    for (auto& [key, child] : tree) visit(child, key_text(key));
  } else {
    // Two unordered maps with the same keys may list them differently.
    std::vector<decltype(&*tree.begin())> entries;
    entries.reserve(tree.size());
    for (auto& entry : tree) entries.push_back(&entry);
    std::ranges::sort(entries, [](const auto* a, const auto* b) { return a->first < b->first; });
    for (auto* entry : entries) visit(entry->second, key_text(entry->first));
  }
}

/// What jit may be given although tensors may lie behind it. It takes a pointer's target as captured, and
/// refuses a std::function when it is called.
template <class T>
concept OpaqueArgument = std::is_pointer_v<T> || InstanceOf<T, std::shared_ptr, std::function>;

/// A tree of any type.
struct FlatTree {
  /// One part of the tree.
  struct Entry {
    Part part = Part::plain;   ///< What it is.
    std::size_t children = 0;  ///< How many of the parts that follow hang directly under it.
    std::string key;           ///< Its key, if it is in a map or a variant.

    /// A part with no children yet.
    Entry(Part what, std::string_view map_key)
        : part(what), key(map_key.empty() ? std::string() : std::string(map_key)) {}
    /// Whether all three members are equal.
    friend bool operator==(const Entry&, const Entry&) = default;
  };

  SmallVector<Entry, 8> outline;   ///< Every part, each before its children.
  Leaves leaves;                   ///< In the outline's order.
  std::vector<PlainValue> plains;  ///< In the outline's order.

  /// Appends `tree`. With `IsArgument`, it may hold an OpaqueArgument.
  template <bool IsArgument = false, class T>
  void add(const T& tree, std::string_view key = {}) {
    const std::size_t entry = outline.size();
    outline.emplace_back(part_of<T>, key);
    if constexpr (IsLeaf<T>) {
      leaves.emplace_back(std::in_place_type<T>, tree);
    } else if constexpr (part_of<T> == Part::plain) {
      if constexpr (!IsArgument || !OpaqueArgument<T>) require_tree_or_plain_value<T>();
      plains.push_back(PlainValue::of(tree));
    } else {
      for_each_child(tree, [this, entry](const auto& child, std::string_view child_key) {
        ++outline[entry].children;
        this->add<IsArgument>(child, child_key);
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

/// Takes the arguments of a jitted function apart.
template <class T>
FlatTree flatten_arguments(const T& arguments) {
  FlatTree flat;
  flat.add<true>(arguments);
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
    } else if constexpr (part_of<T> == Part::plain) {
      require_tree_or_plain_value<T>();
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

/// Calls `change` on each leaf, in order. With `IsArgument`, the tree may hold an OpaqueArgument.
template <bool IsArgument = false, class T, class Change>
void change_leaves([[maybe_unused]] T& tree, const Change& change) {
  static_assert(!holds_references<T>, "a tree that is rebuilt must hold values, not references");
  if constexpr (IsLeaf<T>) {
    static_assert(!std::is_const_v<T>, "a tree that is rebuilt cannot have const leaves");
    change(tree);
  } else if constexpr (part_of<std::remove_const_t<T>> != Part::plain) {
    for_each_child(tree,
                   [&](auto& child, std::string_view /*key*/) { change_leaves<IsArgument>(child, change); });
  } else if constexpr (!IsArgument || !OpaqueArgument<std::remove_const_t<T>>) {
    require_tree_or_plain_value<std::remove_const_t<T>>();
  }
}

/// `tree` with `leaves` in place of its own, which are of the same kinds. Flattening has checked its type.
template <class T>
T with_leaves(T tree, const Leaves& leaves) {
  auto next = leaves.begin();
  change_leaves<true>(tree, [&]<class L>(L& leaf) { leaf = std::get<L>(*next++); });
  return tree;
}

}  // namespace weft::detail
