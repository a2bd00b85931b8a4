// A concatenation is a chain of branches in its kernel, one for each piece. LLVM's time grows faster than
// that chain, and an element's time as fast.
#include <algorithm>

#include "ir/builder.h"
#include "jit/prepare/passes.h"

namespace weft::jit {
namespace {

constexpr std::ptrdiff_t most_pieces = 64;

ir::Values split_concatenation(const ir::Site& site) {
  if (site.operation.op != ir::Op::concatenate || std::ssize(site.operands) <= most_pieces)
    return site.keep();
  ir::Values parts;
  for (auto first = site.operands.begin(); first != site.operands.end();) {
    const auto last = first + std::min(most_pieces, site.operands.end() - first);
    parts.push_back(
        site.builder.apply(ir::Op::copy, {site.builder.apply(site.operation, ir::Values(first, last))}));
    first = last;
  }
  return site.builder.add({.op = ir::Op::assemble, .ints = site.operation.ints}, std::move(parts));
}

}  // namespace

ir::Graph split_concatenations(const ir::Graph& graph, ir::Guards& guards) {
  return ir::rewrite(graph, guards, ir::Rule(split_concatenation));
}

}  // namespace weft::jit
