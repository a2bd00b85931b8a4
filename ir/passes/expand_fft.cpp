// The Fourier transform in ordinary ops, for GPUs and for short signals in loops. A short constant length is
// straight-line code, which runs in lanes across a batch. Any other constant has a sum for each of its
// factors. A symbolic one is a loop over factors of 2. Where those do not fit, Bluestein's algorithm makes
// the transform a convolution of a length that does. All go forward, along the last axis.
#include <bit>
#include <cmath>
#include <numbers>

#include "ir/fft.h"
#include "ir/passes/expansions.h"

namespace weft::ir::formula {
// A namespace of its own, since its names are short.
namespace fourier {
namespace {

using RealSide = FftLayout::RealSide;

// A sum for a larger prime would cost more than a convolution.
constexpr std::int64_t largest_summed_factor = 31;
// Smaller factors share a sum up to this product, which saves passes over memory.
constexpr std::int64_t most_merged_factors = 8;

int last(Expr x) { return x.rank() - 1; }

// ---- Straight-line code ----

// One element of each signal. A part that is known to be 0 is empty.
struct Element {
  Expr re, im;

  Element operator+(const Element& b) const { return {re + b.re, im + b.im}; }
  Element operator-(const Element& b) const { return {re - b.re, im - b.im}; }
  Element operator*(double factor) const { return {re * factor, im * factor}; }
  [[nodiscard]] Element times_minus_i() const { return {im, -re}; }
};
using Elements = std::vector<Element>;

long double angle(std::int64_t power, std::int64_t order) {
  return 2 * std::numbers::pi_v<long double> * static_cast<long double>(power % order) /
         static_cast<long double>(order);
}
double cosine(std::int64_t power, std::int64_t order) {
  return static_cast<double>(std::cos(angle(power, order)));
}
double sine(std::int64_t power, std::int64_t order) {
  return static_cast<double>(std::sin(angle(power, order)));
}

Element twiddled(Element x, std::int64_t power, std::int64_t order) {
  if (4 * power % order != 0) return x * cosine(power, order) + x.times_minus_i() * sine(power, order);
  for (std::int64_t quarter = 0; quarter < 4 * power / order; ++quarter) x = x.times_minus_i();
  return x;
}

// Opposite legs have conjugate roots, so their sum meets only cosines and their difference only sines.
Elements butterfly(const Elements& legs) {
  const std::int64_t prime = std::ssize(legs);
  if (prime == 2) return {legs[0] + legs[1], legs[0] - legs[1]};
  Elements results(prime, legs[0]);
  for (std::int64_t k = 1; 2 * k < prime; ++k) {
    Element cosines = legs[0];
    Element sines;
    for (std::int64_t j = 1; 2 * j < prime; ++j) {
      cosines = cosines + (legs[j] + legs[prime - j]) * cosine(j * k, prime);
      sines = sines + (legs[j] - legs[prime - j]) * sine(j * k, prime);
    }
    results[0] = results[0] + (legs[k] + legs[prime - k]);
    results[k] = cosines + sines.times_minus_i();
    results[prime - k] = cosines - sines.times_minus_i();
  }
  return results;
}

Elements unrolled(const Elements& x) {
  const std::int64_t length = std::ssize(x);
  if (length == 1) return x;
  std::int64_t prime = 2;
  while (length % prime != 0) ++prime;
  std::vector<Elements> parts(prime);
  for (std::int64_t i = 0; i < length; ++i) parts[i % prime].push_back(x[i]);
  for (Elements& each : parts) each = unrolled(each);
  Elements results(length);
  for (std::int64_t k = 0; k < length / prime; ++k) {
    Elements legs;
    for (std::int64_t j = 0; j < prime; ++j) legs.push_back(twiddled(parts[j][k], j * k, length));
    legs = butterfly(legs);
    for (std::int64_t j = 0; j < prime; ++j) results[j * length / prime + k] = legs[j];
  }
  return results;
}

// Parts that are 0, and results that are not wanted, cost nothing.
Expr transform_unrolled(Expr x, const FftLayout& layout) {
  const std::int64_t length = layout.length.constant();
  const bool to_real = layout.real_side == RealSide::result;
  const auto conjugated = [&](Element z) { return Element{z.re, layout.backward ? -z.im : z.im}; };
  Elements signal(length);
  for (std::int64_t i = 0; i < layout.operand_extent().constant(); ++i) {
    const Expr z = slice(x, layout.axis, i, 1);
    const bool is_real = layout.real_side == RealSide::operand || (to_real && 2 * i % length == 0);
    signal[i] = conjugated({real(z), is_real ? Expr() : imag(z)});
    if (to_real && !is_real) signal[i] = signal[i] * 2;
  }
  Exprs reals;
  Exprs imaginaries;
  for (Element z : part(unrolled(signal), 0, layout.result_extent().constant())) {
    z = conjugated(layout.scale(length) == 1 ? z : z * layout.scale(length));
    reals.push_back(z.re);
    imaginaries.push_back(or_zeros(z.im, z.re));
  }
  const Expr re = concatenate(reals, layout.axis);
  return to_real ? re : make_complex(re, concatenate(imaginaries, layout.axis));
}

// ---- Whole tensors ----

// exp(-2 pi i power / order) for a power in [0, order). Whole quarter turns are taken out in integers, so
// the angle that is rounded is small.
Expr root(Expr power, Expr order, DType dtype) {
  const auto passes = [&](int eighths) { return cast(less(order * eighths, power * 8), i64); };
  const Expr quarters = passes(1) + passes(3) + passes(5) + passes(7);
  const DType part = real_type(dtype);
  const Expr rest = cast(power * 4 - quarters * order, part) / cast(order, part) * (std::numbers::pi / 2);
  const Expr c = op(Op::cos, {rest});
  const Expr s = op(Op::sin, {rest});
  const Expr is_odd = equal(quarters, 1) | equal(quarters, 3);
  const Expr sign = where(equal(quarters, 2) | equal(quarters, 3), c.filled(-1), 1);
  return make_complex(where(is_odd, -s, c) * sign, -where(is_odd, c, s) * sign);
}

// Empty if a prime is too large.
std::vector<std::int64_t> radices(std::int64_t length) {
  std::vector<std::int64_t> found{1};
  for (std::int64_t prime = 2; prime <= largest_summed_factor; ++prime) {
    for (; length % prime == 0; length /= prime) {
      if (found.back() > 1 && found.back() * prime > most_merged_factors) found.push_back(1);
      found.back() *= prime;
    }
  }
  return length == 1 ? found : std::vector<std::int64_t>();
}

// Stockham's order: with `done` points transformed, [k, j] is bin k of every (length / done)th element from
// j.
Expr transform_in_sums(Expr x) {
  const Shape shape = x.shape();
  const Shape batch = part(shape, 0, last(x));
  const std::int64_t length = shape.back().constant();
  std::int64_t done = 1;
  for (const std::int64_t radix : radices(length)) {
    const std::int64_t order = done * radix;
    const Expr bin = x.positions(radix, 0, 4) * static_cast<double>(done) + x.positions(done, 1, 4);
    const Expr power = op(Op::remainder, {bin * x.positions(radix, 2, 4), x.integer(order)});
    const Expr legs = reshape(x, joined(batch, Shape{1, done, radix, length / order}));
    x = reshape(sum(legs * root(power, x.integer(order), x.dtype()), {legs.rank() - 2}), shape);
    done = order;
  }
  return x;
}

// The same order for the first `length` elements, a power of 2. The other results mean nothing.
Expr transform_in_loop(Expr x, Expr length) {
  const Exprs operands{less(1, length), x, length, length};
  std::vector<Type> types;
  for (const Expr operand : operands) types.push_back(operand.type());
  Graph body = make_region(x.builder(), types, [](const Exprs& arguments) {
    const Expr signal = arguments[1];
    const Expr apart = op(Op::shift_right, {arguments[2], signal.integer(1)});
    const Expr mask = arguments[3] - 1;
    const Expr place = signal.positions(signal.extent(-1), last(signal), signal.rank()) & mask;
    const Expr within = place & (apart - 1);
    const Expr first = ((place - within) * 2 & mask) + within;
    const Expr twiddle = root(place - within, arguments[3], signal.dtype());
    return Exprs{less(1, apart),
                 taken(signal, last(signal), first) + taken(signal, last(signal), first + apart) * twiddle,
                 apart};
  });
  return add_node(x.builder(), LoopLayout{.carries = 3}.replace({.op = Op::while_loop}, std::move(body)),
                  operands)[1];
}

// Since 2 j k = j^2 + k^2 - (k - j)^2, it is a product with a chirp, a convolution with that one's conjugate,
// and another product. `transform` takes `circle` points of a tensor with `room` for them. The filter is
// symmetric, so a circle of twice the length less 2 is enough.
Expr transform_by_convolution(Expr x, Expr circle, const Size& room,
                              const std::function<Expr(Expr)>& transform) {
  const Size length = x.extent(-1);
  const auto chirp = [&](Expr k) {
    const Expr order = x.integer(2 * max(length, 1));
    return root(op(Op::remainder, {k * k, order}), order, x.dtype());
  };
  const Expr weights = chirp(x.positions(length));
  const Expr distance = minimum(x.positions(room), circle - x.positions(room));
  const Expr filter = transform(where(less(distance, x.integer(length)), conj(chirp(distance)), 0));
  const Expr spectrum = transform(pad(x * weights, last(x), 0, room - length));
  const Expr share = cast(1 / cast(circle, real_type(x.dtype())), x.dtype());
  return conj(slice(transform(conj(spectrum * (filter * share))), last(x), 0, length)) * weights;
}

Expr transform_constant(Expr x) {
  const std::int64_t length = x.extent(-1).constant();
  if (!radices(length).empty()) return transform_in_sums(x);
  const auto circle = static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(2 * length - 2));
  return transform_by_convolution(x, x.integer(circle), circle, transform_in_sums);
}

// No size can say "the next power of 2". So that is a number, and tensors have room for the most it can be.
Expr transform_symbolic(Expr x) {
  const Size size = x.extent(-1);
  const Expr length = x.integer(size);
  const auto directly = [&](const Exprs& operands) {
    return Exprs{transform_in_loop(operands[1], operands[1].integer(size))};
  };
  const auto by_convolution = [&](const Exprs& operands) {
    Expr ones = operands[1].integer(max(2 * size - 3, 0));
    for (int shift = 1; shift < 64; shift *= 2)
      ones = ones | op(Op::shift_right, {ones, ones.integer(shift)});
    return Exprs{transform_by_convolution(operands[1], ones + 1, 4 * size,
                                          [&](Expr padded) { return transform_in_loop(padded, ones + 1); })};
  };
  return add_cond({equal(length & (length - 1), 0), x}, directly, by_convolution).front();
}

Expr transform_whole(Expr x, const FftLayout& layout) {
  const Size& length = layout.length;
  const DType dtype = complex_type(x.dtype());
  x = cast(move_axis(x, layout.axis, last(x)), dtype);
  if (layout.real_side == RealSide::result) {
    // A bin that stands for its conjugate too doubles its part in the real result.
    const Expr is_single = is_own_conjugate(x, length, last(x));
    x = make_complex(where(is_single, real(x), real(x) * 2), where(is_single, 0, imag(x) * 2));
    x = slice(pad(x, last(x), 0, max(length - layout.bins(), 0)), last(x), 0, length);
  }
  if (layout.backward) x = conj(x);
  x = length.is_constant() ? transform_constant(x) : transform_symbolic(x);
  if (layout.backward) x = conj(x);
  if (layout.real_side == RealSide::operand)
    x = slice(pad(x, last(x), 0, max(1 - length, 0)), last(x), 0, layout.bins());
  if (layout.scaling != FftLayout::Scaling::none) {
    const Expr count = cast(x.integer(max(length, 1)), real_type(dtype));
    const Expr scale = 1 / (layout.scaling == FftLayout::Scaling::over_root ? sqrt(count) : count);
    x = make_complex(real(x) * scale, imag(x) * scale);
  }
  return move_axis(layout.real_side == RealSide::result ? real(x) : x, last(x), layout.axis);
}

}  // namespace
}  // namespace fourier

Expr expand_fft(const Operation& operation, Expr x) {
  const FftLayout layout = FftLayout::of(operation);
  if (layout.length == 0) {
    Shape shape = x.shape();
    shape[layout.axis] = layout.result_extent();
    return zeros(x.builder(), {layout.result_type(x.dtype()), shape});
  }
  return layout.is_short() ? fourier::transform_unrolled(x, layout) : fourier::transform_whole(x, layout);
}

}  // namespace weft::ir::formula
