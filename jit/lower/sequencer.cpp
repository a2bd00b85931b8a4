#include "jit/lower/sequencer.h"

#include <algorithm>

#include "jit/fusion/storage.h"
#include "jit/runtime/overloaded.h"

namespace weft::jit {

using ir::Size;
using ir::Value;

namespace {

// Gives each piece of an Op::assemble its part of the result's place.
void place_pieces(const ir::Graph& graph, const ir::Node& assemble, std::vector<Place>& places) {
  const int axis = assemble.operation.axis();
  const ir::Shape& whole = graph.type(assemble.result()).shape;
  ir::Index corner(whole.size());
  for (const Value piece : assemble.operands) {
    const ir::Shape& shape = graph.type(piece).shape;
    const Value first = storage_of(graph, piece);
    places[first.id] =
        places[assemble.result().id].block(whole, corner, shape).reshaped(shape, graph.type(first).shape);
    corner[axis] = corner[axis] + shape[axis];
  }
}

}  // namespace

// A step may read one carry after writing another, so a carry cannot simply be written where it is read.
//
// A small one has a second place, and a copy back that registers make free. Large ones take turns in a ring
// of slots. A carry that only receives what another held, as in a swap or a delay line, joins that one's
// ring a slot behind, and so moves without a copy. One that is updated in place is a ring of one.
class Sequencer::LoopSequence {
 public:
  LoopSequence(Sequencer& sequencer, const ir::Graph& graph, const ir::Node& loop, const PlaceOf& place_of)
      : sequencer_(sequencer),
        graph_(graph),
        loop_(loop),
        place_of_(place_of),
        body_(*loop.operation.regions.front()),
        layout_(ir::LoopLayout::of(loop.operation)),
        counter_(body_.symbols.front()),
        initial_(operand_places(graph, loop, place_of)),
        parameters_(initial_),
        results_(loop.results.size()),
        last_(layout_.carries) {}

  void emit() {
    for (int carry = 0; carry < layout_.carries; ++carry) {
      const auto parameter = std::ranges::find(body_.parameters, storage_of(body_, body_.results[carry]));
      sources_.push_back(parameter == body_.parameters.end()
                             ? computed
                             : static_cast<int>(parameter - body_.parameters.begin()));
    }
    for (const bool in_cycle : {false, true}) {
      for (int carry = 0; carry < layout_.carries; ++carry) {
        if (results_[carry].memory < 0 && (sources_[carry] != computed) == in_cycle)
          place_with_followers(carry);
      }
    }
    for (int output = layout_.carries; output < std::ssize(results_); ++output) {
      const Size position = layout_.reverse ? steps() - 1 - counter_ : Size(counter_);
      results_[output] = place_of_(loop_.results[output])
                             .select(type(output).shape, layout_.stacked_along(output), position);
    }

    if (loop_.op() == ir::Op::scan) {
      sequencer_.emit_repeat(counter_, steps(), [&] { step(); });
    } else {
      sequencer_.emit_while(counter_, parameters_.front(), [&] { step(); });
    }
    for (int carry = 0; carry < layout_.carries; ++carry) {
      if (sources_[carry] != carry)
        sequencer_.emit_copy(place_of_(loop_.results[carry]), last_[carry], type(carry));
    }
  }

 private:
  static constexpr int computed = -1;

  [[nodiscard]] const ir::Type& type(int result) const { return graph_.type(loop_.results[result]); }
  [[nodiscard]] Size steps() const {
    return loop_.op() == ir::Op::scan ? loop_.operation.steps() : Size(counter_);
  }

  void place_with_followers(int first) {
    if (sources_[first] == first) {
      parameters_[first] = results_[first] = place_of_(loop_.results[first]);
      if (!donated_to(graph_, loop_.operands[first]))
        sequencer_.emit_copy(parameters_[first], initial_[first], type(first));
      return;
    }
    std::vector<int> chain{first};
    while (true) {
      const auto follower = static_cast<int>(std::ranges::find(sources_, chain.back()) - sources_.begin());
      if (follower == layout_.carries || follower == first) break;
      chain.push_back(follower);
    }
    sequencer_.fits_registers(type(first)) ? place_in_registers(chain) : place_in_ring(chain);
  }

  void place_in_registers(const std::vector<int>& chain) {
    for (const int carry : chain) {
      parameters_[carry] = last_[carry] = sequencer_.allocate(type(carry));
      results_[carry] = sequencer_.allocate(type(carry));
      sequencer_.emit_copy(parameters_[carry], initial_[carry], type(carry));
      in_registers_.push_back(carry);
    }
  }

  void place_in_ring(const std::vector<int>& chain) {
    const ir::Type& each = type(chain.front());
    const std::int64_t slots = std::ssize(chain) + (sources_[chain.front()] == computed ? 1 : 0);
    const Place ring = sequencer_.allocate({each.dtype, {slots, each.elements()}});
    for (std::int64_t behind = 0; behind < std::ssize(chain); ++behind) {
      const auto after = [&](const Size& done) {
        return Place{ring.memory,
                     ring.offset + ir::floor_mod(done + slots - behind, slots) * each.elements()};
      };
      const int carry = chain[behind];
      parameters_[carry] = after(counter_);
      results_[carry] = after(Size(counter_) + 1);
      last_[carry] = after(steps());
      sequencer_.emit_copy(after(0), initial_[carry], each);
    }
  }

  void step() {
    sequencer_.sequence(body_, parameters_, results_);
    for (const int carry : in_registers_) {
      if (sources_[carry] != computed)
        sequencer_.emit_copy(results_[carry], parameters_[sources_[carry]], type(carry));
    }
    for (const int carry : in_registers_)
      sequencer_.emit_copy(parameters_[carry], results_[carry], type(carry));
  }

  Sequencer& sequencer_;
  const ir::Graph& graph_;
  const ir::Node& loop_;
  const PlaceOf& place_of_;
  const ir::Graph& body_;
  ir::LoopLayout layout_;
  ir::Symbol counter_;
  std::vector<Place> initial_;
  std::vector<Place> parameters_;
  std::vector<Place> results_;
  std::vector<Place> last_;   // Where each carry is once the loop has ended.
  std::vector<int> sources_;  // For each carry, the one in whose memory a step leaves it.
  std::vector<int> in_registers_;
};

void Sequencer::sequence(const ir::Graph& graph, std::span<const Place> parameters,
                         std::span<const Place> results) {
  std::vector<Place> places(graph.definitions.size());  // Of the values that are the first in their memory.
  for (std::size_t i = 0; i < results.size(); ++i) {
    const Value first = storage_of(graph, graph.results[i]);
    places[first.id] = results[i].reshaped(graph.type(graph.results[i]).shape, graph.type(first).shape);
  }
  for (std::size_t i = 0; i < parameters.size(); ++i) places[graph.parameters[i].id] = parameters[i];

  // A reshape that is stored in its own right, because its index was too complex, has memory of its own.
  const PlaceOf place_of = [&](Value value) {
    const Value first = places[value.id].memory >= 0 ? value : storage_of(graph, value);
    return places[first.id].reshaped(graph.type(first).shape, graph.type(value).shape);
  };
  const auto reserve = [&](Value value) {
    const bool overwrites = graph.producer(value)->op() != ir::Op::reshape && previous_occupant(graph, value);
    if (places[value.id].memory < 0 && !overwrites) places[value.id] = allocate(graph.type(value));
  };
  const Overloaded reserve_results{
      [&](const Group& group) {
        for (const LoopNest& nest : group.nests) {
          if (nest.in_memory) reserve(nest.value());
        }
      },
      [&](const auto& unit) { std::ranges::for_each(unit.node->results, reserve); }};
  for (const ir::Node& node : graph.nodes) {
    if (node.op() != ir::Op::assemble) continue;
    reserve(node.result());
    place_pieces(graph, node, places);
  }
  for (const Unit& unit : fuse(graph, machine_, is_in_lanes())) {
    const auto* control = std::get_if<ControlOp>(&unit);
    if (control != nullptr && control->node->op() == ir::Op::assemble) continue;
    std::visit(reserve_results, unit);
    std::visit([&](const auto& work) { emit(graph, work, place_of); }, unit);
  }
}

void Sequencer::sequence_control(const ir::Graph& graph, const ir::Node& node, const PlaceOf& place_of) {
  if (ir::is_loop(node.op())) return LoopSequence(*this, graph, node, place_of).emit();
  const std::vector<Place> parameters = operand_places(graph, node, place_of);
  std::vector<Place> results(node.results.size());
  std::ranges::transform(node.results, results.begin(), place_of);
  const auto branch = [&](int number) {
    return [&, number] { sequence(*node.operation.regions[number], parameters, results); };
  };
  emit_branch(parameters.front(), branch(0), branch(1));
}

std::vector<Place> operand_places(const ir::Graph& graph, const ir::Node& node, const PlaceOf& place_of) {
  std::vector<Place> places;
  for (const Value operand : node.operands) {
    const auto result = donated_to(graph, operand);
    const Value stored = result ? node.results[*result] : operand;
    places.push_back(place_of(stored).reshaped(graph.type(stored).shape, graph.type(operand).shape));
  }
  return places;
}

}  // namespace weft::jit
