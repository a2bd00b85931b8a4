// Computes before main, in it, and after it while statics are destroyed. Each round has sizes and ops of its
// own, and so needs LLVM, oneDNN and the threads afresh.
#include <weft/weft.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

namespace {

using namespace weft;

void compute(const char* when, int round) {
  const int side = 512 + 8 * round;
  Tensor x = tensor(std::vector<float>(std::size_t{1} * side * side, 1), {side, side});
  for (int i = 0; i < round; ++i) x = abs(x);
  const Tensor product = matmul(x, x + x);
  const Tensor image = conv2d(reshape(x, {1, 8, side / 8, side}), ones({8, 8, 3, 3}));
  const bool is_right = max(product).item<int>() == 2 * side && min(image).item<int>() == 72;
  std::printf("%s: %s\n", when, is_right ? "right" : "wrong");
}

// It is made before weft is first used, and so outlives all that weft's libraries set up on first use.
struct Outermost {
  Outermost() = default;
  ~Outermost() {
    compute("last", 3);
    std::printf("pending: %d\n", pending.item<int>());
  }
  Outermost(const Outermost&) = delete;
  Outermost& operator=(const Outermost&) = delete;

  Tensor pending = sum(arange(100) * 2);
};

const Outermost outermost;
const bool computed_early = (compute("before main", 0), true);

}  // namespace

int main() {
  compute("main", 1);
  return std::atexit([] { compute("atexit", 2); });
}
