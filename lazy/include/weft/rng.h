#pragma once

#include <weft/tensor.h>

#include <cstdint>
#include <utility>

// Random numbers without state. Each element is a function of a key and of its own position in row-major
// order, so it is the same in a loop, on any number of threads and on any device. The generator is
// Threefry-2x32-20, which is not for secrets.
//
// Use a key once: draw from it, split it, or fold counters into it. Two of those on one key share their bits.
namespace weft::rng {

/// Names a stream. It is a tree, so it can be a carry, a sequence or an argument of jit.
struct Key {
  /// A u64 of rank 0. With axes it is a batch of keys, and they come first in whatever is drawn from it.
  Tensor bits;
};

/// The key of `seed`. One compile serves every seed.
Key key(std::uint64_t seed);
/// Two independent keys.
std::pair<Key, Key> split(const Key& key, SourceLine line = SourceLine::current());
/// A batch of `count` independent keys, along a new last axis.
Key split(const Key& key, const Dim& count, SourceLine line = SourceLine::current());
/// An independent key for each value of the integer `counter`, such as the step of a loop. The two broadcast.
Key fold_in(const Key& key, const Operand& counter);

/// Floats from [0, 1), evenly spaced by the type's epsilon.
Tensor uniform(const Key& key, const Shape& shape, DType dtype = f32,
               SourceLine line = SourceLine::current());
/// Floats from the standard normal distribution, out to 6.7 deviations, or to 9.4 in f64.
/// A complex `dtype` has independent parts, each of variance 1/2.
Tensor normal(const Key& key, const Shape& shape, DType dtype = f32, SourceLine line = SourceLine::current());
/// Bools with the shape of `probability`, each true with its probability, however near that is to 0 or 1.
Tensor bernoulli(const Key& key, const Operand& probability);
/// The same with `shape`, to which `probability` broadcasts.
Tensor bernoulli(const Key& key, const Operand& probability, const Shape& shape);
/// i64 positions along `axis`, which it removes, each drawn with the probabilities softmax(logits, axis).
/// An empty axis is a ShapeError.
Tensor categorical(const Key& key, TensorRef logits, Axis axis = -1);

}  // namespace weft::rng
