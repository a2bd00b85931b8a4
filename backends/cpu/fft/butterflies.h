#pragma once

#include <array>
#include <numbers>

#include "backends/cpu/fft/vectors.h"

namespace weft::cpu::fft {

/// Kernels::join, which decimates in time.
template <class T, int Bytes>
class Butterflies : Vectors<T, Bytes> {
  using Base = Vectors<T, Bytes>;
  using Base::get, Base::put, Base::lanes;
  using Points = Base::Points;

 public:
  WEFT_INLINED static void join(T* work, std::int64_t length, const Stage<T>& stage) {
    // clang-format off
    switch (stage.radix) {
      case 2:  return join_by<2>(work, length, stage);
      case 3:  return join_by<3>(work, length, stage);
      case 4:  return join_by<4>(work, length, stage);
      case 5:  return join_by<5>(work, length, stage);
      case 7:  return join_by<7>(work, length, stage);
      case 8:  return join_by<8>(work, length, stage);
      default: return join_by<any_prime>(work, length, stage);
    }
    // clang-format on
  }

 private:
  static constexpr int any_prime = 0;

  // The points of one butterfly.
  template <bool IsTwiddled>
  struct Legs {
    T* first;
    std::int64_t span;
    const T* twiddles;

    [[nodiscard]] WEFT_INLINED Points in(int leg) const {
      const Points x = get(first, leg * span);
      return IsTwiddled && leg > 0 ? x * element(twiddles, leg - 1) : x;
    }
    WEFT_INLINED void out(int leg, const Points& x) const { put(first, leg * span, x); }
  };

  template <int Radix>
  WEFT_INLINED static void join_by(T* work, std::int64_t length, const Stage<T> stage) {
    const int radix = Radix == any_prime ? stage.radix : Radix;
    const std::int64_t span = stage.span;
    for (T* block = work; block < work + length * 2 * lanes; block += radix * span * 2 * lanes) {
      butterfly<Radix>(Legs<false>{block, span, nullptr}, stage);
      const T* twiddles = stage.twiddles;
      for (std::int64_t j = 1; j < span; ++j, twiddles += std::int64_t{2} * (radix - 1))
        butterfly<Radix>(Legs<true>{block + j * 2 * lanes, span, twiddles}, stage);
    }
  }

  WEFT_INLINED static std::array<Points, 4> four(const Points& a, const Points& b, const Points& c,
                                                 const Points& d) {
    return {(a + c) + (b + d), (a - c).plus_turned(b - d), (a + c) - (b + d), (a - c).minus_turned(b - d)};
  }

  template <int Radix, class L>
  WEFT_INLINED static void butterfly(const L& legs, const Stage<T>& stage) {
    if constexpr (Radix == 2) {
      const Points a = legs.in(0);
      const Points b = legs.in(1);
      legs.out(0, a + b);
      legs.out(1, a - b);
    } else if constexpr (Radix == 4) {
      const auto [a, b, c, d] = four(legs.in(0), legs.in(1), legs.in(2), legs.in(3));
      legs.out(0, a);
      legs.out(1, b);
      legs.out(2, c);
      legs.out(3, d);
    } else if constexpr (Radix == 8) {
      eight(legs);
    } else if constexpr (Radix == any_prime) {
      large_prime(legs, stage.radix, stage.roots);
    } else {
      small_prime<Radix>(legs, stage.roots);
    }
  }

  template <class L>
  WEFT_INLINED static void eight(const L& legs) {
    constexpr Factors<T> diagonal{std::numbers::sqrt2_v<T> / 2, std::numbers::sqrt2_v<T> / 2};
    const auto [e0, e1, e2, e3] = four(legs.in(0), legs.in(2), legs.in(4), legs.in(6));
    const auto [o0, o1, o2, o3] = four(legs.in(1), legs.in(3), legs.in(5), legs.in(7));
    legs.out(0, e0 + o0);
    legs.out(4, e0 - o0);
    legs.out(2, e2.plus_turned(o2));
    legs.out(6, e2.minus_turned(o2));
    const Points first = o1.plus_turned(o1) * diagonal;
    legs.out(1, e1 + first);
    legs.out(5, e1 - first);
    const Points third = o3.plus_turned(o3) * diagonal;
    legs.out(3, e3.plus_turned(third));
    legs.out(7, e3.minus_turned(third));
  }

  // Opposite legs have conjugate roots. So their sum meets only cosines and their difference only sines, and
  // two totals give a pair of opposite results.
  struct Totals {
    Points cosines, sines;

    WEFT_INLINED void add(const Totals& pair, const Point<T>& root) {
      cosines = cosines + pair.cosines * Factors<T>{root.re, root.re};
      sines = sines + pair.sines * Factors<T>{root.im, root.im};
    }
    template <class L>
    WEFT_INLINED void finish(const L& legs, int leg, int radix) const {
      legs.out(leg, cosines.minus_turned(sines));
      legs.out(radix - leg, cosines.plus_turned(sines));
    }
  };

  template <class L>
  WEFT_INLINED static Totals opposite(const L& legs, int leg, int radix) {
    const Points a = legs.in(leg);
    const Points b = legs.in(radix - leg);
    return {a + b, a - b};
  }

  template <int Radix, class L>
  WEFT_INLINED static void small_prime(const L& legs, const T* roots) {
    std::array<Totals, Radix / 2> pairs;  // NOLINT(*-member-init)
    const Points centre = legs.in(0);
    Points all = centre;
#pragma GCC unroll 4
    for (int j = 1; j <= Radix / 2; ++j) {
      pairs[j - 1] = opposite(legs, j, Radix);
      all = all + pairs[j - 1].cosines;
    }
    legs.out(0, all);
#pragma GCC unroll 4
    for (int k = 1; k <= Radix / 2; ++k) {
      Totals totals{centre, Base::zero()};
#pragma GCC unroll 4
      for (int j = 1; j <= Radix / 2; ++j) totals.add(pairs[j - 1], element(roots, j * k % Radix));
      totals.finish(legs, k, Radix);
    }
  }

  // Two pairs of results at a time, which hides the latency of their sums.
  template <class L>
  WEFT_INLINED static void large_prime(const L& legs, int radix, const T* roots) {
    std::array<Totals, largest_radix / 2> pairs;  // NOLINT(*-member-init)
    const Points centre = legs.in(0);
    Points all = centre;
    for (int j = 1; j <= radix / 2; ++j) {
      pairs[j - 1] = opposite(legs, j, radix);
      all = all + pairs[j - 1].cosines;
    }
    legs.out(0, all);
    for (int k = 1; k <= radix / 2; k += 2) {
      Totals totals{centre, Base::zero()};
      Totals next = totals;
      for (int j = 0, power = 0, next_power = 0; j < radix / 2; ++j) {
        power += power + k < radix ? k : k - radix;
        next_power += next_power + k + 1 < radix ? k + 1 : k + 1 - radix;
        totals.add(pairs[j], element(roots, power));
        next.add(pairs[j], element(roots, next_power));
      }
      totals.finish(legs, k, radix);
      if (k < radix / 2) next.finish(legs, k + 1, radix);
    }
  }
};

}  // namespace weft::cpu::fft
