// Written by tools/fit_special_coefficients.py. Each polynomial starts with its constant term.
// clang-format off
#pragma once

#include <array>

#include "ir/special/fit.h"

namespace weft::ir::special::fits {

// erfcx(x) = 1 / (1 + 2 x P(3 / (x + 3))) for x >= 0.
inline constexpr std::array erfcx_narrow{
    0x1.8762d9b01eac8p-1, -0x1.583cf72594adep-2, -0x1.985f0d35c4eeep-3, 0x1.2edc584fe0ee9p-5,
    0x1.9d10ac128750ep-3, 0x1.fd9911513bfddp-4, -0x1.0f1038e017a37p-3, -0x1.f0d541b59028ap-3,
    -0x1.ccc617425bd29p-14, 0x1.15ec4f3b086dfp-2, 0x1.052e68d679ac8p-3, -0x1.45d28139ab91ep-3,
    -0x1.f067f8df57a52p-4,
};
inline constexpr std::array erfcx_wide{
    0x1.8762d9a338a0dp-1, -0x1.583cf0fca2e6ap-2, -0x1.985ebc57f306dp-3, 0x1.2ec6a76d0e4d6p-5,
    0x1.9cfbd03ca644bp-3, 0x1.fef6a9d780a38p-4, -0x1.0d05162b070edp-3, -0x1.fa4660c68ffb5p-3,
    -0x1.92d17cbdd1fbap-7, 0x1.359ac0f1c64a7p-2, 0x1.a872f85ac9774p-3, -0x1.06feb25b6e005p-2,
    -0x1.a0a29573f3f9fp-2, 0x1.8530f4ef920b7p-4, 0x1.17ee82e0f37a7p-1, 0x1.54822a36bae52p-3,
    -0x1.1f258ac70858cp-1, -0x1.e22211b2c6375p-2, 0x1.a21534646d0ddp-2, 0x1.74ec1e2145bbp-1,
    -0x1.d3d4f765bebc2p-4, -0x1.ac5bf2fcaf593p-1, -0x1.806ead3b351dfp-3, 0x1.74ab4c16de5abp-1,
    0x1.2d71533a718a2p-2, -0x1.c02a11b25b9f5p-2, -0x1.373184607d93ap-3, 0x1.1765707b167e1p-3,
};
inline constexpr Fit erfcx{0.5, erfcx_narrow, erfcx_wide};

// erfinv(x) = x P(w), where w = -log(1 - x^2) <= 9.
inline constexpr std::array erfinv_near_narrow{
    0x1.9fa072ef2aa48p+0, 0x1.eedbf0635963bp-3, -0x1.780e0170adbc8p-8, -0x1.b66ec17cebb9p-11,
    0x1.9918b27e312f8p-13, -0x1.a99d76ee2523fp-17, -0x1.d76ad0116610fp-20, 0x1.dc24f9b6ac4ap-22,
    -0x1.6eef6e1fa27b6p-26, -0x1.576cee2c3f39dp-28, 0x1.c6377524194b4p-31, -0x1.66268805e719bp-36,
    -0x1.374e88ddb574ep-38, 0x1.44d5d329353b3p-42,
};
inline constexpr std::array erfinv_near_wide{
    0x1.9fa072ed72dbbp+0, 0x1.eedbebdce73e5p-3, -0x1.780def1d3f1d6p-8, -0x1.b6666b152a778p-11,
    0x1.9912c04a3a1ep-13, -0x1.aab13d1cc8b73p-17, -0x1.d539ca00f740ap-20, 0x1.e32b0d635b9bap-22,
    -0x1.96f824a99bfe8p-26, -0x1.77b3a5e87c521p-28, 0x1.3155a82275d1cp-30, -0x1.146afb9450b37p-35,
    -0x1.30def7ad84d55p-36, 0x1.7bd34e8ef4bd6p-39, 0x1.d8ba96f31b5f9p-48, -0x1.dc7c5d254537fp-45,
    0x1.c3ec4ba66e766p-48, 0x1.376977052ee16p-52, -0x1.63d4d128de83fp-53, 0x1.e767f3f706acbp-57,
    0x1.98a7cd409d53ap-60, -0x1.dff1096afcb62p-62, 0x1.99ffc2b3510bep-66, 0x1.4835d1f4f6aabp-68,
    -0x1.e698ace762571p-71, 0x1.180b32186314fp-75, 0x1.cb8577531c466p-78, -0x1.0df6e6a537ab6p-80,
    0x1.e4fc99ca9d14bp-85, -0x1.530c0ac209839p-90,
};
inline constexpr Fit erfinv_near{3, erfinv_near_narrow, erfinv_near_wide};

// erfinv(x) = x sqrt(w) P(w^(-1/4)), from there to the least positive 1 - x^2.
inline constexpr std::array erfinv_far_narrow{
    0x1.f57599f2cd34cp-1, -0x1.36d0fb8fbe9eap-3, -0x1.20fe34ad3196p-2, 0x1.188dcb9836107p-2,
    0x1.09a3b67fc5b03p+0, 0x1.a44180a68f3bap-5, 0x1.da9877b678525p+1, -0x1.06c5b53d4b6cp+4,
    -0x1.59ebcf3dccc3bp+8, 0x1.2a6768efeabe5p+11, -0x1.54529a991ab76p+11,
};
inline constexpr std::array erfinv_far_wide{
    0x1.f5759a3861d23p-1, -0x1.36d0d775af7e3p-3, -0x1.2106ac392a8cfp-2, 0x1.183c1b2ebd4b5p-2,
    0x1.0f1f626b9f59cp+0, 0x1.6bd22c2ebf0e1p-4, -0x1.23ca31e22a0a5p+0, -0x1.a3f984f691547p-1,
    0x1.66bb8410d21d6p-2, 0x1.4c4c2d73eb324p+1, 0x1.693824d75c253p+1, 0x1.15945223cb3dp+5,
    0x1.8dc2c0cf23295p+9, 0x1.42c57c9635c7ep+14, 0x1.60e5c7c16317fp+18, 0x1.cdf7df8651f1ep+21,
    0x1.ea6b262be5a82p+24, 0x1.5c605f078b977p+28, 0x1.2fcf4989bdefbp+31, -0x1.577d8d174c52ap+34,
    -0x1.dc66dfac82503p+38, -0x1.15f201c0ca541p+40, 0x1.d7eb783425027p+44, 0x1.661ef2e9c5e35p+47,
    -0x1.0ce9d79444456p+50, -0x1.5ca70ad15c78p+53, 0x1.67286bb7a7bfdp+54, 0x1.bb72144ec8e6bp+58,
    -0x1.decb26d0f4298p+56, -0x1.9bd0c0fed8d84p+63, -0x1.478927134d4d9p+63, 0x1.2038ba1db4d0ep+68,
    0x1.b4d2994278c23p+68, -0x1.2f866d90d00c1p+72, -0x1.354ee24c2dc2fp+73, 0x1.d4b9b3d70fbf1p+75,
    0x1.1d3cdf9ee097dp+77, -0x1.f640f00beb406p+78, -0x1.587f9cfc8033fp+80, 0x1.4e1107c88e93dp+81,
    0x1.f3a08e514d25ap+82, -0x1.9fbbc90a01978p+82, -0x1.4be0a7772bf9bp+84,
};
inline constexpr Fit erfinv_far{0.390625, erfinv_far_narrow, erfinv_far_wide};

// I0(x) = 1 + x^2 P(x^2) for |x| <= 8.
inline constexpr std::array i0_near_narrow{
    0x1.ffffffebd108ep-3, 0x1.000001f5d2cc6p-6, 0x1.c71c318562557p-12, 0x1.c71fa16f61f6dp-18,
    0x1.2330ea1790e26p-24, 0x1.037f326209d62p-31, 0x1.4ce9defe5b16dp-39, 0x1.6ed9fa0b9321cp-47,
    0x1.5cb1e99391b2ap-56, 0x1.4923806ae9a91p-63,
};
inline constexpr std::array i0_near_wide{
    0x1p-2, 0x1.ffffffffffff8p-7, 0x1.c71c71c71c838p-12, 0x1.c71c71c71a692p-18, 0x1.23456789cb17cp-24,
    0x1.02e85c065561ep-31, 0x1.522a442cf8faep-39, 0x1.522a406ed64fep-47, 0x1.0b315bb2882f8p-55,
    0x1.55fed8c30a4bbp-64, 0x1.69ead9320fd8fp-73, 0x1.408491335af55p-82, 0x1.f3d36628f8935p-92,
    0x1.0d5cd77a84c99p-101, 0x1.20783cc5304f6p-110,
};
inline constexpr Fit i0_near{0, i0_near_narrow, i0_near_wide};

// I0(x) = exp(x) P(1 / x) / sqrt(x) for x >= 8.
inline constexpr std::array i0_far_narrow{
    0x1.9bd428e70bfp-2, 0x1.b87989a83110dp-5, 0x1.1d8a368e6038fp-5, 0x1.74dca07f9612fp-5,
    0x1.b8007d9cd616ep-4, 0x1.8569280d6d56dp-2,
};
inline constexpr std::array i0_far_wide{
    0x1.9bd428ad249a5p-2, 0x1.b87969bb93b86p-5, 0x1.1daa72b5e2bd7p-5, 0x1.75e5ee7193c9bp-5,
    0x1.8e513a708989ep-4, 0x1.3f49a7d62b2a7p-2, 0x1.7d0f1670e44e2p+0, 0x1.51ce71adfb8dcp+3,
    0x1.7232c4c122295p+6, 0x1.0393c5c549066p+9, -0x1.cfb20ddb53edep+12, -0x1.ccba1604bc157p+17,
    -0x1.7369bf37c026dp+20, 0x1.03813921d363bp+25, 0x1.fe9e1dd494c83p+28, -0x1.e1db3b1fc3ea5p+31,
    -0x1.99204d1a8bb2ep+36, 0x1.a1d63d6d82361p+38, 0x1.f3ff264907755p+43, -0x1.3a3b59d669597p+45,
    -0x1.bd05a336c6a55p+50, 0x1.4ffe43b34b0cep+51, 0x1.f741903e631aep+56, -0x1.646da6611913p+56,
    -0x1.0adb754ca8b19p+62,
};
inline constexpr Fit i0_far{0.0625, i0_far_narrow, i0_far_wide};

// I1(x) = x (1/2 + x^2 P(x^2)) for |x| <= 8.
inline constexpr std::array i1_near_narrow{
    0x1.00000037261ebp-4, 0x1.555544000c764p-9, 0x1.c71e3c28cceddp-15, 0x1.6c04915671132p-21,
    0x1.8514fb2211c7ap-28, 0x1.23d02c18c4754p-35, 0x1.6d0fe362b2223p-43, 0x1.8e9775dbb1484p-52,
    0x1.995020644f4bfp-59,
};
inline constexpr std::array i1_near_wide{
    0x1p-4, 0x1.5555555555554p-9, 0x1.c71c71c71c75ep-15, 0x1.6c16c16c1649bp-21, 0x1.845c8a0cf3768p-28,
    0x1.27e4fb767f765p-35, 0x1.522a440f78adep-43, 0x1.2c97573b27191p-51, 0x1.ab82105b9802fp-60,
    0x1.f1741e72771cfp-69, 0x1.e2813142e930bp-78, 0x1.8ad0a1bd72b7cp-87, 0x1.1c3913e8bba87p-96,
    0x1.263a0e2f913b4p-106, 0x1.18cbb1218b226p-115,
};
inline constexpr Fit i1_near{0, i1_near_narrow, i1_near_wide};

// I1(x) = exp(x) P(1 / x) / sqrt(x) for x >= 8.
inline constexpr std::array i1_far_narrow{
    0x1.8ebe77f9346d5p-2, -0x1.3f796a9156c8p-3, -0x1.cba0f8b903055p-5, -0x1.f77314fc4b622p-5,
    -0x1.0dbfd2e9e5443p-3, -0x1.c415394bb46c1p-2,
};
inline constexpr std::array i1_far_wide{
    0x1.8ebe783a8403p-2, -0x1.3f796198ee62dp-3, -0x1.cbc54df1e92ep-5, -0x1.f89c230615615p-5,
    -0x1.ec8e106de0a2fp-4, -0x1.76137f7ae6917p-2, -0x1.ad8d53e613985p+0, -0x1.727a1058f659fp+3,
    -0x1.918f9f9793789p+6, -0x1.21936a1ea1c23p+9, 0x1.cec9f53b94527p+12, 0x1.e236784650fbp+17,
    0x1.9a8f6afc3dd3dp+20, -0x1.069735b018307p+25, -0x1.0f0aac74a7f0dp+29, 0x1.d6e5e5ac6b3a2p+31,
    0x1.acff7707fcc46p+36, -0x1.8b794674af087p+38, -0x1.04c48e6f24f2ep+44, 0x1.23214d692a96p+45,
    0x1.cf243016f9c2cp+50, -0x1.341e6ffaf59fap+51, -0x1.059e6bcc892fbp+57, 0x1.45b8aea87b95p+56,
    0x1.1556db352e8e6p+62,
};
inline constexpr Fit i1_far{0.0625, i1_far_narrow, i1_far_wide};

// digamma(x) = log((x + 1) / (root + 1)) + P(2 / (x + 2)) (x - root) / x for x > 0.
inline constexpr std::array digamma_narrow{
    0x1.abf42c480347ap-1, -0x1.77dec5678f74ap-3, -0x1.31acd2b15a93fp-3, -0x1.d9438f4745dedp-4,
    -0x1.5bec9b47fcc1bp-4, -0x1.ec0263a144941p-5, -0x1.53109ff35d29dp-5, -0x1.b6d1f9b175ce1p-6,
    -0x1.260f14241ce38p-6, -0x1.23e2ea70fb56bp-6, -0x1.9443b27d9c395p-7,
};
inline constexpr std::array digamma_wide{
    0x1.abf42c4227b1ep-1, -0x1.77deb9cd26346p-3, -0x1.31acb89b3f089p-3, -0x1.d94ab6a5476f7p-4,
    -0x1.5bf5faf072a77p-4, -0x1.eac857adaf817p-5, -0x1.51d782613b72ap-5, -0x1.cc82aad9c532p-6,
    -0x1.38443b60b1c07p-6, -0x1.a58999d386aa1p-7, -0x1.1bbc223cc3372p-7, -0x1.7d6925819eb16p-8,
    -0x1.ffcf41e92459cp-9, -0x1.57295b8007deap-9, -0x1.cbd6bdedfd5f1p-10, -0x1.31f56f1991d12p-10,
    -0x1.98caa497d1c55p-11, -0x1.212cd55fec45dp-11, -0x1.85dffbd4f451cp-12, -0x1.585209408c573p-13,
    -0x1.b51f99c9c91cp-14, -0x1.ace72d6122c4ap-13, -0x1.26e6042311df1p-13,
};
inline constexpr Fit digamma{0.5, digamma_narrow, digamma_wide};

// pi cot(pi r) = (1 - 4 r^2) P(r^2) / r for |r| <= 1/2.
inline constexpr std::array cotangent_narrow{
    0x1.fffffff749b0ap-1, 0x1.6b9678891e3ep-1, 0x1.5a07954ef0d36p-1, 0x1.571c7cc2ceb95p-1,
    0x1.4b8daf5b441c9p-1, 0x1.a62ae4047b8f7p-1, -0x1.29c47f23627a8p-7, 0x1.041d4f142652bp+1,
};
inline constexpr std::array cotangent_wide{
    0x1p+0, 0x1.6b96676b3e013p-1, 0x1.5a0d12fb0daa8p-1, 0x1.5671eab6a162cp-1, 0x1.559ad17199888p-1,
    0x1.55665a3f1c18dp-1, 0x1.555ddc981a20cp-1, 0x1.551170ccf886ap-1, 0x1.586817e9ffacbp-1,
    0x1.3c6180ab4ded9p-1, 0x1.e5b66889a5d9p-1, -0x1.e9f7fea618adfp-2, 0x1.e7cb8d52bce3ap+1,
    -0x1.2df362e7bd837p+2, 0x1.57536b321129bp+2,
};
inline constexpr Fit cotangent{0, cotangent_narrow, cotangent_wide};

// lgamma(a) = (a - 1/2) log(a) - a + log(2 pi) / 2 + v P(v), where v = 1 / (a + 1) and a >= 1.
inline constexpr std::array stirling_wide{
    0x1.c579a268d80b3p-4, 0x1.25d68274bd768p-3, 0x1.6852f33798d7cp-3, 0x1.a710c0881568ap-3,
    0x1.e86dc341301ap-3, 0x1.1cc75b6859732p-2, 0x1.51eda02e27205p-2, 0x1.94f47141cf282p-2,
    0x1.e9037487b9f0fp-2, 0x1.2a557b717d969p-1, 0x1.6e6adf29d111fp-1, 0x1.c41b1ea3aad21p-1,
    0x1.19041e82bbe64p+0, 0x1.5e95e4389d94ap+0, 0x1.b5689e179d1f3p+0, 0x1.13356a0bce018p+1,
    0x1.664b6f9159e05p+1, 0x1.c7c18548f5acbp+1, 0x1.b8fd748195deap+1, 0x1.0c3a4915af376p+2,
    0x1.953a807449e2dp+3, 0x1.0b692d433f9fdp+4,
};
inline constexpr Fit stirling{0.25, stirling_wide, stirling_wide};

// lgamma(1 + a) = a P(a) for a in [0, 1/4].
inline constexpr std::array lgamma1p_wide{
    -0x1.2788cfc6fb619p-1, 0x1.a51a6625307cep-1, -0x1.9a4d55beaa77ap-2, 0x1.151322ac33fa3p-2,
    -0x1.a8b9c15b8a993p-3, 0x1.5b40c71c71102p-3, -0x1.27034e4f29d6dp-3, 0x1.01068164dcadbp-3,
    -0x1.c7a711e7e94a2p-4, 0x1.97519ad821b14p-4, -0x1.66ac90abfc0c5p-4, 0x1.2298a6984377fp-4,
    -0x1.72525e1e545c5p-5, 0x1.0580cfd8c11eep-6,
};
inline constexpr Fit lgamma1p{0, lgamma1p_wide, lgamma1p_wide};

// atanh(v) = v + v^3 P(v^2) for |v| <= 1/3.
inline constexpr std::array atanh_wide{
    0x1.5555555555555p-2, 0x1.999999999993ap-3, 0x1.249249249a96dp-3, 0x1.c71c71be24633p-4,
    0x1.745d19c099fc6p-4, 0x1.3b134b1e5fb6dp-4, 0x1.111b4470aea9ap-4, 0x1.e094db4e0b53bp-5,
    0x1.bca7dddd61917p-5, 0x1.30f1c4fd43459p-5, 0x1.41ed872614b33p-4,
};
inline constexpr Fit atanh{0, atanh_wide, atanh_wide};

// Of w^n g^(n - 2 j) h^j in w / u, where u u' = w (1 + g u - h u^2): by n from 1, then by j.
inline constexpr int saddle_order = 14;
inline constexpr std::array saddle{
    -0x1.5555555555555p-2, 0x1.5555555555555p-4, 0x1p-2, -0x1.e573ac901e574p-7, -0x1.1111111111111p-4,
    0x1.2f684bda12f68p-10, 0x1.c71c71c71c71cp-8, 0x1.5555555555555p-7, 0x1.71de3a556c734p-12,
    0x1.5ac056b015acp-9, 0x1.3813813813814p-8, -0x1.76e06fec7273bp-13, -0x1.a5bc7dea00c23p-10,
    -0x1.17e4b17e4b17ep-8, -0x1.5555555555555p-9, 0x1.48c5892f7cd83p-15, 0x1.af83440e53dbcp-12,
    0x1.71de3a556c734p-10, 0x1.a01a01a01a01ap-10, -0x1.255370652afc1p-19, -0x1.b7fd2897c07a2p-16,
    -0x1.d33f5617839a6p-14, -0x1.8de5ab277f44cp-13, -0x1.999999999999ap-14, -0x1.f1b22f594c6b5p-20,
    -0x1.a3ee57f3587a9p-16, -0x1.0139f7b21962cp-13, -0x1.0a791f8dd5b27p-12, -0x1.7a463005e918cp-13,
    0x1.bd6d21e4b4109p-21, 0x1.a1964fc668cf8p-17, 0x1.27b4be2db2278p-14, 0x1.7e5d257ba7a4dp-13,
    0x1.a02fcd597b621p-13, 0x1.b05b05b05b05bp-15, -0x1.7b5f9a2d0465cp-23, -0x1.873a96fe6c88fp-19,
    -0x1.3a0eafcd0c8f8p-16, -0x1.e56eb54059eafp-15, -0x1.6273dd63b19d7p-14, -0x1.791c3953dfb7p-15,
    0x1.ccf5ceb7f0d9fp-28, 0x1.034a4447777aap-23, 0x1.d3ef95bde5f9dp-21, 0x1.aae9569bab5ecp-19,
    0x1.93942dc526043p-18, 0x1.5e703905c7c5cp-18, 0x1.566abc011566bp-20, 0x1.6097d55c37c1cp-27,
    0x1.adb90c0863f42p-23, 0x1.a8ead070b55a6p-20, 0x1.b0722092efb64p-18, 0x1.d6ac1663347bap-17,
    0x1.f916fba9dbec1p-17, 0x1.8713c9ac504cp-18, -0x1.2d2197c7a2faap-28, -0x1.8b3c173605e9p-24,
    -0x1.ac25daeabf1f1p-21, -0x1.e9d583dbda337p-19, -0x1.38c069cf0b4f4p-17, -0x1.abc11a8c827f1p-17,
    -0x1.06ef39d4a8728p-17, -0x1.29fd4a7f529fdp-20,
};

}  // namespace weft::ir::special::fits
