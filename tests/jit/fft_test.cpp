// The two ways to run Op::fft: the CPU's loops, and the ordinary ops that a GPU gets.
#include "tests/support/cpu_wrapper.h"
#include "tests/support/fourier.h"

namespace weft::testing::fourier {
namespace {

class WithoutFftLoops final : public CpuWrapper {
 public:
  [[nodiscard]] std::string name() const override { return "cpu without its FFT"; }
  [[nodiscard]] ir::Values claim(const jit::Offer& offer) const override {
    return offer.site.operation.op == ir::Op::fft ? ir::Values() : CpuWrapper::claim(offer);
  }
};

}  // namespace

TEST_SUITE("fft") {
  TEST_CASE("the expansion is accurate for constant lengths") {
    // Straight-line code, sums, and a convolution.
    for (const std::int64_t length : {1, 2, 7, 12, 16, 360, 37}) {
      const OnDevice scope(CpuWrapper::make<WithoutFftLoops>());
      check_transforms({length, 3}, 0, length % 3 == 0 ? f32 : f64);
    }
  }

  TEST_CASE("the expansion is accurate for symbolic lengths") {
    const OnDevice scope(CpuWrapper::make<WithoutFftLoops>());
    for (const std::int64_t length : {100, 0, 1, 2, 3, 64, 65, 1009})
      check_transforms({3, length}, 1, f32, true);
  }
}

}  // namespace weft::testing::fourier
