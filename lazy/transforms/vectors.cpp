#include "lazy/transforms/vectors.h"

#include <weft/complex.h>
#include <weft/control.h>
#include <weft/create.h>
#include <weft/elementwise.h>
#include <weft/linalg.h>
#include <weft/move.h>
#include <weft/reduce.h>
#include <weft/scan.h>
#include <weft/type_info.h>
#include <weft/vmap.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>
#include <utility>

#include "lazy/ops/views.h"

namespace weft::lazy {
namespace {

using VectorMap = std::function<Tensor(const Tensor&)>;

// Up to here the matrix unrolls, and a batch of systems runs in lanes.
constexpr std::int64_t most_unrolled_unknowns = 16;
// Up to here the matrix is formed if GMRES is slow. It then takes 128 MiB in f64.
constexpr std::int64_t most_dense_unknowns = 4096;
// GMRES needs no restart, and so cannot stall, while its basis holds as many vectors as there are unknowns.
// But a step costs in proportion to the basis.
constexpr std::int64_t basis_elements = 1 << 20;
constexpr std::int64_t least_basis_vectors = 20;
constexpr std::int64_t most_basis_vectors = 128;
// The steps that GMRES may take where elimination can take over, and where nothing can.
constexpr int steps_before_elimination = 2'000;
constexpr int most_gmres_steps = 50'000;

// The real and imaginary parts of `tensors`, end to end. A map need only be linear over the reals.
Tensor as_vector(const Tensors& tensors, DType dtype) {
  std::vector<Tensor> pieces;
  for (const Tensor& tensor : tensors) {
    pieces.push_back(flatten(ir::is_complex(tensor.dtype()) ? real(tensor) : tensor).to(dtype));
    if (ir::is_complex(tensor.dtype())) pieces.push_back(flatten(imag(tensor)).to(dtype));
  }
  return concatenate(pieces);
}

Tensors from_vector(const Tensor& vector, const Tensors& like) {
  Tensors tensors;
  ir::Size start = 0;
  for (const Tensor& model : like) {
    const auto next_piece = [&] {
      const ir::Size count = type_of(model).elements();
      const Tensor piece = narrow(vector, 0, std::exchange(start, start + count), count);
      return reshape_to(piece, type_of(model).shape).to(ir::real_type(model.dtype()));
    };
    const Tensor first = next_piece();
    tensors.push_back(ir::is_complex(model.dtype()) ? make_complex(first, next_piece()) : first);
  }
  return tensors;
}

Tensor length_of(const Tensor& vector) { return sqrt(sum(vector * vector)); }

// A solution, and the length of its residual.
struct Estimate {
  Tensor x, error;
};

Estimate better_of(const Estimate& known, const Estimate& next) {
  const Tensor is_better = next.error < known.error;
  return {where(is_better, next.x, known.x), where(is_better, next.error, known.error)};
}

// GMRES in the form that keeps an orthonormal basis of the images, and their preimages beside it. Each step
// then minimises the residual by one projection, with no Hessenberg matrix. A step searches along the
// residual while that falls, and along the last image otherwise, which keeps the preimages independent.
class Gmres {
 public:
  Gmres(const VectorMap& map, const Tensor& b)
      : map_(map),
        b_(b),
        unknowns_(b.shape(0)),
        room_(maximum(1, minimum(minimum(unknowns_, most_basis_vectors),
                                 maximum(least_basis_vectors, basis_elements / maximum(unknowns_, 1))))),
        dtype_(b.dtype()),
        epsilon_(finfo(dtype_).eps) {}

  // Each cycle starts from the true residual, and so also refines the one before. They end with one at whose
  // pace the goal would take more than `steps`.
  [[nodiscard]] Estimate solve(const Tensor& steps) const {
    const Tensor initial = length_of(b_);
    const Tensor goal = initial * (4 * epsilon_);
    const Tensor pace = exp(std::log(epsilon_) / steps.to(dtype_) * room_);
    struct Progress {
      Estimate best;
      Tensor residual, gains;
    };
    return while_loop([&](const Progress& now) { return now.gains & (now.best.error > goal); },
                      [&](const Progress& now) {
                        const Tensor x = now.best.x + cycle(now.residual, now.best.error, goal);
                        const Tensor residual = b_ - map_(x);
                        const Tensor length = length_of(residual);
                        return Progress{better_of(now.best, {x, length}), residual,
                                        length < now.best.error * pace};
                      },
                      Progress{{zeros({unknowns_}, dtype_), initial}, b_, ones({}, bool_)})
        .best;
  }

 private:
  struct Search {
    Tensor count, x, residual, length, direction, images, preimages;
  };
  struct Projection {
    Tensor count, image, preimage;
  };

  [[nodiscard]] Tensor cycle(const Tensor& residual, const Tensor& length, const Tensor& goal) const {
    const Tensor basis = zeros({room_, unknowns_}, dtype_);
    const Search start{zeros({}, i64), zeros({unknowns_}, dtype_), residual, length, residual, basis, basis};
    return while_loop([&](const Search& now) { return (now.count < room_) & (now.length > goal); },
                      [&](const Search& now) { return step(now); }, start)
        .x;
  }

  [[nodiscard]] Search step(const Search& now) const {
    const auto project_out = [&](const Projection& rest) {
      const auto row = [&](const Tensor& rows) { return squeeze(dynamic_slice(rows, 0, rest.count, 1), 0); };
      const Tensor share = sum(row(now.images) * rest.image);
      return Projection{rest.count + 1, rest.image - share * row(now.images),
                        rest.preimage - share * row(now.preimages)};
    };
    const Tensor whole = map_(now.direction);
    const Projection rest = while_loop([&](const Projection& left) { return left.count < now.count; },
                                       project_out, Projection{zeros({}, i64), whole, now.direction});
    // If only rounding is left, the space is exhausted. A length of 0 then ends the cycle.
    const Tensor size = length_of(rest.image);
    const Tensor is_new = size > length_of(whole) * (4 * epsilon_);
    const Tensor image = where(is_new, rest.image / size, 0);
    const Tensor preimage = where(is_new, rest.preimage / size, 0);
    const Tensor share = sum(image * now.residual);
    const Tensor residual = now.residual - share * image;
    const Tensor length = where(is_new, length_of(residual), 0);
    return {now.count + 1,
            now.x + share * preimage,
            residual,
            length,
            where(length < now.length * 0.9, residual, image),
            update_slice(now.images, 0, now.count, unsqueeze(image, 0)),
            update_slice(now.preimages, 0, now.count, unsqueeze(preimage, 0))};
  }

  const VectorMap& map_;
  Tensor b_;
  Dim unknowns_;
  Dim room_;
  DType dtype_;
  double epsilon_;
};

// `unknowns` if GMRES restarts and the matrix fits, and otherwise 0. As a formula, it needs no guard.
Dim dense_side(const Dim& unknowns) {
  const Dim inside = minimum(unknowns - most_basis_vectors, most_dense_unknowns + 1 - unknowns);
  return maximum(0, minimum(unknowns, inside * most_dense_unknowns));
}

// The columns come one by one, so that the map's intermediate values are held only once.
Estimate eliminate_columns(const VectorMap& map, const Tensor& b, const Dim& side) {
  const auto leading = [&](const Tensor& vector) { return narrow(vector, 0, 0, side.expression()); };
  const auto column = [&](std::tuple<> none, const Tensor& position) {
    return std::pair{none, leading(map((arange(b.shape(0), i64) == position).to(b.dtype())))};
  };
  const Tensor matrix = matrix_transpose(scan(column, std::tuple(), arange(side, i64)).second);
  const Tensor x = pad(solve(matrix, leading(b)), 0, 0, b.shape(0) - side);
  return {x, length_of(b - map(x))};
}

Tensor solve_large(const VectorMap& map, const Tensor& right) {
  const Tensor largest = max(pad(abs(right), 0, 0, 1));
  const Tensor scale = where(largest > 0, largest, 1);
  const Tensor b = right / scale;
  const double epsilon = finfo(b.dtype()).eps;
  const Dim side = dense_side(b.shape(0));
  const Tensor can_eliminate = full({}, side, i64) > 0;
  Estimate found = Gmres(map, b).solve(where(can_eliminate, steps_before_elimination, most_gmres_steps));
  if (!side.is_static() || side > 0) {
    found = cond(
        can_eliminate & (found.error > length_of(b) * std::pow(epsilon, 0.75)),
        [&] { return better_of(found, eliminate_columns(map, b, side)); }, [&] { return found; });
  }
  // Rounding leaves a residual of up to the condition times epsilon.
  return where(found.error <= length_of(b) * std::cbrt(epsilon), found.x * scale,
               std::numeric_limits<double>::quiet_NaN());
}

}  // namespace

Dim element_total(std::span<const Tensor> tensors) {
  ir::Size total = 0;
  for (const Tensor& tensor : tensors) total = total + type_of(tensor).elements();
  return Dim(total);
}

Tensors basis_vector(std::span<const Tensor> like, const Tensor& position) {
  Tensors tensors;
  Dim start = 0;
  for (const Tensor& model : like) {
    const Dim count(type_of(model).elements());
    const Tensor is_it =
        reshape_to(arange(count, position.dtype()) + start == position, type_of(model).shape);
    const auto number = [&](int value) { return convert_operand(value, model.dtype(), is_weak(model)); };
    tensors.push_back(where(is_it, number(1), number(0)));
    start += count;
  }
  return tensors;
}

Tensors solve_linear(const LinearMap& map, const Tensors& b) {
  const auto is_wide = [](const Tensor& tensor) { return ir::real_type(tensor.dtype()) == f64; };
  const DType dtype = std::ranges::any_of(b, is_wide) ? f64 : f32;
  const VectorMap on_vector = [&, op = ir::CallSite::name(), line = ir::CallSite::line()](const Tensor& u) {
    const ir::CallSite site(op, line);  // vmap pauses the caller's.
    return as_vector(map(from_vector(u, b)), dtype);
  };
  const Tensor right = as_vector(b, dtype);
  const Dim unknowns = right.shape(0);
  if (!unknowns.is_static() || unknowns > most_unrolled_unknowns)
    return from_vector(solve_large(on_vector, right), b);
  const Tensor matrix = vmap(on_vector, {.out_axes = 1})(eye(unknowns, dtype));
  return from_vector(squeeze(solve(matrix, unsqueeze(right, 1)), 1), b);
}

}  // namespace weft::lazy
