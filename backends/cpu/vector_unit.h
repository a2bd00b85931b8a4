#pragma once

#include <cstdint>

namespace weft::cpu {

/// The families of vector instructions that generated code tells apart.
enum class InstructionSet : std::uint8_t { sse2, avx2, avx512, neon };

/// The bytes in the widest register of `set` that works on all element types.
constexpr int register_bytes(InstructionSet set) {
  if (set == InstructionSet::avx512) return 64;
  return set == InstructionSet::avx2 ? 32 : 16;
}

/// What a kernel is compiled for.
struct VectorUnit {
  InstructionSet instructions;
  /// In a vector: 16, 32 or 64. LLVM splits a vector that is wider than a register.
  int bytes = register_bytes(instructions);

  /// How many vectors a plan may count on keeping in registers. Those of 64 bytes always get the plans of
  /// AVX-512, so that any host can test them.
  [[nodiscard]] constexpr int registers() const {
    return bytes == 64 || instructions == InstructionSet::avx512 || instructions == InstructionSet::neon ? 32
                                                                                                         : 16;
  }
};

}  // namespace weft::cpu
