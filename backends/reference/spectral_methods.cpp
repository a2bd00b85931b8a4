#include "backends/reference/spectral_methods.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace weft::reference::spectral {
namespace {

constexpr double precision = std::numeric_limits<double>::epsilon();
constexpr double negligible = 0x1p-450;
constexpr int most_sweeps = 100;

Columns unit_matrix(std::size_t side) {
  Columns unit(side, Vector(side));
  for (std::size_t i = 0; i < side; ++i) unit[i][i] = 1;
  return unit;
}

Number inner(const Vector& a, const Vector& b) {
  Number total;
  for (std::size_t i = 0; i < a.size(); ++i) total += std::conj(a[i]) * b[i];
  return total;
}

double length_of(const Vector& x) { return std::sqrt(inner(x, x).real()); }

void add_multiple(Vector& to, Number factor, const Vector& x) {
  for (std::size_t i = 0; i < to.size(); ++i) to[i] += factor * x[i];
}

void divide_all(Vector& x, double divisor) {
  for (Number& element : x) element /= divisor;
}

Vector image_of(const Columns& a, const Vector& x) {
  Vector image(x.size());
  for (std::size_t j = 0; j < x.size(); ++j) add_multiple(image, x[j], a[j]);
  return image;
}

// An infinity stands for a number that is too large, so its product with 0 is 0.
Number product_of(Number a, Number b) {
  const auto times = [](double x, double y) { return x == 0 || y == 0 ? 0 : x * y; };
  return {times(a.real(), b.real()) - times(a.imag(), b.imag()),
          times(a.real(), b.imag()) + times(a.imag(), b.real())};
}

Columns matrix_product(const Columns& a, const Columns& b) {
  Columns product(b.size(), Vector(b.size()));
  for (std::size_t j = 0; j < b.size(); ++j) {
    for (std::size_t k = 0; k < b.size(); ++k) {
      for (std::size_t i = 0; i < b.size(); ++i) product[j][i] += product_of(a[k][i], b[j][k]);
    }
  }
  return product;
}

// The unitary g that has (cosine, sine) at p and q of its column p, and is the identity off those two.
struct Givens {
  std::size_t p;
  std::size_t q;
  Number cosine;
  Number sine;

  // The one whose column is along (x, y).
  static Givens along(std::size_t p, std::size_t q, Number x, Number y) {
    const double length = std::hypot(std::abs(x), std::abs(y));
    return length < negligible ? Givens{p, q, 1, 0} : Givens{p, q, x / length, y / length};
  }

  // The least that makes [[first, coupling], [conj(coupling), second]] diagonal.
  static Givens diagonalising(std::size_t p, std::size_t q, double first, Number coupling, double second) {
    const double half_gap = (first - second) / 2;
    return along(p, q, std::abs(half_gap) + std::hypot(half_gap, std::abs(coupling)),
                 std::conj(half_gap < 0 ? -coupling : coupling));
  }

  void turn_columns(Columns& a) const {  // a g.
    for (std::size_t i = 0; i < a[p].size(); ++i) {
      const Number x = a[p][i];
      a[p][i] = x * cosine + a[q][i] * sine;
      a[q][i] = a[q][i] * std::conj(cosine) - x * std::conj(sine);
    }
  }

  void turn_rows(Columns& a) const {  // g' a.
    for (Vector& column : a) {
      const Number x = column[p];
      column[p] = std::conj(cosine) * x + std::conj(sine) * column[q];
      column[q] = cosine * column[q] - sine * x;
    }
  }
};

// Visits all pairs of columns, until `turn` finds nothing to do for any.
void sweep_pairs(std::size_t count, const auto& turn) {
  bool has_turned = true;
  for (int sweep = 0; has_turned && sweep < most_sweeps; ++sweep) {
    has_turned = false;
    for (std::size_t p = 0; p < count; ++p) {
      for (std::size_t q = p + 1; q < count; ++q) has_turned = turn(p, q) || has_turned;
    }
  }
}

// Makes the upper Hessenberg `h` triangular, and applies the same to the columns of `basis`.
bool triangularise(Columns& h, Columns& basis) {
  const auto splits_above = [&](std::size_t i) {
    if (i > 0 &&
        std::abs(h[i - 1][i]) > precision * (std::abs(h[i][i]) + std::abs(h[i - 1][i - 1])) + negligible)
      return false;
    if (i > 0) h[i - 1][i] = 0;
    return true;
  };
  for (std::size_t end = h.size(); end-- > 1;) {
    for (int sweep = 1; !splits_above(end); ++sweep) {
      if (sweep > 10 * most_sweeps) return false;
      std::size_t begin = end - 1;
      while (!splits_above(begin)) --begin;
      const Number half_gap = (h[end - 1][end - 1] - h[end][end]) / 2.0;
      const Number root = std::sqrt(half_gap * half_gap + h[end][end - 1] * h[end - 1][end]);
      Number shift = h[end][end] + half_gap + (std::real(std::conj(half_gap) * root) < 0 ? root : -root);
      if (sweep % 10 == 0) shift += std::polar(std::abs(h[end - 1][end]), static_cast<double>(sweep));
      for (std::size_t i = begin; i <= end; ++i) h[i][i] -= shift;
      std::vector<Givens> turns;
      for (std::size_t i = begin; i < end; ++i) {
        turns.emplace_back(Givens::along(i, i + 1, h[i][i], h[i][i + 1])).turn_rows(h);
        h[i][i + 1] = 0;
      }
      for (const Givens& turn : turns) {
        turn.turn_columns(h);
        turn.turn_columns(basis);
      }
      for (std::size_t i = begin; i <= end; ++i) h[i][i] += shift;
    }
  }
  return true;
}

void normalise(Vector& x) {
  divide_all(x, std::abs(std::ranges::max(x, {}, [](Number element) { return std::abs(element); })));
  divide_all(x, length_of(x));
}

Vector eigenvector_of_triangle(const Columns& t, std::size_t j) {
  Vector x(t.size());
  x[j] = 1;
  const double least_gap = precision * std::abs(t[j][j]) + negligible;
  for (std::size_t i = j; i-- > 0;) {
    for (std::size_t k = i + 1; k <= j; ++k) x[i] += t[k][i] * x[k];
    const Number gap = t[j][j] - t[i][i];
    x[i] /= std::abs(gap) < least_gap ? least_gap : gap;
    divide_all(x, std::max(std::abs(x[i]), 1.0));
  }
  return x;
}

}  // namespace

Spectrum of_hermitian(Columns a) {
  Spectrum found{{}, unit_matrix(a.size())};
  sweep_pairs(a.size(), [&](std::size_t p, std::size_t q) {
    if (std::abs(a[q][p]) <= precision * std::sqrt(std::abs(a[p][p] * a[q][q])) + negligible) return false;
    const Givens turn = Givens::diagonalising(p, q, a[p][p].real(), a[q][p], a[q][q].real());
    turn.turn_columns(a);
    turn.turn_rows(a);
    turn.turn_columns(found.right);
    a[p][q] = a[q][p] = 0;
    return true;
  });
  for (std::size_t i = 0; i < a.size(); ++i) found.values.emplace_back(a[i][i].real());
  return found;
}

Spectrum of_general(Columns a) {
  Columns basis = unit_matrix(a.size());
  for (std::size_t j = 0; j < a.size(); ++j) {
    for (std::size_t i = j + 2; i < a.size(); ++i) {
      const Givens turn = Givens::along(j + 1, i, a[j][j + 1], a[j][i]);
      turn.turn_rows(a);
      turn.turn_columns(a);
      turn.turn_columns(basis);
      a[j][i] = 0;
    }
  }
  const bool has_converged = triangularise(a, basis);
  Spectrum found;
  for (std::size_t j = 0; j < a.size(); ++j) {
    found.values.push_back(has_converged ? a[j][j] : std::numeric_limits<double>::quiet_NaN());
    normalise(found.right.emplace_back(image_of(basis, eigenvector_of_triangle(a, j))));
  }
  return found;
}

Spectrum of_tall(Columns a) {
  Columns right = unit_matrix(a.size());
  sweep_pairs(a.size(), [&](std::size_t p, std::size_t q) {
    const double first = length_of(a[p]);
    const double second = length_of(a[q]);
    const Number coupling = inner(a[p], a[q]);
    if (std::min(first, second) < 0x1p-200 || std::abs(coupling) <= 2 * precision * first * second)
      return false;
    const Givens turn = Givens::diagonalising(p, q, first * first, coupling, second * second);
    turn.turn_columns(a);
    turn.turn_columns(right);
    return true;
  });
  // Columns that have vanished have no direction, and so come last and get any.
  Spectrum found;
  for (const bool has_vanished : {false, true}) {
    for (std::size_t j = 0; j < a.size(); ++j) {
      const double length = length_of(a[j]);
      if ((length < 0x1p-200) != has_vanished) continue;
      found.values.emplace_back(length);
      found.right.push_back(right[j]);
      if (!has_vanished) normalise(found.left.emplace_back(a[j]));
    }
  }
  if (!a.empty()) extend(found.left, a.size(), a.front().size());
  return found;
}

void extend(Columns& basis, std::size_t count, std::size_t length) {
  while (basis.size() < count) {
    // From the axis that the basis covers least.
    std::vector<double> covered(length);
    for (const Vector& known : basis) {
      for (std::size_t i = 0; i < length; ++i) covered[i] += std::norm(known[i]);
    }
    Vector fresh(length);
    fresh[std::ranges::min_element(covered) - covered.begin()] = 1;
    for (int pass = 0; pass < 2; ++pass) {
      for (const Vector& known : basis) add_multiple(fresh, -inner(known, fresh), known);
    }
    normalise(basis.emplace_back(std::move(fresh)));
  }
}

Columns exponential(Columns a) {
  int halvings = 0;
  for (const Vector& column : a) {
    for (const Number element : column)
      halvings =
          std::max(halvings, std::ilogb(std::max(std::abs(element), 0x1p-60)) + std::ilogb(a.size()) + 3);
  }
  for (Vector& column : a) {
    for (Number& element : column) element *= std::ldexp(1.0, -halvings);
  }
  // The 1 stays apart for as long as it would round the rest away.
  Columns total = a;
  Columns term = a;
  for (int power = 2; power <= 16; ++power) {
    term = matrix_product(a, term);
    for (std::size_t j = 0; j < a.size(); ++j) {
      divide_all(term[j], power);
      add_multiple(total[j], 1, term[j]);
    }
  }
  std::vector<double> apart(a.size(), 1);
  for (; halvings >= 0; --halvings) {
    for (std::size_t j = 0; j < a.size(); ++j) {
      if (halvings == 0 || std::abs(total[j][j]) > 0.5) total[j][j] += std::exchange(apart[j], 0);
    }
    if (halvings == 0) break;
    Columns square = matrix_product(total, total);
    for (std::size_t j = 0; j < a.size(); ++j) {
      for (std::size_t i = 0; i < a.size(); ++i) square[j][i] += product_of(apart[i] + apart[j], total[j][i]);
    }
    total = std::move(square);
  }
  return total;
}

}  // namespace weft::reference::spectral
