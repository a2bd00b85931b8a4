#pragma once

#include <fmt/format.h>

#include <set>
#include <string>
#include <utility>

#include "ir/function_ref.h"

namespace weft::gpu {

/// The body of a kernel function, as it is written.
class SourceText {
 public:
  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    text_.append(2 * depth_, ' ').append(fmt::format(format, std::forward<Args>(args)...)).push_back('\n');
  }

  /// Puts `head`, and then braces round what `inside` writes.
  void scope(const std::string& head, FunctionRef<void()> inside) {
    line("{}{}{{", head, head.empty() ? "" : " ");
    ++depth_;
    inside();
    --depth_;
    line("}}");
  }

  /// A name that the kernel has not used. No stem may be i, u or f, which a number would turn into a type.
  std::string fresh(std::string_view stem) { return fmt::format("{}{}", stem, names_++); }

  /// Declares an array that a group shares, once, and at the top as OpenCL demands.
  void share(std::string declaration) { shared_arrays_.insert(std::move(declaration)); }

  /// Makes the threads of a group wait for each other.
  void barrier() {
    line("BARRIER();");
    has_barrier_ = true;
  }

  [[nodiscard]] bool has_barrier() const { return has_barrier_; }

  /// All that goes between the function's braces.
  [[nodiscard]] std::string whole() const {
    std::string shared;
    for (const std::string& array : shared_arrays_) shared += fmt::format("  SHARED {};\n", array);
    return shared + text_;
  }

 private:
  std::string text_;
  std::size_t depth_ = 1;
  int names_ = 0;
  std::set<std::string> shared_arrays_;
  bool has_barrier_ = false;
};

}  // namespace weft::gpu
