#pragma once

#include <weft/rng.h>

#include "lazy/record.h"

// From keys to bits, and from bits to fractions. What is drawn has the axes of the key, and then its own.
namespace weft::rng {

/// The bits of `key`, which must be u64.
const Tensor& bits_of(const Key& key);
/// The axes of `key`, and then `shape`.
ir::Shape drawn_shape(const Key& key, const ir::Shape& shape);
/// Another key for each `number`, which is a u64 or a constant. Keys that differ at all give independent
/// streams, so unlike fold_in it need not encrypt, and adds next to no code to a kernel.
Key substream(const Key& key, const Operand& number);
/// Op::threefry.
Tensor threefry(const Tensor& keys, const Tensor& counters);
/// 64 random bits for each key and each element of `shape`.
Tensor draw_blocks(const Key& key, const ir::Shape& shape);

Tensor high_word(const Tensor& blocks);  ///< As u32.
Tensor low_word(const Tensor& blocks);   ///< As u32.

/// Throws a TypeError unless `dtype` is a real float.
void require_floating(DType dtype);
/// The stored bits of its significand.
inline int fraction_bits(DType dtype) { return ir::info(dtype).digits - 1; }
/// The leading bits of each of `blocks` that uniform takes for `dtype`, as a whole number in its working
/// type.
Tensor leading_bits(const Tensor& blocks, DType dtype);
/// From u32 or u64, a fraction in (0, 1] of f32 or f64. Unlike uniform's, these get finer toward 0, which is
/// where a logarithm of them makes a distribution's tail.
Tensor fine_fraction(const Tensor& words);

/// rng::uniform, in the working type of `dtype`.
Tensor draw_uniform(const Key& key, const ir::Shape& shape, DType dtype);
/// rng::normal, likewise.
Tensor draw_normal(const Key& key, const ir::Shape& shape, DType dtype);

/// A uniform fraction that is fine at both ends.
struct TwoSided {
  Tensor distance;  ///< From its nearer end, in (0, 1/2].
  Tensor is_upper;  ///< Whether that end is 1.
};
/// Draws one in f32 or f64.
TwoSided draw_two_sided(const Key& key, const ir::Shape& shape, DType dtype);

}  // namespace weft::rng
