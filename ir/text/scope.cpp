#include "ir/text/scope.h"

namespace weft::ir {

bool Scope::define(const std::string& name, Value value) {
  for (const Scope* scope = outer_; scope != nullptr; scope = scope->outer_) {
    if (scope->names_.contains(name)) return false;
  }
  return names_.emplace(name, value).second;
}

std::optional<Value> Scope::find(const std::string& name) {
  if (const auto found = names_.find(name); found != names_.end()) return found->second;
  const std::optional<Value> outside = outer_ != nullptr ? outer_->find(name) : std::nullopt;
  return outside ? std::optional(capture(*outside)) : std::nullopt;
}

Value Scope::capture(Value outside) {
  const auto [entry, is_new] = parameters_.try_emplace(outside);
  if (is_new) {
    entry->second = graph_.add_parameter(outer_->graph_.type(outside));
    captures_.push_back(outside);
  }
  return entry->second;
}

}  // namespace weft::ir
