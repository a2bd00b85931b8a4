#include "backends/cpu/control_flow.h"

#include <algorithm>
#include <array>

namespace weft::cpu {

using llvm::BasicBlock;
using llvm::Value;

BasicBlock* ControlFlow::new_block(const char* name) {
  return BasicBlock::Create(builder_.getContext(), name, builder_.GetInsertBlock()->getParent());
}

Value* ControlFlow::choose(Value* condition, const Arm& arm) {
  std::array blocks{new_block("no"), new_block("yes")};
  builder_.CreateCondBr(condition, blocks[1], blocks[0]);
  std::array<Value*, 2> values{};
  for (const int side : {1, 0}) {
    builder_.SetInsertPoint(blocks[side]);
    values[side] = arm(side == 1);
    blocks[side] = builder_.GetInsertBlock();
  }
  const bool varying = std::ranges::any_of(values, is_vector);
  BasicBlock* join = new_block("join");
  for (const int side : {1, 0}) {
    builder_.SetInsertPoint(blocks[side]);
    if (varying) values[side] = lanes_.widen(values[side]);
    builder_.CreateBr(join);
  }
  builder_.SetInsertPoint(join);
  return merge(values[1], blocks[1], values[0], blocks[0]);
}

Value* ControlFlow::choose_by_lane(Value* condition, DType dtype, const Arm& arm) {
  if (!is_vector(condition)) return choose(condition, arm);
  const auto masked = [&](bool yes) {
    const Lanes::State state{lanes_.state().index, lanes_.state().width,
                             lanes_.active_where(yes ? condition : builder_.CreateNot(condition))};
    return lanes_.widen(choose(builder_.CreateOrReduce(state.mask), [&](bool runs) {
      Value* result = llvm::Constant::getNullValue(register_type(builder_.getContext(), dtype));
      if (runs) lanes_.with(state, [&] { result = arm(yes); });
      return result;
    }));
  };
  Value* yes = masked(true);
  Value* no = masked(false);
  return builder_.CreateSelect(condition, yes, no);
}

Value* ControlFlow::merge(Value* a, BasicBlock* from_a, Value* b, BasicBlock* from_b) {
  llvm::PHINode* phi = builder_.CreatePHI(a->getType(), 2);
  phi->addIncoming(a, from_a);
  phi->addIncoming(b, from_b);
  return phi;
}

Values ControlFlow::repeat(Value* begin, Value* end, std::int64_t step, const Values& initial,
                           const Iteration& iteration) {
  BasicBlock* before = builder_.GetInsertBlock();
  BasicBlock* head = new_block("loop");
  BasicBlock* after = BasicBlock::Create(builder_.getContext(), "done");
  builder_.CreateCondBr(builder_.CreateICmpSLT(begin, end), head, after);

  builder_.SetInsertPoint(head);
  const auto carry = [&](Value* first) {
    llvm::PHINode* phi = builder_.CreatePHI(first->getType(), 2);
    phi->addIncoming(first, before);
    return phi;
  };
  llvm::PHINode* index = carry(begin);
  Values current(initial.size());
  std::ranges::transform(initial, current.begin(), carry);
  Values next;
  lanes_.in_loop(before->getTerminator(), [&] { next = iteration(index, current); });
  Value* following = builder_.CreateNSWAdd(index, builder_.getInt64(step));
  BasicBlock* foot = builder_.GetInsertBlock();
  builder_.CreateCondBr(builder_.CreateICmpSLT(following, end), head, after);
  index->addIncoming(following, foot);

  after->insertInto(foot->getParent());
  builder_.SetInsertPoint(after);
  for (std::size_t i = 0; i < next.size(); ++i) {
    llvm::cast<llvm::PHINode>(current[i])->addIncoming(next[i], foot);
    next[i] = merge(initial[i], before, next[i], foot);
  }
  return next;
}

}  // namespace weft::cpu
