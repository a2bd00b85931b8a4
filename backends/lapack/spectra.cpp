// Each call gives exactly the results of its op, with the order and the phases that ops.def states.
#include "backends/lapack/spectra.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <tuple>
#include <vector>

#include "backends/lapack/call.h"
#include "ir/spectra/matrices.h"

namespace weft::lapack {
namespace {

using ir::Op;

template <class T>
T conjugate_of(T x) {
  if constexpr (is_complex_scalar<T>) x = std::conj(x);
  return x;
}

// Turns a vector so that its leading element is real and positive, and returns the factor.
template <class T>
T give_usual_phase(T* first, std::int64_t length) {
  const std::span vector(first, length);
  const auto square = [](T x) { return std::real(x) * std::real(x) + std::imag(x) * std::imag(x); };
  const auto greater = [](RealOf<T> a, RealOf<T> b) { return std::max(a, b); };
  const double nearly =
      0.99 * 0.99 * std::transform_reduce(first, first + length, RealOf<T>(), greater, square);
  T& leading = *std::ranges::find_if(vector, [&](T x) { return !(square(x) < nearly); });
  const T phase = conjugate_of(leading) / std::abs(leading);
  for (T& element : vector) element = element * phase + T();
  leading = std::real(leading);
  return phase;
}

// Runs `routine` with the workspace that it asks for, and at least `least`. An f32 may have rounded that
// down.
template <class T>
bool with_asked_workspace(std::int64_t least, const auto& routine) {
  T asked{};
  routine(&asked, std::int64_t{-1});
  const auto size = std::max(static_cast<std::int64_t>(std::real(asked) * (1 + 0x1p-22)), least);
  return routine(Workspace<T>(size).get(), size) == 0;
}

// Of a column-major matrix. The rest may hold anything.
template <class T>
bool has_finite_lower_triangle(const T* a, std::int64_t n) {
  const auto is_finite = [](T x) { return std::isfinite(std::real(x)) && std::isfinite(std::imag(x)); };
  for (std::int64_t j = 0; j < n; ++j) {
    const T* column = a + j * n;
    if (!std::all_of(column + j, column + n, is_finite)) return false;
  }
  return true;
}

template <class T>
bool hermitian_by_syevd(const Item& item) {
  static const Routine<T> syevd("syevd", "heevd");
  using Real = RealOf<T>;
  const std::int64_t n = item.rows(0);
  const bool has_vectors = item.operation().op == Op::eigh;
  const char job = has_vectors ? 'V' : 'N';
  const Workspace<T> a(n * n);
  copy_transposed(item.operand<T>(0), n, n, a.get());
  for (std::int64_t j = 0; j < n; ++j) a.get()[j * (n + 1)] = std::real(a.get()[j * (n + 1)]);
  if (!has_finite_lower_triangle(a.get(), n)) return false;
  const std::int64_t reals = 1 + 6 * n + (has_vectors ? 2 * n * n : 0);
  const Workspace<Real> real_work(is_complex_scalar<T> ? reals : 0);
  const Workspace<Int> integers(3 + 5 * n);
  const bool converged =
      with_asked_workspace<T>(is_complex_scalar<T> ? 1 : reals, [&](T* work, std::int64_t size) {
        if constexpr (is_complex_scalar<T>) {
          return syevd(job, 'L', n, a.get(), n, item.result<Real>(0), work, size, real_work.get(), reals,
                       integers.get(), 3 + 5 * n);
        } else {
          return syevd(job, 'L', n, a.get(), n, item.result<Real>(0), work, size, integers.get(), 3 + 5 * n);
        }
      });
  if (!converged || !has_vectors) return converged;
  for (std::int64_t j = 0; j < n; ++j) give_usual_phase(a.get() + j * n, n);
  copy_transposed(a.get(), n, n, item.result<T>(1));
  return true;
}

template <class T>
bool general_by_geev(const Item& item) {
  static const Routine<T> geev("geev");
  using Real = RealOf<T>;
  using Complex = std::complex<Real>;
  const std::int64_t n = item.rows(0);
  const bool has_vectors = item.operation().op == Op::eig;
  const char job = has_vectors ? 'V' : 'N';
  const Workspace<T> a(n * n);
  copy_transposed(item.operand<T>(0), n, n, a.get());
  const Workspace<T> found(has_vectors ? n * n : 1);
  std::vector<Complex> values(n);
  std::vector<Real> parts(2 * n);
  const bool converged = with_asked_workspace<T>(4 * n, [&](T* work, std::int64_t size) {
    if constexpr (is_complex_scalar<T>) {
      return geev('N', job, n, a.get(), n, values.data(), found.get(), 1, found.get(), n, work, size,
                  parts.data());
    } else {
      return geev('N', job, n, a.get(), n, parts.data(), parts.data() + n, found.get(), 1, found.get(), n,
                  work, size);
    }
  });
  if (!converged) return false;
  for (std::int64_t j = 0; !is_complex_scalar<T> && j < n; ++j) values[j] = {parts[j], parts[n + j]};

  std::vector<std::int64_t> order(n);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {},
                    [&](std::int64_t j) { return std::tuple(values[j].real(), values[j].imag(), j); });
  std::ranges::transform(order, item.result<Complex>(0), [&](std::int64_t j) { return values[j]; });
  if (!has_vectors) return true;
  const Workspace<Complex> vectors(n * n);
  for (Complex* to = vectors.get(); const std::int64_t j : order) {
    const T* from = found.get() + j * n;
    std::copy_n(from, n, to);
    if constexpr (!is_complex_scalar<T>) {
      // A conjugate pair shares two columns, for the real and the imaginary part of its first vector.
      for (std::int64_t i = 0; values[j].imag() != 0 && i < n; ++i)
        to[i] = values[j].imag() > 0 ? Complex(from[i], from[i + n]) : Complex(from[i - n], -from[i]);
    }
    give_usual_phase(to, n);
    to += n;
  }
  copy_transposed(vectors.get(), n, n, item.result<Complex>(1));
  return true;
}

// gesdd of a column-major matrix that is no wider than high. `a` is destroyed.
template <class T>
bool tall_by_gesdd(char job, std::int64_t m, std::int64_t n, T* a, T* u, RealOf<T>* values, T* vh) {
  static const Routine<T> gesdd("gesdd");
  const std::int64_t reals = job == 'N' ? 7 * n : n * std::max(5 * n + 7, 2 * m + 2 * n + 1);
  const Workspace<RealOf<T>> real_work(is_complex_scalar<T> ? reals : 0);
  const Workspace<Int> integers(8 * n);
  const std::int64_t least = job == 'N' || is_complex_scalar<T> ? 1 : 3 * n * n;
  return with_asked_workspace<T>(least, [&](T* work, std::int64_t size) {
    if constexpr (is_complex_scalar<T>) {
      return gesdd(job, m, n, a, m, values, u, m, vh, n, work, size, real_work.get(), integers.get());
    } else {
      return gesdd(job, m, n, a, m, values, u, m, vh, n, work, size, integers.get());
    }
  });
}

// LAPACK is faster on the tall one of a matrix and its transpose.
template <class T>
bool singular_by_gesdd(const Item& item) {
  using Real = RealOf<T>;
  const std::int64_t m = item.rows(0);
  const std::int64_t n = item.columns(0);
  const std::int64_t count = std::min(m, n);
  const Workspace<T> a(m * n);
  if (m > n) {
    copy_transposed(item.operand<T>(0), m, n, a.get());
  } else {
    std::copy_n(item.operand<T>(0), m * n, a.get());
  }
  if (item.operation().op == Op::svdvals)
    return tall_by_gesdd<T>('N', std::max(m, n), count, a.get(), a.get(), item.result<Real>(0), a.get());

  const char job = item.operation().complete() ? 'A' : 'S';
  const std::int64_t lefts = job == 'A' ? m : count;
  const std::int64_t rights = job == 'A' ? n : count;
  const Workspace<T> u(lefts * m);  // A vector in each row.
  T* vh = item.result<T>(2);
  if (count == 0) {
    for (std::int64_t i = 0; i < lefts * m; ++i) u.get()[i] = Real(i % (m + 1) == 0);
    for (std::int64_t i = 0; i < rights * n; ++i) vh[i] = Real(i % (n + 1) == 0);
  } else if (m > n) {
    const Workspace<T> turned(n * n);
    if (!tall_by_gesdd(job, m, n, a.get(), u.get(), item.result<Real>(1), turned.get())) return false;
    copy_transposed(turned.get(), n, n, vh);
  } else {
    if (!tall_by_gesdd(job, n, m, a.get(), vh, item.result<Real>(1), item.result<T>(0))) return false;
    copy_transposed(item.result<T>(0), m, m, u.get());
  }
  for (std::int64_t j = 0; j < rights; ++j) {
    const T phase = conjugate_of(give_usual_phase(vh + j * n, n));
    for (std::int64_t i = 0; j < count && i < m; ++i) u.get()[j * m + i] *= phase;
  }
  for (std::int64_t j = count; j < lefts; ++j) give_usual_phase(u.get() + j * m, m);
  copy_transposed(u.get(), lefts, m, item.result<T>(0));
  return true;
}

Call spectral_call(Op op) {
  if (op == Op::eigh || op == Op::eigvalsh) {
    return {"syevd", 9, [](const Item& item) {
              return with_scalar(item.dtype(), [&]<class T>() { return hermitian_by_syevd<T>(item); });
            }};
  }
  if (op == Op::eig || op == Op::eigvals) {
    return {"geev", 25, [](const Item& item) {
              return with_scalar(item.dtype(), [&]<class T>() { return general_by_geev<T>(item); });
            }};
  }
  return {"gesdd", 20, [](const Item& item) {
            return with_scalar(item.dtype(), [&]<class T>() { return singular_by_gesdd<T>(item); });
          }};
}

}  // namespace

ir::Values claim_spectrum(const jit::Offer& offer) {
  using namespace ir::formula;
  const Op op = offer.site.operation.op;
  const Expr a(offer.site.builder, offer.site.operands.front());
  if (spectra::is_small(a) || !admits(offer)) return {};
  Call call = spectral_call(op);
  call.needs_finite = op != Op::eigh && op != Op::eigvalsh;  // Those check their own triangle.
  call.uses_library_threads = true;
  Exprs results = add_call(offer, std::move(call), {widened(a)});
  for (std::size_t i = 0; i < results.size(); ++i)
    results[i] = cast(results[i], offer.site.old_graph.type(offer.site.old_node.results[i]).dtype);
  return values_of(results);
}

}  // namespace weft::lapack
