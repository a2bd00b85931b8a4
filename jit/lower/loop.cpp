#include "jit/lower/loop.h"

#include <algorithm>

#include "ir/diagnostics.h"
#include "jit/lower/group.h"
#include "jit/lower/sequencer.h"

namespace weft::jit {
namespace {

// In elements times the op table's costs. A step this dear outlasts the waking of other threads.
constexpr double dearest_serial_step = 4 << 20;
// In vector registers. A larger carry would spill, and its copy would be a real one.
constexpr std::int64_t largest_register_carry = 8;

class KernelSequencer final : public Sequencer {
 public:
  KernelSequencer(kernel::Builder& builder, const Limits& limits) : builder_(builder), limits_(limits) {}

 private:
  Place allocate(const ir::Type& type) override { return {builder_.local(type.dtype, type.elements())}; }

  [[nodiscard]] bool fits_registers(const ir::Type& type) const override {
    return type.bytes().is_constant() &&
           type.bytes().constant() <= largest_register_carry * limits_.vector_bytes;
  }

  void emit_copy(const Place& to, const Place& from, const ir::Type& type) override {
    builder_.add({kernel::Copy{to.memory, to.offset, from.memory, from.offset, type.elements()}});
  }

  void emit_repeat(const ir::Symbol& counter, const ir::Size& steps,
                   const std::function<void()>& body) override {
    builder_.add({kernel::Loop{.index = counter, .begin = 0, .extent = steps, .body = builder_.block(body)}});
  }

  void emit(const ir::Graph& graph, const Group& group, const PlaceOf& place_of) override {
    lower_group(builder_, graph, group, Placement::loop_body, limits_, place_of);
  }

  void emit(const ir::Graph& /*graph*/, const ClaimedOp& /*claimed*/, const PlaceOf& /*place_of*/) override {
    ir::internal_error("a kernel cannot call a library");
  }

  void emit(const ir::Graph& graph, const ScanLoop& scan, const PlaceOf& place_of) override {
    sequence_loop(graph, *scan.node, place_of);
  }

  kernel::Builder& builder_;
  Limits limits_;
};

}  // namespace

bool runs_as_one_kernel(const ir::Node& scan) {
  const ir::Graph& body = *scan.operation.regions.front();
  double cost = 0;
  for (const ir::Node& node : body.nodes) {
    if ((node.kind() == ir::OpKind::contraction) || (node.op() == ir::Op::scan && !runs_as_one_kernel(node)))
      return false;
    const ir::Size elements = body.type(node.result()).elements();
    if (elements.is_constant()) cost += ir::nominal(elements) * ir::info(node.op()).cost;
  }
  return cost <= dearest_serial_step;
}

void lower_scan(kernel::Builder& builder, const ir::Graph& graph, const ir::Node& scan,
                const PlaceOf& place_of, const Limits& limits) {
  KernelSequencer(builder, limits).sequence_loop(graph, scan, place_of);
}

}  // namespace weft::jit
