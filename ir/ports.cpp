#include "ir/ports.h"

namespace weft::ir {
namespace {

// Sets each carry or leaf on both sides if it is set on one. Returns whether that changed anything.
bool close_cycles(const Node& node, Ports& ports) {
  bool changed = false;
  for (int i = fed_back(node.operation); i-- > 0;) {
    if (ports.operands[i] == ports.results[i]) continue;
    changed = true;
    ports.operands[i] = true;
    ports.results[i] = true;
  }
  return changed;
}

}  // namespace

int fed_back(const Operation& operation) {
  return static_cast<int>(is_loop(operation.op) ? operation.carries() : std::ssize(operation.leaf_axes()));
}

Operation regrouped(Operation operation, const std::function<int(int)>& copies) {
  const auto count = [&](std::int64_t first, std::int64_t length) {
    int total = 0;
    for (auto i = static_cast<int>(first); i < first + length; ++i) total += copies(i);
    return total;
  };
  if (is_loop(operation.op)) {
    operation.set(Attr::sequences, count(operation.carries(), operation.sequences()));
    operation.set(Attr::carries, count(0, operation.carries()));
  }
  const std::vector axes(operation.leaf_axes().begin(), operation.leaf_axes().end());
  operation.ints.resize(operation.ints.size() - axes.size());
  for (int i = 0; i < std::ssize(axes); ++i) operation.ints.insert(operation.ints.end(), copies(i), axes[i]);
  return operation;
}

Ports flow_forward(const Node& node, Mask operands, RegionAnswers& inside, bool by_predicate) {
  Ports ports{std::move(operands), Mask(node.results.size())};
  do {
    for (const auto& region : node.operation.regions) {
      const Mask& reached = inside(*region, for_parameters(node.operation, ports.operands));
      for (std::size_t i = 0; i < ports.results.size(); ++i) {
        if (reached[i] || (by_predicate && ports.operands.front())) ports.results[i] = true;
      }
    }
  } while (close_cycles(node, ports));
  return ports;
}

Ports flow_backward(const Node& node, Ports ports, RegionAnswers& inside) {
  do {
    for (const auto& region : node.operation.regions) {
      const Mask& reaching = inside(*region, ports.results);
      const std::size_t twice = region->parameters.size() - node.operands.size();
      for (std::size_t i = 0; i < region->parameters.size(); ++i) {
        if (reaching[region->parameters[i].id]) ports.operands[i < twice ? i : i - twice] = true;
      }
    }
  } while (close_cycles(node, ports));
  return ports;
}

}  // namespace weft::ir
