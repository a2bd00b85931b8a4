#pragma once

#include <weft/tensor.h>

#include <array>
#include <optional>

// Tensors from the program's own numbers. The C++ type gives the dtype: float f32, double f64, int i32,
// std::int64_t i64, bool bool_, std::complex<float> c64. Every tensor(...) also takes a DType last, and then
// converts as Tensor::to does, but a value that an integer type cannot hold is a ValueError.
namespace weft {

namespace detail {

/// The optional last argument of tensor(), with the caller's line. Unlike a DType or a SourceLine, it
/// cannot be made from a shape's braces.
struct As {
  std::optional<DType> dtype;  ///< The type to convert to, if any.
  SourceLine line;             ///< Where the call is.

  /// No conversion.
  As(SourceLine where) noexcept : line(where) {}
  /// A conversion to `target`.
  As(DType target, SourceLine where = SourceLine::current()) noexcept : dtype(target), line(where) {}
};

/// The caller's line, as a parameter that braces cannot fill by mistake.
struct Caller {
  SourceLine line;  ///< Where the call is.
  /// From the line.
  Caller(SourceLine where) noexcept : line(where) {}
};

/// An element of a list that mixes C++ types, such as {1, 0.5} or {0, 1i}.
struct Mixed {
  long double value;                ///< The real part, which holds every integer of 64 bits.
  std::optional<double> imaginary;  ///< The other part, if it is complex.
  /// From a complex number.
  template <Complex T>
  Mixed(const T& number) noexcept : value(number.real()), imaginary(number.imag()) {}
  /// From a real one.
  template <Arithmetic T>
  Mixed(T number) noexcept : value(static_cast<long double>(number)) {}
};

/// Copies `count` elements of type `dtype`; without a shape, into a vector.
Tensor copy_from(const void* elements, std::size_t count, DType dtype, const Shape* shape, As as);
/// Copies the elements of a list that mixes C++ types.
Tensor copy_mixed(const std::vector<Mixed>& values, const Shape& shape, As as);
/// Behind every borrow(). Without strides, the elements are dense and row-major.
Tensor borrow_from(const void* elements, DType dtype, const Shape& shape,
                   const std::vector<std::int64_t>* strides, std::shared_ptr<const void> owner,
                   SourceLine line);
/// A rank-0 tensor.
Tensor from_scalar(const Scalar& value, As as);
/// Throws the ShapeError for nested lists of unequal lengths.
[[noreturn]] void ragged(std::size_t first, std::size_t other, SourceLine line);

/// Copies a container of `T`, by way of an array of its Element where it is not one already.
template <class T, class Container>
Tensor copy_container(const Container& values, const Shape* shape, As as) {
  if constexpr (Element<T> && requires {
                  { std::data(values) } -> std::convertible_to<const T*>;
                }) {
    return copy_from(std::data(values), values.size(), dtype_of<T>(), shape, as);
  } else {
    using Stored = std::conditional_t<std::same_as<T, bool>, std::uint8_t, ElementFor<T>>;
    const std::vector<Stored> stored(values.begin(), values.end());
    return copy_from(stored.data(), stored.size(), dtype_of<T>(), shape, as);
  }
}

/// Appends the elements of nested lists to `flat`, and sets or checks their lengths from `depth` on.
template <class T, class Item>
void unnest(std::initializer_list<Item> list, std::size_t depth, std::vector<std::size_t>& lengths,
            std::vector<T>& flat, SourceLine line) {
  if (lengths.size() == depth) lengths.push_back(list.size());
  if (lengths[depth] != list.size()) ragged(lengths[depth], list.size(), line);
  for (const Item& item : list) {
    if constexpr (std::constructible_from<T, Item>) {
      flat.push_back(static_cast<T>(item));
    } else {
      unnest(item, depth + 1, lengths, flat, line);
    }
  }
}

/// Copies nested lists of `T`.
template <class T, class Item>
Tensor copy_nested(std::initializer_list<Item> list, As as) {
  std::vector<std::size_t> lengths;
  std::vector<T> flat;
  unnest(list, 0, lengths, flat, as.line);
  const Shape shape(lengths);
  if constexpr (std::same_as<T, Mixed>) {
    return copy_mixed(flat, shape, as);
  } else {
    return copy_container<T>(flat, &shape, as);
  }
}

}  // namespace detail

/// A rank-0 tensor from a number, a Dim or a Scalar. An integer that does not fit the dtype is a ValueError.
template <std::convertible_to<Scalar> T>
Tensor tensor(T value, detail::As as = SourceLine::current()) {
  return detail::from_scalar(value, as);
}

/// A vector: tensor({1.f, 2.f}).
template <detail::Number T>
Tensor tensor(std::initializer_list<T> values, detail::As as = SourceLine::current()) {
  return detail::copy_container<T>(values, nullptr, as);
}
/// A matrix, row by row: tensor({{1, 2}, {3, 4}}).
template <detail::Number T>
Tensor tensor(std::initializer_list<std::initializer_list<T>> rows, detail::As as = SourceLine::current()) {
  return detail::copy_nested<T>(rows, as);
}
/// A tensor of rank 3.
template <detail::Number T>
Tensor tensor(std::initializer_list<std::initializer_list<std::initializer_list<T>>> matrices,
              detail::As as = SourceLine::current()) {
  return detail::copy_nested<T>(matrices, as);
}
/// Given a dtype, a matrix may mix C++ types: tensor({{1, 0.5}, {0, 1}}, f32).
inline Tensor tensor(std::initializer_list<std::initializer_list<detail::Mixed>> rows, detail::As as) {
  return detail::copy_nested<detail::Mixed>(rows, as);
}
/// So may a vector. It is a template so that {{1}, {0.5}} is taken as a matrix.
template <class = void>
Tensor tensor(std::initializer_list<detail::Mixed> values, detail::As as) {
  return detail::copy_nested<detail::Mixed>(values, as);
}
/// The values in row-major order. Their number must be that of `shape`.
template <detail::Number T>
Tensor tensor(std::initializer_list<T> values, const Shape& shape, detail::As as = SourceLine::current()) {
  return detail::copy_container<T>(values, &shape, as);
}

/// A copy of a vector.
template <detail::Number T>
Tensor tensor(const std::vector<T>& values, detail::As as = SourceLine::current()) {
  return detail::copy_container<T>(values, nullptr, as);
}
/// A copy of a vector, in row-major order.
template <detail::Number T>
Tensor tensor(const std::vector<T>& values, const Shape& shape, detail::As as = SourceLine::current()) {
  return detail::copy_container<T>(values, &shape, as);
}
/// A copy of a span.
template <detail::Number T, std::size_t N>
Tensor tensor(std::span<T, N> values, detail::As as = SourceLine::current()) {
  return detail::copy_container<std::remove_cv_t<T>>(values, nullptr, as);
}
/// A copy of a span, in row-major order.
template <detail::Number T, std::size_t N>
Tensor tensor(std::span<T, N> values, const Shape& shape, detail::As as = SourceLine::current()) {
  return detail::copy_container<std::remove_cv_t<T>>(values, &shape, as);
}
/// A copy of an array.
template <detail::Number T, std::size_t N>
Tensor tensor(const std::array<T, N>& values, detail::As as = SourceLine::current()) {
  return detail::copy_container<T>(values, nullptr, as);
}
/// A copy of an array, in row-major order.
template <detail::Number T, std::size_t N>
Tensor tensor(const std::array<T, N>& values, const Shape& shape, detail::As as = SourceLine::current()) {
  return detail::copy_container<T>(values, &shape, as);
}

/// Shows the row-major elements at `data`, and copies nothing. The memory may change between calls: an op
/// copies it as it is then, and a jitted function or a Program runs at once. No result aliases it.
template <detail::Element T>
Tensor borrow(const T* data, const Shape& shape, detail::Caller caller = SourceLine::current()) {
  return detail::borrow_from(data, detail::dtype_of<T>(), shape, nullptr, nullptr, caller.line);
}
/// The same, and keeps `owner` for as long as the memory is needed.
template <detail::Element T, class Owner>
Tensor borrow(const T* data, const Shape& shape, std::shared_ptr<Owner> owner,
              detail::Caller caller = SourceLine::current()) {
  return detail::borrow_from(data, detail::dtype_of<T>(), shape, nullptr, std::move(owner), caller.line);
}
/// The same with a stride for each axis, in elements; it may be zero or negative, and axes may overlap.
template <detail::Element T>
Tensor borrow(const T* data, const Shape& shape, const std::vector<std::int64_t>& strides,
              std::shared_ptr<const void> owner = nullptr, detail::Caller caller = SourceLine::current()) {
  return detail::borrow_from(data, detail::dtype_of<T>(), shape, &strides, std::move(owner), caller.line);
}

/// Promises that the memory which `x` borrows stays as it is until all that is recorded from the result is
/// evaluated. Ops then read it in place, and calls stay lazy. Any other tensor is returned as it is.
Tensor unchanging(TensorRef x);

}  // namespace weft
