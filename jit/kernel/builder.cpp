#include "jit/kernel/builder.h"

#include <utility>

#include "ir/index.h"

namespace weft::jit::kernel {

int Builder::argument(Memory::Kind kind, DType dtype, const ir::Size& uncached) {
  kernel_.memories.push_back(
      {kind, dtype, 0, uncached.is_constant() ? ir::Size(uncached.constant() > 0 ? 1 : 0) : uncached});
  return static_cast<int>(kernel_.memories.size()) - 1;
}

int Builder::local(DType dtype, const ir::Size& elements) {
  const int memory = static_cast<int>(kernel_.memories.size());
  kernel_.memories.push_back({Memory::Kind::local, dtype, ir::in_first_block(elements)});
  add({Declare{memory}});
  return memory;
}

int Builder::callee(std::shared_ptr<const LibraryOp> op) {
  callees_.push_back(std::move(op));
  return static_cast<int>(callees_.size()) - 1;
}

void Builder::grid(ir::Symbol index, const ir::Size& extent) {
  kernel_.grid.push_back({std::move(index), extent});
}

Builder& Builder::add_prologue(const ir::Size& tile_cost) {
  prologue_ = std::make_shared<Prologue>(Prologue{*this, tile_cost});
  for (Memory& memory : prologue_->builder.kernel_.memories) memory = {Memory::Kind::input, memory.dtype};
  return prologue_->builder;
}

int Builder::hand_over(ir::Type type) {
  prologue_->builder.argument(Memory::Kind::output, type.dtype);
  return argument(Memory::Kind::input, prologue_->results.emplace_back(std::move(type)).dtype);
}

Reg Builder::fresh(DType dtype) {
  kernel_.registers.push_back(dtype);
  return {static_cast<int>(kernel_.registers.size()) - 1};
}

Reg Builder::number(const ir::Size& bits, DType dtype) {
  const Reg result = fresh(dtype);
  add({Number{result, bits}});
  return result;
}

Reg Builder::compute(ir::Op op, std::vector<Reg> operands) {
  const Reg result = fresh(ir::is_comparison(op) ? bool_ : dtype(operands.back()));
  add({Compute{result, op, std::move(operands)}});
  return result;
}

Reg Builder::cast(Reg value, DType dtype) {
  if (kernel_.dtype(value) == dtype) return value;
  const Reg result = fresh(dtype);
  add({Compute{result, ir::Op::cast, {value}}});
  return result;
}

Reg Builder::bitcast(Reg value, DType dtype) {
  const Reg result = fresh(dtype);
  add({Compute{result, ir::Op::bitcast, {value}}});
  return result;
}

Reg Builder::load(int memory, const ir::Size& index) {
  kernel_.memories[memory].uncached = 0;
  const Reg result = fresh(kernel_.memories[memory].dtype);
  add({Load{result, memory, index}});
  return result;
}

void Builder::store(int memory, const ir::Size& index, Reg value) { add({Store{memory, index, value}}); }

void Builder::fail_if(Reg failed, const ir::Operation& operation, std::vector<Reg> details) {
  add({Fail{failed, static_cast<int>(fail_sites_.size()), std::move(details)}});
  fail_sites_.push_back({operation.op, operation.origin});
}

Block Builder::block(const std::function<void()>& fill) {
  Block outer = std::exchange(current_, {});
  fill();
  return std::exchange(current_, std::move(outer));
}

Kernel Builder::finish() && {
  kernel_.body = std::move(current_);
  kernel_.sizes = verify(kernel_);
  return std::move(kernel_);
}

}  // namespace weft::jit::kernel
