// Reads each matrix, and puts what spectral_methods.h finds into the form that ops.def states.
#include "backends/reference/spectra.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <tuple>

#include "backends/reference/complex.h"
#include "backends/reference/spectral_methods.h"

namespace weft::reference {
namespace spectral {
namespace {

using ir::Op;

// The elements of each result for one matrix, in row-major order. With none, they are all NaN.
using Results = std::vector<Vector>;

void for_each_element(Columns& a, const auto& visit) {
  for (std::size_t j = 0; j < a.size(); ++j) {
    for (std::size_t i = 0; i < a[j].size(); ++i) visit(a[j][i], i, j);
  }
}

Columns adjoint_of(Columns a, std::size_t height) {
  Columns turned(height, Vector(a.size()));
  for_each_element(a, [&](Number x, std::size_t i, std::size_t j) { turned[i][j] = std::conj(x); });
  return turned;
}

Vector in_row_order(Columns a) {
  Vector elements(a.empty() ? 0 : a.size() * a.front().size());
  for_each_element(a, [&](Number x, std::size_t i, std::size_t j) { elements[i * a.size() + j] = x; });
  return elements;
}

Number times_power_of_two(Number x, int exponent) {
  return {std::ldexp(x.real(), exponent), std::ldexp(x.imag(), exponent)};
}

// The greatest magnitude of any part, or NaN if one is not finite.
double greatest_part(Columns a) {
  double greatest = 0;
  for_each_element(a, [&](Number x, std::size_t, std::size_t) {
    for (const double part : {x.real(), x.imag()})
      greatest = std::isfinite(part) ? std::max(greatest, std::abs(part)) : std::nan("");
  });
  return greatest;
}

// Brings the elements near 1, and returns the exponent that they had.
int scale_to_unit(Columns& a) {
  int exponent = 0;
  std::frexp(greatest_part(a), &exponent);
  for_each_element(a, [&](Number& x, std::size_t, std::size_t) { x = times_power_of_two(x, -exponent); });
  return exponent;
}

// Gives each row about the size of its column, and returns the exponents of the diagonal that does so.
std::vector<int> balance(Columns& a) {
  std::vector<int> exponents(a.size());
  for (std::size_t visit = 0, calm = 0; calm < a.size() && visit < 100 * a.size(); ++visit) {
    const std::size_t i = visit % a.size();
    double row = 0;
    for (const Vector& column : a) row = std::max(row, greatest_part({{column[i]}}));
    const double column = greatest_part({a[i]});
    const int move = row == 0 || column == 0 ? 0 : (std::ilogb(row) - std::ilogb(column)) / 3;
    calm = move == 0 ? calm + 1 : 0;
    exponents[i] += move;
    for (std::size_t j = 0; j < a.size(); ++j) {
      if (j == i) continue;
      a[j][i] = times_power_of_two(a[j][i], -move);
      a[i][j] = times_power_of_two(a[i][j], move);
    }
  }
  return exponents;
}

// Turns `x` so that its leading element is real and positive, and returns the factor.
Number fix_phase(Vector& x) {
  double greatest = 0;
  for (const Number element : x) greatest = std::max(greatest, std::abs(element));
  const auto leading = std::ranges::find_if(x, [&](Number y) { return !(std::abs(y) < 0.99 * greatest); });
  const Number phase = std::conj(*leading) / std::abs(*leading);
  for (Number& element : x) element *= phase;
  leading->imag(0);
  return phase;
}

// With the values scaled back and sorted, and the usual phases.
Spectrum arranged(const Spectrum& found, int exponent, bool descending) {
  std::vector<std::size_t> order(found.values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t i) {
    return std::tuple(descending ? -found.values[i].real() : found.values[i].real(), found.values[i].imag(),
                      i);
  });
  Spectrum sorted;
  for (const std::size_t i : order) {
    sorted.values.push_back(times_power_of_two(found.values[i], exponent));
    const Number phase = fix_phase(sorted.right.emplace_back(found.right[i]));
    if (found.left.empty()) continue;
    for (Number& element : sorted.left.emplace_back(found.left[i])) element *= phase;
  }
  return sorted;
}

Results hermitian_results(Columns a) {
  const int exponent = scale_to_unit(a);
  const Spectrum found = arranged(of_hermitian(a), exponent, false);
  return {found.values, in_row_order(found.right)};
}

// Complex arithmetic leaves the eigenvalues of a real matrix only nearly real, or nearly in conjugate pairs.
void pair_conjugates(Vector& values) {
  std::vector<bool> is_paired(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (is_paired[i]) continue;
    std::size_t partner = i;
    const auto distance = [&](std::size_t j) { return std::abs(values[i] - std::conj(values[j])); };
    for (std::size_t j = i + 1; j < values.size(); ++j) {
      if (!is_paired[j] && distance(j) < distance(partner)) partner = j;
    }
    if (distance(partner) > 1e-11) continue;  // Moving it would part it from its vector.
    is_paired[partner] = true;
    values[i] = (values[i] + std::conj(values[partner])) / 2.0;
    values[partner] = std::conj(values[i]) + Number();
  }
}

Results general_results(Columns a, DType dtype) {
  const std::vector<int> exponents = balance(a);
  const int exponent = scale_to_unit(a);
  Spectrum found = of_general(a);
  if (std::isnan(greatest_part({found.values}))) return {};
  if (!ir::is_complex(dtype)) pair_conjugates(found.values);
  // Real parts that round to one number are ordered by their imaginary parts.
  const DType part = ir::real_type(ir::complex_type(dtype));
  for (Number& value : found.values) {
    const ir::Literal rounded = ir::Literal::from_double(std::ldexp(value.real(), exponent)).cast(part);
    value.real(std::ldexp(rounded.to_double(), -exponent));
  }
  for (Vector& vector : found.right) {
    int top = std::numeric_limits<int>::min();
    for (std::size_t i = 0; i < a.size(); ++i) {
      if (vector[i] != 0.0) top = std::max(top, exponents[i] + std::ilogb(std::abs(vector[i])));
    }
    double squares = 0;
    for (std::size_t i = 0; i < a.size(); ++i)
      squares += std::norm(vector[i] = times_power_of_two(vector[i], exponents[i] - top));
    for (Number& element : vector) element /= std::sqrt(squares);
  }
  found = arranged(found, exponent, false);
  return {found.values, in_row_order(found.right)};
}

Results singular_results(Columns a, std::size_t height, bool complete) {
  const int exponent = scale_to_unit(a);
  const bool is_wide = height < a.size();
  Spectrum found = of_tall(is_wide ? adjoint_of(a, height) : a);
  if (is_wide) std::swap(found.left, found.right);
  found = arranged(found, exponent, true);
  const auto finish = [&](Columns& basis, std::size_t length) {
    if (complete) extend(basis, length, length);
    std::for_each(basis.begin() + std::ssize(found.values), basis.end(), fix_phase);
  };
  finish(found.left, height);
  finish(found.right, a.size());
  return {in_row_order(found.left), found.values, in_row_order(adjoint_of(found.right, a.size()))};
}

// The top right of the exponential of [[a, e], [0, a]].
Results derivative_of_exponential(const Columns& a, Columns e) {
  if (std::isnan(greatest_part(e))) return {};
  const int exponent = scale_to_unit(e);
  const std::size_t side = a.size();
  Columns blocks(2 * side, Vector(2 * side));
  for_each_element(e, [&](Number x, std::size_t i, std::size_t j) {
    blocks[j][i] = blocks[side + j][side + i] = a[j][i];
    blocks[side + j][i] = x;
  });
  blocks = exponential(blocks);
  for_each_element(e, [&](Number& x, std::size_t i, std::size_t j) {
    x = times_power_of_two(blocks[side + j][i], exponent);
  });
  return {in_row_order(e)};
}

Results results_for(const ir::Operation& operation, std::vector<Columns> operands, std::size_t height,
                    DType dtype) {
  Columns& a = operands.front();
  const Op op = operation.op;
  if (op == Op::eigh || op == Op::eigvalsh) {
    for_each_element(a, [&](Number& x, std::size_t i, std::size_t j) {
      if (i <= j) x = i == j ? x.real() : std::conj(a[i][j]);
    });
  }
  if (std::isnan(greatest_part(a))) return {};
  if (op == Op::eigh || op == Op::eigvalsh) return hermitian_results(a);
  if (op == Op::eig || op == Op::eigvals) return general_results(a, dtype);
  if (op == Op::svd) return singular_results(a, height, operation.complete());
  if (op == Op::svdvals) return {singular_results(a, height, false)[1]};
  return op == Op::expm ? Results{in_row_order(exponential(a))} : derivative_of_exponential(a, operands[1]);
}

}  // namespace
}  // namespace spectral

void apply_spectral(const ir::Operation& operation, std::span<const Array> operands,
                    std::span<const Array> results) {
  using namespace spectral;
  if (operation.op == Op::pinv || operation.op == Op::lstsq) return results.front().assign(operands.back());
  const Extents& shape =
      operation.op == Op::expm_frechet ? results.front().shape() : operands.front().shape();
  const std::int64_t count = element_count(std::span(shape).first(shape.size() - 2));
  const auto height = static_cast<std::size_t>(shape.end()[-2]);
  const auto width = static_cast<std::size_t>(shape.back());
  std::vector<Cursor> inputs;
  for (const Array& operand : operands) inputs.emplace_back(operand.broadcast_to(shape));
  std::vector<Cursor> outputs(results.begin(), results.end());
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  for (std::int64_t item = 0; item < count; ++item) {
    std::vector<Columns> matrices(inputs.size(), Columns(width, Vector(height)));
    for (std::size_t k = 0; k < inputs.size(); ++k) {
      for (std::size_t at = 0; at < height * width; ++at)
        matrices[k][at % width][at / width] = to_complex(inputs[k].read());
    }
    const Results found = results_for(operation, matrices, height, operands.front().dtype());
    for (std::size_t k = 0; k < results.size(); ++k) {
      for (std::int64_t i = 0; i < results[k].size() / count; ++i)
        outputs[k].write(from_complex(found.empty() ? Number(nan, nan) : found[k][i]));
    }
  }
}

}  // namespace weft::reference
