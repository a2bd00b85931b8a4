#include "jit/watch/watched_run.h"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <set>

#include "ir/diagnostics.h"
#include "jit/cache/miss.h"
#include "jit/cache/specialize.h"
#include "jit/runtime/cancel.h"
#include "jit/watch/oracle.h"
#include "jit/watch/profile.h"
#include "jit/watch/switches.h"
#include "jit/watch/wrong_step.h"

namespace weft::jit {
namespace {

// The run may write over an input that was handed on, so that one is copied.
Buffers preserve_on_host(Backend& backend, std::span<const Buffer> buffers) {
  Buffers kept;
  for (const Buffer& buffer : buffers) {
    Buffer host = backend.download(buffer);
    if (buffer.owner == Buffer::Owner::handed_on) {
      const Buffer original = std::exchange(host, allocate_host(buffer.bytes));
      std::copy_n(original.memory.get(), original.bytes, host.memory.get());
    }
    // With neither room to grow nor packed forms, a second run repeats all the work and disturbs nothing.
    kept.push_back({std::move(host.memory), host.bytes});
  }
  return kept;
}

bool holds_nan(const Buffer& host, DType dtype) {
  dtype = ir::real_type(dtype);
  if (!ir::is_float(dtype)) return false;
  for (std::int64_t offset = 0; offset < host.bytes; offset += ir::byte_width(dtype)) {
    if (std::isnan(ir::Literal::load(host.memory.get() + offset, dtype).to_double())) return true;
  }
  return false;
}

// Data with gaps would otherwise fill the screen.
void tell_once_for(const ir::Origin& origin, std::string_view text) {
  static std::mutex mutex;
  static auto& told =
      *new std::set<std::string>;  // Never freed, so that tensors work while statics are destroyed.
  const std::lock_guard lock(mutex);
  if (told.insert(to_string(origin)).second) tell_user(text);
}

// An evaluation that has finished.
struct Evaluation {
  Backend& backend;
  const ir::Graph& recorded;
  Buffers inputs;   // On the host.
  Buffers outputs;  // Likewise.

  void check_for_nan() const {
    bool found = false;
    for (std::size_t i = 0; i < outputs.size() && !found; ++i)
      found = holds_nan(outputs[i], recorded.type(recorded.results[i]).dtype);
    if (!found) return;
    const std::optional<NanSource> source = find_nan_source(with_constant_sizes(recorded).graph, inputs);
    if (!source) {
      ir::fail<CheckError>(
          "a result on {} holds a NaN that the interpreter does not get; WEFT_CHECK=reference says "
          "whether rounding explains it",
          backend.name());
    }
    const ir::Origin& origin = source->origin;
    if (source->is_computed) throw CheckError(ir::describe(origin.line, origin.call, source->description));
    const std::string reader = origin.call.empty() ? "" : "; it first goes through " + to_string(origin);
    tell_once_for(origin, fmt::format("warning: a result holds a NaN that no op made: it {}{}",
                                      source->description, reader));
  }

  void check_against_interpreter(const Executable& executable, std::span<const std::int64_t> slots) const {
    const std::optional<Difference> difference =
        find_difference(with_constant_sizes(recorded).graph, inputs, outputs);
    if (!difference) return;
    const ir::Operation* maker = ir::maker_of(recorded, recorded.results[difference->result]);
    const std::string symptom =
        fmt::format("in the result of {}, {}", maker != nullptr ? to_string(maker->origin) : "no op",
                    difference->description);
    const std::string cause =
        find_wrong_step(backend, executable, recorded, inputs, slots)
            .value_or("each kernel is right for what it reads, so the fault lies in a pass or in the plan");
    throw WrongResult(ir::CallSite::describe(
        fmt::format("{} differs from the interpreter: {}\n{}", backend.name(), symptom, cause)));
  }
};

}  // namespace

Buffers run_watched(Backend& backend, const Executable& executable, FunctionRef<ir::Graph()> recorded,
                    std::span<Buffer> inputs, std::span<const std::int64_t> slots) {
  const Checks wanted = checks();
  const auto run = [&] {
    return Profile::is_any_open() ? run_profiled(backend, executable, recorded(), inputs, slots)
                                  : executable.run(inputs, slots);
  };
  const bool compares = wanted.reference && backend.compiles();
  if (!wanted.nan && !compares) return run();

  const ir::Graph graph = recorded();
  // A check that fails for one result must not cost the others their input.
  for (Buffer& input : inputs) {
    if (graph.results.size() > 1 && input.owner == Buffer::Owner::handed_on)
      input.owner = Buffer::Owner::weft;
  }
  Evaluation evaluation{backend, graph, preserve_on_host(backend, inputs), {}};
  Buffers outputs = run();
  std::optional<Uncancellable> overwritten;  // The outputs are all that is left of such an input.
  if (std::ranges::any_of(inputs, [](const Buffer& input) { return !input.memory; })) overwritten.emplace();
  for (const Buffer& output : outputs) evaluation.outputs.push_back(backend.download(output));
  if (compares) evaluation.check_against_interpreter(executable, slots);
  if (wanted.nan) evaluation.check_for_nan();
  return outputs;
}

}  // namespace weft::jit
