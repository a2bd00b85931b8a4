#include "jit/evaluate.h"

#include <algorithm>

#include "ir/diagnostics.h"
#include "ir/float_mode.h"
#include "ir/text/print.h"
#include "jit/cache/miss.h"
#include "jit/cache/plans.h"
#include "jit/cache/specialize.h"
#include "jit/dump/folder.h"
#include "jit/runtime/cancel.h"
#include "jit/runtime/pool.h"
#include "jit/runtime/stats.h"
#include "jit/target/target.h"
#include "jit/watch/switches.h"
#include "jit/watch/watched_run.h"

namespace weft::jit {
namespace {

// LLVM aborts if memory runs out, so a compile begins only if there is this much to spare.
constexpr std::int64_t compiler_bytes = 64 << 20;
constexpr std::int64_t compiler_bytes_per_op = 8 << 10;

std::int64_t count_with_callees(const ir::Graph& graph) {
  std::int64_t ops = 0;
  for (const ir::Node& node : graph.nodes)
    ops += node.op() == ir::Op::call ? count_with_callees(*node.operation.regions.front()) : 1;
  return ops;
}

Miss begin_compile(const ir::Graph& recorded, std::string_view cause,
                   Miss::Need need = Miss::Need::essential) {
  const std::int64_t ops = count_with_callees(recorded);
  require_headroom(compiler_bytes + ops * compiler_bytes_per_op, "compiling");
  const ir::Node& last = recorded.nodes.back();
  const ir::Operation& end =
      last.results.empty() ? last.operation : *ir::maker_of(recorded, last.results.back());
  return {"compile", fmt::format("{} op{} ending in {}", ops, ops == 1 ? "" : "s", to_string(end.origin)),
          cause, need};
}

// Whether a call's slots decide `condition`, which may instead be about the index of a loop.
bool is_about_slots(const ir::Condition& condition, int slot_count) {
  bool all = true;
  ir::for_each_symbol(condition.size, [&](const ir::Symbol& symbol) {
    all = all && symbol->slot >= 0 && symbol->slot < slot_count;
  });
  return all;
}

// `guards` gets all that the plan relies on. So a pass that assumes something costs a compile, and no wrong
// result.
std::unique_ptr<Executable> finish_compile(const Miss& miss, Backend& backend, Computation computation,
                                           std::span<const Buffer> inputs,
                                           std::vector<ir::Condition>& guards) {
  guards = computation.guards.conditions();
  computation.after_planning = [&guards, slot_count = computation.slot_count](const ir::Guards& all) {
    for (const ir::Condition& added : std::span(all.conditions()).subspan(guards.size())) {
      if (is_about_slots(added, slot_count)) guards.push_back(added);
    }
  };
  dump_if_asked(backend, computation, inputs);
  std::unique_ptr<Executable> compiled = backend.prepare(std::move(computation));
  miss.finish();
  return compiled;
}

// A graph as its first call of a pattern sees it.
struct Draft {
  Draft(const Backend& backend, const ir::Graph& recorded, const Pattern* latest)
      : pattern(generalize(slots_of(recorded), latest)), computation(specialize(recorded, pattern.sizes)) {
    const auto* target = dynamic_cast<const Target*>(&backend);
    if (target != nullptr && !std::ranges::all_of(pattern.sizes, &ir::Size::is_constant))
      chooser = RangeChooser(computation, target->machine());
    for (const ir::Size& size : pattern.sizes) resolved.push_back(computation.guards.resolve(size));
  }

  Pattern pattern;
  Computation computation;
  RangeChooser chooser;
  std::vector<ir::Size> resolved;  // The pattern's sizes, with one symbol for all that must be equal.
};

std::string describe_arm(const ir::Graph& recorded, const SizeRanges& ranges) {
  return describe(ranges, [&](int slot) { return name_slot(recorded, slot); });
}

CompiledVariant compile_variant(Backend& backend, const ir::Graph& recorded,
                                std::span<const std::int64_t> slots, std::span<const Buffer> inputs,
                                const Pattern* latest) {
  const Miss miss = begin_compile(recorded, latest == nullptr ? "the graph is new, or its plan was evicted"
                                                              : latest->explain(slots, [&](int slot) {
                                                                  return name_slot(recorded, slot);
                                                                }));
  auto [pattern, computation, chooser, resolved] = Draft(backend, recorded, latest);
  // The first arm may have to serve any size.
  SizeRanges ranges = chooser.choose(slots);
  ranges.erase_if([](const SizeRange& range) { return range.is_short(); });
  if (!ranges.empty()) {
    pattern.sizes = narrow(std::move(pattern.sizes), ranges, slots);
    computation = specialize(recorded, pattern.sizes);
  }
  Arm first{ranges, {}, finish_compile(miss, backend, std::move(computation), inputs, pattern.guards)};
  ir::ensure(pattern.matches(slots), "a variant does not fit the call that it was made for");
  ++counters().compiles;
  return {std::move(pattern),
          std::make_shared<Arms>(std::move(chooser), std::move(resolved), std::move(first))};
}

Arm compile_arm(Backend& backend, const ir::Graph& recorded, const SizeRanges& ranges,
                std::vector<ir::Size> sizes, std::span<const Buffer> inputs) {
  const Miss miss = begin_compile(recorded, "it needs an arm where " + describe_arm(recorded, ranges),
                                  Miss::Need::optional);
  Computation computation = specialize(recorded, sizes);
  Arm arm{ranges, {.sizes = std::move(sizes)}};
  arm.executable = finish_compile(miss, backend, std::move(computation), inputs, arm.pattern.guards);
  trim_plans();
  return arm;
}

[[noreturn]] void report(const Fault& fault, const ir::Graph& recorded) {
  const ir::Origin origin = CurrentOrigins(recorded)(fault.origin);
  const auto blame = [&](std::string_view cause) { return ir::describe(origin.line, origin.call, cause); };
  if (ir::info(fault.op).kind == ir::OpKind::elementwise) throw ValueError(blame("integer division by zero"));
  // These calls check their data by means of an index that the user never sees.
  if (origin.call == "bincount")
    throw IndexError(blame(fmt::format("cannot count the negative integer {}", fault.start)));
  if (origin.call == "choice")
    throw IndexError(blame("a weight in p is negative or not finite, or too few are positive"));
  if (fault.length == 1)
    throw IndexError(blame(fmt::format("index {} is outside an axis of size {}", fault.start, fault.extent)));
  throw IndexError(
      blame(fmt::format("a slice of length {} at index {} does not lie inside an axis of size {}",
                        fault.length, fault.start, fault.extent)));
}

class BoundGraph final : public BoundRun {
 public:
  BoundGraph(Backend& backend, ir::Graph recorded, std::unique_ptr<Executable> executable, Buffers inputs,
             Buffers outputs)
      : backend_(backend),
        recorded_(std::move(recorded)),
        executable_(std::move(executable)),
        inputs_(std::move(inputs)),
        outputs_(std::move(outputs)),
        bound_(executable_->bind(inputs_, outputs_)) {
    checks();  // Reads the environment, which a call in real time must not.
  }

  void run() override {
    try {
      is_watched() ? run_and_copy() : bound_->run();
    } catch (const Fault& fault) {
      report(fault, recorded_);
    }
  }

 private:
  [[gnu::noinline]] void run_and_copy() {
    const Buffers results = run_watched(backend_, *executable_, [&] { return recorded_; }, inputs_, {});
    for (std::size_t i = 0; i < results.size(); ++i)
      std::copy_n(backend_.download(results[i]).memory.get(), outputs_[i].bytes, outputs_[i].memory.get());
  }

  Backend& backend_;
  ir::Graph recorded_;
  std::unique_ptr<Executable> executable_;
  Buffers inputs_;
  Buffers outputs_;
  std::unique_ptr<BoundRun> bound_;
};

}  // namespace

Buffers evaluate(Backend& backend, const GraphKey& key, FunctionRef<ir::Graph()> recorded,
                 std::span<Buffer> inputs) {
  throw_if_cancelled();
  const std::span<const std::int64_t> slots = key.slots();
  const auto run = [&](const Executable& executable) {
    try {
      if (is_watched()) [[unlikely]]
        return run_watched(backend, executable, recorded, inputs, slots);
      return executable.run(inputs, slots);
    } catch (const Fault& fault) {
      report(fault, recorded());
    }
  };
  if (!backend.compiles()) return run(*backend.prepare(with_constant_sizes(recorded())));
  const std::shared_ptr<const Arms> arms = find_or_compile_plan(backend, key, [&](const Pattern* latest) {
    return compile_variant(backend, recorded(), slots, inputs, latest);
  });
  return run(arms->find_or_compile(slots, [&](const SizeRanges& ranges, std::vector<ir::Size> sizes) {
    return compile_arm(backend, recorded(), ranges, std::move(sizes), inputs);
  }));
}

std::unique_ptr<BoundRun> bind(Backend& backend, ir::Graph recorded, Buffers inputs, Buffers outputs) {
  Computation computation = with_constant_sizes(recorded);
  computation.real_time = true;
  std::vector<ir::Condition> none;  // All its sizes are constant.
  std::unique_ptr<Executable> executable = backend.compiles()
                                               ? finish_compile(begin_compile(recorded, "it is being bound"),
                                                                backend, std::move(computation), inputs, none)
                                               : backend.prepare(std::move(computation));
  counters().compiles += backend.compiles() ? 1 : 0;
  return std::make_unique<BoundGraph>(backend, std::move(recorded), std::move(executable), std::move(inputs),
                                      std::move(outputs));
}

std::string dump(Backend& backend, const ir::Graph& recorded, std::optional<Listing> listing) {
  const ir::DefaultFloatMode ieee;
  auto [pattern, computation, chooser, resolved] = Draft(backend, recorded, nullptr);
  if (!listing) return ir::to_string(computation.graph, computation.guards.open_conditions());
  std::vector<std::int64_t> slots;
  slots.reserve(pattern.sizes.size());
  for (const ir::Size& size : pattern.sizes) slots.push_back(size.value());
  const SizeRanges ranges = chooser.choose(slots);
  if (ranges.empty()) return backend.list(std::move(computation), *listing);
  const std::string title = fmt::format("// The arm where {}.\n", describe_arm(recorded, ranges));
  return (listing == Listing::plan ? title : "") +
         backend.list(specialize(recorded, narrow(std::move(resolved), ranges, slots)), *listing);
}

}  // namespace weft::jit
