#pragma once

#include <map>

#include "jit/target/target.h"

namespace weft::jit {

/// The surroundings of each op of one of `kinds`, in `graph` and its regions.
std::map<const ir::Node*, Surroundings> survey(const ir::Graph& graph, const std::vector<ir::OpKind>& kinds);

/// Offers `target` each op of one of `kinds`, and keeps those that it declines. A contraction of f16 or bf16
/// that it declines is widened to f32, and offered again.
ir::Graph claim(ir::Graph graph, ir::Guards& guards, const Target& target, bool real_time,
                const std::vector<ir::OpKind>& kinds);

}  // namespace weft::jit
