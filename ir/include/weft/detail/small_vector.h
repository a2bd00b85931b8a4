#pragma once

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <utility>

// Not part of the API. It is weft's own because public headers include the standard library alone.
namespace weft::detail {

/// A vector whose first `N` elements lie inside it, so that a small call allocates nothing. Members mean
/// what std::vector's do, but a move invalidates iterators. Moving a `T` must not throw.
template <class T, std::size_t N>
class SmallVector {
 public:
  using value_type = T;             ///< As in std::vector, like all below.
  using iterator = T*;              ///< An iterator.
  using const_iterator = const T*;  ///< One that only reads.

  /// Empty. It is not defaulted, so that `{}` does not zero the room inside.
  SmallVector() noexcept {}  // NOLINT(*-use-equals-default, *-member-init)
  /// A copy of `items`.
  SmallVector(std::initializer_list<T> items) : SmallVector() { append(items); }
  /// A copy.
  SmallVector(const SmallVector& other) : SmallVector() { append(other); }
  /// Leaves `other` empty.
  SmallVector(SmallVector&& other) noexcept : SmallVector() { take(other); }
  /// Copies.
  SmallVector& operator=(const SmallVector& other) {
    if (this != &other) *this = SmallVector(other);
    return *this;
  }
  /// Leaves `other` empty.
  SmallVector& operator=(SmallVector&& other) noexcept {
    if (this == &other) return *this;
    release();
    first_ = last_ = inside();
    limit_ = first_ + N;
    take(other);
    return *this;
  }
  ~SmallVector() { release(); }

  [[nodiscard]] std::size_t size() const noexcept {
    return static_cast<std::size_t>(last_ - first_);
  }  ///< How many.
  [[nodiscard]] bool empty() const noexcept { return last_ == first_; }  ///< Whether there are none.
  [[nodiscard]] T* begin() noexcept { return first_; }                   ///< The first.
  [[nodiscard]] const T* begin() const noexcept { return first_; }       ///< The first.
  [[nodiscard]] T* end() noexcept { return last_; }                      ///< Past the last.
  [[nodiscard]] const T* end() const noexcept { return last_; }          ///< Past the last.
  [[nodiscard]] T& front() { return *first_; }                           ///< The first.
  [[nodiscard]] const T& front() const { return *first_; }               ///< The first.
  [[nodiscard]] T& back() { return last_[-1]; }                          ///< The last.
  [[nodiscard]] const T& back() const { return last_[-1]; }              ///< The last.
  T& operator[](std::size_t i) { return first_[i]; }                     ///< Any one.
  const T& operator[](std::size_t i) const { return first_[i]; }         ///< Any one.

  /// Appends an element made of `arguments`, which may refer to another element.
  template <class... Arguments>
  T& emplace_back(Arguments&&... arguments) {
    if (last_ == limit_) [[unlikely]]
      return grow_and_push(T(std::forward<Arguments>(arguments)...));
    std::construct_at(last_, std::forward<Arguments>(arguments)...);
    return *last_++;
  }
  void push_back(const T& item) { emplace_back(item); }        ///< Appends a copy.
  void push_back(T&& item) { emplace_back(std::move(item)); }  ///< Appends `item`.
  /// Appends an element made of each of `items`, which are not its own.
  template <class Range>
  void append(const Range& items) {
    for (const auto& item : items) emplace_back(item);
  }

  /// Drops the last.
  void pop_back() { std::destroy_at(--last_); }
  /// Drops all, and keeps the memory.
  void clear() noexcept { std::destroy(first_, std::exchange(last_, first_)); }
  /// Drops those that pass `test`.
  template <class Test>
  void erase_if(Test test) {
    T* const kept = std::remove_if(first_, last_, test);
    std::destroy(kept, std::exchange(last_, kept));
  }
  /// Makes room for `count` in all.
  void reserve(std::size_t count) {
    if (count <= static_cast<std::size_t>(limit_ - first_)) return;
    T* const first = std::allocator<T>().allocate(count);
    T* const last = std::uninitialized_move(first_, last_, first);
    release();
    first_ = first;
    last_ = last;
    limit_ = first + count;
  }

  /// Whether the two hold equal elements.
  friend bool operator==(const SmallVector& a, const SmallVector& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }

 private:
  T* inside() noexcept { return reinterpret_cast<T*>(room_); }

  [[gnu::noinline]] T& grow_and_push(T item) {
    reserve(4 * size());
    return *std::construct_at(last_++, std::move(item));
  }

  void release() noexcept {
    std::destroy(first_, last_);
    if (first_ != inside()) std::allocator<T>().deallocate(first_, static_cast<std::size_t>(limit_ - first_));
  }

  // This one is empty, and has no memory but its own.
  void take(SmallVector& other) noexcept {
    if (other.first_ == other.inside()) {
      for (T& item : other) std::construct_at(last_++, std::move(item));
      other.clear();
    } else {
      first_ = std::exchange(other.first_, other.inside());
      last_ = std::exchange(other.last_, other.first_);
      limit_ = std::exchange(other.limit_, other.first_ + N);
    }
  }

  alignas(T) std::byte room_[N * sizeof(T)];  // NOLINT(*-avoid-c-arrays, bugprone-sizeof-expression)
  T* first_ = inside();
  T* last_ = first_;
  T* limit_ = first_ + N;
};

}  // namespace weft::detail
