// Finds the trace for a call: the key leads to a few variants, and the sizes choose among them.
#include <weft/jit.h>

#include <algorithm>
#include <list>

#include "ir/diagnostics.h"
#include "lazy/tracing/function.h"
#include "lazy/tracing/trace.h"
#include "lazy/tree.h"

namespace weft::detail {
namespace {

// Bounds the memory and the search for a function whose plain argument differs in every call.
constexpr std::size_t max_keys = 256;

using Variants = jit::Variants<lazy::TracedFunction>;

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

}  // namespace

class TraceCache::Traces {
 public:
  explicit Traces(SourceLine line) : line_(line) {}

  Result call(std::type_index types, const FlatTree& tree, const Function& function) {
    lazy::CallArguments arguments = [&] {
      const ir::CallSite site("jit", line_);
      check_arguments(tree);
      return lazy::CallArguments(tree.leaves);
    }();
    const std::shared_ptr<Variants> variants = variants_of(types, tree, arguments);
    std::shared_ptr<const lazy::TracedFunction> traced = variants->find(arguments.values);
    if (!traced) traced = trace(*variants, tree, arguments, function);
    const ir::CallSite site("jit", line_);
    return traced->call(std::move(arguments));
  }

 private:
  // All that a trace takes as fixed, apart from sizes.
  struct Key {
    std::type_index types;
    std::vector<std::intptr_t> signature;
    std::vector<FlatTree::Entry> outline;
    std::vector<PlainValue> plains;
  };

  struct Entry {
    Key key;
    std::shared_ptr<Variants> variants;
  };

  std::shared_ptr<Variants> variants_of(std::type_index types, const FlatTree& tree,
                                        const lazy::CallArguments& arguments) {
    const std::lock_guard lock(entries_mutex_);
    const auto found = std::ranges::find_if(entries_, [&](const Entry& entry) {
      const Key& key = entry.key;
      return key.types == types && key.signature == arguments.signature && key.outline == tree.outline &&
             key.plains == tree.plains;
    });
    if (found != entries_.end()) {
      entries_.splice(entries_.begin(), entries_, found);
    } else {
      entries_.push_front(
          {{types, arguments.signature, tree.outline, tree.plains}, std::make_shared<Variants>()});
      if (entries_.size() > max_keys) entries_.pop_back();
    }
    return entries_.front().variants;
  }

  std::shared_ptr<const lazy::TracedFunction> trace(Variants& variants, const FlatTree& tree,
                                                    const lazy::CallArguments& arguments,
                                                    const Function& function) {
    const std::lock_guard lock(tracing_mutex_);
    if (auto meanwhile = variants.find(arguments.values)) return meanwhile;
    jit::Pattern pattern = variants.next_pattern(arguments.slots);
    auto traced = std::make_shared<const lazy::TracedFunction>(function, tree.leaves, pattern, line_);
    variants.add(std::move(pattern), traced);
    return traced;
  }

  SourceLine line_;
  std::mutex entries_mutex_;
  std::list<Entry> entries_;  // The one used last comes first.
  std::mutex tracing_mutex_;  // The user's function need not be thread-safe. Replays never wait for this.
};

TraceCache::TraceCache(SourceLine line) : traces_(std::make_shared<Traces>(line)) {}

TraceCache::Result TraceCache::call(std::type_index types, const FlatTree& arguments,
                                    const Function& function) const {
  return traces_->call(types, arguments, function);
}

bool is_tracing() noexcept { return lazy::Trace::current() != nullptr; }

}  // namespace weft::detail
