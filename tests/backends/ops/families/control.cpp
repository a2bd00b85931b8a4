#include <weft/weft.h>

#include "tests/backends/host_flip.h"
#include "tests/backends/ops/family.h"

namespace weft::testing::control_cases {
namespace {

Tensors each_of_three(const Tensor& x, const Tensor& y) {
  const std::tuple branches{[&] { return x * y; }, [&] { return x - y; }, [&] { return -x; }};
  const Tensor indices = arange(-1, 4);
  return {cond(indices[2], branches),
          vmap([&](const Tensor& index) { return cond(index, branches); })(indices)};
}

Tensor product_by_tangent_rule(const Tensor& x, const Tensor& y) {
  using Factors = std::pair<Tensor, Tensor>;
  const auto forward = [](const Factors& tangent, const Tensor&, const Factors& p) {
    return tangent.first * p.second + p.first * tangent.second;
  };
  return custom_jvp([](const Factors& p) { return p.first * p.second; }, forward)(Factors{x, y});
}

// The real r with r^3 + r = x, by Cardano's formula.
Tensor cubic_root(const Tensor& x) {
  const auto cardano = [&](const auto&, const Tensor&) {
    const Tensor u = pow(abs(x) / 2 + sqrt(x * x / 4 + 1.0 / 27), 1.0 / 3);
    return sign(x) * (u - 1 / (3 * u));
  };
  return custom_root([&](const Tensor& r) { return r * r * r + r - x; }, x, cardano);
}

// The r with r = sin(flip(r)) / 4 + x.
Tensor coupled_fixed_point(const Tensor& x) {
  const auto iterate = [](const auto& step, const Tensor& guess) {
    return fold([&](const Tensor& r, const Tensor&) { return step(r); }, guess, arange(30));
  };
  return custom_fixed_point([&](const Tensor& r) { return sin(flip(r)) / 4 + x; }, x, iterate);
}

Tensor mirrored_product(const Tensor& x) { return x * flip(x); }
Tensor mirrored_cubic(const Tensor& x) { return sum(x * mirrored_product(x)); }

// clang-format off
const Family family{
  {"cond_of_many",       "mild[n] mild[n]", plain,  value,      OP(each_of_three(x, y))},
  {"checkpoint",         "mild[n]",         plain,  value,      OP(checkpoint(mirrored_product)(x))},
  {"custom_jvp",         "mild[n] mild[n]", plain,  value,      OP(product_by_tangent_rule(x, y))},
  {"custom_root",        "mild[n]",         {f64},  factorised, OP(cubic_root(x))},
  {"custom_fixed_point", "mild[n]",         {f64},  factorised, OP(coupled_fixed_point(x))},
  {"jacobian",           "mild[n]",         {f32},  value,
   OP(jacobian(mirrored_product)(x), jacobian(mirrored_product, {JacobianMode::forward})(x), hessian(mirrored_cubic)(x))},
  {"host_op",            "wild[m,n]",       widths, bits,       OP(host_flip()(x))},
};
// clang-format on

}  // namespace
}  // namespace weft::testing::control_cases
