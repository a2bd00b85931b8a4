// The gradient of a scan never saves what a loop inside it stacks. So the gradient of a scan over blocks
// keeps one carry for each block, and the steps of one block at a time.
#include "ir/transforms/modes.h"

namespace weft::ir::autodiff {
namespace {

// The algebra of sizes has no square root. These tangents of it stay within about a factor of 2 of it up to
// 2^26 steps, and leave the length symbolic.
Size block_length(const Size& steps) {
  return min(floor_div(steps, 16) + 4, min(floor_div(steps, 256) + 64, floor_div(steps, 4096) + 1024));
}

// `x` with `leading` in place of its first `count` axes.
Expr with_leading(Expr x, int count, const Shape& leading) {
  return reshape(x, joined(leading, part(x.shape(), count)));
}

class CheckpointedScan {
 public:
  explicit CheckpointedScan(const Site& site)
      : builder_(site.builder),
        layout_(LoopLayout::of(site.operation)),
        body_(*site.operation.regions.front()),
        steps_(site.operation.steps()),
        block_(block_length(steps_)),
        blocks_(floor_div(steps_, block_)),
        operands_(exprs_of(builder_, site.operands)) {
    layout_.checkpoint = false;
  }

  [[nodiscard]] Values split() const {
    const auto carries = [&](const Exprs& values) { return part(values, 0, layout_.carries); };
    Exprs whole;
    Exprs rest;
    if (layout_.reverse) {
      rest = scan_rest(carries(operands_));
      whole = scan_blocks(carries(rest));
    } else {
      whole = scan_blocks(carries(operands_));
      rest = scan_rest(carries(whole));
    }
    Exprs results = carries(layout_.reverse ? whole : rest);
    for (std::size_t i = results.size(); i < whole.size(); ++i)
      results.push_back(concatenate({with_leading(whole[i], 2, {blocks_ * block_}), rest[i]}, 0));
    return values_of(results);
  }

 private:
  [[nodiscard]] Exprs operands_with(const Exprs& carries, const std::function<Expr(Expr)>& cut) const {
    Exprs operands = joined(carries, part(operands_, layout_.carries));
    for (Expr& sequence : std::span(operands).subspan(layout_.carries, layout_.sequences))
      sequence = cut(sequence);
    return operands;
  }

  [[nodiscard]] Exprs scan_blocks(const Exprs& carries) const {
    const Exprs operands = operands_with(carries, [&](Expr x) {
      return with_leading(slice(x, 0, 0, blocks_ * block_), 1, {blocks_, block_});
    });
    return add_scan(layout_, blocks_, operands, [&](const Exprs& block) {
      return add_node(block.front().builder(), layout_.operation(block_, body_), block);
    });
  }

  [[nodiscard]] Exprs scan_rest(const Exprs& carries) const {
    const Size length = floor_mod(steps_, block_);
    const Exprs operands =
        operands_with(carries, [&](Expr x) { return slice(x, 0, steps_ - length, length); });
    return add_node(builder_, layout_.operation(length, body_), operands);
  }

  Builder& builder_;
  LoopLayout layout_;
  const Graph& body_;
  Size steps_;
  Size block_;
  Size blocks_;
  Exprs operands_;
};

}  // namespace

Graph split_checkpoints(const Graph& graph, Guards& guards) {
  return rewrite(graph, guards, Rule([](const Site& site) {
                   const bool splits =
                       site.operation.op == Op::scan && site.operation.checkpoint() && !site.operands.empty();
                   return splits ? CheckpointedScan(site).split() : site.keep();
                 }));
}

}  // namespace weft::ir::autodiff
