// Kernel IR to LLVM IR. A loop in lanes is widened here, so nothing is left to LLVM's vectoriser.
#include "backends/cpu/emit.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/Module.h>

#include <algorithm>
#include <bit>
#include <cstddef>

#include "backends/cpu/lanes.h"
#include "backends/cpu/overlap.h"
#include "backends/cpu/runs.h"
#include "ir/diagnostics.h"

namespace weft::cpu {
namespace {

namespace kernel = jit::kernel;
using ir::Size;
using llvm::BasicBlock;
using llvm::Value;
using Values = std::vector<Value*>;

// Local arrays of constant size go on the stack, where they can become registers, up to this many bytes in
// all.
constexpr std::int64_t stack_bytes = 64 << 10;
// A constant extent of up to this many registers is one vector: no loop, and no masked access.
constexpr std::int64_t longest_single_vector = 4;

// How many registers of one elementary function run together. More would spill.
constexpr std::size_t overlapped_registers = 4;

// The parameters of the tile function that come before the kernel's arguments.
enum Parameter : std::uint8_t {
  sizes_parameter,
  begin_parameter,
  end_parameter,
  scratch_parameter,
  failure_parameter,
  cancelled_parameter,
  first_argument
};

// Whether `statements` test `size` for being 0.
bool tests_for_zero(const kernel::Block& statements, const Size& size) {
  std::map<int, Size> numbers;
  return std::ranges::any_of(statements, [&](const kernel::Statement& statement) {
    if (const auto* number = std::get_if<kernel::Number>(&statement.form))
      numbers[number->result.id] = number->bits;
    if (const auto* loop = std::get_if<kernel::Loop>(&statement.form))
      return tests_for_zero(loop->body, size);
    const auto* test = std::get_if<kernel::Compute>(&statement.form);
    const auto is = [&](int operand, const Size& value) {
      const auto found = numbers.find(test->operands[operand].id);
      return found != numbers.end() && found->second == value;
    };
    return test != nullptr && test->op == ir::Op::equal && is(0, size) && is(1, 0);
  });
}

class Emitter {
 public:
  Emitter(const kernel::Kernel& kernel, llvm::Function& function, VectorUnit unit)
      : kernel_(kernel),
        function_(function),
        builder_(BasicBlock::Create(function.getContext(), "entry", &function)),
        ops_{builder_, unit},
        registers_(kernel.registers.size()) {}

  // Returns the bytes of scratch, in the kernel's symbols.
  Size run() {
    unsigned next_argument = first_argument;
    for (const kernel::Memory& memory : kernel_.memories) {
      arrays_.push_back(
          {memory.kind == kernel::Memory::Kind::local ? nullptr : function_.getArg(next_argument++),
           memory.dtype});
    }
    for (std::size_t i = 0; i < kernel_.sizes.size(); ++i) {
      Value* address =
          builder_.CreateConstGEP1_64(builder_.getInt64Ty(), function_.getArg(sizes_parameter), i);
      lanes_.bind(kernel_.sizes[i], builder_.CreateLoad(builder_.getInt64Ty(), address));
    }
    for (std::size_t i = 0; i < arrays_.size(); ++i) {
      if (const Size& uncached = kernel_.memories[i].uncached; uncached != 0)
        arrays_[i].streams = builder_.CreateICmpSGT(lanes_.value(uncached), builder_.getInt64(0));
    }
    grid();
    if (lanes_.has_streamed()) builder_.CreateFence(llvm::AtomicOrdering::SequentiallyConsistent);
    builder_.CreateRet(builder_.getTrue());
    return scratch_bytes_;
  }

  void operator()(const kernel::Number& number) {
    const DType dtype = kernel_.dtype(number.result);
    reg(number.result) = from_bits(lanes_.value(number.bits), dtype);
  }

  void operator()(const kernel::Compute& compute) {
    Values operands;
    for (const kernel::Reg operand : compute.operands) operands.push_back(reg(operand));
    if (std::ranges::any_of(operands, is_vector)) {
      for (Value*& operand : operands) operand = lanes_.widen(operand);
    }
    const DType dtype = kernel_.dtype(compute.operands.back());
    reg(compute.result) = compute.op == ir::Op::cast
                              ? emit_cast(ops_, operands.front(), dtype, kernel_.dtype(compute.result))
                              : emit_elementwise(ops_, compute.op, dtype, operands);
  }

  void operator()(const kernel::Load& load) {
    reg(load.result) = runs_ != nullptr && runs_->covers(&load)
                           ? runs_->load(load)
                           : lanes_.load(arrays_[load.memory], load.index);
  }

  void operator()(const kernel::Store& store) {
    if (runs_ != nullptr && runs_->covers(&store)) return runs_->store(store, reg(store.value));
    lanes_.store(arrays_[store.memory], store.index, reg(store.value));
  }

  void operator()(const kernel::Prefetch& prefetch) {
    Value* address = lanes_.address(arrays_[prefetch.memory], prefetch.index);
    // For reading, into every level of the cache, as data.
    builder_.CreateIntrinsic(llvm::Intrinsic::prefetch, {address->getType()},
                             {address, builder_.getInt32(0), builder_.getInt32(3), builder_.getInt32(1)});
  }

  void operator()(const kernel::Copy& copy) {
    Value* to = lanes_.address(arrays_[copy.to], copy.to_index);
    Value* from = lanes_.address(arrays_[copy.from], copy.from_index);
    builder_.CreateMemCpy(to, {}, from, {},
                          lanes_.value(copy.elements * ir::byte_width(arrays_[copy.to].dtype)));
  }

  void operator()(const kernel::Declare& declare) {
    Array& array = arrays_[declare.memory];
    array.per_lane = lanes_.state().index != nullptr;
    const Size bytes =
        kernel_.memories[declare.memory].elements * (ir::byte_width(array.dtype) * lanes_.state().width);
    if (bytes.is_constant() && stack_used_ + bytes.constant() <= stack_bytes) {
      llvm::IRBuilder<> entry(&function_.getEntryBlock(), function_.getEntryBlock().begin());
      llvm::AllocaInst* slot = entry.CreateAlloca(llvm::ArrayType::get(entry.getInt8Ty(), bytes.constant()));
      slot->setAlignment(
          llvm::Align(std::min<std::uint64_t>(std::bit_ceil<std::uint64_t>(bytes.constant()), cache_line)));
      stack_used_ += bytes.constant();
      array.start = slot;
    } else {
      array.start = builder_.CreateGEP(builder_.getInt8Ty(), function_.getArg(scratch_parameter),
                                       lanes_.value(scratch_bytes_));
      scratch_bytes_ = scratch_bytes_ + ir::ceil_div(bytes, cache_line) * cache_line;
    }
  }

  void operator()(const kernel::Bind& bind) { lanes_.bind(bind.symbol, reg(bind.value)); }

  void operator()(const kernel::Fail& fail) {
    BasicBlock* failed = new_block("failed");
    BasicBlock* passed = new_block("passed");
    builder_.CreateCondBr(lanes_.any(reg(fail.failed)), failed, passed);
    builder_.SetInsertPoint(failed);
    const auto report = [&](std::size_t offset, Value* value) {
      builder_.CreateStore(value, builder_.CreateConstGEP1_64(builder_.getInt8Ty(),
                                                              function_.getArg(failure_parameter), offset));
    };
    report(offsetof(jit::Failure, site), builder_.getInt64(fail.site));
    for (std::size_t i = 0; i < fail.details.size(); ++i) {
      report(offsetof(jit::Failure, details) + i * sizeof(std::int64_t),
             lanes_.first_where(reg(fail.failed), reg(fail.details[i])));
    }
    builder_.CreateRet(builder_.getFalse());
    builder_.SetInsertPoint(passed);
  }

  void operator()(const kernel::If& branch) {
    const auto arm = [&](bool yes) -> Value* {
      block(yes ? branch.yes : branch.no);
      return branch.result.id < 0 ? builder_.getTrue() : reg(yes ? branch.yes_value : branch.no_value);
    };
    const auto* index = std::get_if<Size>(&branch.condition);
    const auto condition = [&] {
      return index != nullptr ? builder_.CreateIsNeg(lanes_.value(*index))
                              : reg(std::get<kernel::Reg>(branch.condition));
    };
    if (branch.result.id < 0) {
      choose(lanes_.any(condition()), arm);
      return;
    }
    const auto lane_by_lane = [&] { return choose_by_lane(condition(), kernel_.dtype(branch.result), arm); };
    const auto ends = index != nullptr ? lanes_.ends_of_run(*index) : std::nullopt;
    if (!ends) {
      reg(branch.result) = lane_by_lane();
      return;
    }
    // Only the run of lanes in which the sign changes needs masks.
    Value* first = builder_.CreateIsNeg(ends->first);
    Value* same = builder_.CreateICmpEQ(first, builder_.CreateIsNeg(ends->second));
    reg(branch.result) =
        choose(same, [&](bool agree) { return agree ? choose(first, arm) : lane_by_lane(); });
  }

  void operator()(const kernel::Loop& loop) {
    Values totals;
    for (const kernel::Accumulator& sum : loop.accumulators) totals.push_back(lanes_.widen(reg(sum.initial)));
    totals = loop.lanes > 1 ? run_in_lanes(loop, std::move(totals)) : run_in_order(loop, std::move(totals));
    for (std::size_t i = 0; i < totals.size(); ++i) reg(loop.accumulators[i].result) = totals[i];
  }

  void operator()(const kernel::While& loop) {
    BasicBlock* before = builder_.GetInsertBlock();
    BasicBlock* head = new_block("while");
    builder_.CreateBr(head);
    builder_.SetInsertPoint(head);
    llvm::PHINode* index = builder_.CreatePHI(builder_.getInt64Ty(), 2);
    index->addIncoming(builder_.getInt64(0), before);
    lanes_.bind(loop.index, index);
    block(loop.test);

    BasicBlock* body = new_block("do");
    BasicBlock* after = BasicBlock::Create(function_.getContext(), "done");
    // Volatile, since an atomic load would keep LLVM from hoisting any other.
    Value* cancelled = builder_.CreateLoad(builder_.getInt8Ty(), function_.getArg(cancelled_parameter), true);
    builder_.CreateCondBr(builder_.CreateAnd(lanes_.any(reg(loop.go)), builder_.CreateIsNull(cancelled)),
                          body, after);
    builder_.SetInsertPoint(body);
    block(loop.body);
    index->addIncoming(builder_.CreateNSWAdd(index, builder_.getInt64(1)), builder_.GetInsertBlock());
    builder_.CreateBr(head);
    after->insertInto(&function_);
    builder_.SetInsertPoint(after);
  }

 private:
  using Iteration = std::function<Values(Value* index, const Values& current)>;

  static bool is_vector(const Value* value) { return value->getType()->isVectorTy(); }
  static unsigned width_of(const Value* vector) {
    return llvm::cast<llvm::FixedVectorType>(vector->getType())->getNumElements();
  }

  Value*& reg(kernel::Reg reg) { return registers_[reg.id]; }
  BasicBlock* new_block(const char* name) {
    return BasicBlock::Create(function_.getContext(), name, &function_);
  }

  void block(const kernel::Block& statements) {
    const std::size_t lanes_in_flight = overlapped_registers * ops_.unit.bytes / sizeof(float);
    const std::size_t most =
        std::clamp<std::size_t>(lanes_in_flight / lanes_.state().width, 1, overlapped_registers);
    for (const Bundle& bundle : overlap_chains(kernel_, statements, most)) {
      if (compute_together(bundle)) continue;
      for (const kernel::Statement* statement : bundle) std::visit(*this, statement->form);
    }
  }

  // As one longer vector, whose registers LLVM takes in turn for each instruction. False if they are unlike.
  bool compute_together(const Bundle& bundle) {
    if (bundle.size() == 1) return false;
    const auto compute = [&](std::size_t i) -> const kernel::Compute& {
      return std::get<kernel::Compute>(bundle[std::min(i, bundle.size() - 1)]->form);
    };
    Values parts(std::bit_ceil(bundle.size()));
    for (std::size_t i = 0; i < parts.size(); ++i) parts[i] = reg(compute(i).operands.front());
    const unsigned width = is_vector(parts.front()) ? width_of(parts.front()) : 1;
    if (!std::has_single_bit(width) ||
        std::ranges::any_of(parts, [&](Value* part) { return part->getType() != parts.front()->getType(); }))
      return false;

    const bool are_scalars = !is_vector(parts.front());
    if (are_scalars)
      std::ranges::for_each(parts, [&](Value*& part) { part = builder_.CreateVectorSplat(1, part); });
    Value* all = emit_elementwise(ops_, compute(0).op, kernel_.dtype(compute(0).result),
                                  std::array{llvm::concatenateVectors(builder_, parts)});
    for (unsigned i = 0; i < bundle.size(); ++i)
      reg(compute(i).result) =
          are_scalars ? builder_.CreateExtractElement(all, i)
                      : builder_.CreateShuffleVector(all, llvm::createSequentialMask(i * width, width, 0));
    return true;
  }

  Value* from_bits(Value* bits, DType dtype) {
    if (!ir::is_float(dtype)) return emit_cast(ops_, bits, i64, dtype);
    return emit_cast(ops_, builder_.CreateBitCast(bits, builder_.getDoubleTy()), f64, dtype);
  }

  // Counts through the tiles as an odometer does, so that only the first takes a division.
  void grid() {
    if (kernel_.grid.empty()) return block(kernel_.body);
    const std::size_t rank = kernel_.grid.size();
    Values extents;
    for (const kernel::GridAxis& axis : kernel_.grid) extents.push_back(lanes_.value(axis.extent));
    Values first(rank, function_.getArg(begin_parameter));
    for (std::size_t axis = rank - 1; axis > 0; --axis) {
      first[axis - 1] = builder_.CreateUDiv(first[axis], extents[axis]);
      first[axis] = builder_.CreateURem(first[axis], extents[axis]);
    }
    repeat(function_.getArg(begin_parameter), function_.getArg(end_parameter), 1, first,
           [&](Value*, Values point) {
             for (std::size_t axis = 0; axis < rank; ++axis)
               lanes_.bind(kernel_.grid[axis].index, point[axis]);
             block(kernel_.body);
             Value* carry = builder_.getTrue();
             for (std::size_t axis = rank; axis-- > 0;) {
               point[axis] =
                   builder_.CreateAdd(point[axis], builder_.CreateZExt(carry, builder_.getInt64Ty()));
               if (axis == 0) break;
               carry = builder_.CreateICmpEQ(point[axis], extents[axis]);
               point[axis] = builder_.CreateSelect(carry, builder_.getInt64(0), point[axis]);
             }
             return point;
           });
  }

  // A real branch, of which `arm(true)` and `arm(false)` emit the two sides.
  Value* choose(Value* condition, const std::function<Value*(bool)>& arm) {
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

  // Each arm runs under the mask of its own lanes, and only if it has any.
  Value* choose_by_lane(Value* condition, DType dtype, const std::function<Value*(bool)>& arm) {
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

  Value* merge(Value* a, BasicBlock* from_a, Value* b, BasicBlock* from_b) {
    llvm::PHINode* phi = builder_.CreatePHI(a->getType(), 2);
    phi->addIncoming(a, from_a);
    phi->addIncoming(b, from_b);
    return phi;
  }

  // A loop with its test at the bottom, the form from which LLVM hoists loads.
  Values repeat(Value* begin, Value* end, std::int64_t step, const Values& initial,
                const Iteration& iteration) {
    BasicBlock* before = builder_.GetInsertBlock();
    BasicBlock* head = new_block("loop");
    BasicBlock* after = BasicBlock::Create(function_.getContext(), "done");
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

    after->insertInto(&function_);
    builder_.SetInsertPoint(after);
    for (std::size_t i = 0; i < next.size(); ++i) {
      llvm::cast<llvm::PHINode>(current[i])->addIncoming(next[i], foot);
      next[i] = merge(initial[i], before, next[i], foot);
    }
    return next;
  }

  Values iterate(const kernel::Loop& loop, Value* index, const Values& current) {
    lanes_.bind(loop.index, index);
    for (std::size_t i = 0; i < current.size(); ++i) reg(loop.accumulators[i].current) = current[i];
    block(loop.body);
    Values next;
    for (const kernel::Accumulator& sum : loop.accumulators) next.push_back(lanes_.widen(reg(sum.next)));
    return next;
  }

  Values run_in_order(const kernel::Loop& loop, Values totals) {
    Value* begin = lanes_.value(loop.begin);
    Value* extent = lanes_.value(loop.extent);
    Value* end = builder_.CreateAdd(begin, extent);
    lanes_.bind(loop.index, begin);
    if (Runs runs(loop, arrays_, lanes_); !runs.empty()) {
      Value* whole_end =
          builder_.CreateSub(end, builder_.CreateSRem(extent, builder_.getInt64(Runs::iterations)));
      runs_ = &runs;
      totals = repeat(begin, whole_end, Runs::iterations, totals, [&](Value* index, Values current) {
        for (int i = 0; i < Runs::iterations; ++i, runs.advance())
          current = iterate(loop, builder_.CreateNSWAdd(index, builder_.getInt64(i)), current);
        return current;
      });
      runs_ = nullptr;
      begin = whole_end;
    } else if (totals.empty() && tests_for_zero(loop.body, loop.index - loop.begin)) {
      // With the first iteration apart, LLVM knows the answer in all of them.
      choose(builder_.CreateICmpSLT(begin, end), [&](bool runs_once) {
        if (runs_once) iterate(loop, begin, totals);
        return builder_.getTrue();
      });
      begin = builder_.CreateNSWAdd(begin, builder_.getInt64(1));
    }
    return repeat(begin, end, 1, totals,
                  [&](Value* index, const Values& current) { return iterate(loop, index, current); });
  }

  // One iteration of `width` lanes from `index`. With an `end`, the lanes from there on are masked off. A
  // `count` of active lanes does the same with no masked access.
  Values iterate_lanes(const kernel::Loop& loop, Value* index, unsigned width, Value* end,
                       const Values& current, std::optional<std::int64_t> count = {}) {
    Lanes::State state{loop.index, width};
    if (count && *count < width) {
      end = builder_.CreateAdd(index, builder_.getInt64(*count));
      for (std::int64_t left = *count; left > 0; left -= loop.lanes)
        state.filled.push_back(static_cast<unsigned>(std::min<std::int64_t>(left, loop.lanes)));
    }
    if (end != nullptr) {
      lanes_.with(state, [&] {
        Value* active = builder_.CreateSub(end, index);
        Value* remaining = builder_.CreateTrunc(active, builder_.getInt32Ty());
        state.last = builder_.CreateSub(active, builder_.getInt64(1));
        state.mask =
            builder_.CreateICmpSLT(lanes_.lane_numbers(builder_.getInt32Ty()), lanes_.widen(remaining));
        if (loop.interleave > 1)
          state.all_active = builder_.CreateICmpSGE(remaining, builder_.getInt32(width));
      });
    }
    Values next;
    lanes_.with(state, [&] { next = iterate(loop, index, current); });
    for (std::size_t i = 0; end != nullptr && i < next.size(); ++i)
      next[i] = builder_.CreateSelect(state.mask, next[i], current[i]);
    return next;
  }

  // Whole iterations of interleaved registers, and then the rest at once if it is a constant, or else as
  // single registers under a mask.
  Values run_in_lanes(const kernel::Loop& loop, Values totals) {
    if (loop.extent == 0) return totals;
    const auto lanes = static_cast<unsigned>(loop.lanes);
    const bool single = loop.extent.is_constant() && loop.extent.constant() <= longest_single_vector * lanes;
    auto wide =
        static_cast<unsigned>(single ? loop.extent.constant() : std::int64_t{loop.lanes} * loop.interleave);
    // Between blocks, LLVM keeps a vector of several registers as scalars unless its length is a power of
    // two.
    if (wide > lanes) wide = std::bit_ceil(wide);
    const auto for_each_total = [&](const auto& change) {
      for (std::size_t i = 0; i < totals.size(); ++i) totals[i] = change(loop.accumulators[i], totals[i]);
    };
    for_each_total([&](const kernel::Accumulator& sum, Value* total) {
      return builder_.CreateInsertElement(identities(sum, wide), total, std::uint64_t{0});
    });

    Value* begin = lanes_.value(loop.begin);
    if (single) {
      totals = iterate_lanes(loop, begin, wide, nullptr, totals, loop.extent.constant());
    } else {
      Value* extent = lanes_.value(loop.extent);
      Value* end = builder_.CreateAdd(begin, extent);
      Value* whole_end = builder_.CreateAdd(begin, builder_.CreateAnd(extent, -std::uint64_t{wide}));
      totals = repeat(begin, whole_end, wide, totals, [&](Value* index, const Values& current) {
        return iterate_lanes(loop, index, wide, nullptr, current);
      });
      if (loop.extent.is_constant() && loop.extent.constant() % wide != 0) {
        const std::int64_t rest = loop.extent.constant() % wide;
        const unsigned width = std::max(std::bit_ceil(static_cast<unsigned>(rest)), lanes);
        for_each_total(
            [&](const kernel::Accumulator& sum, Value* total) { return fold_to(width, sum, total); });
        totals = iterate_lanes(loop, whole_end, width, nullptr, totals, rest);
      } else if (!ir::exact_div(loop.extent, wide)) {
        for_each_total(
            [&](const kernel::Accumulator& sum, Value* total) { return fold_to(lanes, sum, total); });
        Value* limit = ir::exact_div(loop.extent, lanes) ? nullptr : end;
        totals = repeat(whole_end, end, lanes, totals, [&](Value* index, const Values& current) {
          return iterate_lanes(loop, index, lanes, limit, current);
        });
      }
    }
    for_each_total([&](const kernel::Accumulator& sum, Value* total) {
      return builder_.CreateExtractElement(fold_to(1, sum, total), std::uint64_t{0});
    });
    return totals;
  }

  Value* identities(const kernel::Accumulator& sum, unsigned width) {
    const DType dtype = kernel_.dtype(sum.result);
    return builder_.CreateVectorSplat(
        width, from_bits(builder_.getInt64(ir::identity(sum.combine, dtype).bits), dtype));
  }

  // Combines the two halves of `total` until it has `width` lanes. Identities fill up an odd length.
  Value* fold_to(unsigned width, const kernel::Accumulator& sum, Value* total) {
    while (width_of(total) > width) {
      const unsigned length = width_of(total);
      const unsigned half = std::bit_ceil(length) / 2;
      const auto part = [&](unsigned first) {
        std::vector<int> picks(half);
        for (unsigned lane = 0; lane < half; ++lane)
          picks[lane] = static_cast<int>(std::min(first + lane, length));
        return builder_.CreateShuffleVector(total, identities(sum, length), picks);
      };
      total = emit_elementwise(ops_, sum.combine, kernel_.dtype(sum.result), std::array{part(0), part(half)});
    }
    return total;
  }

  const kernel::Kernel& kernel_;
  llvm::Function& function_;
  llvm::IRBuilder<> builder_;
  OpContext ops_;
  Lanes lanes_{builder_};
  Runs* runs_ = nullptr;  // Of the loop that is being unrolled.
  Values registers_;
  std::vector<Array> arrays_;
  std::int64_t stack_used_ = 0;
  Size scratch_bytes_;
};

// The function with the kernel's code. It takes each array as a parameter of its own, since only
// parameters can promise not to alias.
llvm::Function* declare_tiles(llvm::Module& module, const kernel::Kernel& kernel, const std::string& name) {
  llvm::IRBuilder<> types(module.getContext());
  const auto arguments = std::ranges::count_if(kernel.memories, [](const kernel::Memory& memory) {
    return memory.kind != kernel::Memory::Kind::local;
  });
  std::vector<llvm::Type*> parameters(first_argument + arguments, types.getPtrTy());
  parameters[begin_parameter] = parameters[end_parameter] = types.getInt64Ty();
  auto* function = llvm::Function::Create(llvm::FunctionType::get(types.getInt1Ty(), parameters, false),
                                          llvm::Function::InternalLinkage, name + "_tiles", module);
  for (llvm::Argument& parameter : function->args()) {
    if (parameter.getType()->isPointerTy() && parameter.getArgNo() != cancelled_parameter)
      parameter.addAttr(llvm::Attribute::NoAlias);
  }
  return function;
}

// The KernelFunction, which unpacks the argument block.
void define_entry(llvm::Function& tiles, const std::string& name) {
  llvm::IRBuilder<> builder(tiles.getContext());
  std::vector<llvm::Type*> parameters{builder.getPtrTy()};
  for (unsigned i = 0; i < first_argument; ++i) parameters.push_back(tiles.getArg(i)->getType());
  auto* entry = llvm::Function::Create(llvm::FunctionType::get(builder.getInt1Ty(), parameters, false),
                                       llvm::Function::ExternalLinkage, name, tiles.getParent());
  entry->addRetAttr(llvm::Attribute::ZExt);
  builder.SetInsertPoint(BasicBlock::Create(tiles.getContext(), "entry", entry));

  Values arguments;
  for (unsigned i = 0; i < first_argument; ++i) arguments.push_back(entry->getArg(i + 1));
  for (std::size_t i = 0; i + first_argument < tiles.arg_size(); ++i) {
    const auto field = [&](llvm::Type* type, std::size_t offset) {
      return builder.CreateLoad(type, builder.CreateConstGEP1_64(builder.getInt8Ty(), entry->getArg(0),
                                                                 i * sizeof(jit::Address) + offset));
    };
    Value* buffer = field(builder.getPtrTy(), offsetof(jit::Address, buffer));
    arguments.push_back(builder.CreateGEP(builder.getInt8Ty(), buffer,
                                          field(builder.getInt64Ty(), offsetof(jit::Address, offset))));
  }
  builder.CreateRet(builder.CreateCall(&tiles, arguments));
}

}  // namespace

Size emit_kernel(llvm::Module& module, const kernel::Kernel& kernel, const std::string& name,
                 VectorUnit unit) {
  llvm::Function* tiles = declare_tiles(module, kernel, name);
  const Size scratch_bytes = Emitter(kernel, *tiles, unit).run();
  define_entry(*tiles, name);
  return kernel.by_position(scratch_bytes);
}

}  // namespace weft::cpu
