// Finds the trace for a call: the key leads to a few variants, and the sizes choose among them.
#include <weft/jit.h>

#include <algorithm>
#include <list>

#include "ir/diagnostics.h"
#include "jit/cache/miss.h"
#include "jit/runtime/budget.h"
#include "jit/runtime/stats.h"
#include "jit/watch/switches.h"
#include "lazy/pending/evaluate.h"
#include "lazy/tracing/call_key.h"
#include "lazy/tracing/frozen_function.h"
#include "lazy/tracing/live_function.h"
#include "lazy/tree.h"

namespace weft::detail {
namespace {

void check_arguments(const FlatTree& arguments) {
  lazy::reject_empty_tensors(arguments, "arguments");
  for (std::size_t i = 0; i < arguments.plains.size(); ++i) {
    if (arguments.plains[i].is_comparable()) continue;
    ir::fail<TypeError>(
        "{} is not a tree, and cannot be part of the key since it lacks == or a copy constructor; capture it "
        "instead",
        lazy::plain_path(arguments, i, "arguments"));
  }
}

// One that stayed pending would be computed by the first call, stored by the second and read by the third,
// and each of those is a compile. A source costs nothing either way, but a constant of rank 0 becomes data
// for free, and may then change.
void evaluate_captures(std::span<const Tensor> captures) {
  lazy::Nodes pending;
  for (const Tensor& capture : captures) {
    const lazy::NodePtr& node = lazy::Access::node(capture);
    if (node->storage() == nullptr && (!node->is(ir::OpKind::source) || lazy::known_element(*node)))
      pending.push_back(node);
  }
  lazy::evaluate(pending);
}

}  // namespace

class TraceCache::Traces {
 public:
  Traces(Captures captures, SourceLine line) : is_frozen_(captures == Captures::frozen), line_(line) {}
  ~Traces() { jit::budgets.traces.add(-count_); }
  Traces(const Traces&) = delete;
  Traces& operator=(const Traces&) = delete;

  Result call(std::type_index types, const FlatTree& tree, const Function& function, bool to_be_bound) {
    const ir::CallSite site("jit", line_);
    check_arguments(tree);
    lazy::CallArguments arguments(tree.leaves, is_frozen_);
    const lazy::JitCall call{types, tree, arguments};
    lazy::PreparedCall prepared = is_frozen_ ? prepare_frozen(call, function) : prepare_live(call, function);
    if (!is_frozen_ && !prepared.captures.empty()) evaluate_captures(prepared.captures);
    for (Tensor& capture : prepared.captures) {
      if (to_be_bound && lazy::Access::node(capture)->from_borrowed)
        capture = lazy::freeze({&capture, 1}).front();
    }
    prepared.record(arguments.tensors, to_be_bound);
    return std::move(prepared.result);
  }

 private:
  // It has one of the two.
  struct Variant {
    std::unique_ptr<const lazy::FrozenFunction> frozen{};
    std::unique_ptr<lazy::LiveFunction> live{};
  };
  using Traced = std::shared_ptr<const Variant>;

  lazy::PreparedCall prepare_live(const lazy::JitCall& call, const Function& function) {
    const std::lock_guard turn(running_);
    if (const Traced traced = look_up(call))
      return traced->live->prepare(function, call.tree.leaves, call.arguments);
    lazy::PreparedCall prepared;
    trace(call, [&](jit::Pattern& pattern) {
      auto live = std::make_unique<lazy::LiveFunction>(pattern, line_);
      prepared = live->prepare(function, call.tree.leaves, call.arguments, &pattern);
      return Variant{.live = std::move(live)};
    });
    return prepared;
  }

  lazy::PreparedCall prepare_frozen(const lazy::JitCall& call, const Function& function) {
    Traced traced = find(call);
    if (!traced)
      traced = jit::checks().retrace ? checked().retrace(call, function) : trace_frozen(call, function);
    return traced->frozen->prepare(call.arguments);
  }

  Traced trace_frozen(const lazy::JitCall& call, const Function& function) {
    const std::lock_guard turn(running_);
    if (Traced meanwhile = find(call)) return meanwhile;
    return trace(call, [&](jit::Pattern& pattern) {
      return Variant{
          std::make_unique<const lazy::FrozenFunction>(function, call.tree.leaves, pattern, line_)};
    });
  }

  // The traces of one key, of which there is at least one.
  struct Family {
    lazy::CallKey key;
    jit::Variants<Variant> variants{};
  };

  // Under the lock: the family of `call`, moved to the front; or null.
  Family* family_of(const lazy::JitCall& call) {
    const auto found = std::ranges::find_if(families_, [&](const Family& family) {
      return family.key.compare(call) == lazy::CallKey::Difference::none;
    });
    if (found == families_.end()) return nullptr;
    families_.splice(families_.begin(), families_, found);
    return &*found;
  }

  // Under the lock or, for a live function, in its turn: all of its calls wait for that.
  [[gnu::flatten]] Traced look_up(const lazy::JitCall& call) {
    Family* family = family_of(call);
    return family != nullptr ? family->variants.find(call.arguments.values, ++clock_) : nullptr;
  }

  Traced find(const lazy::JitCall& call) {
    const std::lock_guard lock(mutex_);
    return look_up(call);
  }

  // Why no trace fits, and the newest pattern of the same key if there is one.
  std::pair<std::string, std::optional<jit::Pattern>> diagnose(const lazy::JitCall& call) {
    const std::lock_guard lock(mutex_);
    const Family* family = family_of(call);
    if (auto latest = family != nullptr ? family->variants.latest() : std::nullopt) {
      std::string cause =
          latest->explain(call.arguments.values, [&](int slot) { return call.name_slot(slot); });
      return {std::move(cause), std::move(latest)};
    }
    const auto nearest =
        std::ranges::max_element(families_, {}, [&](const Family& other) { return other.key.compare(call); });
    return {nearest == families_.end() ? "it has no trace yet" : nearest->key.explain(call), std::nullopt};
  }

  Traced trace(const lazy::JitCall& call, FunctionRef<Variant(jit::Pattern&)> run) {
    const auto [cause, latest] = diagnose(call);
    const jit::Miss miss("trace", "this function", cause);
    jit::Pattern pattern = jit::generalize(call.arguments.slots, latest ? &*latest : nullptr);
    ++jit::counters().traces;
    Traced traced = std::make_shared<const Variant>(run(pattern));
    miss.finish();
    if (add(call, std::move(pattern), traced) && !std::exchange(has_warned_, true)) {
      jit::tell_user(fmt::format(
          "warning: this function has more traces than the {} that are kept; the latest because {}",
          jit::budgets.traces.limit(), cause));
    }
    return traced;
  }

  // WEFT_CHECK=retrace keeps its traces apart. Every call then misses, and a hit need not test for the check.
  Traces& checked() {
    const std::lock_guard lock(mutex_);
    if (!checked_) checked_ = std::make_unique<Traces>(Captures::frozen, line_);
    return *checked_;
  }

  Traced retrace(const lazy::JitCall& call, const Function& function) {
    Traced kept = find(call);
    if (!kept) return trace_frozen(call, function);
    const std::lock_guard turn(running_);
    if (const auto change = kept->frozen->find_stale(function, call.tree.leaves, line_))
      ir::fail<CheckError>("this function is frozen, but what it captures has changed: {}", *change);
    return kept;
  }

  // Returns whether it had to evict.
  bool add(const lazy::JitCall& call, jit::Pattern pattern, const Traced& traced) {
    // These hold the user's values, and so die after the lock is released.
    std::vector<Traced> evicted;
    std::list<Family> emptied;
    const std::lock_guard lock(mutex_);
    if (family_of(call) == nullptr) families_.push_front({lazy::CallKey(call)});
    families_.front().variants.add(std::move(pattern), traced, ++clock_);
    for (++count_; count_ > jit::budgets.traces.limit(); --count_) {
      const auto stalest = std::ranges::min_element(
          families_, {}, [](const Family& family) { return family.variants.stalest_use(); });
      evicted.push_back(stalest->variants.remove_stalest());
      if (stalest->variants.empty()) emptied.splice(emptied.end(), families_, stalest);
    }
    jit::budgets.traces.add(1 - std::ssize(evicted));
    return !evicted.empty();
  }

  bool is_frozen_;
  SourceLine line_;
  std::mutex mutex_;            // For the next four.
  std::list<Family> families_;  // The one used last comes first.
  std::int64_t count_ = 0;
  std::uint64_t clock_ = 0;
  std::unique_ptr<Traces> checked_;
  std::mutex running_;  // The user's function need not be thread-safe. Evaluations never wait for this.
  bool has_warned_ = false;
};

TraceCache::TraceCache(Captures captures, SourceLine line)
    : traces_(std::make_shared<Traces>(captures, line)) {}

TraceCache::Result TraceCache::call(std::type_index types, const FlatTree& arguments,
                                    const Function& function, bool to_be_bound) const {
  return traces_->call(types, arguments, function, to_be_bound);
}

bool is_tracing() noexcept { return lazy::Trace::current() != nullptr; }

}  // namespace weft::detail
