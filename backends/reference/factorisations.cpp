#include "backends/reference/factorisations.h"

#include <cmath>
#include <limits>
#include <utility>

namespace weft::reference {
namespace {

template <class Real>
using MatrixOf = std::vector<std::vector<Real>>;
using Matrix = MatrixOf<double>;

// Gives the matrices of an array, one after another, as they broadcast to a batch.
class MatrixReader {
 public:
  MatrixReader(const Array& x, Extents batch)
      : height_(x.shape().end()[-2]),
        width_(x.shape().back()),
        cursor_(x.broadcast_to(with_matrix(std::move(batch)))) {}

  Matrix next() {
    Matrix matrix(height_, std::vector<double>(width_));
    for (auto& row : matrix) {
      for (double& element : row) element = cursor_.read_real();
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

template <class Real>
void subtract_multiple(std::vector<Real>& row, Real factor, const std::vector<Real>& other) {
  for (std::size_t k = 0; k < row.size(); ++k) row[k] -= factor * other[k];
}

// Makes `a` upper triangular, doing the same to the rows of `b`. Returns the sign of the permutation.
template <class Real>
double eliminate(MatrixOf<Real>& a, MatrixOf<Real>& b) {
  double sign = 1;
  for (std::size_t j = 0; j < a.size(); ++j) {
    std::size_t best = j;
    for (std::size_t i = j + 1; i < a.size(); ++i) {
      if (std::abs(a[i][j]) > std::abs(a[best][j])) best = i;
    }
    if (best != j) {
      std::swap(a[j], a[best]);
      std::swap(b[j], b[best]);
      sign = -sign;
    }
    for (std::size_t i = j + 1; i < a.size(); ++i) {
      const Real factor = a[j][j] == 0 ? a[i][j] : a[i][j] / a[j][j];
      subtract_multiple(a[i], factor, a[j]);
      subtract_multiple(b[i], factor, b[j]);
    }
  }
  return sign;
}

Matrix substitute(const Matrix& a, Matrix b, bool lower, bool unit_diagonal) {
  for (std::size_t step = 0; step < a.size(); ++step) {
    const std::size_t i = lower ? step : a.size() - 1 - step;
    for (std::size_t j = 0; j < a.size(); ++j) {
      if (lower ? j < i : j > i) subtract_multiple(b[i], a[i][j], b[j]);
    }
    if (unit_diagonal) continue;
    for (double& element : b[i]) element /= a[i][i];
  }
  return b;
}

// A row of the determinant alone, or of its sign and the logarithm of its magnitude. A long double has the
// range for the quotient of any two elements.
Matrix determinant(const Matrix& given, bool as_logarithm) {
  MatrixOf<long double> a;
  for (const auto& row : given) a.emplace_back(row.begin(), row.end());
  MatrixOf<long double> no_columns(a.size());
  long double mantissa = eliminate(a, no_columns);
  int exponent = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    int gained = 0;
    mantissa = std::frexp(mantissa * a[i][i], &gained);
    exponent += gained;
  }
  if (!as_logarithm) return {{static_cast<double>(std::ldexp(mantissa, exponent))}};
  const long double sign = std::isnan(mantissa) ? mantissa : mantissa == 0 ? 0 : std::copysign(1.L, mantissa);
  const long double logarithm = std::log(std::abs(mantissa)) + (exponent * std::log(2.L));
  return {{static_cast<double>(sign), static_cast<double>(logarithm)}};
}

Matrix cholesky(const Matrix& a) {
  Matrix factor(a.size(), std::vector<double>(a.size()));
  for (std::size_t j = 0; j < a.size(); ++j) {
    double root = 0;
    for (std::size_t i = j; i < a.size(); ++i) {
      double residue = a[i][j];
      for (std::size_t k = 0; k < j; ++k) residue -= factor[i][k] * factor[j][k];
      if (i > j) {
        factor[i][j] = residue / root;
      } else {
        root = std::sqrt(residue);
        factor[j][j] = residue > 0 ? root : std::numeric_limits<double>::quiet_NaN();
      }
    }
  }
  return factor;
}

Matrix factorise_one(const ir::Operation& operation, Matrix a, Matrix b) {
  switch (operation.op) {
    case ir::Op::solve:
      eliminate(a, b);
      return substitute(a, std::move(b), false, false);
    case ir::Op::solve_triangular:
      return substitute(a, std::move(b), operation.lower(), operation.unit());
    case ir::Op::cholesky:
      return cholesky(a);
    default:
      return determinant(a, operation.op == ir::Op::slogdet);
  }
}

}  // namespace

void factorise(const ir::Operation& operation, std::span<const Array> operands, const Array& result) {
  const bool solves = operands.size() == 2;
  const Extents& shape = (solves ? result : operands.front()).shape();
  const Extents batch(shape.begin(), shape.end() - 2);
  MatrixReader matrices(operands.front(), batch);
  MatrixReader rights(operands.back(), batch);
  Cursor out(result);
  for (std::int64_t left = result.size() == 0 ? 0 : element_count(batch); left > 0; --left) {
    for (const auto& row : factorise_one(operation, matrices.next(), solves ? rights.next() : Matrix())) {
      for (const double element : row) out.write_real(element);
    }
  }
}

}  // namespace weft::reference
