#include "jit/watch/wrong_step.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "jit/cache/specialize.h"
#include "jit/plan/planner.h"
#include "jit/runtime/step_watcher.h"
#include "jit/watch/oracle.h"

namespace weft::jit {
namespace {

// A dense copy on the host of the tensor at `place`, whose `type` has constant sizes.
Buffer read_place(Backend& backend, const Run& run, const Place& place, const ir::Type& type) {
  const std::int64_t width = ir::byte_width(type.dtype);
  Buffer dense = allocate_host(type.bytes().constant());
  std::fill_n(dense.memory.get(), dense.bytes, std::byte{0});
  if (place.memory < 0 || dense.bytes == 0) return dense;

  const auto byte_of = [&](std::int64_t position) {
    if (!place.layout) return (run.value(place.offset) + position) * width;
    ir::Index index(type.shape.size());
    for (std::size_t axis = index.size(); axis-- > 0; position /= type.shape[axis].constant())
      index[axis] = position % type.shape[axis].constant();
    return run.value(place.at(index, type.shape)) * width;
  };
  const std::int64_t count = dense.bytes / width;
  const std::int64_t begin = byte_of(0);
  const Buffer covering = run.device().allocate(byte_of(count - 1) + width - begin);
  run.device().copy({covering.memory.get()}, run.address({place.memory, begin / width}), covering.bytes);
  const Buffer host = backend.download(covering);
  for (std::int64_t i = 0; i < count; ++i)
    std::copy_n(host.memory.get() + (byte_of(i) - begin), width, dense.memory.get() + (i * width));
  return dense;
}

Buffers read_places(Backend& backend, const Run& run, std::span<const Place> places,
                    std::span<const ir::Type> types) {
  Buffers buffers;
  for (std::size_t i = 0; i < places.size(); ++i)
    buffers.push_back(read_place(backend, run, places[i], types[i]));
  return buffers;
}

class StepChecker final : public StepWatcher {
 public:
  StepChecker(Backend& backend, const ir::Graph& recorded) : backend_(backend), origins_(recorded) {}

  void watch(const WatchedStep& step, FunctionRef<bool()> perform) override {
    if (finding || step.info() == nullptr) {
      perform();
      return;
    }
    const auto [graph, parameters, results] = excerpt_of(step.info()->footprint, step.run.slots());
    const Buffers inputs = read_places(backend_, step.run, parameters, graph.types(graph.parameters));
    if (!perform()) return;
    const Buffers outputs = read_places(backend_, step.run, results, graph.types(graph.results));
    if (const auto difference = find_difference(graph, inputs, outputs)) finding = explain(step, *difference);
  }

  std::optional<std::string> finding;

 private:
  [[nodiscard]] std::string explain(const WatchedStep& step, const Difference& difference) const {
    std::string text = "the first kernel that differs is " + name_of(step.step);
    for (const std::int64_t done : step.loop_steps | std::views::reverse)
      text += fmt::format(", in step {} of a loop", done);
    text += fmt::format(": {}\nit computes", difference.description);
    std::vector<Source> sources = step.info()->contents.sources;
    for (Source& source : sources) source.origin = origins_(source.origin);
    for (const std::string& line : describe(sources)) text += "\n  " + line;
    return text;
  }

  Backend& backend_;
  CurrentOrigins origins_;
};

}  // namespace

std::optional<std::string> find_wrong_step(Backend& backend, const Executable& executable,
                                           const ir::Graph& recorded, std::span<const Buffer> host_inputs,
                                           std::span<const std::int64_t> slots) {
  Buffers inputs;
  for (const Buffer& input : host_inputs) inputs.push_back(backend.upload(input));
  StepChecker checker(backend, recorded);
  static_cast<void>(executable.run_watched(inputs, slots, checker));
  return checker.finding;
}

}  // namespace weft::jit
