#pragma once

#include <weft/detail/size.h>
#include <weft/error.h>

#include <algorithm>
#include <compare>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <iterator>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

namespace weft {

namespace detail {

/// An integer type other than bool.
template <class T>
concept Integer = std::integral<T> && !std::same_as<T, bool>;

/// A container whose elements convert to `T`.
template <class R, class T>
concept RangeOf = requires(const R& range) {
  { *std::begin(range) } -> std::convertible_to<T>;
  std::end(range);
};

/// `value`, or the greatest i64 if it is above that, so that a huge size never turns negative.
template <std::integral T>
constexpr std::int64_t saturate(T value) noexcept {
  constexpr auto greatest = std::numeric_limits<std::int64_t>::max();
  if constexpr (std::unsigned_integral<T>) {
    return static_cast<std::int64_t>(std::min<std::uint64_t>(value, greatest));
  } else {
    return value;
  }
}

struct Divisor;

}  // namespace detail

/// A size: a number, or an expression over symbols that each have a current value.
class Dim {
 public:
  /// Zero.
  Dim() = default;
  /// A constant.
  template <std::integral T>
  Dim(T size) noexcept : size_(detail::saturate(size)) {}
  /// For weft's own use: wraps an expression.
  explicit Dim(ir::Size size) noexcept : size_(std::move(size)) {}

  Dim(const Dim&) = default;  ///< There is no move, which would leave another size behind.
  /// Assigns to variables only, so that `x.shape(0) = 1` does not compile and do nothing.
  Dim& operator=(const Dim&) & = default;
  ~Dim() = default;

  /// Whether no symbol occurs.
  [[nodiscard]] bool is_static() const noexcept { return size_.is_constant(); }
  /// The current value. Inside jit, this and the comparisons record a guard.
  [[nodiscard]] std::int64_t value() const;
  /// For weft's own use: the expression.
  [[nodiscard]] const ir::Size& expression() const noexcept { return size_; }

  Dim& operator+=(const Dim& other) &;              ///< Adds.
  Dim& operator-=(const Dim& other) &;              ///< Subtracts.
  Dim& operator*=(const Dim& other) &;              ///< Multiplies.
  Dim& operator/=(const detail::Divisor& other) &;  ///< Divides and floors. Zero is a ValueError.
  Dim& operator%=(const detail::Divisor& other) &;  ///< Keeps the remainder, which has the divisor's sign.

  friend Dim operator-(const Dim& a) { return Dim() - a; }                  ///< The negation.
  friend Dim operator+(Dim a, const Dim& b) { return a += b; }              ///< The sum.
  friend Dim operator-(Dim a, const Dim& b) { return a -= b; }              ///< The difference.
  friend Dim operator*(Dim a, const Dim& b) { return a *= b; }              ///< The product.
  friend Dim operator/(Dim a, const detail::Divisor& b) { return a /= b; }  ///< Floors.
  friend Dim operator%(Dim a, const detail::Divisor& b) { return a %= b; }  ///< As in Python.
  /// An integer by a size, which would otherwise match the operator for tensors equally well.
  template <std::integral T>
  friend Dim operator/(T a, const detail::Divisor& b) {
    return Dim(a) / b;
  }
  /// The same for the remainder.
  template <std::integral T>
  friend Dim operator%(T a, const detail::Divisor& b) {
    return Dim(a) % b;
  }

  /// Compares the current values.
  friend bool operator==(const Dim& a, const Dim& b) { return a.equals(b); }
  friend bool operator<=(const Dim& a, const Dim& b) { return a.at_most(b); }  ///< Less or equal.
  friend bool operator>=(const Dim& a, const Dim& b) { return b.at_most(a); }  ///< Greater or equal.
  friend bool operator<(const Dim& a, const Dim& b) { return !b.at_most(a); }  ///< Less.
  friend bool operator>(const Dim& a, const Dim& b) { return !a.at_most(b); }  ///< Greater.
  /// Orders the current values. Its guard tells three cases apart, where each of the four above guards no
  /// more than its own answer.
  friend std::strong_ordering operator<=>(const Dim& a, const Dim& b) {
    if (a < b) return std::strong_ordering::less;
    return a > b ? std::strong_ordering::greater : std::strong_ordering::equal;
  }

 private:
  [[nodiscard]] bool equals(const Dim& other) const;
  [[nodiscard]] bool at_most(const Dim& other) const;

  ir::Size size_;
};

/// The right side of a Dim's / or %, with the caller's line.
struct detail::Divisor {
  Dim size;         ///< The divisor.
  SourceLine line;  ///< Where it was written.

  /// From a size.
  Divisor(const Dim& divisor, SourceLine where = SourceLine::current()) : size(divisor), line(where) {}
  /// From an integer.
  template <std::integral T>
  Divisor(T divisor, SourceLine where = SourceLine::current()) : size(divisor), line(where) {}
};

/// The smaller size. It stays symbolic and records no guard.
Dim minimum(const Dim& a, const Dim& b);
/// The larger size. It stays symbolic and records no guard.
Dim maximum(const Dim& a, const Dim& b);
/// Prints the number, or the expression with its symbols by name.
std::ostream& operator<<(std::ostream& out, const Dim& size);

/// An axis. Negative ones count from the end. It comes from an integer alone, so that max(x, 0.0) does
/// not compile.
struct Axis {
  std::int64_t value;  ///< As given.
  SourceLine line;     ///< Where it was written.

  /// From an integer.
  template <detail::Integer T>
  constexpr Axis(T axis, SourceLine where = SourceLine::current()) noexcept
      : value(detail::saturate(axis)), line(where) {}
};

/// One axis or several.
struct Axes {
  std::vector<Axis> values;  ///< As given.

  /// One axis.
  template <detail::Integer T>
  Axes(T axis) : values{Axis(axis)} {}
  /// One axis.
  Axes(Axis axis) : values{axis} {}
  /// A list such as {0, -1}.
  Axes(std::initializer_list<Axis> axes) : values(axes) {}
  /// A vector or another container of integers.
  template <detail::RangeOf<Axis> R>
  Axes(const R& axes) : values(std::begin(axes), std::end(axes)) {}
};

/// Python's `start:stop:step`, as an index.
struct Range {
  std::optional<Dim> start{};  ///< The first position; by default the end at which `step` starts.
  std::optional<Dim> stop{};   ///< The position at which to stop, which is left out.
  int step = 1;                ///< Not zero.
};

/// The sizes of a tensor's axes, outermost first.
class Shape {
 public:
  /// Rank 0.
  Shape() = default;
  /// A list such as {batch, 128}.
  Shape(std::initializer_list<Dim> sizes) : sizes_(sizes) {}
  /// A vector or another container of sizes or integers.
  template <detail::RangeOf<Dim> R>
  Shape(const R& sizes) : sizes_(std::begin(sizes), std::end(sizes)) {}

  [[nodiscard]] std::size_t size() const noexcept { return sizes_.size(); }  ///< The number of axes.
  [[nodiscard]] bool empty() const noexcept { return sizes_.empty(); }       ///< Whether the rank is 0.
  [[nodiscard]] auto begin() const noexcept { return sizes_.begin(); }       ///< The outermost size.
  [[nodiscard]] auto end() const noexcept { return sizes_.end(); }           ///< Past the innermost size.
  /// The size along `axis`. One that does not exist is a ShapeError.
  Dim operator[](Axis axis) const;

  /// Compares the ranks, and then the sizes as Dim does.
  friend bool operator==(const Shape&, const Shape&) = default;

 private:
  std::vector<Dim> sizes_;
};

/// Prints "[batch,128]".
std::ostream& operator<<(std::ostream& out, const Shape& shape);

}  // namespace weft
