#pragma once

#include <weft/detail/element.h>
#include <weft/device.h>
#include <weft/dim.h>
#include <weft/scalar.h>

#include <memory>
#include <new>
#include <span>
#include <variant>
#include <vector>

namespace weft {

/// An immutable array of numbers, cheap to copy. Ops only record it; reading it evaluates it.
/// Any thread may use any tensor.
class Tensor {
 public:
  struct Index;
  class Selection;

  /// Holds nothing. Any use but assignment is a ValueError.
  Tensor() = default;
  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) = default;
  /// Assigns to variables only, so that `x[0] = y` does not compile and do nothing.
  Tensor& operator=(const Tensor&) & = default;
  Tensor& operator=(Tensor&&) & = default;
  ~Tensor() = default;

  /// The sizes of all axes.
  [[nodiscard]] Shape shape(SourceLine line = SourceLine::current()) const;
  /// The size along `axis`.
  [[nodiscard]] Dim shape(Axis axis) const;
  /// The number of axes.
  [[nodiscard]] int rank(SourceLine line = SourceLine::current()) const;
  /// The number of elements.
  [[nodiscard]] Dim size(SourceLine line = SourceLine::current()) const;
  /// The type of the elements.
  [[nodiscard]] DType dtype(SourceLine line = SourceLine::current()) const;
  /// Where it is stored or will be computed.
  [[nodiscard]] Device device(SourceLine line = SourceLine::current()) const;
  /// Whether its elements are in memory.
  [[nodiscard]] bool is_evaluated(SourceLine line = SourceLine::current()) const;

  /// The elements converted to `dtype`. Floats truncate and saturate to integers, with NaN as 0. Complex
  /// numbers convert only to a complex type or to bool: take real() or abs() first.
  [[nodiscard]] Tensor to(DType dtype, SourceLine line = SourceLine::current()) const;
  /// The same value on `device`. Like any op, it evaluates nothing yet.
  [[nodiscard]] Tensor to(Device device, SourceLine line = SourceLine::current()) const;

  /// Indexes the first axis: x[-1], xs[t], x[Range{1, 3}].
  Tensor operator[](const Index& index) const;
  /// Indexes the leading axes as NumPy does: x[{Range{}, 0}] is x[:, 0]. Index tensors broadcast together and
  /// pair up, so x[{arange(n), labels}] has one element of each row. Their axes take their place or, if a
  /// Range, ellipsis or newaxis parts them, come first. An integer beside them counts as one of them.
  Tensor operator[](std::initializer_list<Index> indices) const;
  /// Indexes each of the leading axes by itself: x.outer_index({rows, columns}) is NumPy's
  /// x[ix_(rows, columns)]. The axes of each index tensor take the place of the one that it indexes.
  [[nodiscard]] Tensor outer_index(std::initializer_list<Index> indices) const;

  /// The elements of x[index], to be updated: x.at(t).set(row).
  [[nodiscard]] Selection at(const Index& index) const;
  /// The elements of x[{...}], to be updated: u.at({Range{1, -1}, Range{1, -1}}).set(v).
  [[nodiscard]] Selection at(std::initializer_list<Index> indices) const;
  /// The same for a list of indices that is made at run time.
  [[nodiscard]] Selection at(std::vector<Index> indices) const;

  /// The only element, converted to `T` on the host. More or fewer are a ShapeError. An integer `T` drops a
  /// fraction, and a value that it cannot hold is a ValueError. A complex element needs a std::complex.
  template <detail::Number T>
  [[nodiscard]] T item(SourceLine line = SourceLine::current()) const {
    detail::ElementFor<T> element{};
    read_item(detail::dtype_of<T>(), &element, line);
    return static_cast<T>(element);
  }

  /// The elements in row-major order, each converted to `T` as by item().
  template <detail::Number T>
  [[nodiscard]] std::vector<T> to_vector(SourceLine line = SourceLine::current()) const {
    // A vector<bool> has no array to write to.
    using Stored = std::conditional_t<std::same_as<T, bool>, std::uint8_t, detail::ElementFor<T>>;
    try {
      std::vector<Stored> elements(prepare_to_read(line));
      read_all(detail::dtype_of<T>(), elements.data(), line);
      if constexpr (std::same_as<Stored, T>) {
        return elements;
      } else {
        return std::vector<T>(elements.begin(), elements.end());
      }
    } catch (const std::bad_alloc&) {
      reject_vector(line);
    }
  }

  /// The elements in row-major order, valid while a copy of this tensor lives. On the CPU nothing is
  /// copied. A `T` that does not match the dtype is a TypeError.
  template <detail::Element T>
  [[nodiscard]] std::span<const T> data(SourceLine line = SourceLine::current()) const& {
    const std::span<const std::byte> memory = bytes(detail::dtype_of<T>(), line);
    return {reinterpret_cast<const T*>(memory.data()), memory.size() / sizeof(T)};
  }
  /// The span would outlive a temporary.
  template <class T>
  void data(SourceLine line = {}) const&& = delete;

 private:
  friend struct lazy::Access;

  void read_item(DType dtype, void* element, SourceLine line) const;
  [[nodiscard]] std::size_t prepare_to_read(SourceLine line) const;
  void read_all(DType dtype, void* elements, SourceLine line) const;
  [[noreturn]] void reject_vector(SourceLine line) const;
  [[nodiscard]] std::span<const std::byte> bytes(DType dtype, SourceLine line) const;

  std::shared_ptr<lazy::Node> node_;
};

/// The type of `ellipsis`.
struct Ellipsis {};
/// NumPy's `...`, as an index: all of each axis that the other indices leave.
inline constexpr Ellipsis ellipsis;
/// The type of `newaxis`.
struct NewAxis {};
/// NumPy's `None`, as an index: a new axis of length 1.
inline constexpr NewAxis newaxis;

/// What goes between a tensor's brackets, with the caller's line.
struct Tensor::Index {
  std::variant<Dim, Range, Tensor, Ellipsis, NewAxis> value;  ///< The index.
  SourceLine line;                                            ///< Where it was written.

  /// One position, which removes the axis. A negative one counts from the end.
  template <std::integral T>
  Index(T position, SourceLine where = SourceLine::current()) : value(Dim(position)), line(where) {}
  /// One position, which may be symbolic.
  Index(Dim position, SourceLine where = SourceLine::current()) : value(std::move(position)), line(where) {}
  /// A slice, which keeps the axis.
  Index(Range range, SourceLine where = SourceLine::current()) : value(std::move(range)), line(where) {}
  /// Positions held by an integer tensor.
  Index(Tensor positions, SourceLine where = SourceLine::current())
      : value(std::move(positions)), line(where) {}
  /// The axes that the other indices leave.
  Index(Ellipsis rest, SourceLine where = SourceLine::current()) : value(rest), line(where) {}
  /// A new axis.
  Index(NewAxis added, SourceLine where = SourceLine::current()) : value(added), line(where) {}
};

/// A tensor argument with the caller's line. For parameters only: it does not keep the tensor alive.
struct TensorRef {
  const Tensor& tensor;  ///< The argument.
  SourceLine line;       ///< Where it was passed.

  /// From any tensor.
  TensorRef(const Tensor& argument, SourceLine where = SourceLine::current()) noexcept
      : tensor(argument), line(where) {}
  operator const Tensor&() const noexcept { return tensor; }     ///< The argument.
  const Tensor* operator->() const noexcept { return &tensor; }  ///< The argument's members.
};

/// Evaluates the tensor and prints it as NumPy does.
std::ostream& operator<<(std::ostream& out, TensorRef tensor);

/// A tensor, a number or a size, with the caller's line. The last two take their type from the tensors
/// that they meet.
struct Operand {
  std::variant<Tensor, Scalar> value;  ///< The argument.
  SourceLine line;                     ///< Where it was passed.

  /// From a tensor.
  Operand(Tensor tensor, SourceLine where = SourceLine::current()) : value(std::move(tensor)), line(where) {}
  /// From a tensor that came with its line.
  Operand(TensorRef tensor) : value(tensor.tensor), line(tensor.line) {}
  /// From a size, which counts as an i64.
  Operand(const Dim& size, SourceLine where = SourceLine::current()) : value(Scalar(size)), line(where) {}
  /// From a Scalar.
  Operand(Scalar number, SourceLine where = SourceLine::current()) : value(std::move(number)), line(where) {}
  /// From a C++ number, which may be a std::complex.
  template <detail::Number T>
  Operand(T number, SourceLine where = SourceLine::current()) : value(Scalar(number)), line(where) {}

  /// The tensor, or null for a number or a size.
  [[nodiscard]] const Tensor* tensor() const noexcept { return std::get_if<Tensor>(&value); }
  /// The number or size, or null for a tensor.
  [[nodiscard]] const Scalar* number() const noexcept { return std::get_if<Scalar>(&value); }
};

/// Some elements of a tensor, as at() gives them. An update returns the whole of a new tensor, and leaves the
/// old one as it is. Its `value` broadcasts to the shape of get(), and the two types promote. An element that
/// is named several times takes each of its updates, in row-major order.
class Tensor::Selection {
 public:
  /// The elements, as the same indices give them in brackets.
  [[nodiscard]] Tensor get() const;
  /// The tensor with `value` in their place. The last write to an element wins.
  [[nodiscard]] Tensor set(const Operand& value) const;
  /// The tensor with `value` added to them.
  [[nodiscard]] Tensor add(const Operand& value) const;
  /// The tensor with them multiplied by `value`.
  [[nodiscard]] Tensor mul(const Operand& value) const;
  /// The tensor with their minimum with `value` in their place. NaN wins.
  [[nodiscard]] Tensor min(const Operand& value) const;
  /// The tensor with their maximum with `value` in their place. NaN wins.
  [[nodiscard]] Tensor max(const Operand& value) const;

 private:
  friend class Tensor;
  Selection(Tensor whole, std::vector<Index> indices)
      : whole_(std::move(whole)), indices_(std::move(indices)) {}

  Tensor whole_;
  std::vector<Index> indices_;
};

}  // namespace weft
