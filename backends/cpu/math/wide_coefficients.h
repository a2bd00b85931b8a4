// Written by tools/fit_wide_coefficients.py. Each polynomial starts with its constant term.
// clang-format off
#pragma once

#include <array>

namespace weft::cpu::math {

/// tanh(r) = r + r^3 P(r^2) for |r| <= log(2) / 4. Fitted to 0.04 ULP.
inline constexpr std::array wide_tanh_p{
    -0x1.55555555554cdp-2,
    0x1.11111110e421dp-3,
    -0x1.ba1ba11eb0516p-5,
    0x1.664ecdca0a8adp-6,
    -0x1.223d5b637f2a6p-7,
    0x1.c3ab91bcc50dfp-9,
};

/// erf(x) = x + x P(x^2) for |x| <= 1. Fitted to 0.07 ULP.
inline constexpr std::array wide_erf_p{
    0x1.06eba8214db68p-3,
    -0x1.812746b0379cap-2,
    0x1.ce2f21a0413a6p-4,
    -0x1.b82ce31210955p-6,
    0x1.565bccfba1ea3p-8,
    -0x1.c02db09245cd7p-11,
    0x1.f9a2c1d28f564p-14,
    -0x1.f4cab27f76e7bp-17,
    0x1.b9836ff4e71dfp-20,
    -0x1.5c1bc9652eff7p-23,
    0x1.d7a117251fe9p-27,
    -0x1.ad27df3ff0f7ep-31,
};

/// erf(1 + t) = 1 - exp(P(t)) for t in [0, 5]. Fitted to 1.13 ULP.
inline constexpr std::array wide_erf_tail_p{
    -0x1.d97fbf27aa2a5p+0,
    -0x1.51c9b0006bffep+1,
    -0x1.afabc11a45d77p-1,
    -0x1.5477f078e82d3p-5,
    0x1.48c9ce60cc361p-7,
    -0x1.033ee16e2a26bp-9,
    0x1.f193d02136168p-13,
    0x1.bb73e4ccdb2f6p-16,
    -0x1.cc643c7ad8d73p-16,
    0x1.4ef25708768bp-17,
    -0x1.44ebfd40f8939p-19,
    0x1.ade3ebcf9b2dbp-22,
    -0x1.4599caecad261p-25,
    0x1.88ef32c972f2dp-33,
    0x1.aa28b9a358a76p-32,
    -0x1.10a8366644b11p-35,
};

}  // namespace weft::cpu::math
