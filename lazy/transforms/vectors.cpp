#include "lazy/transforms/vectors.h"

#include <weft/complex.h>
#include <weft/control.h>
#include <weft/create.h>
#include <weft/elementwise.h>
#include <weft/linalg.h>
#include <weft/move.h>
#include <weft/reduce.h>
#include <weft/vmap.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "lazy/ops/views.h"

namespace weft::lazy {
namespace {

using VectorMap = std::function<Tensor(const Tensor&)>;

// Up to here the matrix unrolls, and a batch of systems runs in lanes.
constexpr std::int64_t most_dense_unknowns = 16;
// GMRES needs no restart, and so cannot stall, while its basis holds as many vectors as there are unknowns.
constexpr std::int64_t basis_elements = 1 << 20;
constexpr std::int64_t least_basis_vectors = 20;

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

// GMRES in the form that keeps an orthonormal basis of the images, and their preimages beside it. Each step
// then minimises the residual by one projection, with no Hessenberg matrix. A step searches along the
// residual while that falls, and along the last image otherwise, which keeps the preimages independent.
class Gmres {
 public:
  Gmres(const VectorMap& map, const Tensor& b)
      : map_(map),
        unknowns_(b.shape(0)),
        dtype_(b.dtype()),
        epsilon_(dtype_ == f64 ? std::numeric_limits<double>::epsilon()
                               : std::numeric_limits<float>::epsilon()) {}

  // Each cycle starts from the true residual, and so also refines the one before. They end when one gains
  // nothing.
  [[nodiscard]] Tensor solve(const Tensor& right) const {
    const Tensor largest = max(pad(abs(right), 0, 0, 1));
    const Tensor scale = where(largest > 0, largest, 1);
    const Tensor b = right / scale;
    const Tensor initial = length_of(b);
    const Tensor goal = initial * (4 * epsilon_);
    struct Progress {
      Tensor x, residual, length, gains;
    };
    const Progress last =
        while_loop([&](const Progress& now) { return now.gains & (now.length > goal); },
                   [&](const Progress& now) {
                     const Tensor x = now.x + cycle(now.residual, now.length, goal);
                     const Tensor residual = b - map_(x);
                     const Tensor length = length_of(residual);
                     const Tensor is_better = length < now.length;
                     return Progress{where(is_better, x, now.x), residual,
                                     where(is_better, length, now.length), length < now.length * 0.99};
                   },
                   Progress{zeros({unknowns_}, dtype_), b, initial, ones({}, bool_)});
    // Rounding leaves a residual of up to the condition times epsilon.
    return where(last.length <= initial * std::cbrt(epsilon_), last.x * scale,
                 std::numeric_limits<double>::quiet_NaN());
  }

 private:
  struct Search {
    Tensor count, x, residual, length, direction, images, preimages;
  };
  struct Projection {
    Tensor count, image, preimage;
  };

  [[nodiscard]] Tensor cycle(const Tensor& residual, const Tensor& length, const Tensor& goal) const {
    const Dim room =
        maximum(1, minimum(unknowns_, maximum(least_basis_vectors, basis_elements / maximum(unknowns_, 1))));
    const Tensor basis = zeros({room, unknowns_}, dtype_);
    const Search start{zeros({}, i64), zeros({unknowns_}, dtype_), residual, length, residual, basis, basis};
    return while_loop([&](const Search& now) { return (now.count < room) & (now.length > goal); },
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
  Dim unknowns_;
  DType dtype_;
  double epsilon_;
};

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
    const Tensor is_it = reshape_to(arange(count, i64) + start == position, type_of(model).shape);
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
  if (!unknowns.is_static() || unknowns > most_dense_unknowns)
    return from_vector(Gmres(on_vector, right).solve(right), b);
  const Tensor matrix = vmap(on_vector, {.out_axes = 1})(eye(unknowns, dtype));
  return from_vector(squeeze(solve(matrix, unsqueeze(right, 1)), 1), b);
}

}  // namespace weft::lazy
