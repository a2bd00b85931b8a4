// An associative_scan becomes a plain scan whose first step takes its slice as the totals, and so needs no
// identity. Of a long one with too few rows to share, that does only the start. The rest is cut into blocks:
// the total of each, a scan of those totals, and a scan of each block from its prefix. assemble_in_place
// later has all parts write straight into the result.
#include <algorithm>
#include <functional>

#include "ir/associative.h"
#include "ir/expr.h"
#include "ir/index.h"
#include "ir/passes/passes.h"
#include "ir/ports.h"
#include "jit/prepare/loops/fused_scan.h"
#include "jit/prepare/loops/scan_blocks.h"
#include "jit/prepare/map_builder.h"
#include "jit/prepare/passes.h"

namespace weft::jit {
namespace {

using ir::Op;
using ir::Size;
using ir::Value;
using ir::Values;
using ir::formula::joined;

// With more blocks than this many times their length, the scan of their totals is worth blocks too.
constexpr double most_serial_totals = 4;

// What the steps read, as values of one builder.
struct ScanOperands {
  Values inputs;
  Values captures;
};

// What some steps give.
struct ScanPart {
  Values totals;
  Values outputs;
};

Value with_axis_moved(ir::Builder& builder, Value value, int from, int to) {
  return builder.apply({.op = Op::transpose, .ints = ir::order_moving(builder.type(value).rank(), from, to)},
                       {value});
}

class ScanLowering {
 public:
  // Sets `nests` if it leaves the totals of the blocks to another associative_scan.
  ScanLowering(const ir::Site& site, const FusedScan& fused, ScanBlocks blocks, bool& nests)
      : outer_(site.builder),
        combine_(*site.operation.regions.front()),
        leaves_(static_cast<int>(combine_.results.size())),
        fused_(fused),
        blocks_(std::move(blocks)),
        nests_(nests),
        reverse_(site.operation.reverse() != fused.flipped) {}

  // Returns the outputs.
  [[nodiscard]] Values lower(ScanOperands all) const {
    for (std::size_t i = 0; fused_.flipped && i < all.inputs.size(); ++i)
      all.inputs[i] = outer_.apply(ir::make_reversal(axis(i)), {all.inputs[i]});
    const Size blocked = blocks_.count * blocks_.length;
    const Size leading = length(outer_, all) - blocked;
    std::vector<ScanPart> parts = open(outer_, part(outer_, all, 0, leading));
    if (blocked != 0)
      parts.push_back({{}, in_blocks(parts.back().totals, part(outer_, all, leading, blocked))});

    if (reverse_) std::ranges::reverse(parts);
    Values outputs;
    for (const Sequence& output : fused_.outputs) {
      Values pieces;
      for (const ScanPart& each : parts) pieces.push_back(each.outputs[outputs.size()]);
      outputs.push_back(outer_.apply({.op = Op::concatenate, .ints = {output.axis}}, std::move(pieces)));
    }
    return outputs;
  }

 private:
  [[nodiscard]] int axis(std::size_t input) const { return fused_.inputs[input].axis; }
  [[nodiscard]] Size length(const ir::Builder& builder, const ScanOperands& operands) const {
    return builder.type(operands.inputs.front()).shape[axis(0)];
  }

  // The `count` steps that follow the first `skipped`.
  ScanOperands part(ir::Builder& builder, ScanOperands operands, const Size& skipped,
                    const Size& count) const {
    const Size first = reverse_ ? length(builder, operands) - skipped - count : skipped;
    for (std::size_t i = 0; i < operands.inputs.size(); ++i)
      operands.inputs[i] = builder.apply(ir::make_slice(axis(i), first, count), {operands.inputs[i]});
    return operands;
  }

  // `sequences` are those that `step` takes before the inputs.
  ScanPart run(ir::Builder& builder, const ir::Graph& step, const Values& totals,
               const ScanOperands& operands, Values sequences = {}) const {
    for (std::size_t i = 0; i < operands.inputs.size(); ++i)
      sequences.push_back(with_axis_moved(builder, operands.inputs[i], axis(i), 0));
    const ir::LoopLayout layout{leaves_, static_cast<int>(sequences.size()), reverse_};
    const Values results = builder.add(layout.operation(length(builder, operands), step),
                                       joined(totals, sequences, operands.captures));
    ScanPart made{{results.begin(), results.begin() + leaves_}, {}};
    for (const Sequence& output : fused_.outputs)
      made.outputs.push_back(
          with_axis_moved(builder, results[leaves_ + made.outputs.size()], 0, output.axis));
    return made;
  }

  // Runs steps that nothing precedes, in one loop or two.
  std::vector<ScanPart> open(ir::Builder& builder, const ScanOperands& operands) const {
    if (!fused_.opens_alone) return {run_opening(builder, operands)};
    const Size steps = length(builder, operands);
    const Size first = ir::min(steps, 1);
    const ScanPart head = run_opening(builder, part(builder, operands, 0, first));
    return {head, run(builder, fused_.next_step, head.totals, part(builder, operands, first, steps - first))};
  }

  ScanPart run_opening(ir::Builder& builder, const ScanOperands& operands) const {
    Values unread;
    for (const ir::Type& type : combine_.types(combine_.results))
      unread.push_back(builder.apply(ir::make_full(ir::Literal::from_int(0, type.dtype), type.shape), {}));
    Value positions = builder.apply({.op = Op::iota, .dtype = i64, .sizes = {length(builder, operands)}}, {});
    if (reverse_) positions = builder.apply(ir::make_reversal(0), {positions});
    return run(builder, fused_.opening_step, unread, operands, {positions});
  }

  // Gives the results of one block, from its operands and its rows of the extra values.
  using PerBlock = std::function<Values(ir::Builder& body, const ScanOperands& block, const Values& rows)>;

  // A map over the blocks of `operands`. Each result gains an axis for them, at its one of `axes`.
  Values for_each_block(const ScanOperands& operands, const Values& extra, const std::vector<int>& axes,
                        const PerBlock& per_block) const {
    MapBuilder map(outer_);
    const Part own = map.cut(blocks_.count, 1, axes);
    const auto own_part = [&](Value whole, int along) {
      return map.body.reshape(map.import(whole, along, own), ir::slice_type(outer_.type(whole), along).shape);
    };
    ScanOperands block;
    for (std::size_t i = 0; i < operands.inputs.size(); ++i) {
      ir::Shape cut = outer_.type(operands.inputs[i]).shape;
      cut[axis(i)] = blocks_.length;
      cut.insert(cut.begin() + axis(i), blocks_.count);
      block.inputs.push_back(own_part(outer_.reshape(operands.inputs[i], std::move(cut)), axis(i)));
    }
    for (const Value capture : operands.captures) block.captures.push_back(map.import(capture));
    Values rows;
    for (const Value whole : extra) rows.push_back(own_part(whole, 0));

    Values results = per_block(map.body, block, rows);
    for (std::size_t i = 0; i < results.size(); ++i)
      results[i] = map.body.unsqueeze(results[i], std::vector<std::int64_t>{axes[i]});
    return std::move(map).finish(std::move(results), blocks_.lanes);
  }

  // Scans the totals of the blocks from `before`, and returns what precedes each block.
  [[nodiscard]] Values prefixes(const Values& before, const Values& totals, Values captures) const {
    captures.resize(combine_.parameters.size() - 2 * before.size());
    if (ir::nominal(blocks_.count) > most_serial_totals * static_cast<double>(blocks_.length))
      return nested_prefixes(before, totals, captures);
    ir::Graph step = combine_;
    step.results.insert(step.results.end(), step.parameters.begin(), step.parameters.begin() + leaves_);
    const Values results =
        outer_.add(ir::LoopLayout{leaves_, leaves_, reverse_}.operation(blocks_.count, std::move(step)),
                   joined(before, totals, captures));
    return {results.begin() + leaves_, results.end()};
  }

  // The same as an associative_scan of the totals, moved on by one to make room for `before`.
  [[nodiscard]] Values nested_prefixes(const Values& before, const Values& totals,
                                       const Values& captures) const {
    nests_ = true;
    Values shifted;
    for (std::size_t i = 0; i < totals.size(); ++i) {
      Values pieces{outer_.unsqueeze(before[i], std::vector<std::int64_t>{0}), totals[i]};
      if (reverse_) std::ranges::reverse(pieces);
      const Value all = outer_.apply({.op = Op::concatenate, .ints = {0}}, std::move(pieces));
      shifted.push_back(outer_.apply(ir::make_slice(0, reverse_ ? 1 : 0, blocks_.count), {all}));
    }
    return outer_.add(ir::AssociativeLayout{std::vector(leaves_, 0), reverse_}.operation(combine_),
                      joined(shifted, captures));
  }

  // Returns the outputs.
  [[nodiscard]] Values in_blocks(const Values& before, const ScanOperands& operands) const {
    const auto total = [&](ir::Builder& body, const ScanOperands& block, const Values&) {
      return open(body, block).back().totals;
    };
    const auto rescan = [&](ir::Builder& body, const ScanOperands& block, const Values& prefix) {
      return run(body, fused_.next_step, prefix, block).outputs;
    };
    std::vector<int> axes;
    axes.reserve(fused_.outputs.size());
    for (const Sequence& output : fused_.outputs) axes.push_back(output.axis);

    const Values totals = for_each_block(operands, {}, std::vector(leaves_, 0), total);
    Values outputs = for_each_block(operands, prefixes(before, totals, operands.captures), axes, rescan);
    for (std::size_t i = 0; i < axes.size(); ++i) {
      ir::Shape whole = ir::slice_type(outer_.type(outputs[i]), axes[i]).shape;
      whole[axes[i]] = blocks_.count * blocks_.length;
      outputs[i] = outer_.reshape(outputs[i], std::move(whole));
    }
    return outputs;
  }

  ir::Builder& outer_;
  const ir::Graph& combine_;
  int leaves_;
  const FusedScan& fused_;
  ScanBlocks blocks_;
  bool& nests_;
  bool reverse_;
};

// The old values that some scan computes. Only its outputs have a new one.
using Made = std::map<Value, Value>;

void lower_scan(const ir::Site& site, bool is_in_region, const Machine& machine, Made& made, bool& nests) {
  const ir::Graph& combine = *site.operation.regions.front();
  const FusedScan fused = fuse_scan(site.old_graph, site.old_node, combine, made, site.builder.guards());
  ScanOperands operands{{}, ir::items_of(fused.captures, site.renamed)};
  for (const Sequence& input : fused.inputs) operands.inputs.push_back(site.renamed[input.value.id]);
  const Size steps = site.builder.type(operands.inputs.front()).shape[fused.inputs.front().axis];
  const ScanBlocks blocks = cut_scan(combine, fused.next_step, steps, is_in_region, machine);
  const Values outputs = ScanLowering(site, fused, blocks, nests).lower(std::move(operands));
  for (const Value value : joined(site.old_node.results, fused.absorbed)) made[value] = {};
  for (std::size_t i = 0; i < outputs.size(); ++i) made[fused.outputs[i].value] = outputs[i];
}

}  // namespace

ir::Graph lower_associative_scans(const ir::Graph& graph, ir::Guards& guards, const Machine& machine) {
  bool nests = false;
  // Each region gets a copy, with a `made` of its own.
  auto lower = [&, made = Made()](const ir::Site& site) mutable {
    if (site.operation.op == Op::associative_scan)
      lower_scan(site, &site.old_graph != &graph, machine, made, nests);
    if (!made.contains(site.old_node.result())) return site.keep();
    Values results;
    for (const Value old_result : site.old_node.results) results.push_back(made.at(old_result));
    return results;
  };
  ir::Graph lowered = ir::rewrite(graph, guards, ir::RuleFactory([&](const ir::Graph&) { return lower; }));
  return nests ? lower_associative_scans(ir::remove_dead_code(lowered), guards, machine) : lowered;
}

}  // namespace weft::jit
