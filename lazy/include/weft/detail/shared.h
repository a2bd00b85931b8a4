#pragma once

#include <memory>
#include <utility>

// Not part of the API.
namespace weft::detail {

/// A value that its copies share. A move copies too, so whatever holds one still works after it.
template <class T>
class Shared {
 public:
  /// Takes `value`.
  explicit Shared(T value) : value_(std::make_shared<T>(std::move(value))) {}
  Shared(const Shared&) = default;
  Shared& operator=(const Shared&) = default;
  ~Shared() = default;

  T& operator*() const noexcept { return *value_; }  ///< The value.

 private:
  std::shared_ptr<T> value_;
};

}  // namespace weft::detail
