#include "jit/lower/sequencer.h"

#include <algorithm>

#include "jit/overloaded.h"

namespace weft::jit {

using ir::Size;

void Sequencer::sequence(const ir::Graph& graph, std::span<const Place> parameters,
                         std::span<const Place> results) {
  std::vector<Place> places(graph.definitions.size());
  for (std::size_t i = 0; i < parameters.size(); ++i) places[graph.parameters[i].id] = parameters[i];
  for (std::size_t i = 0; i < results.size(); ++i)
    places[ir::through_reshapes(graph, graph.results[i]).id] = results[i];

  const PlaceOf place_of = [&](ir::Value value) {
    return places[value.id].memory >= 0 ? places[value.id] : places[ir::through_reshapes(graph, value).id];
  };
  const auto reserve = [&](ir::Value value) {
    if (places[value.id].memory < 0) places[value.id] = allocate(graph.type(value));
  };
  const Overloaded reserve_results{
      [&](const Group& group) {
        for (const Stage& stage : group.stages) {
          if (stage.in_memory) reserve(stage.value());
        }
      },
      [&](const auto& unit) { std::ranges::for_each(unit.node->results, reserve); }};
  for (const Unit& unit : fuse(graph)) {
    std::visit(reserve_results, unit);
    std::visit([&](const auto& work) { emit(graph, work, place_of); }, unit);
  }
}

void Sequencer::sequence_loop(const ir::Graph& graph, const ir::Node& scan, const PlaceOf& place_of) {
  const ir::Graph& body = *scan.operation.regions.front();
  const ir::LoopLayout layout = ir::LoopLayout::of(scan.operation);
  const ir::Symbol& counter = body.symbols.front();
  const Size& steps = scan.operation.sizes.front();
  const auto carry_type = [&](int carry) -> const ir::Type& { return graph.type(scan.results[carry]); };

  std::vector<Place> parameters;
  for (const ir::Value operand : scan.operands) parameters.push_back(place_of(operand));
  std::vector<Place> results;
  std::vector<Place> last_carries;
  // A step may read one carry after writing another, so each has two places. Large ones take turns.
  for (int carry = 0; carry < layout.carries; ++carry) {
    const ir::Type& type = carry_type(carry);
    const Place initial = parameters[carry];
    if (fits_registers(type)) {
      parameters[carry] = last_carries.emplace_back(allocate(type));
      results.push_back(allocate(type));
      emit_copy(parameters[carry], initial, type);
    } else {
      const Place pair = allocate({type.dtype, {2, type.elements()}});
      const auto after = [&](const Size& done) {
        return Place{pair.memory, pair.offset + ir::floor_mod(done, 2) * type.elements()};
      };
      parameters[carry] = after(counter);
      results.push_back(after(Size(counter) + 1));
      last_carries.push_back(after(steps));
      emit_copy(pair, initial, type);
    }
  }
  const Size position = layout.reverse ? steps - 1 - counter : Size(counter);
  for (std::size_t output = layout.carries; output < body.results.size(); ++output) {
    const Place stacked = place_of(scan.results[output]);
    results.push_back(
        {stacked.memory, stacked.offset + position * body.type(body.results[output]).elements()});
  }

  emit_repeat(counter, steps, [&] {
    sequence(body, parameters, results);
    for (int carry = 0; carry < layout.carries; ++carry) {
      if (fits_registers(carry_type(carry))) emit_copy(parameters[carry], results[carry], carry_type(carry));
    }
  });
  for (int carry = 0; carry < layout.carries; ++carry)
    emit_copy(place_of(scan.results[carry]), last_carries[carry], carry_type(carry));
}

}  // namespace weft::jit
