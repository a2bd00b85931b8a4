#include "lazy/tracing/live_function.h"

#include <algorithm>
#include <ranges>

#include "jit/cache/key.h"
#include "jit/cache/miss.h"
#include "jit/cache/specialize.h"
#include "jit/runtime/budget.h"
#include "jit/runtime/stats.h"

namespace weft::lazy {
namespace {

// Gives symbols the values of a call while it lives.
class CurrentValues {
 public:
  CurrentValues(std::span<const ir::Symbol> symbols, std::span<const std::int64_t> slots)
      : symbols_(symbols) {
    for (const ir::Symbol& symbol : symbols)
      first_.push_back(ir::exchange_value(symbol, slots[symbol->slot]));
  }
  // Leaves them so.
  void keep() { symbols_ = {}; }
  ~CurrentValues() {
    for (std::size_t i = 0; i < symbols_.size(); ++i) ir::exchange_value(symbols_[i], first_[i]);
  }
  CurrentValues(const CurrentValues&) = delete;
  CurrentValues& operator=(const CurrentValues&) = delete;

 private:
  std::span<const ir::Symbol> symbols_;
  detail::SmallVector<std::int64_t, 16> first_;
};

std::vector<std::int64_t> structure_of(const ir::Graph& graph) {
  jit::GraphKey key;
  for (const ir::Type& type : graph.types(graph.parameters)) key.add_parameter(type);
  for (const ir::Node& node : graph.nodes) key.add_node(node.operation, node.operands);
  for (const ir::Value result : graph.results) key.add_result(result);
  return {key.structure().begin(), key.structure().end()};
}

// `graph` with the last of the pattern's sizes in its slots, as a function of the pattern's symbols.
ir::Graph as_function(const ir::Graph& graph, jit::Pattern& pattern, std::size_t argument_slots) {
  jit::Computation program = jit::specialize(graph, std::span(pattern.sizes).subspan(argument_slots));
  pattern.complete(program.graph, program.guards);
  ir::Graph function = ir::change_operations(
      std::move(program.graph), [](ir::Operation& operation) { operation.origin.position = -1; });
  function.symbols = symbols_of(pattern);
  function.identity = new_function_identity();
  return function;
}

}  // namespace

LiveFunction::LiveFunction(const jit::Pattern& pattern, SourceLine line)
    : pattern_sizes_(pattern.sizes), line_(line) {}

[[gnu::flatten]] PreparedCall LiveFunction::prepare(const detail::TraceCache::Function& function,
                                                    const detail::Leaves& leaves,
                                                    const CallArguments& arguments,
                                                    jit::Pattern* to_complete) {
  if (sizes_.size() != pattern_sizes_.size()) make_symbols(arguments);
  CurrentValues values(symbols_, arguments.values);
  if (!tape_.empty() && !fits_tape(arguments)) tape_.clear();
  const bool is_blank = tape_.empty();
  if (is_blank) guards_ = {};
  const std::size_t assumed = guards_.conditions().size();

  const std::int64_t users = count_symbol_users();

  PreparedCall call;
  tape_.start();
  try {
    run(function, leaves, arguments, call);
  } catch (...) {
    values.keep();
    drop_symbols();
    throw;
  }
  // Guards can only be added to, so those that no step needs any more would pile up.
  is_blank || guards_.conditions().size() == assumed ? tape_.stop(std::ssize(arguments.tensors))
                                                     : tape_.clear();

  if (version_ == nullptr || !symbols_.empty()) choose_version();
  const auto in_callers_sizes = [&](const ir::Size& size) {
    if (size.is_constant()) return size;
    return ir::substitute(size, [&](const ir::Symbol& symbol) {
      return is_own(symbol) ? std::optional(arguments.slots[symbol->slot].size) : std::nullopt;
    });
  };
  call.callee = callee_;
  call.sizes.reserve(callee_->graph->symbols.size());
  for (const ir::Symbol& symbol : callee_->graph->symbols) {
    const auto slot = static_cast<std::size_t>(symbol->slot);
    call.sizes.push_back(slot < sizes_.size() ? arguments.slots[slot].size
                                              : in_callers_sizes(recording_.slots[slot].size));
  }
  change_sizes(call.result.leaves,
               [&](const ir::Size& size) { return in_callers_sizes(guards_.resolve(size)); });
  if (to_complete != nullptr) complete(*to_complete);
  if (!symbols_.empty() && (!keeps_no_symbols_ || (!is_blank && count_symbol_users() != users))) {
    values.keep();
    drop_symbols();
  }
  return call;
}

[[gnu::noinline]] void LiveFunction::make_symbols(const CallArguments& arguments) {
  std::vector<ir::Size> by_slot(pattern_sizes_.size());
  const auto renew = [&](const ir::Symbol& symbol) {
    ir::Size& own = by_slot[symbol->slot];
    if (own.is_constant()) {
      ir::SymbolInfo info = *symbol;
      info.value = arguments.values[symbol->slot];
      own = symbols_.emplace_back(ir::make_symbol(std::move(info)));
    }
    return std::optional(own);
  };
  for (const ir::Size& size : pattern_sizes_) sizes_.push_back(ir::substitute(size, renew));
}

// A size that the function keeps shares one of these, or has a new expression in the symbols.
std::int64_t LiveFunction::count_symbol_users() const {
  std::int64_t count = 0;
  for (const ir::Symbol& symbol : symbols_) count += symbol.use_count() + sizes_[symbol->slot].sharers();
  return count;
}

// Whatever still refers to a symbol after this belongs to the function.
[[gnu::noinline]] void LiveFunction::drop_symbols() {
  const std::vector<std::weak_ptr<const ir::SymbolInfo>> watched(symbols_.begin(), symbols_.end());
  tape_.clear();
  guards_ = {};
  placeholders_.clear();
  recording_ = {};
  version_ = nullptr;
  sizes_.clear();
  symbols_.clear();
  keeps_no_symbols_ = std::ranges::all_of(watched, [](const auto& symbol) { return symbol.expired(); });
}

bool LiveFunction::fits_tape(const CallArguments& arguments) const {
  const Tensor* argument = arguments.tensors.begin();
  for (const detail::Leaf& leaf : placeholders_) {
    const NodePtr* node = node_of(leaf);
    if (node != nullptr && (*node)->weak != Access::node(*argument++)->weak) return false;
  }
  return std::ranges::all_of(guards_.conditions(), &ir::Condition::holds_now);
}

void LiveFunction::run(const detail::TraceCache::Function& function, const detail::Leaves& leaves,
                       const CallArguments& arguments, PreparedCall& call) {
  const bool is_blank = tape_.empty();
  Trace trace(ir::CallSite::name(), line_, guards_, symbols_, &tape_);
  if (is_blank) {
    placeholders_ = make_placeholders(trace, leaves, sizes_, true);
  } else {
    for (const detail::Leaf& leaf : placeholders_) {
      if (const NodePtr* node = node_of(leaf)) trace.add_again(*node);
    }
    tape_.skip(arguments.tensors.size());
  }
  {
    const ir::CallSite::Pause users_code;
    call.result = function(placeholders_);
  }
  const Trace::Closure closure = trace.close(take_tensors(call.result.leaves));
  for (const Tensor& capture : closure.captures) call.captures.push_back(tape_.outside(capture));
  if (closure.graph != recording_.closed) note(closure, trace.weak_placeholders(), arguments);
}

[[gnu::noinline]] void LiveFunction::note(const Trace::Closure& closure, ir::Weaknesses weak_parameters,
                                          const CallArguments& arguments) {
  Callee resolved = resolve_closure(closure, weak_parameters);
  std::vector<jit::Slot> slots;
  slots.reserve(sizes_.size());
  for (std::size_t i = 0; i < sizes_.size(); ++i)
    slots.push_back({sizes_[i], arguments.slots[i].role, false, arguments.slots[i].dtype});
  std::ranges::move(jit::slots_of(*resolved.graph), std::back_inserter(slots));
  std::vector<std::int64_t> structure = structure_of(*resolved.graph);
  recording_ = {closure.graph, std::move(resolved), std::move(weak_parameters), std::move(structure),
                std::move(slots)};
  version_ = nullptr;
}

[[gnu::noinline]] void LiveFunction::choose_version() {
  detail::SmallVector<std::int64_t, 64> values;
  values.reserve(recording_.slots.size());
  for (const jit::Slot& slot : recording_.slots) values.push_back(slot.size.value());
  if (version_ != nullptr && version_->pattern.matches(values)) return;

  version_ = nullptr;
  const auto found = std::ranges::find_if(versions_, [&](const Version& version) {
    return version.structure == recording_.structure && version.pattern.matches(values);
  });
  Version& version = found != versions_.end() ? *found : add_version(values);
  Callee callee = recording_.resolved;
  if (gives_weak_floats(callee)) {
    if (!version.twins || version.weak_parameters != recording_.weak_parameters) {
      jit::Pattern pattern = version.pattern;
      version.twins = twin_function(as_function(*callee.graph, pattern, sizes_.size()),
                                    recording_.weak_parameters, callee.weak.flags);
      version.weak_parameters = recording_.weak_parameters;
    }
    callee.weak.twins = version.twins;
  }
  callee.graph = version.graph;
  callee_ = std::make_shared<const Callee>(std::move(callee));
  version_ = &version;
}

LiveFunction::Version& LiveFunction::add_version(std::span<const std::int64_t> values) {
  const ir::Graph& graph = *recording_.resolved.graph;
  const auto newest_first = versions_ | std::views::reverse;
  const auto latest = std::ranges::find(newest_first, recording_.structure, &Version::structure);
  const jit::Pattern* before = latest != newest_first.end() ? &latest->pattern : nullptr;
  std::optional<jit::Miss> miss;  // The first is counted along with the arguments' pattern.
  if (!versions_.empty()) {
    const auto name = [&](int slot) {
      const int own = slot - static_cast<int>(sizes_.size());
      return own < 0 ? "a size of the arguments" : jit::name_slot(graph, own);
    };
    std::string cause = before != nullptr ? before->explain(values, name) : tape_.new_change();
    if (cause.empty()) cause = "what it captures has changed its ops or their inputs";
    miss.emplace("trace", "this function", cause);
    ++jit::counters().traces;
  }
  jit::Pattern pattern = jit::generalize(recording_.slots, before);
  auto function = std::make_shared<const ir::Graph>(as_function(graph, pattern, sizes_.size()));
  if (miss) miss->finish();
  while (!versions_.empty() && std::ssize(versions_) >= jit::budgets.traces.limit()) versions_.pop_front();
  return versions_.emplace_back(Version{recording_.structure, std::move(pattern), std::move(function)});
}

[[gnu::noinline]] void LiveFunction::complete(jit::Pattern& pattern) const {
  pattern.complete(*recording_.closed, guards_);
  // What it assumed of a capture's sizes is checked when it runs.
  std::erase_if(pattern.guards, [&](const ir::Condition& guard) {
    bool is_foreign = false;
    ir::for_each_symbol(guard.size,
                        [&](const ir::Symbol& symbol) { is_foreign = is_foreign || !is_own(symbol); });
    return is_foreign;
  });
  for (ir::Condition& guard : pattern.guards)
    guard.size = ir::substitute(
        guard.size, [&](const ir::Symbol& own) { return std::optional(pattern_sizes_[own->slot]); });
}

bool LiveFunction::is_own(const ir::Symbol& symbol) const {
  return std::ranges::find(symbols_, symbol) != symbols_.end();
}

}  // namespace weft::lazy
