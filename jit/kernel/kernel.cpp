#include "jit/kernel/kernel.h"

#include <algorithm>
#include <set>
#include <utility>

#include "ir/diagnostics.h"

namespace weft::jit::kernel {
namespace {

using ir::ensure;

class Verifier {
 public:
  explicit Verifier(const Kernel& kernel)
      : kernel_(kernel), visible_(kernel.registers.size()), declared_(kernel.memories.size()) {}

  std::vector<ir::Symbol> run() {
    for (const Memory& memory : kernel_.memories) use(memory.uncached);
    for (const GridAxis& axis : kernel_.grid) use(axis.extent);
    for (const GridAxis& axis : kernel_.grid) known_.insert(axis.index);
    block(kernel_.body, {});
    return std::move(free_);
  }

  void operator()(const Number& number) {
    use(number.bits);
    define(number.result);
  }
  void operator()(const Compute& compute) {
    ensure(ir::info(compute.op).kind == ir::OpKind::elementwise &&
               ir::info(compute.op).operands == std::ssize(compute.operands),
           "a kernel misapplies an op");
    const DType dtype = kernel_.dtype(compute.operands.back());
    for (std::size_t i = 0; i < compute.operands.size(); ++i)
      use(compute.operands[i], compute.op == ir::Op::where && i == 0 ? bool_ : dtype);
    define(compute.result);
    if (!ir::names_dtype(compute.op)) use(compute.result, ir::is_comparison(compute.op) ? bool_ : dtype);
  }
  void operator()(const Load& load) {
    define(load.result);
    use(load.result, access(load.memory, load.index).dtype);
  }
  void operator()(const Store& store) {
    const Memory& memory = access(store.memory, store.index);
    ensure(memory.kind != Memory::Kind::input, "a kernel writes an input");
    use(store.value, memory.dtype);
  }
  void operator()(const Prefetch& prefetch) { access(prefetch.memory, prefetch.index); }
  void operator()(const Copy& copy) {
    const DType dtype = access(copy.from, copy.from_index).dtype;
    const Memory& to = access(copy.to, copy.to_index);
    ensure(!in_lanes_ && to.kind != Memory::Kind::input && to.dtype == dtype, "a kernel makes a bad copy");
    use(copy.elements);
  }
  void operator()(const Call& call) {
    for (const auto* tensors : {&call.operands, &call.results}) {
      for (const Call::Tensor& tensor : *tensors) {
        access(tensor.memory, tensor.offset);
        for (const ir::Size& extent : tensor.shape) use(extent);
      }
    }
  }
  void operator()(const Declare& declare) {
    declared_[declare.memory] = true;
    use(kernel_.memories[declare.memory].elements);
  }
  void operator()(const Bind& bind) {
    use(bind.value, i64);
    known_.insert(bind.symbol);
  }
  void operator()(const Fail& fail) {
    use(fail.failed, bool_);
    for (const Reg detail : fail.details) use(detail, i64);
  }
  void operator()(const If& branch) {
    const auto* flag = std::get_if<Reg>(&branch.condition);
    flag != nullptr ? use(*flag, bool_) : use(std::get<ir::Size>(branch.condition));
    if (branch.result.id < 0) {
      block(branch.yes, {});
      return block(branch.no, {});
    }
    block(branch.yes, {{branch.yes_value, kernel_.dtype(branch.result)}});
    block(branch.no, {{branch.no_value, kernel_.dtype(branch.result)}});
    define(branch.result);
  }
  void operator()(const Loop& loop) {
    ensure(loop.lanes == 1 || !in_lanes_, "lanes are nested");
    use(loop.begin);
    use(loop.extent);
    known_.insert(loop.index);
    const std::size_t outside = defined_.size();
    Yields yields;
    for (const Accumulator& sum : loop.accumulators) {
      use(sum.initial, kernel_.dtype(sum.result));
      define(sum.current);
      yields.emplace_back(sum.next, kernel_.dtype(sum.result));
    }
    const bool was_in_lanes = std::exchange(in_lanes_, in_lanes_ || loop.lanes > 1);
    block(loop.body, yields);
    in_lanes_ = was_in_lanes;
    forget_from(outside);
    for (const Accumulator& sum : loop.accumulators) define(sum.result);
  }
  void operator()(const While& loop) {
    known_.insert(loop.index);
    block(loop.test, {{loop.go, bool_}});
    block(loop.body, {});
  }

 private:
  using Yields = std::vector<std::pair<Reg, DType>>;

  void block(const Block& statements, const Yields& yields) {
    const std::size_t outside = defined_.size();
    for (const Statement& statement : statements) std::visit(*this, statement.form);
    for (const auto& [reg, dtype] : yields) use(reg, dtype);
    forget_from(outside);
  }

  void define(Reg reg) {
    ensure(!visible_[reg.id], "a register is defined twice");
    visible_[reg.id] = true;
    defined_.push_back(reg);
  }

  void forget_from(std::size_t count) {
    for (; defined_.size() > count; defined_.pop_back()) visible_[defined_.back().id] = false;
  }

  void use(Reg reg, DType dtype) const {
    ensure(reg.id >= 0 && visible_[reg.id], "a register is used outside its scope");
    ensure(kernel_.dtype(reg) == dtype, "a register has the wrong type");
  }

  void use(const ir::Size& size) {
    ir::for_each_symbol(size, [&](const ir::Symbol& symbol) {
      if (!known_.insert(symbol).second) return;
      ensure(symbol->slot >= 0, "an index is used outside its loop");
      free_.push_back(symbol);
    });
  }

  const Memory& access(int memory, const ir::Size& index) {
    ensure(kernel_.memories[memory].kind != Memory::Kind::local || declared_[memory],
           "a local array is not declared");
    use(index);
    return kernel_.memories[memory];
  }

  const Kernel& kernel_;
  std::vector<bool> visible_;
  std::vector<Reg> defined_;  // In order, so that leaving a block pops its own.
  std::vector<bool> declared_;
  std::set<ir::Symbol> known_;
  std::vector<ir::Symbol> free_;
  bool in_lanes_ = false;
};

}  // namespace

ir::Size Kernel::tiles() const {
  ir::Size count = 1;
  for (const GridAxis& axis : grid) count = count * axis.extent;
  return count;
}

ir::Size Kernel::by_position(const ir::Size& size) const {
  return ir::substitute(size, [&](const ir::Symbol& symbol) {
    const auto position = std::ranges::find(sizes, symbol) - sizes.begin();
    return std::optional<ir::Size>(
        ir::make_symbol({.nonnegative = symbol->nonnegative, .slot = static_cast<int>(position)}));
  });
}

std::vector<ir::Symbol> verify(const Kernel& kernel) { return Verifier(kernel).run(); }

}  // namespace weft::jit::kernel
