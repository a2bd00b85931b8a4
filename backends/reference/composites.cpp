#include "backends/reference/composites.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>
#include <optional>

#include "backends/reference/elementwise.h"
#include "backends/reference/factorisations.h"
#include "backends/reference/fft.h"
#include "backends/reference/scatter.h"
#include "backends/reference/special.h"
#include "backends/reference/spectra.h"
#include "ir/diagnostics.h"
#include "ir/special/functions.h"
#include "ir/spectra/spectra.h"

namespace weft::reference {
namespace {

using ir::Literal;
using ir::Op;
using Row = std::vector<double>;

constexpr double infinity = std::numeric_limits<double>::infinity();

double dot(const Row& a, const Row& b) { return std::inner_product(a.begin(), a.end(), b.begin(), 0.0); }

Row read_row(Cursor& cursor, std::int64_t length) {
  Row row(length);
  for (double& element : row) element = cursor.read_real();
  return row;
}

// Passes over NaN, which reaches the result through the sum that follows.
double largest(std::span<const double> row) {
  double peak = -infinity;
  for (const double element : row) peak = std::fmax(peak, element);
  return peak;
}

double sum_of_exponentials(std::span<const double> row, double shift) {
  double total = 0;
  for (const double element : row) total += std::exp(element - shift);
  return total;
}

double log_sum_exp(std::span<const double> row) {
  const double peak = largest(row);
  // An infinite peak is the answer, but subtracting it would give NaN.
  const double shift = std::isinf(peak) ? 0 : peak;
  return shift + std::log(sum_of_exponentials(row, shift));
}

void softmax(const ir::Operation& operation, const Array& x, const Array& result) {
  const std::int64_t length = x.shape()[operation.axis()];
  Cursor in(x.move_last(operation.axes()));
  Cursor out(result.move_last(operation.axes()));
  for (std::int64_t left = result.size(); left > 0; left -= length) {
    const Row row = read_row(in, length);
    const double peak = largest(row);
    const double total = sum_of_exponentials(row, peak);
    for (const double element : row) {
      out.write_real(operation.op == Op::softmax ? std::exp(element - peak) / total
                                                 : element - peak - std::log(total));
    }
  }
}

void logsumexp(const ir::Operation& operation, const Array& x, const Array& result) {
  Cursor in(x.move_last(operation.axes()));
  Cursor out(result);
  for (std::int64_t left = result.size(); left > 0; --left) {
    out.write_real(log_sum_exp(read_row(in, x.size() / result.size())));
  }
}

void logaddexp(const Array& a, const Array& b, const Array& result) {
  Cursor first(a.broadcast_to(result.shape()));
  Cursor second(b.broadcast_to(result.shape()));
  Cursor out(result);
  for (std::int64_t left = result.size(); left > 0; --left) {
    out.write_real(log_sum_exp(std::array{first.read_real(), second.read_real()}));
  }
}

double gelu(double x) { return 0.5 * x * std::erfc(-x / std::numbers::sqrt2); }
double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double relu(double x) { return x < 0 ? 0 : x; }

void activate(double (*function)(double), const Array& x, const Array& result) {
  Cursor in(x);
  Cursor out(result);
  for (std::int64_t left = result.size(); left > 0; --left) out.write_real(function(in.read_real()));
}

// A long double has the range for the square of any element.
void normalise(bool centres, std::span<const Array> operands, const Array& result) {
  const std::int64_t length = operands[1].size();
  const auto count = static_cast<long double>(length);
  Cursor in(operands[0]);
  Cursor gain(operands[1].broadcast_to(result.shape()));
  std::optional<Cursor> bias;
  if (centres) bias = Cursor(operands[2].broadcast_to(result.shape()));
  const double epsilon = Cursor(operands.back()).read_real();
  Cursor out(result);
  for (std::int64_t left = result.size(); left > 0; left -= length) {
    std::vector<long double> row(length);
    for (long double& element : row) element = in.read_real();
    // Twice, because a large mean is itself rounded by more than a small spread can bear.
    for (int pass = 0; centres && pass < 2; ++pass) {
      const long double mean = std::accumulate(row.begin(), row.end(), 0.L) / count;
      for (long double& element : row) element -= mean;
    }
    const long double squares = std::inner_product(row.begin(), row.end(), row.begin(), 0.L);
    const long double root = std::sqrt((squares / count) + epsilon);
    for (const long double element : row) {
      const double scaled = static_cast<double>(element / root) * gain.read_real();
      out.write_real(bias ? scaled + bias->read_real() : scaled);
    }
  }
}

// The weighted mean of `values`, each of them `width` long, by the softmax of `scores`.
Row attend(const Row& scores, const std::vector<const Row*>& values, std::int64_t width) {
  const bool blind = std::ranges::all_of(scores, [](double score) { return score == -infinity; });
  const double peak = largest(scores);
  const double total = sum_of_exponentials(scores, peak);
  Row mean(width);
  for (std::size_t key = 0; key < scores.size(); ++key) {
    const double weight = blind ? 0 : std::exp(scores[key] - peak) / total;
    for (std::int64_t i = 0; i < width; ++i) mean[i] += weight * (*values[key])[i];
  }
  return mean;
}

void attention(const ir::Operation& operation, std::span<const Array> operands, const Array& result) {
  const auto rows = [](const Array& x) { return x.shape()[x.shape().size() - 2]; };
  const auto for_each_head = [&](const Array& x, std::int64_t height, std::int64_t width) {
    Extents shape(result.shape().begin(), result.shape().end() - 2);
    shape.insert(shape.end(), {height, width});
    return Cursor(x.broadcast_to(shape));
  };
  const std::int64_t queries = rows(operands[0]);
  const std::int64_t keys = rows(operands[1]);
  const std::int64_t key_width = operands[1].shape().back();
  const std::int64_t value_width = operands[2].shape().back();
  Cursor query_in = for_each_head(operands[0], queries, key_width);
  Cursor key_in = for_each_head(operands[1], keys, key_width);
  Cursor value_in = for_each_head(operands[2], keys, value_width);
  const double scale = Cursor(operands[3]).read_real();
  std::optional<Cursor> mask;
  if (operands.size() > 4) mask = for_each_head(operands[4], queries, keys);
  const auto next_bias = [&] {
    if (!mask) return 0.0;
    const double entry = mask->read_real();
    if (operands[4].dtype() != bool_) return entry;
    return entry != 0 ? 0 : -infinity;
  };
  const bool causal = operation.causal();

  Cursor out(result);
  for (std::int64_t left = result.size(); left > 0; left -= queries * value_width) {
    std::vector<Row> key_rows(keys);
    std::vector<Row> value_rows(keys);
    for (Row& row : key_rows) row = read_row(key_in, key_width);
    for (Row& row : value_rows) row = read_row(value_in, value_width);
    for (std::int64_t i = 0; i < queries; ++i) {
      const Row query = read_row(query_in, key_width);
      Row scores;
      std::vector<const Row*> attended;
      for (std::int64_t j = 0; j < keys; ++j) {
        const double bias = next_bias();
        if (bias == -infinity || (causal && j - i > keys - queries)) continue;
        scores.push_back((dot(query, key_rows[j]) * scale) + bias);
        attended.push_back(&value_rows[j]);
      }
      for (const double element : attend(scores, attended, value_width)) out.write_real(element);
    }
  }
}

void position_of_extreme(const ir::Operation& operation, const Array& x, const Array& result) {
  const ir::Operation less{.op = Op::less};
  const auto beats = [&](Literal rival, Literal best) {
    if (std::isnan(best.to_double())) return false;
    if (std::isnan(rival.to_double())) return true;
    const auto pair = operation.op == Op::argmin ? std::array{rival, best} : std::array{best, rival};
    return apply_elementwise(less, pair).bits != 0;
  };
  Cursor in(x.move_last(operation.axes()));
  Cursor out(result);
  for (std::int64_t left = result.size(); left > 0; --left) {
    Literal best = in.read();
    std::int64_t position = 0;
    for (std::int64_t i = 1; i < x.shape()[operation.axis()]; ++i) {
      if (const Literal rival = in.read(); beats(rival, best)) {
        best = rival;
        position = i;
      }
    }
    out.write(Literal::from_int(position));
  }
}

std::uint64_t encrypt(std::uint64_t key, std::uint64_t counter) {
  constexpr std::array rotations{13, 15, 26, 6, 17, 29, 16, 24};
  const auto high = [](std::uint64_t pair) { return static_cast<std::uint32_t>(pair >> 32); };
  const auto low = [](std::uint64_t pair) { return static_cast<std::uint32_t>(pair); };
  const std::array<std::uint32_t, 3> schedule{high(key), low(key), high(key) ^ low(key) ^ 0x1BD11BDA};
  std::uint32_t x = high(counter) + schedule[0];
  std::uint32_t y = low(counter) + schedule[1];
  for (std::uint32_t round = 1; round <= 20; ++round) {
    x += y;
    y = std::rotl(y, rotations[(round - 1) % 8]) ^ x;
    if (round % 4 != 0) continue;
    x += schedule[round / 4 % 3];
    y += schedule[(round / 4 + 1) % 3] + round / 4;
  }
  return std::uint64_t{x} << 32 | y;
}

void threefry(const Array& key, const Array& counter, const Array& result) {
  Cursor keys(key.broadcast_to(result.shape()));
  Cursor counters(counter.broadcast_to(result.shape()));
  Cursor out(result);
  for (std::int64_t left = result.size(); left > 0; --left) {
    out.write({u64, static_cast<std::int64_t>(encrypt(keys.read().bits, counters.read().bits))});
  }
}

}  // namespace

void apply_composite(const ir::Operation& operation, std::span<const Array> operands, const Array& result) {
  if (ir::formula::spectra::covers(operation.op)) return apply_spectral(operation, operands, {&result, 1});
  if (ir::is_special(operation.op)) return special_function(operation, operands, result);
  switch (operation.op) {
    case Op::softmax:
    case Op::log_softmax:
      return softmax(operation, operands[0], result);
    case Op::logsumexp:
      return logsumexp(operation, operands[0], result);
    case Op::logaddexp:
      return logaddexp(operands[0], operands[1], result);
    case Op::gelu:
      return activate(gelu, operands[0], result);
    case Op::sigmoid:
      return activate(sigmoid, operands[0], result);
    case Op::relu:
      return activate(relu, operands[0], result);
    case Op::stop_gradient:
      return result.assign(operands[0]);
    case Op::layer_norm:
    case Op::rms_norm:
      return normalise(operation.op == Op::layer_norm, operands, result);
    case Op::attention:
      return attention(operation, operands, result);
    case Op::argmin:
    case Op::argmax:
      return position_of_extreme(operation, operands[0], result);
    case Op::solve:
    case Op::solve_triangular:
    case Op::tridiagonal_solve:
    case Op::det:
    case Op::slogdet:
    case Op::cholesky:
      return factorise(operation, operands, {&result, 1});
    case Op::fft:
      return fourier_transform(operation, operands[0], result);
    case Op::threefry:
      return threefry(operands[0], operands[1], result);
    case Op::scatter_reduce:
      return scatter(operation, operands, result);
    default:
      ir::internal_error("the interpreter has no such composite");
  }
}

void apply_composite(const ir::Operation& operation, [[maybe_unused]] std::span<const Array> operands,
                     [[maybe_unused]] std::span<const Array> results) {
  if (ir::formula::spectra::covers(operation.op)) return apply_spectral(operation, operands, results);
  switch (operation.op) {
    case Op::lu:
    case Op::qr:
      return factorise(operation, operands, results);
    default:
      ir::internal_error("the interpreter has no such composite");
  }
}

}  // namespace weft::reference
