#pragma once

#include <functional>
#include <string_view>

#include "lazy/record.h"

// The primitives convert nothing, so every op first brings its operands to one type by these rules.
namespace weft::lazy {

/// Some of an op's arguments.
using Operands = std::initializer_list<std::reference_wrapper<const Operand>>;

/// The type in which two tensors meet: PyTorch's, but NumPy's where one is u32 or u64.
/// u64 with a signed integer is a TypeError.
DType promote(DType a, DType b);
/// The result of a function: `dtype` if it is floating or complex, and otherwise f32.
constexpr DType float_type(DType dtype) { return ir::is_integral(dtype) ? f32 : dtype; }
/// The type of a formula's intermediate values, so that an f16 or bf16 result is rounded once.
constexpr DType working_type(DType dtype) { return ir::is_half(dtype) ? f32 : dtype; }

/// Tensors that are the operands of one op. A weak float gives way to any other float, but stays f32 beside a
/// half: a total that starts as zeros would stall in one.
class Meeting {
 public:
  Meeting() = default;
  /// Of `tensors`.
  explicit Meeting(std::span<const Tensor> tensors);
  /// Of those in braces.
  Meeting(std::initializer_list<Tensor> tensors) : Meeting(std::span(tensors)) {}
  /// Adds one.
  void add(const Tensor& tensor);

  /// The type in which they meet; bool_ for none.
  [[nodiscard]] DType dtype() const;
  /// One of them as `dtype`.
  [[nodiscard]] Tensor convert(const Tensor& tensor, DType dtype) const;
  /// One of them for an op that computes a result of `dtype`: as f32 if that is a half and any is weak.
  [[nodiscard]] Tensor operand(const Tensor& tensor, DType dtype) const {
    return convert(tensor, has_weak_ ? working_type(dtype) : dtype);
  }

 private:
  DType of_others_ = bool_;
  DType of_weak_floats_ = bool_;
  bool has_weak_ = false;
};
/// How often a weak f64 has given way to f32 on this thread.
std::uint64_t weak_narrowings();

/// The same for `operands`. A number counts only where its kind (bool, integer, float, complex) is above that
/// of every tensor.
DType common_type(Operands operands);

/// The type that `operands` are brought to for a result of `dtype`: f32 for a half that might round a number
/// or a weak tensor.
DType computing_type(DType dtype, Operands operands);
/// `operand` as `dtype`, in which it meets `other`.
Tensor meet(const Operand& operand, const Operand& other, DType dtype);

/// For two tensors that must have one type: converts a weak float to the type of the other, if that is a
/// float.
void match_types(Tensor& a, Tensor& b);

/// Whether no op is being served, so that a type which is passed now is the user's choice. Those that an op
/// passes to another only follow its operands, and leave them weak.
inline bool is_users_call() { return ir::CallSite::name().empty(); }

/// Records `op` on two operands that are brought to `dtype`.
Tensor record_binary(ir::Op op, const Operand& a, const Operand& b, DType dtype);
/// Serves the user's call `name` with `op` on two operands in their common type.
Tensor binary(std::string_view name, ir::Op op, const Operand& a, const Operand& b);
/// Serves the user's call `name` with one op on the reals.
Tensor float_function(std::string_view name, TensorRef x, ir::Op op);
/// The same for two operands.
Tensor float_function(std::string_view name, const Operand& a, const Operand& b, ir::Op op);
/// Serves the user's call `name` with several, which `formula` records in the working type.
Tensor float_function(std::string_view name, TensorRef x, Tensor (*formula)(const Tensor&));

}  // namespace weft::lazy
