// Both sides of a kernel's call to a library. The kernel writes the address, rank, extents and strides of
// each tensor as a list of numbers, and KernelTask::call reads them back.
#include "backends/cpu/library_call.h"

#include <cstddef>
#include <memory>

#include "backends/cpu/emit.h"
#include "jit/runtime/threads.h"

namespace weft::cpu {
namespace {

using jit::kernel::Call;
using llvm::Value;

class CallEmitter {
 public:
  CallEmitter(const CodeContext& context, const Call& call, const std::vector<Array>& arrays, Value* task,
              const Allocator& allocate)
      : builder_(context.ops.builder),
        lanes_(context.lanes),
        flow_(context.flow),
        call_(call),
        arrays_(arrays),
        task_(task),
        allocate_(allocate),
        tensors_(call.operands) {
    tensors_.insert(tensors_.end(), call.results.begin(), call.results.end());
  }

  void emit() {
    const Lanes::State state = lanes_.state();
    for (const Call::Tensor& tensor : tensors_) {
      const Array& array = arrays_[tensor.memory];
      starts_.push_back(state.index ? allocate_(ir::Type{array.dtype, tensor.shape}.bytes())
                                    : lanes_.address(array, tensor.offset));
    }
    lanes_.with({}, [&] {
      Value* description = describe();
      if (!state.index) return invoke(description);
      for_each(state.width, [&](Value* lane) {
        Value* is_active =
            state.mask != nullptr ? builder_.CreateExtractElement(state.mask, lane) : builder_.getTrue();
        flow_.choose(is_active, [&](bool runs) {
          if (runs) invoke_for_lane(description, lane, state.width);
          return builder_.getTrue();
        });
      });
    });
  }

 private:
  void for_each(const ir::Size& count, const std::function<void(Value*)>& body) {
    flow_.repeat(builder_.getInt64(0), lanes_.value(count), 1, {}, [&](Value* index, const Values& none) {
      body(index);
      return none;
    });
  }

  Value* describe() {
    Values numbers;
    for (std::size_t i = 0; i < tensors_.size(); ++i) {
      const std::span<const ir::Size> shape = tensors_[i].shape;
      numbers.insert(numbers.end(), {starts_[i], builder_.getInt64(shape.size())});
      for (const ir::Size& extent : shape) numbers.push_back(lanes_.value(extent));
      for (std::size_t axis = 0; axis < shape.size(); ++axis)
        numbers.push_back(lanes_.value(ir::product(shape.subspan(axis + 1))));
    }
    Value* description = allocate_(std::ssize(numbers) * std::int64_t{sizeof(std::int64_t)});
    for (std::size_t i = 0; i < numbers.size(); ++i)
      builder_.CreateStore(numbers[i], builder_.CreateConstGEP1_64(builder_.getInt64Ty(), description, i));
    return description;
  }

  // The elements of all lanes are interleaved, so one lane's are copied to where they are dense, and back.
  void invoke_for_lane(Value* description, Value* lane, unsigned width) {
    const auto copy = [&](std::size_t tensor, bool is_operand) {
      const Array& array = arrays_[tensors_[tensor].memory];
      llvm::Type* element = builder_.getIntNTy(static_cast<unsigned>(8 * ir::byte_width(array.dtype)));
      for_each(ir::product(tensors_[tensor].shape), [&](Value* i) {
        Value* dense = builder_.CreateGEP(element, starts_[tensor], i);
        Value* own = builder_.CreateGEP(
            element, array.start, builder_.CreateAdd(builder_.CreateMul(i, builder_.getInt64(width)), lane));
        builder_.CreateStore(builder_.CreateLoad(element, is_operand ? own : dense),
                             is_operand ? dense : own);
      });
    };
    for (std::size_t i = 0; i < call_.operands.size(); ++i) copy(i, true);
    invoke(description);
    for (std::size_t i = call_.operands.size(); i < tensors_.size(); ++i) copy(i, false);
  }

  void invoke(Value* description) {
    const std::array<Value*, 7> arguments{
        task_,
        builder_.getInt64(call_.callee),
        description,
        builder_.getInt64(call_.operands.size()),
        builder_.getInt64(call_.results.size()),
        allocate_(std::ssize(tensors_) * std::int64_t{sizeof(jit::LibraryTensor)}),
        arrays_[call_.scratch].start};
    std::vector<llvm::Type*> types;
    types.reserve(arguments.size());
    for (const Value* argument : arguments) types.push_back(argument->getType());
    Value* function = builder_.CreateLoad(
        builder_.getPtrTy(),
        builder_.CreateConstGEP1_64(builder_.getInt8Ty(), task_, offsetof(KernelTask, call)));
    Value* returned =
        builder_.CreateCall(llvm::FunctionType::get(builder_.getInt8Ty(), types, false), function, arguments);
    llvm::BasicBlock* threw = flow_.new_block("threw");
    llvm::BasicBlock* called = flow_.new_block("called");
    builder_.CreateCondBr(builder_.CreateIsNull(returned), threw, called);
    builder_.SetInsertPoint(threw);
    builder_.CreateRet(builder_.getFalse());
    builder_.SetInsertPoint(called);
  }

  llvm::IRBuilder<>& builder_;
  Lanes& lanes_;
  ControlFlow& flow_;
  const Call& call_;
  const std::vector<Array>& arrays_;
  Value* task_;
  const Allocator& allocate_;
  std::vector<Call::Tensor> tensors_;  // The operands, and then the results.
  Values starts_;                      // Where the callee finds each.
};

}  // namespace

void emit_call(const CodeContext& context, const Call& call, const std::vector<Array>& arrays, Value* task,
               const Allocator& allocate) {
  CallEmitter(context, call, arrays, task, allocate).emit();
}

// An exception cannot unwind through generated code.
bool call_from_kernel(KernelTask* task, std::size_t callee, const std::int64_t* description,
                      std::size_t operands, std::size_t results, jit::LibraryTensor* tensors,
                      std::byte* scratch) noexcept {
  for (std::size_t i = 0; i < operands + results; ++i) {
    const auto rank = static_cast<std::size_t>(description[1]);
    const std::span numbers(description + 2, 2 * rank);
    std::construct_at(tensors + i, jit::LibraryTensor{{std::bit_cast<std::byte*>(description[0])},
                                                      numbers.first(rank),
                                                      numbers.last(rank)});
    description += 2 + numbers.size();
  }
  try {
    const jit::Confinement confinement(scratch);
    task->callees[callee]->run({tensors, operands}, {tensors + operands, results});
    return true;
  } catch (...) {
    task->thrown = std::current_exception();
    return false;
  }
}

}  // namespace weft::cpu
