#include "backends/cpu/shared_locals.h"

#include <algorithm>
#include <set>
#include <utility>

#include "ir/type.h"

namespace weft::cpu {
namespace {

namespace kernel = jit::kernel;

// Finds all that may differ between lanes. It must find all that the emitter makes a vector of.
class LaneVariance {
 public:
  explicit LaneVariance(const kernel::Kernel& kernel) : varying_registers_(kernel.registers.size()) {
    for (const kernel::Memory& memory : kernel.memories)
      is_shared_.push_back(memory.kind == kernel::Memory::Kind::local && !ir::is_float(memory.dtype));
    // A store may reach a load that comes before it, in the next step of a loop.
    for (std::vector<bool> before; before != is_shared_ && std::ranges::count(is_shared_, true) > 0;) {
      before = is_shared_;
      visit(kernel.body);
    }
  }

  [[nodiscard]] const std::vector<bool>& shared() const { return is_shared_; }

  void operator()(const kernel::Number& number) { note(number.result, varies(number.bits)); }
  void operator()(const kernel::Compute& compute) {
    note(compute.result, std::ranges::any_of(compute.operands, [&](kernel::Reg x) { return varies(x); }));
  }
  void operator()(const kernel::Load& load) {
    note(load.result, (per_lane_.contains(load.memory) && !is_shared_[load.memory]) || varies(load.index));
  }
  void operator()(const kernel::Store& store) {
    if (is_shared_[store.memory] && (is_masked_ || varies(store.value) || varies(store.index)))
      is_shared_[store.memory] = false;
  }
  void operator()(const kernel::Call& call) {
    is_shared_[call.scratch] = false;
    for (const auto* tensors : {&call.operands, &call.results}) {
      for (const kernel::Call::Tensor& tensor : *tensors) is_shared_[tensor.memory] = false;
    }
  }
  void operator()(const kernel::Declare& declare) {
    if (is_in_lanes_) per_lane_.insert(declare.memory);
  }
  void operator()(const kernel::Bind& bind) {
    if (varies(bind.value)) varying_symbols_.insert(bind.symbol);
  }
  void operator()(const kernel::If& branch) {
    const bool has_result = branch.result.id >= 0;
    const bool diverges =
        has_result && std::visit([&](const auto& x) { return varies(x); }, branch.condition);
    const bool was_masked = std::exchange(is_masked_, is_masked_ || diverges);
    visit(branch.yes);
    visit(branch.no);
    is_masked_ = was_masked;
    if (has_result) note(branch.result, diverges || varies(branch.yes_value) || varies(branch.no_value));
  }
  void operator()(const kernel::Loop& loop) {
    const bool was_in_lanes = std::exchange(is_in_lanes_, is_in_lanes_ || loop.lanes > 1);
    if (loop.lanes > 1) varying_symbols_.insert(loop.index);
    for (const kernel::Accumulator& total : loop.accumulators) {
      note(total.current, is_in_lanes_);
      note(total.result, was_in_lanes);
    }
    visit(loop.body);
    is_in_lanes_ = was_in_lanes;
  }
  void operator()(const kernel::While& loop) {
    visit(loop.test);
    visit(loop.body);
  }
  void operator()(const kernel::Prefetch& /*prefetch*/) {}
  void operator()(const kernel::Copy& /*copy*/) {}
  void operator()(const kernel::Fail& /*fail*/) {}

 private:
  void visit(const kernel::Block& statements) {
    for (const kernel::Statement& statement : statements) std::visit(*this, statement.form);
  }
  void note(kernel::Reg result, bool is_varying) { varying_registers_[result.id] = is_varying; }
  [[nodiscard]] bool varies(kernel::Reg x) const { return varying_registers_[x.id]; }
  [[nodiscard]] bool varies(const ir::Size& size) const {
    bool found = false;
    ir::for_each_symbol(
        size, [&](const ir::Symbol& symbol) { found = found || varying_symbols_.contains(symbol); });
    return found;
  }

  std::vector<bool> is_shared_;
  std::vector<bool> varying_registers_;
  std::set<ir::Symbol> varying_symbols_;
  std::set<int> per_lane_;  // The arrays that are declared inside lanes.
  bool is_in_lanes_ = false;
  bool is_masked_ = false;
};

}  // namespace

std::vector<bool> shared_locals(const kernel::Kernel& kernel) { return LaneVariance(kernel).shared(); }

}  // namespace weft::cpu
