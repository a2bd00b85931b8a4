// Tells a wrong result from one that was rounded another way.
//
// No fixed tolerance can: a difference of near equals, a chaotic loop or a tie in an argmax magnifies one
// rounding without bound. So where a tight tolerance fails, the graph is run again with noise of a few ULP on
// the operands of each op that rounds, and a device may stray about as far, and as often, as the noise does.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <random>

#include "backends/reference/interpreter.h"
#include "jit/target/backend.h"
#include "jit/watch/oracle.h"

namespace weft::reference {
namespace {

constexpr double infinitely_far = std::numeric_limits<double>::infinity();
constexpr double further_than_noise = 16;
constexpr std::size_t more_often_than_noise = 4;

struct Precision {
  double tolerance;  // Relative. What is within it needs no explanation.
  double noise;      // Relative, at most.
  double smallest;   // The least normal number. A device may flush those below.
};

Precision precision_of(DType dtype) {
  const double last_place = std::ldexp(2.0, -ir::info(dtype).digits);
  if (ir::is_half(dtype)) return {2 * last_place, last_place, ir::least_normal(dtype)};
  return {ir::real_type(dtype) == f32 ? 1e-5 : 1e-12, 4 * last_place, ir::least_normal(dtype)};
}

double part_distance(double a, double b) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isfinite(a) && std::isfinite(b) ? std::abs(a - b) : infinitely_far;
}

// 0 within the tight tolerance.
double distance(ir::Literal got, ir::Literal want) {
  if (got == want) return 0;
  if (ir::is_integral(want.dtype)) return 1;
  const double apart = std::hypot(part_distance(got.to_double(), want.to_double()),
                                  part_distance(got.imaginary(), want.imaginary()));
  const auto finite = [](double part) { return std::isfinite(part) ? part : 0; };
  const double size = std::max(std::abs(finite(want.to_double())), std::abs(finite(want.imaginary())));
  const Precision precision = precision_of(want.dtype);
  return apart <= std::max(precision.tolerance * size, precision.smallest) ? 0 : apart;
}

// An element outside the tight tolerance.
struct Stray {
  double distance;
  std::int64_t position;
  ir::Literal got, want;
};

// The furthest come first.
std::vector<Stray> strays_of(const Array& got, const Array& want) {
  std::vector<Stray> strays;
  Cursor from_got(got);
  Cursor from_want(want);
  for (std::int64_t i = 0, size = want.size(); i < size; ++i) {
    const ir::Literal a = from_got.read();
    const ir::Literal b = from_want.read();
    if (const double apart = distance(a, b); apart > 0) strays.push_back({apart, i, a, b});
  }
  std::ranges::stable_sort(strays, std::greater(), &Stray::distance);
  return strays;
}

// One result: how far the device strayed, and how far noise has made the interpreter stray.
struct Comparison {
  std::vector<Stray> strays;
  std::vector<double> noise{};  // The furthest first, each the most of any trial.

  void add_trial(const std::vector<Stray>& trial) {
    noise.resize(std::max(noise.size(), trial.size()));
    for (std::size_t i = 0; i < trial.size(); ++i) noise[i] = std::max(noise[i], trial[i].distance);
  }

  [[nodiscard]] const Stray* unexplained() const {
    for (std::size_t rank = 0; rank < strays.size(); ++rank) {
      const std::size_t peer = rank / more_often_than_noise;
      if (peer >= noise.size() || strays[rank].distance > further_than_noise * noise[peer])
        return &strays[rank];
    }
    return nullptr;
  }
};

class StepCounter final : public Observer {
 public:
  Arrays run_step(std::int64_t /*step*/, FunctionRef<Arrays()> body) override {
    ++steps;
    return body();
  }

  std::int64_t steps = 0;
};

// Whether two correct devices may give different bits for the op.
bool rounds(ir::Op op) {
  using enum ir::Op;
  constexpr std::array exact{copy,       cast,    neg,    abs,       floor, ceil,       round, trunc,
                             minimum,    maximum, equal,  not_equal, less,  less_equal, where, reduce_min,
                             reduce_max, argmin,  argmax, bitcast,   real,  imag,       conj,  make_complex};
  const ir::OpKind kind = ir::info(op).kind;
  return (op == scatter || kind == ir::OpKind::elementwise || kind == ir::OpKind::reduction ||
          kind == ir::OpKind::contraction || kind == ir::OpKind::composite) &&
         std::ranges::count(exact, op) == 0;
}

class RoundingNoise final : public Observer {
 public:
  // Trials come in opposite pairs, so that one of them crosses any threshold that is near.
  struct Trial {
    double sign;
    bool is_biased;  // All errors have that sign, as in a long sum of equal terms.
  };
  static constexpr std::array<Trial, 4> trials{{{1, false}, {-1, false}, {1, true}, {-1, true}}};

  // Noise may keep a loop that waits for an exact value from ever ending.
  struct Endless : std::exception {};

  RoundingNoise(Trial trial, std::int64_t usual_steps)
      : trial_(trial), steps_left_((2 * usual_steps) + 100) {}

  Arrays run_node(const ir::Operation& operation, const Arrays& operands, Compute compute) override {
    if (!rounds(operation.op)) return compute(operands);
    Arrays shaken = operands;
    for (Array& operand : shaken) {
      if (ir::is_inexact(operand.dtype())) operand = shake(operand);
    }
    // With a whole exponent a negative base has a power, and with any other it has none.
    if (operation.op == ir::Op::pow) shaken.back() = operands.back();
    return compute(shaken);
  }

  Arrays run_step(std::int64_t /*step*/, FunctionRef<Arrays()> body) override {
    if (--steps_left_ < 0) throw Endless();
    return body();
  }

 private:
  Array shake(const Array& x) {
    const double most = trial_.sign * precision_of(x.dtype()).noise;
    std::uniform_real_distribution<double> share(trial_.is_biased ? 0 : -1, 1);
    Array shaken(x.dtype(), x.shape());
    Cursor from(x);
    Cursor to(shaken);
    const auto shaken_part = [&](double part) { return part * (1 + (most * share(random_))); };
    for (std::int64_t left = x.size(); left > 0; --left) {
      const ir::Literal element = from.read();
      const double first = shaken_part(element.to_double());
      to.write(
          ir::Literal::from_parts(first, ir::is_complex(x.dtype()) ? shaken_part(element.imaginary()) : 0));
    }
    return shaken;
  }

  Trial trial_;
  std::int64_t steps_left_;
  std::mt19937_64 random_;
};

std::optional<jit::Difference> first_unexplained(std::span<const Comparison> comparisons,
                                                 const Arrays& wanted) {
  for (std::size_t i = 0; i < comparisons.size(); ++i) {
    const Stray* stray = comparisons[i].unexplained();
    if (stray == nullptr) continue;
    return jit::Difference{
        i, fmt::format("{} is {}, but the interpreter gives {} ({} of {} elements differ)",
                       describe_element(wanted[i], stray->position), to_string(stray->got),
                       to_string(stray->want), comparisons[i].strays.size(), wanted[i].size())};
  }
  return std::nullopt;
}

std::optional<jit::Difference> compare(const ir::Graph& graph, const Arrays& arguments,
                                       std::span<const jit::Buffer> computed) {
  StepCounter plain;
  const Arrays wanted = interpret(graph, arguments, plain);
  std::vector<Comparison> comparisons;
  for (const Array& want : wanted)
    comparisons.push_back({strays_of({want.dtype(), want.shape(), computed[comparisons.size()]}, want)});

  for (const RoundingNoise::Trial trial : RoundingNoise::trials) {
    if (!first_unexplained(comparisons, wanted)) break;
    try {
      RoundingNoise noise(trial, plain.steps);
      const Arrays noisy = interpret(graph, arguments, noise);
      for (std::size_t i = 0; i < noisy.size(); ++i) comparisons[i].add_trial(strays_of(noisy[i], wanted[i]));
    } catch (const RoundingNoise::Endless&) {
      continue;  // Such a trial explains nothing.
    } catch (const jit::Fault&) {
      continue;  // Nor does one in which noise moved an index out of range.
    }
  }
  return first_unexplained(comparisons, wanted);
}

}  // namespace
}  // namespace weft::reference

namespace weft::jit {

std::optional<Difference> find_difference(const ir::Graph& graph, std::span<const Buffer> inputs,
                                          std::span<const Buffer> computed) {
  return reference::compare(graph, reference::arguments_of(graph, inputs), computed);
}

}  // namespace weft::jit
