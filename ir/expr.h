#pragma once

#include <functional>
#include <limits>

#include "ir/builder.h"
#include "ir/views.h"

// Expansions and derivatives are written as formulas. An empty Expr is a tangent that is known to be zero,
// and passes through the linear ops without adding a node, so one formula serves whichever operands vary.
namespace weft::ir::formula {

/// Axes, ascending, or an order of them.
using AxisList = std::vector<std::int64_t>;

/// The lists end to end.
template <class T, class... More>
std::vector<T> joined(std::vector<T> first, const More&... more) {
  (first.insert(first.end(), more.begin(), more.end()), ...);
  return first;
}

/// `count` items from `first` on, or all of them.
template <class T>
std::vector<T> part(const std::vector<T>& items, std::ptrdiff_t first,
                    std::optional<std::ptrdiff_t> count = {}) {
  return {items.begin() + first, count ? items.begin() + first + *count : items.end()};
}

/// A value in a graph that is being built, or nothing.
class Expr {
 public:
  /// Nothing.
  Expr() = default;
  /// `builder` must outlive it.
  Expr(Builder& builder, Value value) : builder_(&builder), value_(value) {}

  explicit operator bool() const { return builder_ != nullptr; }  ///< Whether it is a value.
  [[nodiscard]] Builder& builder() const { return *builder_; }    ///< The builder of its graph.
  [[nodiscard]] Value value() const { return value_; }            ///< The value.

  [[nodiscard]] Type type() const { return builder_->type(value_); }                  ///< Its type.
  [[nodiscard]] Shape shape() const { return type().shape; }                          ///< Its shape.
  [[nodiscard]] DType dtype() const { return builder_->graph().type(value_).dtype; }  ///< Its dtype.
  [[nodiscard]] int rank() const { return builder_->graph().type(value_).rank(); }    ///< Its rank.
  /// The node that makes it, or null for a parameter. Adding to the graph invalidates it.
  [[nodiscard]] const Node* producer() const { return builder_->graph().producer(value_); }
  /// The length of an axis. A negative one counts from the end.
  [[nodiscard]] Size extent(std::int64_t axis) const { return shape()[axis < 0 ? axis + rank() : axis]; }

  /// `number` in its dtype, in every element of `shape`.
  [[nodiscard]] Expr filled(double number, const Shape& shape = {}) const;
  /// Zeros of its type.
  [[nodiscard]] Expr zeros() const { return filled(0, shape()); }
  /// `size` as an integer of rank 0, in the same graph.
  [[nodiscard]] Expr integer(const Size& size, DType dtype = i64) const;
  /// 0, 1, 2, ... along `axis` of `rank` axes, in the same graph.
  [[nodiscard]] Expr positions(const Size& count, int axis = 0, int rank = 1, DType dtype = i64) const;

 private:
  Builder* builder_ = nullptr;
  Value value_;
};
/// A list of them.
using Exprs = std::vector<Expr>;

inline constexpr double infinity = std::numeric_limits<double>::infinity();       ///< For formulas.
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();  ///< Likewise.

/// An operand of a formula: an Expr, or a number that takes the dtype of the other operand.
struct Arg {
  Expr expr;                     ///< Unless it is a number.
  std::optional<double> number;  ///< If it is one.

  Arg(Expr value) : expr(value) {}      ///< From an Expr.
  Arg(double value) : number(value) {}  ///< From a number.
  /// Whether it is an empty Expr.
  [[nodiscard]] bool is_nothing() const { return !expr && !number; }
};

/// Adds nodes on the parameters of a region, and returns its results.
using RegionBody = std::function<Exprs(const Exprs&)>;
/// The region that `body` makes from parameters of `types`, for what `outer` is adding.
Graph make_region(const Builder& outer, const std::vector<Type>& types, const RegionBody& body);
/// Adds an Op::cond on the first of `operands`. Each branch takes them all, and `yes` is built first.
Exprs add_cond(const Exprs& operands, const RegionBody& yes, const RegionBody& no);
/// Adds an Op::scan of `body`, on at least one operand.
Exprs add_scan(const LoopLayout& layout, const Size& steps, const Exprs& operands, const RegionBody& body);

/// The values of `exprs`, none of which is empty.
Values values_of(const Exprs& exprs);
/// `values` as Exprs.
Exprs exprs_of(Builder& builder, const Values& values);
/// A new parameter for each of `types`.
Exprs add_parameters(Builder& builder, const std::vector<Type>& types);
/// Adds a node with any number of results.
Exprs add_node(Builder& builder, Operation operation, const Exprs& operands);
/// Adds a node with one result. If an operand is empty it adds none, and so is the result.
Expr op(Operation operation, const Exprs& operands);
/// The same for an op without attributes.
inline Expr op(Op name, const Exprs& operands) { return op(Operation{.op = name}, operands); }
/// Zeros of `type`.
inline Expr zeros(Builder& builder, const Type& type) {
  return add_node(builder, make_full(Literal::from_int(0, type.dtype), type.shape), {}).front();
}
/// `x`, or zeros like `primal` if it is empty.
inline Expr or_zeros(Expr x, Expr primal) { return x ? x : primal.zeros(); }

Expr operator-(Expr x);                                                    ///< The negation.
Expr operator+(const Arg& a, const Arg& b);                                ///< The sum.
Expr operator-(const Arg& a, const Arg& b);                                ///< The difference.
Expr operator*(const Arg& a, const Arg& b);                                ///< The product.
Expr operator/(const Arg& a, const Arg& b);                                ///< The quotient.
Expr less(const Arg& a, const Arg& b);                                     ///< a < b.
Expr equal(const Arg& a, const Arg& b);                                    ///< a == b.
Expr less_equal(const Arg& a, const Arg& b);                               ///< a <= b.
Expr minimum(const Arg& a, const Arg& b);                                  ///< Op::minimum.
Expr maximum(const Arg& a, const Arg& b);                                  ///< Op::maximum.
inline Expr operator&(Expr a, Expr b) { return op(Op::bit_and, {a, b}); }  ///< Op::bit_and.
inline Expr operator|(Expr a, Expr b) { return op(Op::bit_or, {a, b}); }   ///< Op::bit_or.
inline Expr operator~(Expr x) { return op(Op::bit_not, {x}); }             ///< Op::bit_not.
inline Expr abs(Expr x) { return op(Op::abs, {x}); }                       ///< Op::abs.
inline Expr sqrt(Expr x) { return op(Op::sqrt, {x}); }                     ///< Op::sqrt.
inline Expr exp(Expr x) { return op(Op::exp, {x}); }                       ///< Op::exp.
inline Expr log(Expr x) { return op(Op::log, {x}); }                       ///< Op::log.
Expr is_nan(Expr x);                                                       ///< x != x.
Expr is_finite(Expr x);                                                    ///< Neither infinite nor NaN.
Expr where(Expr condition, const Arg& yes, const Arg& no);                 ///< One of the two is no number.

Expr real(Expr x);         ///< The real part. It adds nothing for a real `x`.
Expr imag(Expr x);         ///< The imaginary part, which for a real `x` is zeros.
Expr conj(Expr x);         ///< The conjugate. It adds nothing for a real `x`.
Expr squared_abs(Expr x);  ///< real(x * conj(x)).
/// The complex number with these parts, which broadcast. Either may be empty.
Expr make_complex(Expr real_part, Expr imaginary_part);
/// The same bits as `dtype`, which is as wide. Or else a complex `x` as its real type with a last axis of 2,
/// or the reverse, and then it has derivatives and copies nothing.
Expr bitcast(Expr x, DType dtype);

Expr cast(Expr x, DType dtype);                  ///< Adds nothing if it has that dtype.
Expr widened(Expr x);                            ///< f16 and bf16 as f32.
Expr reshape(Expr x, Shape shape);               ///< Adds nothing if it has that shape.
Expr broadcast(Expr x, Shape shape);             ///< Likewise.
Expr transpose(Expr x, AxisList order);          ///< For each new axis, the old one.
Expr move_axis(Expr x, int from, int to);        ///< Keeps the others in order.
Expr matrix_transpose(Expr x);                   ///< Swaps the last two axes.
Expr unsqueeze(Expr x, const AxisList& axes);    ///< With length 1 at these axes of the result.
Expr with_rank(Expr x, int rank);                ///< With axes of length 1 in front.
Expr sum(Expr x, const AxisList& axes);          ///< Removes the axes.
Expr sum_keeping(Expr x, const AxisList& axes);  ///< Leaves them with length 1.
inline Expr matmul(Expr a, Expr b) { return op(Op::matmul, {a, b}); }  ///< Op::matmul.
/// `x` reduced over `axes`, which stay with length 1.
Expr reduce_keeping(Op reduction, Expr x, const AxisList& axes);
/// `x` back to front along `axis`.
inline Expr reversed(Expr x, int axis) { return op(make_reversal(axis), {x}); }
/// `x` with the axes from `first` to `last` as one.
Expr merge_axes(Expr x, int first, int last);
/// `x` with an axis cut in two, the first of length `outer` and the second of length `inner`.
Expr split_axis(Expr x, int axis, const Size& outer, const Size& inner);
/// The same, for so many `groups` of equal length.
Expr split_groups(Expr x, int axis, std::int64_t groups);
/// `length` elements from `start` on.
Expr slice(Expr x, int axis, const Size& start, const Size& length);
/// The pieces end to end.
Expr concatenate(const Exprs& pieces, int axis);
/// `x` between zeros.
Expr pad(Expr x, int axis, const Size& before, const Size& after);
/// The operands (self, indices..., updates) of a scatter from `axis` on, as those of one along a single axis.
/// Each index is still checked against its own axis. Only reshapes touch self and the updates.
Exprs on_one_axis(int axis, const Exprs& operands);
/// The elements of `x` at the positions `index` along `axis`.
inline Expr taken(Expr x, int axis, Expr index) {
  return op({.op = Op::gather, .ints = {axis, 0}}, {x, index});
}
/// `into` with each of `updates` added at its index.
Expr scatter_add(Expr into, int axis, Expr index, Expr updates);
/// The elements of `table` that a scatter of updates with the shape `updates` reaches.
Expr reached_by(Expr table, int axis, Expr index, const Shape& updates);

/// Whether an axis of length `from` was stretched to `to`. A constant 1 counts even if `to` is 1 for now, so
/// that the graph serves every size.
bool is_stretched(const Size& from, const Size& to, Guards& guards);
/// `x` summed over the axes along which `shape` broadcasts to it.
Expr sum_to(Expr x, const Shape& shape);
/// sum_to(matmul(a, b), shape). Batch axes that are summed join the inner one, so no batch is ever stored.
/// `multiply` then takes the product.
Expr matmul_summed_to(Expr a, Expr b, const Shape& shape, Expr (*multiply)(Expr, Expr) = matmul);

}  // namespace weft::ir::formula

namespace weft::ir::autodiff {
using namespace formula;
}
