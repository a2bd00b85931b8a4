#pragma once

#include <concepts>
#include <type_traits>
#include <utility>

namespace weft {

template <class Signature>
class FunctionRef;

/// A parameter that takes any callable, and unlike std::function never allocates. It does not own it.
template <class Result, class... Parameters>
class FunctionRef<Result(Parameters...)> {
 public:
  /// Refers to `function`.
  template <std::invocable<Parameters...> F>
    requires(!std::same_as<F, FunctionRef>)
  FunctionRef(const F& function) noexcept
      : function_(&function), call_([](const void* erased, Parameters... arguments) -> Result {
          return (*static_cast<const F*>(erased))(std::forward<Parameters>(arguments)...);
        }) {}

  /// Calls it.
  Result operator()(Parameters... arguments) const {
    return call_(function_, std::forward<Parameters>(arguments)...);
  }

 private:
  const void* function_;
  Result (*call_)(const void*, Parameters...);
};

}  // namespace weft
