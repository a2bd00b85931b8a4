#include "tests/support/library_sizes.h"

namespace weft::testing {

TEST_SUITE("library sizes") {
  // CLBlast multiplies in place up to a side of about 900 on PoCL. Above it, it pads a copy of each operand
  // that is not whole tiles, or that lies the wrong way round.
  TEST_CASE("products mind offsets and batch strides on both sides of the BLAS's thresholds") {
    for (const std::int64_t side : {128, 1000, 1024}) {
      INFO("side ", side);
      const Tensor all = aperiodic({4, side, side}, f32);
      check_library_product(all[1], all[2]);
      check_library_product(transpose(all[3]), all[1]);
      check_library_product(all[Range{1, 4, 2}], all[Range{2, 4}]);
      check_library_product(matrix_transpose(all[Range{2, 4}]), all[1]);
    }
    const Tensor wide = aperiodic({3, 1024, 1024}, f64);
    check_library_product(wide[1], wide[2]);
  }

  TEST_CASE("sorts are right on both sides of a first run, a group and a doubling") {
    check_library_sorts({31, 32, 33, 64, 65, 2047, 2048, 2049, 70'001}, 2);
  }
}

}  // namespace weft::testing
