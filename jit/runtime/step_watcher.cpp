// A second walk over a plan's steps, so that the usual one tests for no watcher.
#include "jit/runtime/step_watcher.h"

#include "jit/runtime/overloaded.h"

namespace weft::jit {

const StepInfo* WatchedStep::info() const {
  if (const auto* launch = std::get_if<Launch>(&step.action)) return launch->info.get();
  const auto* call = std::get_if<LibraryCall>(&step.action);
  return call != nullptr ? call->info.get() : nullptr;
}

void Run::run(StepWatcher& watcher) {
  std::vector<std::int64_t> loop_steps;
  run_or_undo([&] { run(plan_.steps, watcher, loop_steps); });
}

void Run::run(const std::vector<Step>& steps, StepWatcher& watcher, std::vector<std::int64_t>& loop_steps) {
  const Overloaded perform{[&](const Launch& launch) {
                             if (!launch.packed_form.empty()) return find_or_pack(launch);
                             run_kernel(launch);
                             return value(launch.tiles) > 0;
                           },
                           [&](const LibraryCall& call) {
                             run(call);
                             return true;
                           },
                           [&](const CopyTensor& copy) {
                             run(copy);
                             return address(copy.to) != address(copy.from);
                           }};
  for (const Step& step : steps) {
    const Overloaded walk{
        [&](const Repeat& repeat) {
          std::int64_t& done = slots_[repeat.counter->slot];
          for (done = 0; holds(repeat.go); ++done) {
            loop_steps.push_back(done);
            run(repeat.body, watcher, loop_steps);
            loop_steps.pop_back();
          }
        },
        [&](const Branch& branch) { run(holds(branch.test) ? branch.yes : branch.no, watcher, loop_steps); },
        [&](const Journal& journal) { run(journal); },
        [&](const auto& action) {
          watcher.watch({step, *this, loop_steps}, [&] { return perform(action); });
        }};
    std::visit(walk, step.action);
  }
}

}  // namespace weft::jit
