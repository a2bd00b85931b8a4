#pragma once

#include <weft/tensor.h>

#include <initializer_list>
#include <span>

#include "ir/diagnostics.h"
#include "ir/graph.h"
#include "ir/size/guards.h"
#include "ir/weak.h"
#include "jit/target/backend.h"

// All that an op needs in order to record itself. Errors blame the current ir::CallSite, which every public
// function opens first.
namespace weft::lazy {

struct TwinFunction;

/// The most axes that a tensor may have. More are a LimitError.
inline constexpr int max_rank = 32;

/// Throws that error if `type` has more.
void check_rank(const ir::Type& type);

/// The operands or the results of one operation.
using Tensors = detail::SmallVector<Tensor, 4>;

/// Applies an operation that ir::infer_single takes. Checks the operands (empty, escaped from a body, on
/// different devices), infers the type under guards() and notes the user's line. Takes no lock.
Tensor record(ir::Operation operation, std::span<const Tensor> operands);
/// The same, for operands in braces.
Tensor record(ir::Operation&& operation, std::initializer_list<Tensor> operands = {});
/// The same, for an op on two operands that has no attributes. It copies neither handle on the way.
Tensor record(ir::Op op, const Tensor& a, const Tensor& b);
/// A constant of rank 0. A float may have more digits than its dtype, which its twin then keeps.
Tensor record(ir::Literal number, bool is_weak = false);
/// Applies an operation with regions, which has any number of results.
Tensors record_all(ir::Operation operation, std::span<const Tensor> operands);
/// What the caller of a function knows about its results.
struct WeakResults {
  ir::Weaknesses flags{};                       ///< Empty if none is weak.
  std::shared_ptr<const TwinFunction> twins{};  ///< Null unless one is a weak float.
};
/// Applies an Op::call, which uses up `operands`. Outside a body it reads live operands in place, and so runs
/// at once unless it is `to_be_bound`.
Tensors record_call(ir::Operation&& call, Tensors& operands, const WeakResults& weak = {},
                    bool to_be_bound = false);
/// `tensor` as the input of a later graph, in which it has `type` and lies on `backend`; null for wherever
/// it was computed. `type` differs from the tensor's in the form of its sizes at most.
Tensor record_boundary(const Tensor& tensor, ir::Type type, jit::Backend* backend);

/// The type of `tensor`, which lives as long as it does. An empty tensor is a ValueError.
const ir::Type& type_of(const Tensor& tensor);
/// Answers questions about sizes: the guards of the jit trace open on this thread, else ones that keep
/// nothing.
ir::Guards& guards();

/// `shape` as the graph holds it.
ir::Shape to_ir(const Shape& shape);
/// `shape` as the user sees it.
Shape to_public(std::span<const ir::Size> shape);
/// `axis` counted from 0. Outside [-rank, rank) it is a ShapeError.
int normalize_axis(Axis axis, int rank);

/// A tensor's dtype, or the one that a number keeps where no tensor gives it another.
DType dtype_of(const Operand& operand);
/// The value of a number, in its own dtype; nothing for a tensor, or if it is symbolic.
std::optional<ir::Literal> literal_of(const Operand& operand);
/// Whether `operand` is a number or a weak tensor.
bool is_weak(const Operand& operand);
/// `operand` as a tensor of `dtype`: a tensor cast if need be, and a number as a rank-0 Op::full. It is weak
/// if that is asked for and `dtype` is no half. An integer that does not fit an integer dtype is a
/// ValueError.
Tensor convert_operand(const Operand& operand, DType dtype, bool is_weak);
/// The same for an op whose operands meet in `dtype`. What is weak is computed in that type.
Tensor materialize(const Operand& operand, DType dtype);
/// `tensor` as `dtype` if it is a weak float and that is a float too; otherwise as it is.
Tensor adopt_type(const Tensor& tensor, DType dtype);
/// `operand`, converted likewise, in every element of `shape`. A number needs no broadcast for that.
Tensor fill(const Operand& operand, DType dtype, const ir::Shape& shape, bool is_weak = true);

/// An evaluated tensor on the default device, from host memory that holds a dense `type`.
Tensor from_host(const jit::Buffer& host, ir::Type type);
/// Evaluates `tensor` and gives its elements, dense and row-major, in host memory.
jit::Buffer host_buffer(const Tensor& tensor);

}  // namespace weft::lazy
