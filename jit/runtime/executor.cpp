#include "jit/runtime/run.h"
#include "jit/runtime/threads.h"

namespace weft::jit {
namespace {

class BoundPlan final : public BoundRun {
 public:
  BoundPlan(const CompiledPlan& compiled, Buffers inputs, Buffers outputs)
      : inputs_(std::move(inputs)),
        outputs_(std::move(outputs)),
        run_(compiled, inputs_, {}, outputs_),
        scratch_(run_.settle()) {}

  void run() override {
    const Confinement confinement(scratch_.memory.get());
    run_.run();
  }

 private:
  Buffers inputs_;
  Buffers outputs_;
  Run run_;
  Buffer scratch_;
};

class PlanExecutable final : public Executable {
 public:
  explicit PlanExecutable(CompiledPlan compiled) : compiled_(std::move(compiled)) {}

  [[nodiscard]] Buffers run(std::span<Buffer> inputs, std::span<const std::int64_t> slots) const override {
    Buffers outputs;
    Run(compiled_, inputs, slots, outputs).run();
    return outputs;
  }

  [[nodiscard]] Buffers run_watched(std::span<Buffer> inputs, std::span<const std::int64_t> slots,
                                    StepWatcher& watcher) const override {
    Buffers outputs;
    Run(compiled_, inputs, slots, outputs).run(watcher);
    return outputs;
  }

  [[nodiscard]] std::unique_ptr<BoundRun> bind(Buffers inputs, Buffers outputs) const override {
    return std::make_unique<BoundPlan>(compiled_, std::move(inputs), std::move(outputs));
  }

 private:
  CompiledPlan compiled_;
};

}  // namespace

std::unique_ptr<Executable> make_executable(Plan plan,
                                            std::vector<std::shared_ptr<const CompiledKernel>> code,
                                            DeviceMemory& device) {
  return std::make_unique<PlanExecutable>(CompiledPlan{std::move(plan), std::move(code), device});
}

}  // namespace weft::jit
