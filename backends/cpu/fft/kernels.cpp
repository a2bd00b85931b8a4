#include "backends/cpu/fft/kernels.h"

#include "backends/cpu/fft/butterflies.h"
#include "backends/cpu/fft/transfers.h"

namespace weft::cpu::fft {
namespace {

template <class T, int Bytes>
class Products : Vectors<T, Bytes> {
  using Base = Vectors<T, Bytes>;
  using Base::get, Base::put, Base::lanes, Base::read_run, Base::write_run, Base::reversed;

 public:
  WEFT_INLINED static void multiply(T* to, const std::int32_t* slots, const T* from, const T* table,
                                    std::int64_t length) {
    for (std::int64_t i = 0; i < length; ++i) put(to, slots[i], get(from, i) * element(table, i));
  }

  WEFT_INLINED static void twiddle(T* work, const T* points, const T* table, std::int64_t length) {
    for (std::int64_t i = 1; i < length; ++i)
      put(work, i, get(work, i) * (get(points, i) * element(table, i)));
  }

  WEFT_INLINED static void untangle(T* to, const std::int32_t* slots, const T* from, const T* table,
                                    std::int64_t half) {
    for (std::int64_t k = 0; k <= half / 2; ++k) {
      const auto [low, high] = untangled(get(from, k), get(from, half - k), element(table, k));
      put(to, slots[half - k], high);
      put(to, slots[k], low);
    }
  }

  WEFT_INLINED static void untangle_run(T* to, const T* from, const T* table, std::int64_t half,
                                        std::int64_t begin, std::int64_t end, Factors<T> before,
                                        Factors<T> after) {
    std::int64_t k = begin;
    for (; k + lanes <= end; k += lanes) {
      const std::int64_t opposite = half - k - (lanes - 1);
      const auto [low, high] =
          untangled(read_run(from + 2 * k) * before, reversed(read_run(from + 2 * opposite) * before),
                    read_run(table + 2 * k));
      write_run(to + 2 * opposite, reversed(high * after));
      write_run(to + 2 * k, low * after);
    }
    for (; k < end; ++k) {
      const auto [low, high] =
          untangled(element(from, k) * before, element(from, half - k) * before, element(table, k));
      set(to, half - k, high * after);
      set(to, k, low * after);
    }
  }

  WEFT_INLINED static void multiply_run(T* to, const T* from, const T* table, std::int64_t length,
                                        Factors<T> before, Factors<T> after) {
    std::int64_t i = 0;
    for (; i + lanes <= length; i += lanes)
      write_run(to + 2 * i, read_run(from + 2 * i) * before * read_run(table + 2 * i) * after);
    for (; i < length; ++i) set(to, i, element(from, i) * before * element(table, i) * after);
  }

 private:
  WEFT_INLINED static void set(T* run, std::int64_t i, const Point<T>& x) {
    run[2 * i] = x.re;
    run[2 * i + 1] = x.im;
  }

  template <class V, class U>
  WEFT_INLINED static std::array<Point<V>, 2> untangled(const Point<V>& a, const Point<V>& b,
                                                        const Point<U>& twiddle) {
    const Point<V> sum{a.re + b.re, a.im - b.im};
    const Point<V> turned = Point<V>{a.re - b.re, a.im + b.im} * twiddle;
    return {sum + turned, {sum.re - turned.re, turned.im - sum.im}};
  }
};

// Each of these gives a loop the instructions of its set.
struct AnyProcessor {
  static constexpr int bytes = 16;
  template <auto Loop, class... Arguments>
  static void run(Arguments... arguments) {
    Loop(arguments...);
  }
};

#ifdef __x86_64__
struct WithAvx2 {
  static constexpr int bytes = 32;
  template <auto Loop, class... Arguments>
  [[gnu::target("avx2,fma")]] static void run(Arguments... arguments) {
    Loop(arguments...);
  }
};
#else
using WithAvx2 = AnyProcessor;
#endif

template <class T, class Set>
constexpr Kernels<T> kernels_with{Vectors<T, Set::bytes>::lanes,
                                  Set::template run<Transfers<T, Set::bytes>::load>,
                                  Set::template run<Transfers<T, Set::bytes>::store>,
                                  Set::template run<Butterflies<T, Set::bytes>::join>,
                                  Set::template run<Products<T, Set::bytes>::multiply>,
                                  Set::template run<Products<T, Set::bytes>::twiddle>,
                                  Set::template run<Products<T, Set::bytes>::untangle>,
                                  Set::template run<Products<T, Set::bytes>::untangle_run>,
                                  Set::template run<Products<T, Set::bytes>::multiply_run>};

}  // namespace

template <class T>
const Kernels<T>& kernels_for(VectorUnit unit) {
  const bool has_avx2 = register_bytes(unit.instructions) >= WithAvx2::bytes && unit.bytes >= WithAvx2::bytes;
  return has_avx2 ? kernels_with<T, WithAvx2> : kernels_with<T, AnyProcessor>;
}

template const Kernels<float>& kernels_for(VectorUnit unit);
template const Kernels<double>& kernels_for(VectorUnit unit);

}  // namespace weft::cpu::fft
