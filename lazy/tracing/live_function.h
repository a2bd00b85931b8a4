#pragma once

#include <deque>

#include "lazy/tracing/call.h"
#include "lazy/tracing/tape.h"

namespace weft::lazy {

/// A function that runs on every call, for the arguments that one pattern matches. If it follows its tape,
/// the last call's graph serves again. If not, its new graph is looked up among those that it has given so
/// far, whose sizes and numbers become symbols as a plan's do. One thread at a time may use it.
class LiveFunction {
 public:
  /// `line` is where the function was jitted.
  LiveFunction(const jit::Pattern& pattern, SourceLine line);

  /// Calls `function` with placeholders for `leaves`, which `arguments` has sorted. Adds what it assumed of
  /// them to `to_complete`, if that is given.
  [[nodiscard]] PreparedCall prepare(const detail::TraceCache::Function& function,
                                     const detail::Leaves& leaves, const CallArguments& arguments,
                                     jit::Pattern* to_complete = nullptr);

 private:
  // A graph, in terms of the arguments' slots and then its own.
  struct Recording {
    std::shared_ptr<const ir::Graph> closed;
    Callee resolved;
    ir::Weaknesses weak_parameters;
    std::vector<std::int64_t> structure;
    std::vector<jit::Slot> slots;
  };
  // The function that serves the recordings of one structure whose slots match a pattern.
  struct Version {
    std::vector<std::int64_t> structure;
    jit::Pattern pattern;
    std::shared_ptr<const ir::Graph> graph;
    ir::Weaknesses weak_parameters{};  // Those that `twins` is for.
    std::shared_ptr<const TwinFunction> twins{};
  };

  [[nodiscard]] bool fits_tape(const CallArguments& arguments) const;
  void run(const detail::TraceCache::Function& function, const detail::Leaves& leaves,
           const CallArguments& arguments, PreparedCall& call);
  void note(const Trace::Closure& closure, ir::Weaknesses weak_parameters, const CallArguments& arguments);
  void complete(jit::Pattern& pattern) const;
  void make_symbols(const CallArguments& arguments);
  [[nodiscard]] std::int64_t count_symbol_users() const;
  void drop_symbols();
  void choose_version();
  Version& add_version(std::span<const std::int64_t> values);
  [[nodiscard]] bool is_own(const ir::Symbol& symbol) const;

  std::vector<ir::Size> pattern_sizes_;
  // The same in the tape's symbols, which hold the current call's values while it lasts. That is right only
  // if the function keeps none of them. Until a call has shown so, each gets new ones, which never change.
  std::vector<ir::Size> sizes_;
  std::vector<ir::Symbol> symbols_;
  bool keeps_no_symbols_ = false;
  SourceLine line_;
  Tape tape_;
  ir::Guards guards_;  // The tape's, as are the next.
  detail::Leaves placeholders_;
  Recording recording_;
  std::deque<Version> versions_;
  const Version* version_ = nullptr;  // That of `recording_`, as is the next.
  std::shared_ptr<const Callee> callee_;
};

}  // namespace weft::lazy
