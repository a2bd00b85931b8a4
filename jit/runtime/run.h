#pragma once

#include <map>

#include "jit/runtime/cancel.h"
#include "jit/runtime/plan.h"

namespace weft::jit {

/// A plan with all that it needs to run.
struct CompiledPlan {
  Plan plan;
  std::vector<std::shared_ptr<const CompiledKernel>> code;  ///< By Launch::kernel.
  DeviceMemory& device;
};

/// A plan's steps on one set of buffers. All memory is allocated first, so a step allocates nothing.
///
/// A run that fails or is cancelled leaves the inputs that results lie in as they were, by undoing its
/// journal. A plan without one has a single update, as its last step, which cannot be cancelled.
class Run {
 public:
  /// Allocates the arena, and `outputs` if there are none. The arguments but `slots` outlive it.
  Run(const CompiledPlan& compiled, std::span<Buffer> inputs, std::span<const std::int64_t> slots,
      Buffers& outputs);

  /// Runs all steps. Throws Fault or Cancelled.
  void run();
  /// The same through `watcher`, for a run that is not settled.
  void run(StepWatcher& watcher);

  /// Does now all that run() would allocate or lock for, on any path: it packs the constant inputs and
  /// touches its memory. Returns scratch for the Confinement that run() must then be called under.
  [[nodiscard]] Buffer settle();

  /// The device.
  [[nodiscard]] DeviceMemory& device() const { return compiled_.device; }
  /// The values of all symbols now, the counters of loops included.
  [[nodiscard]] std::span<const std::int64_t> slots() const { return slots_; }
  /// The value of `size` now.
  [[nodiscard]] std::int64_t value(const ir::Size& size) const { return size.evaluate(slots_); }
  /// Where `place` begins now.
  [[nodiscard]] Address address(const Location& place) const;
  /// The width of the elements there.
  [[nodiscard]] std::int64_t element_bytes(const Location& place) const;

 private:
  // What a Journal step has saved.
  struct Saved {
    Address tensor;
    std::vector<std::int64_t> positions;
    Buffer elements;
  };

  [[nodiscard]] Buffer allocate_output(const PlanBuffer& output);
  [[nodiscard]] std::int64_t settle(const std::vector<Step>& steps);

  void run(const std::vector<Step>& steps);
  void run(const std::vector<Step>& steps, StepWatcher& watcher, std::vector<std::int64_t>& loop_steps);
  void run(const Launch& launch);
  void run(const LibraryCall& call);
  void run(const CopyTensor& copy);
  void run(const Journal& journal);
  void run(const Repeat& repeat);
  void run(const Branch& branch);

  void run_or_undo(FunctionRef<void()> steps);
  void undo();
  void run_kernel(const Launch& launch);
  template <class Write>
  void overwrite_input(const Write& write);
  void check_record() const;
  [[noreturn]] void raise(const Failure& failure) const;
  bool find_or_pack(const Launch& launch);  // Whether it had to pack.
  void hold_packed(const Launch& launch, Buffer packed);
  void gather(const Launch& launch);
  void gather(const LibraryCall& call);

  [[nodiscard]] bool packs_constant(const Launch& launch) const;
  [[nodiscard]] bool is_in_intact_input(const Location& place) const;
  [[nodiscard]] bool writes_intact_input(const Launch& launch) const;
  [[nodiscard]] bool holds(const Test& test) const;
  [[nodiscard]] std::int64_t bytes_of(const ir::Type& type) const;
  [[nodiscard]] PackedForms* packed_forms(const Location& place) const;

  const CompiledPlan& compiled_;
  const Plan& plan_;
  std::span<Buffer> inputs_;
  detail::SmallVector<std::int64_t, 32> slots_;
  Buffer arena_;
  std::vector<Buffer> guarded_;  // The temporaries instead, where each has guard pages of its own.
  std::unique_ptr<FailureRecord> record_;
  detail::SmallVector<Address, 32> buffers_;
  std::map<int, Buffer> packed_;  // By buffer. An input may decline to keep one.
  bool is_settled_ = false;
  detail::SmallVector<Buffer*, 4> taken_;  // The inputs that results lie in.
  std::vector<Saved> saved_;
  Buffer* intact_input_ = nullptr;  // The one of those that has no journal, until it is written.
  std::optional<Uncancellable> overwriting_;
  // Reused from step to step.
  detail::SmallVector<Address, 16> arguments_;
  detail::SmallVector<std::int64_t, 32> numbers_;
  detail::SmallVector<LibraryTensor, 3> tensors_;
};

}  // namespace weft::jit
