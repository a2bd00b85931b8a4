// The transposes of the linear ops, which are all that reverse mode needs besides the tangent rules.
#include <algorithm>

#include "ir/convolutions.h"
#include "ir/diagnostics.h"
#include "ir/fft.h"
#include "ir/size/swelling.h"
#include "ir/transforms/cotangents.h"
#include "ir/transforms/tangents.h"

namespace weft::ir::autodiff {
namespace {

// `x` with step - 1 zeros after each element.
Expr spaced(Expr x, int axis, std::int64_t step) {
  return step == 1 ? x : merge_axes(pad(unsqueeze(x, {axis + 1}), axis + 1, 0, step - 1), axis, axis + 1);
}

// One linear node, with the cotangent of its result.
class Transposition {
 public:
  Transposition(const Operation& operation, const Exprs& operands, const std::vector<bool>& linear,
                Expr cotangent, Cotangents& sums)
      : operation_(operation), x_(operands), linear_(linear), dy_(cotangent), sums_(sums) {}

  void run() {
    if (keeps_sparse()) return;
    switch (operation_.op) {
      case Op::add:
      case Op::sub:
        pass(0, dy_);
        return pass(1, operation_.op == Op::add ? dy_ : -dy_);
      case Op::mul:
        return linear_[0] ? pass(0, dy_ * x_[1]) : pass(1, dy_ * x_[0]);
      case Op::div:
        return pass(0, dy_ / x_[1]);
      case Op::where:
        pass(1, where(x_[0], dy_, 0));
        return pass(2, where(x_[0], 0, dy_));
      case Op::cast:
        return pass(0, cast(is_complex(x_[0].dtype()) ? dy_ : real(dy_), x_[0].dtype()));
      // A cotangent c pairs with a tangent t as real(c * t), as in JAX. So no product conjugates.
      case Op::real:
        return pass(0, make_complex(dy_, {}));
      case Op::imag:
        return pass(0, make_complex({}, -dy_));
      case Op::make_complex:
        pass(0, real(dy_));
        return pass(1, -imag(dy_));
      case Op::reshape:
        return pass(0, reshape(dy_, x_[0].shape()));
      case Op::broadcast_to:
        return pass(0, dy_);
      case Op::transpose:
        return of_transpose();
      case Op::slice:
        return of_slice();
      case Op::window:
        return of_window();
      case Op::dynamic_slice:
        return of_dynamic_slice();
      case Op::update_slice:
        return of_update_slice();
      case Op::concatenate:
        return of_concatenate();
      case Op::gather:
        return of_gather();
      case Op::scatter:  // A tangent is overwritten only with zeros.
        return pass(0, op(operation_, joined(Exprs{dy_}, part(x_, 1))));
      case Op::scatter_reduce:
        return of_scatter_sum();
      case Op::reduce_sum:
        return pass(0, broadcast(unsqueeze(dy_, operation_.axes()), x_[0].shape()));
      case Op::matmul:
        return linear_[0] ? pass(0, matmul_summed_to(dy_, matrix_transpose(x_[1]), x_[0].shape()))
                          : pass(1, of_right_factor());
      case Op::expm_frechet:
        return pass(1, op(operation_, {matrix_transpose(x_[0]), dy_}));
      case Op::fft:
        return pass(0, transposed_fft(operation_, dy_));
      case Op::conv:
        return linear_[0] ? of_images() : of_filters();
      case Op::solve:
      case Op::solve_triangular:
      case Op::tridiagonal_solve:
        return of_solve();
      default:
        if (info(operation_.op).trait == Trait::involution) return pass(0, op(operation_, {dy_}));
        ensure(info(operation_.op).kind == OpKind::view, "a tangent went through an op that is not linear");
        return of_view();
    }
  }

 private:
  [[nodiscard]] int axis() const { return operation_.axis(); }

  void pass(std::size_t operand, Expr term) {
    if (linear_[operand]) sums_.add(x_[operand], term);
  }

  // The starts or indices of a move that also takes updates.
  [[nodiscard]] Exprs places() const { return part(x_, 1, std::ssize(x_) - 2); }

  // Adds `updates` to the cotangent of operand 0, at an index for each axis from axis() on. The axes along
  // which that operand was broadcast join those, so it is never stored at that size.
  void add_at(const Exprs& indices, Expr updates) {
    const Exprs flat = on_one_axis(axis(), joined(Exprs{x_[0]}, indices, Exprs{updates}));
    const Expr table = flat[0];
    AxisList order;
    AxisList stretched;
    Shape narrowed;
    int along = 0;
    for (int other = 0; other < table.rank(); ++other) {
      if (other == axis()) along = static_cast<int>(order.size());
      const bool joins =
          other != axis() && is_stretched(table.extent(other), flat[2].extent(other), dy_.builder().guards());
      (joins ? stretched : order).push_back(other);
      if (!joins) narrowed.push_back(table.extent(other));
    }
    order.insert(order.begin() + along + 1, stretched.begin(), stretched.end());
    const auto merged = [&](Expr x) {
      return merge_axes(transpose(x, order), along, along + static_cast<int>(stretched.size()));
    };
    pass(0, reshape(scatter_add(table.filled(0, narrowed), along, merged(flat[1]), merged(flat[2])),
                    x_[0].shape()));
  }

  // A matrix far larger than the other two, as attention's weights and their cotangent are, can be made a
  // block at a time. For that it must be on the left, and no batch axis may be joined with its rows.
  [[nodiscard]] Expr of_right_factor() const {
    const auto is_large = [&](Expr x, const Size& width) {
      return x_[1].rank() == dy_.rank() &&
             is_worth_recomputing(x.type().elements(),
                                  std::min(swelling(x.extent(-2), width), swelling(x.extent(-1), width)));
    };
    const bool weighs = is_large(x_[0], dy_.extent(-1));
    // With symbols both may seem large, and the degrees decide. Three different symbols could be either
    // product. Keys come with their last axis moved, which splitting the heads of values does not do.
    const int lead = degree(dy_.extent(-1)) - degree(x_[0].extent(-1));
    const Node& maker = *x_[1].producer();
    const bool is_turned = maker.op() == Op::transpose && maker.operation.order().back() != x_[1].rank() - 1;
    if (is_large(dy_, x_[0].extent(-1)) && (!weighs || lead > 0 || (lead == 0 && is_turned)))
      return matrix_transpose(matmul(matrix_transpose(dy_), x_[0]));
    return weighs ? matmul(matrix_transpose(x_[0]), dy_)
                  : matmul_summed_to(matrix_transpose(x_[0]), dy_, x_[1].shape());
  }

  // A few elements that are looked up through a view, as in x[{i, 3}], are added straight to where they lie.
  bool keeps_sparse() {
    constexpr double most_sparse_share = 1.0 / 16;
    if (operation_.op != Op::slice && operation_.op != Op::transpose && operation_.op != Op::flip)
      return false;
    Builder& builder = dy_.builder();
    const std::vector<Node> terms = sparse_terms(builder.graph(), dy_.value()).value_or(std::vector<Node>());
    Size count = 0;
    for (const Node& term : terms) count = count + builder.type(term.operands.back()).elements();
    if (terms.empty() || asymptotic(count) > most_sparse_share * asymptotic(dy_.type().elements()))
      return false;
    const Size all = x_[0].type().elements();
    const Expr shown = op(operation_, {reshape(dy_.positions(all), x_[0].shape())});
    for (const Node& term : terms) {
      const Expr updates{builder, term.operands.back()};
      const Expr places = reached_by(reshape(shown, builder.type(term.result()).shape), term.operation.axis(),
                                     {builder, term.operands[1]}, updates.shape());
      const Shape flat{updates.type().elements()};
      pass(0, reshape(scatter_add(dy_.filled(0, {all}), 0, reshape(places, flat), reshape(updates, flat)),
                      x_[0].shape()));
    }
    return true;
  }

  void of_transpose() {
    AxisList back(dy_.rank());
    for (int i = 0; i < std::ssize(back); ++i) back[operation_.order()[i]] = i;
    pass(0, transpose(dy_, std::move(back)));
  }

  void of_slice() {
    const Size& start = operation_.start();
    const Size room = x_[0].extent(axis()) - start;
    Guards& guards = dy_.builder().guards();
    if (!guards.at_most(0, start) || !guards.at_most(0, room))
      return;  // Only an empty slice may lie outside.
    const std::int64_t step = operation_.step();
    const Expr piece = spaced(dy_, axis(), step);
    sums_.add_part(x_[0], axis(), start,
                   step == 1 ? piece : slice(piece, axis(), 0, min(piece.extent(axis()), room)));
  }

  // Applied to the positions of its operand's elements, a view says where each cotangent belongs.
  void of_view() {
    const Expr x = x_[0];
    const int first = operation_.has(Attr::axis) ? axis() : 0;
    const int after = operation_.has(Attr::axis) ? x.rank() - first - 1 : 0;
    const auto merged = [&](const Shape& shape) {
      const auto last = std::ssize(shape) - after;
      return joined(part(shape, 0, first), Shape{product(part(shape, first, last - first))},
                    part(shape, last));
    };
    const Shape moved =
        joined(Shape(first, 1), part(x.shape(), first, x.rank() - first - after), Shape(after, 1));
    const Expr index = op(operation_, {reshape(x.positions(product(moved)), moved)});
    const Expr sums = scatter_add(x.filled(0, merged(x.shape())), first,
                                  reshape(index, merged(index.shape())), reshape(dy_, merged(dy_.shape())));
    pass(0, reshape(sums, x.shape()));
  }

  // Windows that lie end to end need no scatter.
  void of_window() {
    if (operation_.length() != operation_.stride() || operation_.dilation() != 1) return of_view();
    sums_.add_part(x_[0], axis(), 0, merge_axes(dy_, axis(), axis() + 1));
  }

  void of_concatenate() {
    Size start = 0;
    for (std::size_t i = 0; i < x_.size(); ++i) {
      const Size length = x_[i].extent(axis());
      if (linear_[i]) pass(i, slice(dy_, axis(), start, length));
      start = start + length;
    }
  }

  void of_dynamic_slice() {
    Exprs indices = part(x_, 1);
    for (int along = axis(); Expr & index : indices) {
      index = index + dy_.positions(dy_.extent(along), along, dy_.rank());
      ++along;
    }
    add_at(indices, dy_);
  }

  void of_update_slice() {
    pass(0, op(operation_, joined(Exprs{dy_}, places(), Exprs{x_.back().zeros()})));
    const Shape lengths = part(x_.back().shape(), axis(), std::ssize(x_) - 2);
    pass(x_.size() - 1,
         op({.op = Op::dynamic_slice, .ints = {axis()}, .sizes = lengths}, joined(Exprs{dy_}, places())));
  }

  void of_gather() {
    Exprs indices = part(x_, 1);
    for (int along = axis(); Expr & index : indices) {
      if (operation_.from_end())
        index = where(less(index, 0), index + index.integer(x_[0].extent(along)), index);
      ++along;
    }
    add_at(indices, dy_);
  }

  void of_scatter_sum() {
    pass(0, dy_);
    const Exprs flat = on_one_axis(axis(), joined(Exprs{dy_}, part(x_, 1)));
    pass(x_.size() - 1, reshape(reached_by(flat[0], axis(), flat[1], flat[2].shape()), x_.back().shape()));
  }

  void of_images() {
    const auto [slides, groups] = ConvLayout::of(operation_);
    constexpr std::int64_t most_channels_with_zero_taps = 4;
    // Too few channels to fill a register run faster as one convolution, for which each phase has as many
    // taps.
    Expr filters = x_[1];
    for (int i = 0; i < 2 && provably_at_most(filters.extent(1), most_channels_with_zero_taps); ++i) {
      if (slides[i].dilation == 1 && !provably_at_most(filters.extent(2 + i), slides[i].stride))
        filters = pad(filters, 2 + i, 0, floor_mod(-filters.extent(2 + i), slides[i].stride));
    }
    pass(0, convolve_transposed(dy_, filters, {slides[0], slides[1]}, groups, part(x_[0].shape(), 2)));
  }

  // A convolution in which the batch and the channels, and the stride and the dilation, change roles.
  void of_filters() {
    ConvLayout layout = ConvLayout::of(operation_);
    Expr images = x_[0];
    for (const int along : {2, 3}) {
      Slide& slide = layout.slides[along - 2];
      // The last few pixels, which no window reaches, would give further taps.
      const Size reached = (dy_.extent(along) - 1) * slide.stride + slide.span(x_[1].extent(along));
      if (reached != images.extent(along) + 2 * slide.padding) {
        images = slice(pad(images, along, slide.padding, slide.padding), along, 0, reached);
        slide.padding = 0;
      }
      std::swap(slide.stride, slide.dilation);
    }
    images = merge_axes(transpose(split_groups(images, 1, layout.groups), {2, 1, 0, 3, 4}), 1, 2);
    const Expr filters = op(layout.operation(), {images, move_axis(dy_, 1, 0)});
    pass(1, reshape(move_axis(filters, 1, 0), x_[1].shape()));
  }

  void of_solve() {
    Operation turned = operation_;
    if (turned.op == Op::solve_triangular) turned.set(Attr::lower, turned.lower() ? 0 : 1);
    pass(1, op(std::move(turned), {transposed_system(operation_.op, x_[0]), dy_}));
  }

  const Operation& operation_;
  const Exprs& x_;
  const std::vector<bool>& linear_;
  Expr dy_;
  Cotangents& sums_;
};

}  // namespace

void transpose_node(const Operation& operation, const Exprs& operands, const std::vector<bool>& linear,
                    Expr cotangent, Cotangents& sums) {
  Transposition(operation, operands, linear, cotangent, sums).run();
}

}  // namespace weft::ir::autodiff
