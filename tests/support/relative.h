#pragma once

#include "check.h"

// Like expect, but `tolerance` is relative however small the wanted number is.
inline void expect_relative(const weft::Tensor& tensor, const std::vector<double>& want, double tolerance,
                            std::source_location caller = std::source_location::current()) {
  INFO("at line ", caller.line());
  const auto got = tensor.to_vector<double>();
  REQUIRE(got.size() == want.size());
  for (std::size_t i = 0; i < got.size(); ++i) {
    const bool close = std::isfinite(want[i]) && std::abs(got[i] - want[i]) <= tolerance * std::abs(want[i]);
    const bool same = got[i] == want[i] || (std::isnan(got[i]) && std::isnan(want[i]));
    CHECK_MESSAGE((same || close), "element ", i, " is ", got[i], ", not ", want[i]);
  }
}

// The gradient of the sum of f(x).
template <class F>
weft::Tensor slope(const F& f, const weft::Tensor& x) {
  return weft::grad([&](const weft::Tensor& v) { return weft::sum(f(v)); })(x);
}
