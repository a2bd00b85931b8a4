// Threefry-2x32 with 20 rounds, from Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as
// 1, 2, 3". A round is three ops deep, so all of them fit in one fused expression.
#include <array>

#include "ir/passes/expansions.h"

namespace weft::ir {

Value expand_threefry(Builder& builder, Value key, Value counter) {
  constexpr std::array<std::array<int, 4>, 2> rotations{{{13, 15, 26, 6}, {17, 29, 16, 24}}};
  constexpr int parity = 0x1BD11BDA;
  constexpr int injections = 5;

  const auto op = [&](Op name, Value a, Value b) { return builder.apply(name, {a, b}); };
  const auto word = [&](int number) { return builder.constant(number, u32); };
  const Value width = builder.constant(32, u64);
  const auto high = [&](Value pair) { return builder.cast(op(Op::shift_right, pair, width), u32); };
  const auto low = [&](Value pair) { return builder.cast(pair, u32); };

  std::array<Value, 3> schedule{high(key), low(key)};
  schedule[2] = op(Op::bit_xor, op(Op::bit_xor, schedule[0], schedule[1]), word(parity));
  Value x = op(Op::add, high(counter), schedule[0]);
  Value y = op(Op::add, low(counter), schedule[1]);
  for (int injection = 1; injection <= injections; ++injection) {
    for (const int bits : rotations[(injection - 1) % 2]) {
      x = op(Op::add, x, y);
      const Value left = op(Op::shift_left, y, word(bits));
      const Value right = op(Op::shift_right, y, word(32 - bits));
      y = op(Op::bit_xor, op(Op::bit_or, left, right), x);
    }
    x = op(Op::add, x, schedule[injection % 3]);
    y = op(Op::add, y, op(Op::add, schedule[(injection + 1) % 3], word(injection)));
  }
  const Value upper = op(Op::shift_left, builder.cast(x, u64), width);
  return op(Op::bit_or, upper, builder.cast(y, u64));
}

}  // namespace weft::ir
