#include "jit/lower/control.h"

#include <algorithm>

#include "jit/lower/group.h"
#include "jit/lower/schedule/look_ahead.h"
#include "jit/lower/sequencer.h"
#include "jit/target/offer.h"

namespace weft::jit {
namespace {

using ir::Size;

// In lanes, each element takes a register. What spills is then stored once a step, as it would be in a ring.
constexpr std::int64_t largest_carry_in_lanes = 64;

class KernelSequencer final : public Sequencer {
 public:
  KernelSequencer(kernel::Builder& builder, const Target& target)
      : Sequencer(target.machine()), builder_(builder), target_(target) {}

  void lower_map(const ir::Graph& graph, const ir::Node& map, const PlaceOf& place_of, bool as_grid) {
    const ir::Graph& body = *map.operation.regions.front();
    const ir::MapLayout layout = ir::MapLayout::of(map.operation);
    std::vector<Place> results;
    for (std::size_t i = 0; i < map.results.size(); ++i) {
      const ir::Shape& whole = graph.type(map.results[i]).shape;
      ir::Index corner(whole.size());
      for (std::size_t axis = 0; axis < layout.axes.size(); ++axis)
        corner[layout.axes[axis].in_results[i]] = layout.axes[axis].block * body.symbols[axis];
      results.push_back(place_of(map.results[i]).block(whole, corner, body.type(body.results[i]).shape));
    }
    const std::function<void(std::size_t)> from_axis = [&](std::size_t axis) {
      if (axis == layout.axes.size()) return sequence(body, operand_places(graph, map, place_of), results);
      const auto inside = [&] { from_axis(axis + 1); };
      if (axis + 1 == layout.axes.size() && layout.lanes > 1)
        return run_in_lanes(body.symbols[axis], layout, as_grid, inside);
      for_each_block(body.symbols[axis], as_grid, inside);
    };
    from_axis(0);
  }

 private:
  void for_each_block(const ir::Symbol& block, bool as_grid, const Steps& body) {
    if (!as_grid) return emit_repeat(block, block->bound.value_or(0), body);
    builder_.grid(block, block->bound.value_or(0));
    body();
  }

  void run_in_lanes(const ir::Symbol& item, const ir::MapLayout& layout, bool as_grid, const Steps& body) {
    const Size& items = layout.axes.back().extent;
    const std::int64_t width = std::int64_t{layout.lanes} * layout.interleave;
    const auto lanes = [&](const Size& begin, const Size& extent) {
      placement_ = Placement::in_lanes;
      item_ = item;
      width_ = width;
      builder_.add(
          {kernel::Loop{item, begin, extent, layout.lanes, layout.interleave, {}, builder_.block(body)}});
      placement_ = Placement::loop_body;
    };
    if (!as_grid || ir::provably_at_most(items, width)) return lanes(0, items);
    const ir::Symbol tile = ir::make_index("tile", ir::ceil_div(items, width));
    const Size begin = Size(tile) * width;
    for_each_block(tile, true, [&] {
      lanes(begin, ir::exact_div(items, width) ? width : ir::min(width, items - begin));
    });
  }

  Place allocate(const ir::Type& type) override { return {builder_.local(type.dtype, type.elements())}; }

  [[nodiscard]] bool is_in_lanes() const override { return placement_ == Placement::in_lanes; }

  // With more than half of the registers a carry would spill, and its copy would be a real one.
  [[nodiscard]] bool fits_registers(const ir::Type& type) const override {
    if (!type.bytes().is_constant()) return false;
    return placement_ == Placement::in_lanes
               ? type.elements().constant() <= largest_carry_in_lanes
               : type.bytes().constant() <=
                     std::int64_t{machine().vector_registers} / 2 * machine().vector_bytes;
  }

  void emit_copy(const Place& to, const Place& from, const ir::Type& type) override {
    if (placement_ != Placement::in_lanes && !to.layout && !from.layout)
      return builder_.add({kernel::Copy{to.memory, to.offset, from.memory, from.offset, type.elements()}});
    ir::Index index;
    const std::function<void()> rest = [&] {
      if (index.size() == type.shape.size())
        return builder_.store(to.memory, to.at(index, type.shape),
                              builder_.load(from.memory, from.at(index, type.shape)));
      const Size& extent = type.shape[index.size()];
      const auto at = [&](const Size& position) {
        index.push_back(position);
        rest();
        index.pop_back();
      };
      if (extent == 1 || fits_registers(type)) {
        for (std::int64_t i = 0; i < extent.constant(); ++i) at(i);
      } else {
        const ir::Symbol position = ir::make_index("i", extent);
        emit_repeat(position, extent, [&] { at(position); });
      }
    };
    if (type.elements() != 0) rest();
  }

  void emit_repeat(const ir::Symbol& counter, const Size& steps, const Steps& body) override {
    kernel::Loop loop{.index = counter, .begin = 0, .extent = steps, .body = builder_.block(body)};
    if (placement_ == Placement::in_lanes) look_ahead(builder_, machine(), loop, item_, width_);
    builder_.add({std::move(loop)});
  }

  void emit_while(const ir::Symbol& counter, const Place& go, const Steps& body) override {
    kernel::While loop{counter, {}, {}, {}};
    loop.test = builder_.block([&] { loop.go = builder_.load(go.memory, go.at({}, {})); });
    loop.body = builder_.block(body);
    builder_.add({std::move(loop)});
  }

  void emit_branch(const Place& predicate, const Steps& yes, const Steps& no) override {
    kernel::If branch;
    branch.condition = builder_.load(predicate.memory, predicate.at({}, {}));
    branch.yes = builder_.block(yes);
    branch.no = builder_.block(no);
    builder_.add({std::move(branch)});
  }

  void emit(const ir::Graph& graph, const Group& group, const PlaceOf& place_of) override {
    lower_group(builder_, graph, group, placement_, target_, place_of);
  }

  // A tensor that is not dense, or has lanes, goes through a local array.
  void call_library(const ir::Graph& graph, const ir::Node& node, const PlaceOf& place_of) {
    const kernel::Builder::Attribution line(builder_, node);
    const auto is_staged = [&](ir::Value value) {
      return placement_ == Placement::in_lanes || place_of(value).layout;
    };
    const auto pass = [&](ir::Value value, std::vector<kernel::Call::Tensor>& tensors) {
      const Place place = is_staged(value) ? allocate(graph.type(value)) : place_of(value);
      tensors.push_back({place.memory, place.offset, graph.type(value).shape});
      return place;
    };
    const auto op = library_op(*node.operation.external);
    kernel::Call call{op->name(), builder_.callee(op),
                      builder_.local(u8, op->scratch_bytes(graph.types(node.operands)))};
    for (const ir::Value operand : node.operands) {
      const Place place = pass(operand, call.operands);
      if (is_staged(operand)) emit_copy(place, place_of(operand), graph.type(operand));
    }
    for (const ir::Value result : node.results) pass(result, call.results);
    builder_.add({call});
    for (std::size_t i = 0; i < node.results.size(); ++i) {
      const ir::Value result = node.results[i];
      if (is_staged(result)) emit_copy(place_of(result), {call.results[i].memory}, graph.type(result));
    }
  }

  void emit(const ir::Graph& graph, const ControlOp& control, const PlaceOf& place_of) override {
    if (control.node->op() == ir::Op::external) return call_library(graph, *control.node, place_of);
    control.node->op() == ir::Op::map ? lower_map(graph, *control.node, place_of, false)
                                      : sequence_control(graph, *control.node, place_of);
  }

  kernel::Builder& builder_;
  const Target& target_;
  Placement placement_ = Placement::loop_body;
  ir::Symbol item_;  // In lanes: what they run along, and how many run together.
  std::int64_t width_ = 1;
};

}  // namespace

void lower_control(kernel::Builder& builder, const ir::Graph& graph, const ir::Node& node,
                   const PlaceOf& place_of, const Target& target) {
  KernelSequencer sequencer(builder, target);
  node.op() == ir::Op::map ? sequencer.lower_map(graph, node, place_of, true)
                           : sequencer.sequence_control(graph, node, place_of);
}

}  // namespace weft::jit
