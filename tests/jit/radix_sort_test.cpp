#include <cstdint>
#include <vector>

#include "check.h"
#include "tests/jit/plan_support.h"

namespace weft::planned {

TEST_CASE("long sorts order keys that differ only in their last digits, beside far ones") {
  check_against_reference([](Device on) {
    const Tensor coarse = whole_numbers({3000}, on, i64);
    const Tensor fine = remainder(arange(3000) * 7919, 401);
    const Tensor keys = left_shift(coarse, 61) + left_shift(fine & 1, 29) + fine;
    const Tensor floats = where(fine == 7, not_a_number, coarse.to(f64) + fine * 0x1p-50);
    return std::vector{argsort(keys),
                       argsort(keys.to(u8)),
                       argsort(floats, 0, {.descending = true}),
                       argsort(floats.to(f32)),
                       argsort(reshape(floats, {1000, 3}), 0),
                       topk(floats, 700).second,
                       topk(floats, 5).second,
                       topk(fine, 100, 0, {.largest = false}).second,
                       topk(arange(3000) / 2, 1).second};
  });
}

}  // namespace weft::planned
