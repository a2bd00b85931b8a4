// Threefry-2x32 with 20 rounds, from Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as
// 1, 2, 3". A round is three ops deep, so all of them fit in one fused expression.
#include <array>

#include "ir/passes/expansions.h"

namespace weft::ir::formula {

Expr expand_threefry(Expr key, Expr counter) {
  constexpr std::array<std::array<int, 4>, 2> rotations{{{13, 15, 26, 6}, {17, 29, 16, 24}}};
  constexpr int parity = 0x1BD11BDA;
  constexpr int injections = 5;

  const auto shifted = [](Op way, Expr x, int bits) { return op(way, {x, x.filled(bits)}); };
  const auto differing = [](Expr a, Expr b) { return op(Op::bit_xor, {a, b}); };
  const auto high = [&](Expr pair) { return cast(shifted(Op::shift_right, pair, 32), u32); };

  std::array<Expr, 3> schedule{high(key), cast(key, u32)};
  schedule[2] = differing(differing(schedule[0], schedule[1]), schedule[0].filled(parity));
  Expr x = high(counter) + schedule[0];
  Expr y = cast(counter, u32) + schedule[1];
  for (int injection = 1; injection <= injections; ++injection) {
    for (const int bits : rotations[(injection - 1) % 2]) {
      x = x + y;
      const Expr left = shifted(Op::shift_left, y, bits);
      y = differing(left | shifted(Op::shift_right, y, 32 - bits), x);
    }
    x = x + schedule[injection % 3];
    y = y + (schedule[(injection + 1) % 3] + injection);
  }
  const Expr upper = shifted(Op::shift_left, cast(x, u64), 32);
  return upper | cast(y, u64);
}

}  // namespace weft::ir::formula
