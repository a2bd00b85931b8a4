#pragma once

#include "jit/target/target.h"

// The graph-to-graph passes that only the planner needs, in the order that prepare_graph runs them.
namespace weft::jit {

/// Makes an Op::external of each Op::host_call. Throws ValueError for one in `real_time`.
ir::Graph claim_host_calls(ir::Graph graph, ir::Guards& guards, Target& target, bool real_time);

/// Computes only a part of each reduction or contraction whose readers all slice that part out of it.
ir::Graph push_slices(const ir::Graph& graph, ir::Guards& guards);

/// Turns each associative_scan into plain scans. One that is long and narrow is cut into
/// fixed blocks that run in lanes. On a GPU the totals of those are cut into blocks once more.
ir::Graph lower_associative_scans(const ir::Graph& graph, ir::Guards& guards, const Machine& machine);

/// Turns each scan whose remaining steps do nothing once a test has failed into a while_loop.
ir::Graph end_loops_early(const ir::Graph& graph, ir::Guards& guards);

/// Moves into each scan the elementwise ops that make its sequences, so that their results are not stored.
ir::Graph sink_producers(const ir::Graph& graph, ir::Guards& guards);

/// Moves out of each scan the matmuls of its sequences with captured matrices, as one for all steps.
ir::Graph lift_products(const ir::Graph& graph, ir::Guards& guards);

/// Offers `target` each op of one of `kinds`. A contraction that it declines is offered again in f32 if it is
/// of f16 or bf16, and otherwise becomes generated code. Any other op stays.
ir::Graph claim(ir::Graph graph, ir::Guards& guards, const Target& target, bool real_time,
                const std::vector<ir::OpKind>& kinds);

/// Moves the transpose that follows each Op::tiled_conv behind the ops that read it, so that what lies
/// between two convolutions is stored with its channels last.
ir::Graph keep_channels_last(ir::Graph graph, ir::Guards& guards);

/// Has each scan stack an output along the axis that its only user, a transpose, moves the steps to.
ir::Graph stack_in_place(const ir::Graph& graph, ir::Guards& guards);

/// Puts each loop whose results have independent axes inside an Op::map over those, where that pays.
ir::Graph map_batches(const ir::Graph& graph, ir::Guards& guards, const Machine& machine);

/// Puts inside an Op::map each chain of tiled matmuls with a value far larger than its inputs, such as the
/// scores of attention. That value then exists only a block of rows at a time, and a gradient recomputes it.
ir::Graph block_products(ir::Graph graph, ir::Guards& guards, const Machine& machine);

/// Gives each loop a counter of its steps, with a slot from `slot_count` on. A scan then has no sequences,
/// but slices its captures.
ir::Graph count_steps(const ir::Graph& graph, ir::Guards& guards, int& slot_count);

/// Gives each block of a long scatter a copy of the destination, if that is small.
ir::Graph split_scatters(const ir::Graph& graph, ir::Guards& guards, const Machine& machine);

/// Does in blocks each long reduction that has too few results to share among threads.
ir::Graph split_reductions(const ir::Graph& graph, ir::Guards& guards, const Machine& machine);

/// Makes an Op::assemble of each concatenate that loops can write their outputs straight into, and of each
/// result that appends to an input, which then starts from an Op::inherit.
ir::Graph assemble_in_place(const ir::Graph& graph, ir::Guards& guards);

/// Joins nested concatenates, and turns each of many pieces into an Op::assemble of short ones, each a kernel
/// of its own.
ir::Graph split_concatenations(const ir::Graph& graph, ir::Guards& guards);

/// Decides what is written over: it donates operands to updates, conds and loops, to a scatter always, and
/// inherits the inputs that results update. It then gives each result memory of its own, by a copy where it
/// would share that of a parameter or of another result.
ir::Graph overwrite_in_place(ir::Graph graph, ir::Guards& guards);

}  // namespace weft::jit
