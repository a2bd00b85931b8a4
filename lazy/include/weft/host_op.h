#pragma once

#include <weft/detail/element.h>
#include <weft/tensor.h>

#include <concepts>
#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// C++ that runs in the middle of a graph, on every device.
namespace weft {

namespace lazy {
struct HostOpParts;
}

/// What a tensor is, apart from its elements.
struct TensorType {
  DType dtype = f32;  ///< The type of an element.
  Shape shape{};      ///< Its sizes may be symbolic.
};
/// Those of an op's inputs or outputs.
using TensorTypes = std::vector<TensorType>;

namespace detail {

/// Throws a TypeError unless the elements of an array, which are `actual`, are `asked` for as such.
void check_host_elements(DType actual, DType asked, SourceLine line);
/// The bytes of a dense tensor.
std::size_t host_bytes(DType dtype, std::span<const std::int64_t> shape);
/// Where item `index` begins along axis 0, in bytes. Throws IndexError.
std::size_t host_item_offset(DType dtype, std::span<const std::int64_t> shape, std::int64_t index,
                             SourceLine line);

}  // namespace detail

/// A dense, row-major tensor in host memory, which is valid during one call of a HostOp's function.
template <class Byte>
class HostArray {
 public:
  /// A view of that memory.
  HostArray(DType dtype, std::span<const std::int64_t> shape, Byte* first) noexcept
      : dtype_(dtype), shape_(shape), first_(first) {}

  [[nodiscard]] DType dtype() const noexcept { return dtype_; }  ///< The type of an element.
  [[nodiscard]] std::span<const std::int64_t> shape() const noexcept {
    return shape_;
  }  ///< Any size may be 0.
  /// Its memory, which is all that f16 and bf16 offer.
  [[nodiscard]] std::span<Byte> bytes() const { return {first_, detail::host_bytes(dtype_, shape_)}; }

  /// Its elements, as a std::span. A `T` of another dtype is a TypeError.
  template <detail::Element T>
  [[nodiscard]] auto elements(SourceLine line = SourceLine::current()) const {
    detail::check_host_elements(dtype_, detail::dtype_of<T>(), line);
    using Element = std::conditional_t<std::is_const_v<Byte>, const T, T>;
    return std::span(reinterpret_cast<Element*>(first_), bytes().size() / sizeof(T));
  }

  /// The part at `index` along axis 0. An axis of length 1 serves every index, as a shared input must.
  [[nodiscard]] HostArray item(std::int64_t index, SourceLine line = SourceLine::current()) const {
    Byte* const first = first_ + detail::host_item_offset(dtype_, shape_, index, line);
    return {dtype_, shape_.subspan(1), first};
  }

 private:
  DType dtype_;
  std::span<const std::int64_t> shape_;
  Byte* first_;
};
/// What a HostOp's function reads.
using HostInputs = std::span<const HostArray<const std::byte>>;
/// What it writes. They start as zeros, and overlap nothing.
using HostOutputs = std::span<const HostArray<std::byte>>;

/// The rules that a HostOp may have.
struct HostOpRules {
  /// The cotangent of each input, in tensor ops, as for custom_gradient. An empty Tensor stands for zeros.
  std::function<std::vector<Tensor>(const std::vector<Tensor>& cotangents, const std::vector<Tensor>& outputs,
                                    const std::vector<Tensor>& inputs)>
      gradient{};
  /// The op's function for many items of a vmap at once, which lie along a new axis 0 of every input and
  /// output. That axis has length 1 in an input that they share. Without this, the function is called for
  /// each item.
  std::function<void(HostInputs, HostOutputs)> vmap{};
};

/// An op that runs a C++ function. Copies share it, and the function lives as long as they or a pending
/// call do.
class HostOp {
 public:
  /// Gives the types of the outputs, of which there is at least one, when a call is recorded.
  using TypeRule = std::function<TensorTypes(const TensorTypes& inputs)>;
  /// Computes the outputs, when they are evaluated. It must be pure: calls are merged, dropped and repeated
  /// like any op. It runs on whichever thread evaluates, and what it throws comes out of that evaluation.
  using Function = std::function<void(HostInputs, HostOutputs)>;

  /// `name` is for dumps, errors and .weft files. Two ops may have the same.
  HostOp(std::string name, TypeRule types, Function function, HostOpRules rules = {},
         SourceLine line = SourceLine::current());

  // No moves, so that none is ever empty.
  HostOp(const HostOp&) = default;             ///< Shares the op.
  HostOp& operator=(const HostOp&) = default;  ///< Shares the op.
  ~HostOp() = default;

  /// As given.
  [[nodiscard]] const std::string& name() const;
  /// Records a call, and returns all its outputs.
  [[nodiscard]] std::vector<Tensor> apply(const std::vector<Tensor>& inputs,
                                          SourceLine line = SourceLine::current()) const;
  /// The same for an op with one output. One with several is a ValueError.
  template <std::convertible_to<const Tensor&>... Rest>
  Tensor operator()(TensorRef first, const Rest&... rest) const {
    return only_output({first.tensor, rest...}, first.line);
  }

 private:
  friend struct lazy::HostOpParts;

  [[nodiscard]] Tensor only_output(const std::vector<Tensor>& inputs, SourceLine line) const;

  std::shared_ptr<const lazy::HostOpParts> parts_;
};

/// The text of a debug_print, with the caller's line.
struct PrintFormat {
  std::string_view text;  ///< The argument.
  SourceLine line;        ///< Where it was passed.

  /// From any string.
  template <std::convertible_to<std::string_view> Text>
  PrintFormat(const Text& argument, SourceLine where = SourceLine::current()) : text(argument), line(where) {}
};

/// Writes a line to std::cout: `format`, with the next of `values` in place of each {}. Nothing else in it
/// has a meaning. In a body it prints each time that the body runs, in the program's order, and a loop, a
/// cond or a jitted call that holds it runs as soon as it is recorded.
void debug_print(PrintFormat format, const std::vector<Operand>& values = {});
/// The same, for tensors, numbers and sizes that are not in a list.
template <class... Values>
  requires(sizeof...(Values) > 0 && (std::convertible_to<const Values&, Operand> && ...))
void debug_print(PrintFormat format, const Values&... values) {
  debug_print(format, std::vector<Operand>{Operand(values)...});
}

}  // namespace weft
