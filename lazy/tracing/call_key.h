#pragma once

#include <typeindex>

#include "lazy/tracing/call.h"

namespace weft::lazy {

/// One call of a jitted function.
struct JitCall {
  std::type_index types;         ///< Of its C++ arguments.
  const detail::FlatTree& tree;  ///< Its arguments.
  CallArguments& arguments;      ///< Their leaves.

  /// What the user would call a slot of `arguments`.
  [[nodiscard]] std::string name_slot(int slot) const;
};

/// All that a trace takes as fixed, apart from sizes.
class CallKey {
 public:
  /// The first respect in which a call differs from a key. The later ones are the nearer misses.
  enum class Difference : std::uint8_t { types, structure, device, leaf, plain_value, none };

  /// The key of `call`.
  explicit CallKey(const JitCall& call);

  /// How `call` differs.
  [[nodiscard]] Difference compare(const JitCall& call) const;
  /// The same in words that name the argument. There must be a difference.
  [[nodiscard]] std::string explain(const JitCall& call) const;

 private:
  std::type_index types_;
  detail::FlatTree tree_;  // Without its leaves.
  CallArguments::Signature signature_;
  const jit::Backend* host_data_on_;
};

}  // namespace weft::lazy
