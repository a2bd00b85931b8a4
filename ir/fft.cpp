#include "ir/fft.h"

#include <cmath>

namespace weft::ir {

double FftLayout::scale(std::int64_t points) const {
  if (scaling == Scaling::none || points == 0) return 1;
  const auto count = static_cast<double>(points);
  return 1 / (scaling == Scaling::over_root ? std::sqrt(count) : count);
}

FftLayout FftLayout::of(const Operation& fft) {
  return {fft.axis(), fft.length(), static_cast<RealSide>(fft.real_side()), fft.backward(),
          static_cast<Scaling>(fft.scaling())};
}

Operation FftLayout::operation() const {
  return {.op = Op::fft,
          .ints = {axis, static_cast<std::int64_t>(real_side), backward ? 1 : 0,
                   static_cast<std::int64_t>(scaling)},
          .sizes = {length}};
}

namespace formula {

Expr is_own_conjugate(Expr spectrum, const Size& length, int axis) {
  const Expr bin = spectrum.positions(spectrum.extent(axis), axis, spectrum.rank());
  return equal(bin, 0) | equal(bin * 2, spectrum.integer(length));
}

// The matrix is symmetric. The way to a real signal counts most bins twice, and the way from one does not.
Expr transposed_fft(const Operation& fft, Expr x) {
  using enum FftLayout::RealSide;
  FftLayout layout = FftLayout::of(fft);
  if (layout.real_side == neither) return op(fft, {x});
  const auto weighed = [&](Expr bins, double weight) {
    const Expr weights =
        where(is_own_conjugate(bins, layout.length, layout.axis), real(bins).filled(1), weight);
    return bins * cast(weights, bins.dtype());
  };
  layout.real_side = layout.real_side == operand ? result : operand;
  return layout.real_side == result ? op(layout.operation(), {weighed(x, 0.5)})
                                    : weighed(op(layout.operation(), {x}), 2);
}

}  // namespace formula
}  // namespace weft::ir
