#pragma once

#include <weft/tensor.h>

#include <concepts>
#include <optional>
#include <string>
#include <type_traits>
#include <variant>

// Norms are real, and integers and bools give f32. None overflows or underflows unless its result does. At a
// zero vector the derivative is 0.
namespace weft {

/// Which norm: a number, which may be infinite, or for matrices also "fro" or "nuc".
struct NormOrder {
  std::variant<std::monostate, double, std::string> value{};  ///< As given.

  /// The 2-norm of all elements.
  NormOrder() = default;
  /// From a number.
  template <class T>
    requires std::is_arithmetic_v<T>
  NormOrder(T number) : value(static_cast<double>(number)) {}
  /// From a name.
  template <std::convertible_to<std::string> Text>
    requires(!std::is_arithmetic_v<Text>)
  NormOrder(const Text& name) : value(std::string(name)) {}
};

/// The axes that a norm removes.
struct NormAxes {
  std::optional<Axes> given{};  ///< As given.

  /// The default.
  NormAxes() = default;
  /// One axis, or a container of them.
  template <std::convertible_to<Axes> T>
  NormAxes(const T& axes) : given(axes) {}
  /// A list such as {0, -1}.
  NormAxes(std::initializer_list<Axis> axes) : given(axes) {}
};

/// How a norm is taken, as in {.ord = 1, .axis = -1}.
struct NormOptions {
  NormOrder ord{};        ///< Which.
  NormAxes axis{};        ///< Over what.
  bool keepdims = false;  ///< Keeps those axes with length 1.
};

/// sum(abs(x)^ord)^(1 / ord) over any axes, by default all. Infinity gives the greatest magnitude, minus
/// infinity the least, and 0 the number of elements that are not 0.
Tensor vector_norm(TensorRef x, const NormOptions& options = {});
/// A norm over two axes, by default the last. "fro" is the 2-norm of the elements, and "nuc" the sum of the
/// singular values. 1, 2 and infinity give the greatest column sum, singular value and row sum, and their
/// negations the least. Any other is a ValueError.
Tensor matrix_norm(TensorRef x, const NormOptions& options = {});
/// NumPy's: vector_norm over one axis, and matrix_norm over two. Without an order it takes any number of
/// axes.
Tensor norm(TensorRef x, const NormOptions& options = {});

}  // namespace weft
