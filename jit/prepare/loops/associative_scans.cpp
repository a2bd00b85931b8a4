// An associative_scan becomes a plain scan whose first step takes its slice as the totals, and so needs no
// identity. Of a long, narrow one that does only the start. The rest is cut into blocks: the total of each, a
// scan of those totals, and a scan of each block from its prefix. assemble_in_place later has all parts
// write straight into the result.
#include <algorithm>
#include <bit>
#include <functional>

#include "ir/associative.h"
#include "ir/index.h"
#include "ir/passes/passes.h"
#include "jit/fusion/work.h"
#include "jit/prepare/import.h"
#include "jit/prepare/loops/fused_scan.h"
#include "jit/prepare/passes.h"
#include "jit/prepare/renaming.h"

namespace weft::jit {
namespace {

using ir::Op;
using ir::Size;
using ir::Value;
using ir::Values;

// A block takes about this many cycles, within these bounds on its steps. A long one lets the prefetcher
// follow each lane, but the steps that fill no blocks run on one thread.
constexpr double block_cycles = 32 << 10;
constexpr double shortest_block = 256;
constexpr double longest_block = 4096;
// In steps. A power of two would put all lanes in one cache set.
constexpr std::int64_t block_stagger = 32;
// The most lanes, since each is a stream through memory. Blocks come in multiples of it, so none is masked.
constexpr int blocks_together = 4;
// A constant length of up to this many blocks shortens them to fit, since much of it would be left over.
constexpr std::int64_t most_fitted_blocks = 32;
// In elements. A block keeps such values in registers, and no matmul of them is tiled.
constexpr std::int64_t largest_value_in_blocks = 63;
// In cycles: how long an op waits for the one before it, and what moving an element to or from a lane takes.
constexpr double op_latency = 4;
constexpr double lane_move_cost = 2;
// Blocks read their input twice and write once. The choice assumes two threads on any machine.
constexpr double moves_in_blocks = 3;
constexpr double assumed_threads = 2;
// On a GPU, a block is this many steps, and the totals are cut into blocks once more. A
// million steps then leave 64 for the last, serial scan.
constexpr std::int64_t gpu_block = 128;
// In elements of a slice. A thread takes a block of narrow slices, and a group one of wider ones. The widest
// fill the device without blocks.
constexpr double widest_slice_in_thread = 31;
constexpr double widest_slice_in_blocks = 32 << 10;
constexpr int gpu_block_threads = 64;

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

Values joined(std::initializer_list<Values> lists) {
  Values all;
  for (const Values& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

class ScanLowering {
 public:
  // With `nests`, the totals of the blocks are left to another associative_scan.
  ScanLowering(const ir::Site& site, const FusedScan& fused, const Machine& machine, bool nests)
      : outer_(site.builder),
        origin_(site.operation.origin),
        combine_(*site.operation.regions.front()),
        leaves_(static_cast<int>(combine_.results.size())),
        fused_(fused),
        machine_(machine),
        nests_(nests),
        reverse_(ir::AssociativeLayout::of(site.operation).reverse != fused.flipped),
        block_(machine.gpu ? gpu_block
                           : cpu_block(outer_.type(site.operands.front())
                                           .shape[ir::AssociativeLayout::of(site.operation).axes.front()])) {}

  // Returns the outputs.
  [[nodiscard]] Values lower(ScanOperands all, bool is_in_region) const {
    for (std::size_t i = 0; fused_.flipped && i < all.inputs.size(); ++i)
      all.inputs[i] = outer_.apply({.op = Op::flip, .ints = {axis(i)}}, {all.inputs[i]});
    const Size steps = length(outer_, all);
    const int together = machine_.gpu ? 1 : blocks_together;
    Size blocks = ir::floor_div(steps - ir::min(steps, 1), together * block_) * together;
    // Blocks take the lanes that a batch of loops around them could have, so there they must be sure to run.
    if ((is_in_region && (machine_.gpu || !blocks.is_constant())) || !gains_by_blocks()) blocks = 0;
    if (machine_.gpu && ir::provably_at_most(blocks, 1)) blocks = 0;

    const Size leading = steps - blocks * block_;
    std::vector<ScanPart> parts = open(outer_, part(outer_, all, 0, leading));
    if (blocks != 0)
      parts.push_back(
          {{}, in_blocks(parts.back().totals, part(outer_, all, leading, blocks * block_), blocks)});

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
      operands.inputs[i] = builder.apply({.op = Op::slice, .ints = {axis(i), 1}, .sizes = {first, count}},
                                         {operands.inputs[i]});
    return operands;
  }

  // `sequences` are those that `step` takes before the inputs.
  ScanPart run(ir::Builder& builder, const ir::Graph& step, const Values& totals,
               const ScanOperands& operands, Values sequences = {}) const {
    for (std::size_t i = 0; i < operands.inputs.size(); ++i)
      sequences.push_back(with_axis_moved(builder, operands.inputs[i], axis(i), 0));
    const ir::LoopLayout layout{leaves_, static_cast<int>(sequences.size()), reverse_};
    const Values results = builder.add(layout.operation(length(builder, operands), step),
                                       joined({totals, sequences, operands.captures}));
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
    if (reverse_) positions = builder.apply({.op = Op::flip, .ints = {0}}, {positions});
    return run(builder, fused_.opening_step, unread, operands, {positions});
  }

  [[nodiscard]] int lanes() const {
    std::int64_t widest = sizeof(float);
    for (const ir::Type& type : combine_.types(combine_.results))
      widest = std::max(widest, ir::byte_width(type.dtype));
    return machine_.lanes(widest);
  }
  [[nodiscard]] int block_lanes() const {
    if (!machine_.gpu) return std::min(lanes(), blocks_together);
    return widest_slice() <= widest_slice_in_thread ? std::min(gpu_block_threads, machine_.gpu->group_threads)
                                                    : 1;
  }

  [[nodiscard]] double widest_slice() const {
    double elements = 0;
    for (const Value total : combine_.results)
      elements = std::max(elements, ir::nominal(combine_.type(total).elements()));
    return elements;
  }

  [[nodiscard]] std::int64_t cpu_block(const Size& length) const {
    const double steps =
        std::clamp(block_cycles / std::max(cycles_alone(), 1.0), shortest_block, longest_block);
    const auto usual =
        block_stagger + static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(steps)));
    if (!length.is_constant() ||
        length.constant() <= blocks_together * (static_cast<std::int64_t>(shortest_block) + block_stagger) ||
        length.constant() > most_fitted_blocks * usual)
      return usual;
    const std::int64_t blocks =
        ir::ceil_div(length - 1, blocks_together * usual).constant() * blocks_together;
    const std::int64_t share = (length.constant() - 1) / blocks;
    return share - (share - block_stagger) % (2 * block_stagger);
  }

  // What one step of a plain scan takes, in which each op waits for the one before it.
  [[nodiscard]] double cycles_alone() const {
    double cycles = 0;
    for (const ir::Node& node : combine_.nodes) {
      const double filled =
          std::clamp<double>(ir::nominal(combine_.type(node.result()).elements()), 1, lanes());
      cycles += op_latency * ir::nominal(total_work(combine_, node)) / filled;
    }
    return cycles;
  }

  // Compares the cycles that one slice takes. Blocks combine it twice, but in full lanes and without waiting.
  [[nodiscard]] bool gains_by_blocks() const {
    const ir::Graph& step = fused_.next_step;
    const auto is_small = [](const ir::Graph::Definition& value) {
      return value.type.elements().is_constant() &&
             value.type.elements().constant() <= largest_value_in_blocks;
    };
    const auto is_plain = [](const ir::Node& node) {
      return node.kind() != ir::OpKind::control && node.kind() != ir::OpKind::ordering &&
             node.op() != Op::conv;
    };
    if (!std::ranges::all_of(step.nodes, is_plain)) return false;
    if (std::ssize(step.results) > machine_.most_outputs) return false;
    if (machine_.gpu) return widest_slice() <= widest_slice_in_blocks;
    if (!std::ranges::all_of(step.definitions, is_small)) return false;
    double in_lanes = 0;
    for (const ir::Node& node : combine_.nodes)
      in_lanes += 2 * ir::nominal(total_work(combine_, node)) / block_lanes();
    for (const Value total : combine_.results)
      in_lanes += moves_in_blocks * lane_move_cost * ir::nominal(combine_.type(total).elements());
    return in_lanes / assumed_threads <= cycles_alone();
  }

  // Gives the results of one block, from its operands and its rows of the extra values.
  using PerBlock = std::function<Values(ir::Builder& body, const ScanOperands& block, const Values& rows)>;

  // A map in lanes over the blocks of `operands`. Each result gains an axis for them, at its one of `axes`.
  Values for_each_block(const ScanOperands& operands, const Size& blocks, const Values& extra,
                        std::vector<int> axes, const PerBlock& per_block) const {
    const ir::Symbol number = ir::make_index("block", blocks);
    ir::Builder body(outer_.guards());
    body.set_origin(origin_);
    Values passed;
    const auto own_part = [&](Value whole, int along) {
      const Value imported = import_views(outer_.graph(), whole, body, passed);
      return body.reshape(body.apply({.op = Op::slice, .ints = {along, 1}, .sizes = {number, 1}}, {imported}),
                          ir::slice_type(outer_.type(whole), along).shape);
    };
    ScanOperands block;
    for (std::size_t i = 0; i < operands.inputs.size(); ++i) {
      ir::Shape cut = outer_.type(operands.inputs[i]).shape;
      cut[axis(i)] = block_;
      cut.insert(cut.begin() + axis(i), blocks);
      block.inputs.push_back(own_part(outer_.reshape(operands.inputs[i], std::move(cut)), axis(i)));
    }
    for (const Value capture : operands.captures)
      block.captures.push_back(import_views(outer_.graph(), capture, body, passed));
    Values rows;
    for (const Value whole : extra) rows.push_back(own_part(whole, 0));

    Values results = per_block(body, block, rows);
    for (std::size_t i = 0; i < results.size(); ++i)
      results[i] = body.unsqueeze(results[i], std::vector<std::int64_t>{axes[i]});
    const ir::MapLayout layout{{{blocks, 1, std::move(axes)}}, block_lanes()};
    return outer_.add(layout.operation(std::move(body).finish(std::move(results), {number})),
                      std::move(passed));
  }

  // Scans the totals of the blocks from `before`, and returns what precedes each block.
  [[nodiscard]] Values prefixes(const Values& before, const Values& totals, Values captures,
                                const Size& blocks) const {
    captures.resize(combine_.parameters.size() - 2 * before.size());
    if (nests_) return nested_prefixes(before, totals, captures, blocks);
    ir::Graph step = combine_;
    step.results.insert(step.results.end(), step.parameters.begin(), step.parameters.begin() + leaves_);
    const Values results =
        outer_.add(ir::LoopLayout{leaves_, leaves_, reverse_}.operation(blocks, std::move(step)),
                   joined({before, totals, captures}));
    return {results.begin() + leaves_, results.end()};
  }

  // The same as an associative_scan of the totals, moved on by one to make room for `before`.
  [[nodiscard]] Values nested_prefixes(const Values& before, const Values& totals, const Values& captures,
                                       const Size& blocks) const {
    Values shifted;
    for (std::size_t i = 0; i < totals.size(); ++i) {
      Values pieces{outer_.unsqueeze(before[i], std::vector<std::int64_t>{0}), totals[i]};
      if (reverse_) std::ranges::reverse(pieces);
      const Value all = outer_.apply({.op = Op::concatenate, .ints = {0}}, std::move(pieces));
      shifted.push_back(
          outer_.apply({.op = Op::slice, .ints = {0, 1}, .sizes = {reverse_ ? 1 : 0, blocks}}, {all}));
    }
    return outer_.add(ir::AssociativeLayout{std::vector(leaves_, 0), reverse_}.operation(combine_),
                      joined({shifted, captures}));
  }

  // Returns the outputs.
  [[nodiscard]] Values in_blocks(const Values& before, const ScanOperands& operands,
                                 const Size& blocks) const {
    const auto total = [&](ir::Builder& body, const ScanOperands& block, const Values&) {
      return open(body, block).back().totals;
    };
    const auto rescan = [&](ir::Builder& body, const ScanOperands& block, const Values& prefix) {
      return run(body, fused_.next_step, prefix, block).outputs;
    };
    std::vector<int> axes;
    axes.reserve(fused_.outputs.size());
    for (const Sequence& output : fused_.outputs) axes.push_back(output.axis);

    const Values totals = for_each_block(operands, blocks, {}, std::vector(leaves_, 0), total);
    Values outputs =
        for_each_block(operands, blocks, prefixes(before, totals, operands.captures, blocks), axes, rescan);
    for (std::size_t i = 0; i < axes.size(); ++i) {
      ir::Shape whole = ir::slice_type(outer_.type(outputs[i]), axes[i]).shape;
      whole[axes[i]] = blocks * block_;
      outputs[i] = outer_.reshape(outputs[i], std::move(whole));
    }
    return outputs;
  }

  ir::Builder& outer_;
  ir::Origin origin_;
  const ir::Graph& combine_;
  int leaves_;
  const FusedScan& fused_;
  const Machine& machine_;
  bool nests_;
  bool reverse_;
  std::int64_t block_;  // In steps. It does not depend on the threads, so they change no bit.
};

// The rule for one graph or region.
class LowerScans {
 public:
  LowerScans(const ir::Graph& old_graph, bool is_in_region, const Machine& machine, bool nests)
      : old_graph_(&old_graph),
        is_in_region_(is_in_region),
        nests_(nests),
        machine_(&machine),
        renamed_(old_graph) {}

  Values operator()(const ir::Site& site) {
    const Values& old_results = site.old_node.results;
    if (site.operation.op == Op::associative_scan) lower(site);
    if (!made_.contains(old_results.front())) return renamed_.record(site, site.keep());
    Values results;
    for (const Value old_result : old_results) results.push_back(made_.at(old_result));
    return renamed_.record(site, std::move(results));
  }

 private:
  void lower(const ir::Site& site) {
    const FusedScan fused =
        fuse_scan(*old_graph_, site.old_node, *site.operation.regions.front(), made_, site.builder.guards());
    ScanOperands operands;
    for (const Sequence& input : fused.inputs) operands.inputs.push_back(renamed_(site, input.value));
    for (const Value capture : fused.captures) operands.captures.push_back(renamed_(site, capture));
    const Values outputs =
        ScanLowering(site, fused, *machine_, nests_).lower(std::move(operands), is_in_region_);
    for (const Value value : joined({site.old_node.results, fused.absorbed})) made_[value] = {};
    for (std::size_t i = 0; i < outputs.size(); ++i) made_[fused.outputs[i].value] = outputs[i];
  }

  const ir::Graph* old_graph_;
  bool is_in_region_;
  bool nests_;
  const Machine* machine_;
  Renaming renamed_;
  std::map<Value, Value> made_;  // The old values that some scan computes. Only its outputs have a new one.
};

}  // namespace

ir::Graph lower_associative_scans(const ir::Graph& graph, ir::Guards& guards, const Machine& machine) {
  const auto lower = [&](const ir::Graph& outermost, bool nests) {
    return ir::rewrite(outermost, guards, ir::RuleFactory([&](const ir::Graph& old_graph) {
                         return LowerScans(old_graph, &old_graph != &outermost, machine, nests);
                       }));
  };
  return machine.gpu ? lower(ir::remove_dead_code(lower(graph, true)), false) : lower(graph, false);
}

}  // namespace weft::jit
