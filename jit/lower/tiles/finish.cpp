#include "jit/lower/tiles/finish.h"

#include <map>

namespace weft::jit {

void finish_element(kernel::Builder& builder, const ir::Graph& graph, const Group& group,
                    const IndexBindings& bindings, const PlaceOf& place_of, kernel::Reg sum) {
  const auto find = [&](ir::Value value, const ir::Index& index) {
    const Place place = place_of(value);
    return Place{place.memory, bindings.apply(place.at(index, graph.type(value).shape))};
  };
  std::map<ir::Value, kernel::Reg> computed;
  const ExpressionLowering::Reader reader = [&](const Element& element) {
    if (computed.contains(element.value)) return computed.at(element.value);
    const Place place = find(element.value, element.index);
    return builder.load(place.memory, place.offset);
  };
  for (const LoopNest& nest : group.nests) {
    const kernel::Reg value =
        nest.is_product() ? sum : ExpressionLowering(builder, graph, nest, bindings, reader).value(0);
    computed.emplace(nest.value(), value);
    if (!nest.in_memory) continue;
    const Place place = find(nest.value(), nest.index);
    builder.store(place.memory, place.offset, value);
  }
}

}  // namespace weft::jit
