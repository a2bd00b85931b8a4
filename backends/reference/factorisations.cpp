#include "backends/reference/factorisations.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

#include "backends/reference/complex.h"

namespace weft::reference {
namespace textbook {
namespace {

// The elements of a matrix are long double, or complex numbers of that. It has the range for the square or
// the quotient of any elements.
using Real = long double;
using Complex = std::complex<Real>;

Real conjugate(Real x) { return x; }
Complex conjugate(Complex x) { return std::conj(x); }
Real size_as_pivot(auto x) { return std::abs(std::real(x)) + std::abs(std::imag(x)); }

template <class T>
using Matrix = std::vector<std::vector<T>>;

template <class T>
Matrix<T> filled(std::size_t height, std::size_t width, T diagonal = 0) {
  Matrix<T> matrix(height, std::vector<T>(width));
  for (std::size_t i = 0; i < std::min(height, width); ++i) matrix[i][i] = diagonal;
  return matrix;
}

// Gives the matrices of an array, one after another, as they broadcast to a batch.
template <class T>
class MatrixReader {
 public:
  MatrixReader(const Array& x, Extents batch)
      : height_(x.shape().end()[-2]),
        width_(x.shape().back()),
        cursor_(x.broadcast_to(with_matrix(std::move(batch)))) {}

  Matrix<T> next() {
    Matrix<T> matrix = filled<T>(height_, width_);
    for (auto& row : matrix) {
      for (T& element : row) {
        if constexpr (std::is_same_v<T, Real>) {
          element = cursor_.read_real();
        } else {
          element = to_complex(cursor_.read());
        }
      }
    }
    return matrix;
  }

 private:
  [[nodiscard]] Extents with_matrix(Extents batch) const {
    batch.insert(batch.end(), {height_, width_});
    return batch;
  }

  std::int64_t height_;
  std::int64_t width_;
  Cursor cursor_;
};

template <class T>
void write(Cursor& out, const Matrix<T>& matrix) {
  for (const auto& row : matrix) {
    for (const T element : row)
      out.write(
          from_complex({static_cast<double>(std::real(element)), static_cast<double>(std::imag(element))}));
  }
}

template <class T>
void subtract_multiple(std::vector<T>& row, T factor, const std::vector<T>& other, std::size_t first = 0) {
  for (std::size_t k = first; k < row.size(); ++k) row[k] -= factor * other[k];
}

// Replaces `a` by both its factors, and returns the row that each step swapped in.
template <class T>
std::vector<std::size_t> eliminate(Matrix<T>& a) {
  std::vector<std::size_t> swaps;
  for (std::size_t j = 0; j < a.size() && j < a[j].size(); ++j) {
    std::size_t best = j;
    for (std::size_t i = j + 1; i < a.size(); ++i) {
      if (size_as_pivot(a[i][j]) > size_as_pivot(a[best][j])) best = i;
    }
    std::swap(a[j], a[swaps.emplace_back(best)]);
    for (std::size_t i = j + 1; i < a.size(); ++i) {
      if (a[j][j] != T(0)) a[i][j] /= a[j][j];
      subtract_multiple(a[i], a[i][j], a[j], j + 1);
    }
  }
  return swaps;
}

template <class Rows>
Rows swapped(Rows all, const std::vector<std::size_t>& swaps) {
  for (std::size_t i = 0; i < swaps.size(); ++i) std::swap(all[i], all[swaps[i]]);
  return all;
}

template <class T>
Matrix<T> substitute(const Matrix<T>& a, Matrix<T> b, bool lower, bool unit_diagonal) {
  for (std::size_t step = 0; step < a.size(); ++step) {
    const std::size_t i = lower ? step : a.size() - 1 - step;
    for (std::size_t j = 0; j < a.size(); ++j) {
      if (lower ? j < i : j > i) subtract_multiple(b[i], a[i][j], b[j]);
    }
    if (unit_diagonal) continue;
    for (T& element : b[i]) element /= a[i][i];
  }
  return b;
}

template <class T>
Matrix<T> solve(Matrix<T> a, Matrix<T> b) {
  const std::vector<std::size_t> swaps = eliminate(a);
  return substitute(a, substitute(a, swapped(std::move(b), swaps), true, true), false, false);
}

// A row of `a` holds three elements from the diagonal on, once the steps before have eliminated the others.
template <class T>
Matrix<T> solve_tridiagonal(Matrix<T> a, Matrix<T> b) {
  if (a.empty()) return b;
  a.back()[2] = 0;
  a.front() = {a.front()[1], a.front()[2], 0};
  for (std::size_t i = 1; i < a.size(); ++i) {
    if (size_as_pivot(a[i][0]) > size_as_pivot(a[i - 1][0])) {
      std::swap(a[i], a[i - 1]);
      std::swap(b[i], b[i - 1]);
    }
    const T factor = a[i][0] / a[i - 1][0];
    a[i] = {a[i][1] - factor * a[i - 1][1], a[i][2] - factor * a[i - 1][2], 0};
    subtract_multiple(b[i], factor, b[i - 1]);
  }
  for (std::size_t i = a.size(); i-- > 0;) {
    for (std::size_t j = 1; j < 3 && i + j < a.size(); ++j) subtract_multiple(b[i], a[i][j], b[i + j]);
    for (T& element : b[i]) element /= a[i][0];
  }
  return b;
}

// A row of the determinant alone, or of its sign and the logarithm of its magnitude.
template <class T>
Matrix<T> determinant(Matrix<T> a, bool as_logarithm) {
  const std::vector<std::size_t> swaps = eliminate(a);
  T mantissa = 1;
  int exponent = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    mantissa *= swaps[i] == i ? a[i][i] : -a[i][i];
    if (!std::isnormal(std::abs(mantissa))) continue;
    const int gained = std::ilogb(std::abs(mantissa));
    mantissa *= std::ldexp(Real{1}, -gained);
    exponent += gained;
  }
  const Real magnitude = std::abs(mantissa);
  if (!as_logarithm) return {{magnitude == 0 ? mantissa : mantissa * std::ldexp(Real{1}, exponent)}};
  const bool is_infinite_real = std::is_same_v<T, Real> && std::isinf(magnitude);
  const T sign = magnitude == 0     ? T(0)
                 : is_infinite_real ? T(std::copysign(Real{1}, std::real(mantissa)))
                                    : mantissa / magnitude;
  return {{sign, std::log(magnitude) + exponent * std::log(Real{2})}};
}

template <class T>
Matrix<T> cholesky(const Matrix<T>& a) {
  Matrix<T> factor = filled<T>(a.size(), a.size());
  for (std::size_t j = 0; j < a.size(); ++j) {
    Real root = 0;
    for (std::size_t i = j; i < a.size(); ++i) {
      T residue = a[i][j];
      for (std::size_t k = 0; k < j; ++k) residue -= factor[i][k] * conjugate(factor[j][k]);
      if (i > j) {
        factor[i][j] = residue / root;
      } else {
        root = std::sqrt(std::real(residue));
        factor[j][j] = std::real(residue) > 0 ? root : std::numeric_limits<Real>::quiet_NaN();
      }
    }
  }
  return factor;
}

// Makes `a` upper triangular, and returns the first `inner` columns of the product of the reflections.
template <class T>
Matrix<T> reflect(Matrix<T>& a, std::size_t inner) {
  // x becomes (1 - weight v v') x.
  const auto apply = [](T weight, const std::vector<T>& v, Matrix<T>& x) {
    std::vector<T> shadow(x.front().size());
    for (std::size_t i = 0; i < v.size(); ++i)
      subtract_multiple(shadow, -conjugate(v[i]), x[x.size() - v.size() + i]);
    for (std::size_t i = 0; i < v.size(); ++i)
      subtract_multiple(x[x.size() - v.size() + i], weight * v[i], shadow);
  };
  std::vector<std::pair<T, std::vector<T>>> reflections;
  for (std::size_t j = 0; j < a.size() && j < a[j].size(); ++j) {
    const T head = a[j][j];
    Real squares = 0;
    for (std::size_t i = j + 1; i < a.size(); ++i) squares += std::norm(a[i][j]);
    if (squares == 0 && std::imag(head) == 0) continue;
    const Real length = -std::copysign(std::sqrt(squares + std::norm(head)), std::real(head));
    std::vector<T> v{1};
    for (std::size_t i = j + 1; i < a.size(); ++i) v.push_back(a[i][j] / (head - length));
    const T weight = (length - head) / length;
    apply(conjugate(weight), v, a);
    reflections.emplace_back(weight, std::move(v));
    a[j][j] = length;
  }
  for (std::size_t i = 0; i < a.size(); ++i) std::fill_n(a[i].begin(), std::min(i, a[i].size()), T(0));
  Matrix<T> q = filled<T>(a.size(), inner, 1);
  for (; !reflections.empty(); reflections.pop_back())
    apply(reflections.back().first, reflections.back().second, q);
  return q;
}

template <class T>
std::vector<Matrix<T>> factorise_lu(Matrix<T> a) {
  const std::vector<std::size_t> swaps = eliminate(a);
  std::vector<std::size_t> order(a.size());
  std::iota(order.begin(), order.end(), 0);
  const auto as_row = [](const std::vector<std::size_t>& positions) {
    Matrix<T> row(1);
    for (const std::size_t position : positions) row.front().emplace_back(static_cast<Real>(position));
    return row;
  };
  return {std::move(a), as_row(swaps), as_row(swapped(order, swaps))};
}

template <class T>
std::vector<Matrix<T>> factorise_one(const ir::Operation& operation, Matrix<T> a, Matrix<T> b,
                                     const Array& first) {
  switch (operation.op) {
    case ir::Op::solve:
      return {solve(std::move(a), std::move(b))};
    case ir::Op::solve_triangular:
      return {substitute(a, std::move(b), operation.lower(), operation.unit())};
    case ir::Op::tridiagonal_solve:
      return {solve_tridiagonal(std::move(a), std::move(b))};
    case ir::Op::cholesky:
      return {cholesky(a)};
    case ir::Op::lu:
      return factorise_lu(std::move(a));
    case ir::Op::qr: {
      Matrix<T> q = reflect(a, first.shape().back());
      a.resize(first.shape().back());
      return {std::move(q), std::move(a)};
    }
    default:
      return {determinant(std::move(a), operation.op == ir::Op::slogdet)};
  }
}

template <class T>
void factorise_all(const ir::Operation& operation, std::span<const Array> operands,
                   std::span<const Array> results) {
  const bool solves = operands.size() == 2;
  const Extents& shape = (solves ? results : operands).front().shape();
  const Extents batch(shape.begin(), shape.end() - 2);
  MatrixReader<T> matrices(operands.front(), batch);
  MatrixReader<T> rights(operands.back(), batch);
  std::vector<Cursor> outs(results.begin(), results.end());
  for (std::int64_t left = element_count(batch); left > 0; --left) {
    const auto found =
        factorise_one(operation, matrices.next(), solves ? rights.next() : Matrix<T>(), results.front());
    for (std::size_t i = 0; i < outs.size(); ++i) write(outs[i], found[i]);
  }
}

}  // namespace
}  // namespace textbook

void factorise(const ir::Operation& operation, std::span<const Array> operands,
               std::span<const Array> results) {
  if (std::ranges::all_of(results, [](const Array& result) { return result.size() == 0; })) return;
  ir::is_complex(operands.front().dtype())
      ? textbook::factorise_all<textbook::Complex>(operation, operands, results)
      : textbook::factorise_all<textbook::Real>(operation, operands, results);
}

}  // namespace weft::reference
