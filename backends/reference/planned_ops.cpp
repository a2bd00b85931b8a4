#include "backends/reference/planned_ops.h"

#include <algorithm>
#include <numeric>

#include "backends/reference/reductions.h"
#include "ir/conv.h"
#include "ir/diagnostics.h"
#include "ir/external.h"

namespace weft::reference {
namespace {

// [..., panels, k, width] as [..., k, columns].
Array join_panels(const Array& panels, std::int64_t columns) {
  const int rank = static_cast<int>(panels.shape().size());
  std::vector<std::int64_t> order(rank);
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[rank - 3], order[rank - 2]);
  const Array side_by_side = panels.transpose(order).copy();
  Extents shape = side_by_side.shape();
  shape[rank - 2] *= shape[rank - 1];
  shape.pop_back();
  return Array(panels.dtype(), shape, side_by_side.buffer()).slice(rank - 2, 0, columns);
}

// One filter at a time, as a conv of the channels that it reads.
void convolve_panels(const ir::Operation& operation, const Array& images, const Array& panels,
                     const Array& result) {
  const ir::Operation conv = ir::ConvLayout::of(operation).operation();
  const Array planes = images.transpose(Extents{3, 5, 0, 4, 1, 2});
  const Array filters = panels.transpose(Extents{0, 1, 5, 4, 2, 3});
  const Array sums = result.transpose(Extents{3, 0, 4, 1, 2});
  const std::int64_t width = panels.shape().back();
  for (std::int64_t set = 0; set < result.shape()[3]; ++set) {
    for (std::int64_t i = 0; i < result.shape()[4]; ++i) {
      contract(conv, planes[set % planes.shape()[0]][i % planes.shape()[1]],
               filters[set][i / width].slice(0, i % width, 1), sums[set].slice(1, i, 1));
    }
  }
}

void reduce_in_blocks(const ir::Operation& operation, const Array& x, const Array& result) {
  const int axis = operation.axis();
  const std::int64_t block = extents_of(operation.sizes).front();
  for (std::int64_t i = 0; i < result.shape().front(); ++i)
    reduce(operation, x.slice(axis, i * block, std::min(block, x.shape()[axis] - (i * block))), result[i]);
}

void run_blocks(const ir::Operation& map, const Arrays& operands, const Arrays& results, Observer& observer) {
  const std::vector<ir::MapLayout::Axis> axes = ir::MapLayout::of(map).axes;
  Extents counts;
  for (const auto& axis : axes) counts.push_back(ir::ceil_div(axis.extent, axis.block).constant());
  for (std::int64_t number = 0; number < element_count(counts); ++number) {
    const Extents block = index_of(number, counts);
    const Arrays pieces = interpret_at(*map.regions.front(), block, operands, observer);
    for (std::size_t i = 0; i < pieces.size(); ++i) {
      Array place = results[i];
      for (std::size_t a = 0; a < axes.size(); ++a) {
        const int axis = axes[a].in_results[i];
        place = place.slice(axis, block[a] * axes[a].block.constant(), pieces[i].shape()[axis]);
      }
      place.assign(pieces[i]);
    }
  }
}

Arrays run_definition(const ir::Operation& external, const Arrays& operands, Observer& observer) {
  ir::Graph graph;
  ir::Node node{external, {}, {}};
  for (const Array& operand : operands)
    node.operands.push_back(
        graph.add_parameter({operand.dtype(), {operand.shape().begin(), operand.shape().end()}}));
  return interpret(ir::definition_of(graph, node), operands, observer);
}

}  // namespace

bool is_planned(const ir::Operation& operation) {
  return ir::is_planner_only(operation.op) || operation.has(ir::Attr::block);
}

Arrays run_planned(const ir::Operation& operation, const Arrays& operands, std::span<const ir::Type> types,
                   Observer& observer) {
  if (ir::info(operation.op).kind == ir::OpKind::placement || operation.op == ir::Op::inherit ||
      operation.op == ir::Op::journal)
    return operands;
  if (operation.op == ir::Op::external) return run_definition(operation, operands, observer);
  Arrays results;
  for (const ir::Type& type : types) results.emplace_back(type.dtype, extents_of(type.shape));
  if (operation.op == ir::Op::map) {
    run_blocks(operation, operands, results, observer);
  } else if (operation.op == ir::Op::assemble) {
    results.front().assign_joined(operands, operation.axis());
  } else if (operation.op == ir::Op::tiled_conv) {
    convolve_panels(operation, operands[0], operands[1], results.front());
  } else if (operation.op == ir::Op::tiled_matmul) {
    contract({.op = ir::Op::matmul}, operands[0], join_panels(operands[1], results.front().shape().back()),
             results.front());
  } else {
    ir::ensure(ir::info(operation.op).kind == ir::OpKind::reduction,
               "the interpreter has no such planner's op");
    reduce_in_blocks(operation, operands.front(), results.front());
  }
  return results;
}

}  // namespace weft::reference
