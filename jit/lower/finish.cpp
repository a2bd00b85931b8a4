#include "jit/lower/finish.h"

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
  for (const Stage& stage : group.stages) {
    const kernel::Reg value =
        stage.is_product() ? sum : ExpressionLowering(builder, graph, stage, bindings, reader).value(0);
    computed.emplace(stage.value(), value);
    if (!stage.in_memory) continue;
    const Place place = find(stage.value(), stage.index);
    builder.store(place.memory, place.offset, value);
  }
}

}  // namespace weft::jit
