#include "backends/reference/fft.h"

#include <bit>
#include <complex>
#include <numbers>
#include <vector>

#include "backends/reference/complex.h"
#include "ir/fft.h"

namespace weft::reference {
namespace {

using LongComplex = std::complex<long double>;
using LongSignal = std::vector<LongComplex>;

// Up to this length a transform is the sum that defines it.
constexpr std::size_t longest_summed_transform = 64;

// The forward transform of one length.
class PlainTransform {
 public:
  explicit PlainTransform(std::size_t length)
      : length_(length),
        convolves_(length > longest_summed_transform && !std::has_single_bit(length)),
        roots_(convolves_ ? std::bit_ceil(2 * length) : length) {
    for (std::size_t k = 0; k < roots_.size(); ++k) roots_[k] = root(k, roots_.size());
    if (!convolves_) return;
    LongSignal filter(roots_.size());
    for (std::size_t k = 0; k < length; ++k) {
      chirp_.push_back(root(k * k, 2 * length));
      filter[k] = filter[(filter.size() - k) % filter.size()] = std::conj(chirp_.back());
    }
    filter_ = halved(filter);
  }

  LongSignal operator()(LongSignal x) const {
    if (!convolves_) return std::has_single_bit(length_) ? halved(x) : summed(x);
    // Bluestein's algorithm.
    for (std::size_t k = 0; k < length_; ++k) x[k] *= chirp_[k];
    x.resize(roots_.size());
    x = halved(x);
    for (std::size_t k = 0; k < x.size(); ++k) x[k] = std::conj(x[k] * filter_[k]);
    x = halved(x);
    x.resize(length_);
    for (std::size_t k = 0; k < length_; ++k)
      x[k] = std::conj(x[k]) * chirp_[k] / static_cast<long double>(roots_.size());
    return x;
  }

 private:
  static LongComplex root(std::size_t power, std::size_t order) {
    const long double turns = static_cast<long double>(power % order) / static_cast<long double>(order);
    return std::polar(1.0L, -2 * std::numbers::pi_v<long double> * turns);
  }

  [[nodiscard]] LongSignal summed(const LongSignal& x) const {
    LongSignal y(length_);
    for (std::size_t k = 0; k < length_; ++k) {
      for (std::size_t j = 0; j < length_; ++j) y[k] += x[j] * roots_[j * k % length_];
    }
    return y;
  }

  // From the transforms of the even and the odd elements.
  [[nodiscard]] LongSignal halved(const LongSignal& x) const {
    if (x.size() == 1) return x;
    const std::size_t half = x.size() / 2;
    LongSignal even(half);
    LongSignal odd(half);
    for (std::size_t j = 0; j < x.size(); ++j) (j % 2 == 0 ? even : odd)[j / 2] = x[j];
    even = halved(even);
    odd = halved(odd);
    LongSignal y(x.size());
    for (std::size_t k = 0; k < half; ++k) {
      const LongComplex turned = odd[k] * roots_[k * (roots_.size() / x.size())];
      y[k] = even[k] + turned;
      y[half + k] = even[k] - turned;
    }
    return y;
  }

  std::size_t length_;
  bool convolves_;
  LongSignal roots_;
  LongSignal chirp_;
  LongSignal filter_;
};

}  // namespace

void fourier_transform(const ir::Operation& operation, const Array& operand, const Array& result) {
  if (result.size() == 0) return;
  const ir::FftLayout layout = ir::FftLayout::of(operation);
  const std::int64_t length = layout.length.constant();
  const std::int64_t given = operand.shape()[layout.axis];
  const std::int64_t wanted = result.shape()[layout.axis];
  const std::vector<std::int64_t> axis{layout.axis};
  const auto oriented = [&](LongComplex z) { return layout.backward ? std::conj(z) : z; };
  const PlainTransform transform(length);
  Cursor from(operand.move_last(axis));
  Cursor to(result.move_last(axis));
  for (std::int64_t row = 0; row < result.size() / wanted; ++row) {
    LongSignal x(length);
    for (std::int64_t k = 0; k < given; ++k) x[k] = oriented(to_complex(from.read()));
    for (std::int64_t k = 0; layout.real_side == ir::FftLayout::RealSide::result && k < given; ++k)
      x[(length - k) % length] = 2 * k % length == 0 ? x[k].real() : std::conj(x[k]);
    x = transform(x);
    x.resize(wanted);
    for (const LongComplex& z : x)
      to.write(
          from_complex(std::complex<double>(oriented(z) * static_cast<long double>(layout.scale(length)))));
  }
}

}  // namespace weft::reference
