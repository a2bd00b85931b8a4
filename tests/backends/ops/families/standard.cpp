#include <weft/weft.h>

#include "tests/backends/ops/family.h"

namespace weft::testing::standard_cases {
namespace {

// clang-format off
const Family family{
  {"logical_xor",      "sparse[m,n] dense[n]", {f32, bool_}, bits, OP(logical_xor(x, y))},
  {"unstack",          "wild[m,n]",            plain,        bits, OP(unstack(stack({x, flip(x)}, 1), -2))},
  {"broadcast_arrays", "wild[m,1] wild[n]",    plain,        bits, OP(broadcast_arrays({x, y}))},
  {"broadcast_shapes", "mild[m,1] mild[n]",    {f32},        bits,
   OP(broadcast_to(y, broadcast_shapes({x.shape(), y.shape()})))},
};
// clang-format on

}  // namespace
}  // namespace weft::testing::standard_cases
