// Loops that try the ways in which a backend may hold a carry: in registers, in two buffers, in place, or
// split across a batch. A body of random ops seldom reads a carry in a way that tells those apart, so these
// bodies are made only of moves that do.
#include <weft/weft.h>

#include <utility>

#include "tests/backends/fuzz/generators.h"

namespace weft::testing::fuzz {
namespace {

// The interpreter's time for one op of a body, in elements over all steps.
constexpr std::int64_t most_carried = 1 << 14;

// What a move may read. Every float in it is a whole number of at most 4.
struct StepState {
  Tensors carries;  // All of one shape: a batch, perhaps, and then a vector or a square matrix.
  Tensor shared;    // A vector with no batch. It is a carry or a capture.
  Tensor x;         // This step's input, which broadcasts to a carry.
  Tensor t;         // This step's position, as an i64.
  Tensor start;     // What the first carry began as.
  Tensor weights;   // A square matrix.
};

// Makes a value that could be a carry.
using CarryMove = std::function<Tensor(const StepState&)>;
using S = const StepState&;

// Brings whole numbers into [-3, 3].
Tensor fold_small(const Tensor& x) {
  return ir::is_float(x.dtype()) ? x - floor((x + 3) / 7) * 7 : remainder(x, 7) - 3;
}

StepState with_carry(StepState state, int position, const Tensor& carry) {
  state.carries[position] = carry;
  return state;
}

// Draws moves for carries of one shape.
class MoveMaker {
 public:
  MoveMaker(Random& random, int carries, int batch_rank, bool is_square)
      : random_(random), carries_(carries), batch_rank_(batch_rank), is_square_(is_square) {}

  // A move of at most `depth` levels, which mostly reads carry `own`.
  CarryMove make(int own, int depth) {
    if (depth == 0 || random_.chance(15)) return read(own);
    // A carry is updated in place only if nothing but writes lead from its old value to the new.
    if (random_.chance(15)) return write(read(own), own, depth);
    const CarryMove a = make(own, depth - 1);
    switch (random_.below(7)) {
      case 0:
        return combine(a, make(own, depth - 1));
      case 1:
        return rearrange(a);
      case 2:
        return multiply(a, read(own));
      case 3:
        return write(a, own, depth);
      case 4:
        return random_.chance(50) ? branch(a, make(own, depth - 1)) : repeat_move(own, a);
      case 5:
        return [a](S s) { return fold_small(a(s) * s.shared + 1); };
      default:
        return [a](S s) { return fold_small(s.x - a(s)); };
    }
  }

 private:
  CarryMove read(int own) {
    if (random_.chance(8)) return [](S s) { return s.start; };
    return [which = random_.chance(65) ? own : random_.below(carries_)](S s) { return s.carries[which]; };
  }

  // An axis of the state, or now and then one of the batch, which is then not independent.
  int axis() {
    return batch_rank_ > 0 && random_.chance(10) ? 0 : is_square_ && random_.chance(50) ? -2 : -1;
  }

  CarryMove combine(const CarryMove& a, const CarryMove& b) {
    if (random_.chance(70)) return [=](S s) { return fold_small(a(s) * 2 - b(s)); };
    return [=, along = axis()](S s) { return fold_small(a(s) - sum(b(s), along, keepdims).to(s.x.dtype())); };
  }

  CarryMove rearrange(const CarryMove& a) {
    if (is_square_ && random_.chance(50)) return [a](S s) { return matrix_transpose(a(s)); };
    if (random_.chance(25)) return [a, along = axis()](S s) { return flip(a(s), along); };
    return [a, along = axis(), shift = random_.among({1, -1})](S s) { return roll(a(s), shift, along); };
  }

  CarryMove multiply(const CarryMove& a, const CarryMove& b) {
    switch (random_.below(is_square_ ? 4 : 2)) {
      case 0:
        return [a](S s) { return fold_small(matmul(a(s), s.weights) + s.x); };
      case 1:
        return [a](S s) { return fold_small(matmul(a(s), transpose(s.weights))); };
      case 2:
        return [a](S s) { return fold_small(matmul(s.weights, a(s))); };
      default:
        return [a, b](S s) { return fold_small(matmul(a(s), b(s))); };
    }
  }

  CarryMove write(const CarryMove& a, int own, int depth) {
    return random_.chance(50) ? overwrite(a, make(own, depth - 1)) : exchange(a);
  }

  // Part of `a` becomes a part of `b` that may lie elsewhere, and overlap it.
  CarryMove overwrite(const CarryMove& a, const CarryMove& b) {
    const int along = is_square_ && random_.chance(70) ? -2 : -1;
    return [a, b, along, length = random_.among({1, 1, 2}), offset = random_.below(3)](S s) {
      const Dim places = s.start.shape(along) - length + 1;
      const Tensor part = dynamic_slice(b(s), along, remainder(s.t + offset, places), length);
      return update_slice(a(s), along, remainder(s.t, places), offset == 0 ? -part : part);
    };
  }

  // The first part and another change places, so the second write reads a view of what the first overwrote.
  // A flip ties the other axes together, or the loop would be split along them into small carries.
  CarryMove exchange(const CarryMove& a) {
    return [a, along = is_square_ && random_.chance(70) ? -2 : -1, flips = random_.chance(70)](S s) {
      const Tensor old = a(s);
      const Tensor there = remainder(s.t + 1, old.shape(along));
      const Tensor half_done = update_slice(old, along, 0, dynamic_slice(old, along, there, 1));
      const Tensor first = slice(old, along, 0, 1);
      return update_slice(half_done, along, there, flips ? flip(first) : first);
    };
  }

  CarryMove branch(const CarryMove& a, const CarryMove& b) {
    return [a, b, on_data = random_.chance(40)](S s) {
      const Tensor predicate = on_data ? sum(s.carries.front()) > 0 : remainder(s.t, 3) != 1;
      return cond(predicate, [&] { return a(s); }, [&] { return b(s); });
    };
  }

  // Applies `a` to carry `own` twice, in an inner loop. The other carries are captured as they were.
  CarryMove repeat_move(int own, const CarryMove& a) {
    return [a, own, is_counted = random_.chance(50)](S s) {
      const auto once = [&](const Tensor& carry, const Tensor& k) {
        StepState inner = with_carry(s, own, carry);
        inner.t = s.t + k;
        return a(inner);
      };
      if (is_counted) return fold(once, s.carries[own], arange(2));
      const auto step = [&](const Tensors& c) { return Tensors{once(c[0], c[1]), c[1] + 1}; };
      return while_loop([](const Tensors& c) { return c[1] < 2; }, step,
                        Tensors{s.carries[own], zeros({}, i64)})[0];
    };
  }

  Random& random_;
  int carries_;
  int batch_rank_;
  bool is_square_;
};

// A whole loop. It takes xs, the weights, the shared vector and the carries.
struct CarryLoop {
  std::vector<CarryMove> moves;    // One for each carry.
  std::vector<CarryMove> outputs;  // None in a while_loop.
  bool carries_shared = false;
  bool is_while = false;
  bool reverse = false;

  // The carries, with the shared vector last, after one step; and the step's outputs.
  [[nodiscard]] std::pair<Tensors, Tensors> step(X operands, X carries, const Tensor& x,
                                                 const Tensor& t) const {
    const Tensor& shared = carries_shared ? carries.back() : operands[2];
    const StepState state{{carries.begin(), carries.end() - 1}, shared, x, t, operands[3], operands[1]};
    std::pair<Tensors, Tensors> results;
    for (const CarryMove& move : moves) results.first.push_back(move(state));
    results.first.push_back(carries_shared ? fold_small(roll(shared, 1) * 2 + t.to(x.dtype()))
                                           : carries.back());
    for (const CarryMove& move : outputs) results.second.push_back(move(state));
    return results;
  }

  Tensors operator()(X operands) const {
    const Tensor& xs = operands[0];
    Tensors init(operands.begin() + 3, operands.end());
    init.push_back(operands[2]);
    if (is_while) {
      using Counted = std::pair<Tensors, Tensor>;
      const auto body = [&](const Counted& c) {
        return Counted{step(operands, c.first, xs[c.second], c.second).first, c.second + 1};
      };
      return while_loop([&](const Counted& c) { return c.second < xs.shape(0); }, body,
                        Counted{init, zeros({}, i64)})
          .first;
    }
    const auto body = [&](X c, X slices) { return step(operands, c, slices[0], slices[1]); };
    auto [results, ys] = scan(body, init, Tensors{xs, arange(xs.shape(0))}, {.reverse = reverse});
    results.insert(results.end(), ys.begin(), ys.end());
    return results;
  }
};

// A size from `low` to `high`: one constant, or another in each trial.
Extent extent_between(Random& random, int low, int high) {
  Extent extent = constant(random.between(low, high));
  if (random.chance(40)) return extent;
  for (std::int64_t& size : extent) size = random.chance(15) ? low : random.between(low, high);
  return extent;
}

void carry_loop(Builder& b) {
  require(b.depth() == 0);
  Random& random = b.random();
  const Extent steps = extent_between(random, random.chance(50) ? 0 : 2, 5);
  const Extent width = constant(random.among({2, 3, 4, 9, 12, 17, 40, 70}));
  const int batch_rank = random.among({0, 0, 1, 1, 1, 2});
  const bool is_square = random.chance(50);
  Extents shape;
  for (int axis = 0; axis < batch_rank; ++axis)
    shape.push_back(extent_between(random, 1, axis == 0 ? 70 : 4));
  shape.insert(shape.end(), is_square ? 2 : 1, width);
  double elements = longest(steps);
  for (const Extent& extent : shape) elements *= longest(extent);
  require(elements <= most_carried);

  const DType dtype = random.among({f32, f32, f32, f32, f64, i32});
  const Bound bound{ir::is_float(dtype) ? 4 : greatest(u64)};
  Extents sequence = random.chance(30) ? Extents{width} : shape;
  sequence.insert(sequence.begin(), steps);
  Values operands{b.input(dtype, sequence), b.input(dtype, {width, width}), b.input(dtype, {width}),
                  b.input(dtype, shape)};
  const int count = random.among({1, 2, 2, 3});
  for (int i = 1; i < count; ++i) operands.push_back(random.chance(30) ? operands[3] : b.input(dtype, shape));

  CarryLoop loop{{}, {}, random.chance(40), random.chance(30), random.chance(25)};
  MoveMaker maker(random, count, batch_rank, is_square);
  for (int i = 0; i < count; ++i) loop.moves.push_back(maker.make(i, random.among({0, 1, 1, 2, 2, 3})));
  // An output is often the very value that a carry enters or leaves as.
  while (!loop.is_while && random.chance(50))
    loop.outputs.push_back(random.chance(50) ? random.among(loop.moves)
                                             : maker.make(random.below(count), random.below(2)));
  b.add_step(operands, loop, std::vector(count + 1 + loop.outputs.size(), bound));
}

}  // namespace

Generators carry_generators() {
  return {
      {"carry_loop", 6, carry_loop},
  };
}

}  // namespace weft::testing::fuzz
