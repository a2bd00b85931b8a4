#pragma once

#include <nanobind/nanobind.h>
#include <weft/error.h>

#include <functional>
#include <memory>
#include <optional>
#include <type_traits>

// Crossing between Python and the library. Any op may evaluate, or wait for a thread that does, so the
// library always runs without the GIL.
namespace weft::python {

namespace nb = nanobind;

/// The innermost Python line outside the weft package, or the one that set_source_line gave.
SourceLine caller_line();

/// Runs `work` without the GIL. Ctrl-C cancels it, and if the signal's handler raises nothing, it starts
/// again. Work that may have had an effect runs on through the first signal instead.
void run_in_library(const std::function<void()>& work);

/// The same, for work with a result.
template <class Work>
auto in_library(const Work& work) {
  using Result = decltype(work());
  if constexpr (std::is_void_v<Result>) {
    run_in_library(std::cref(work));
  } else {
    std::optional<Result> result;
    run_in_library([&] { result.emplace(work()); });
    return *std::move(result);
  }
}

/// From inside the library: runs `work` with the GIL.
void in_python(const std::function<void()>& work);
/// Calls `function` from such work. A daemon thread that the interpreter ends meanwhile never returns.
nb::object call_from_library(nb::handle function, const nb::tuple& arguments);

/// Gives up a reference from any thread. The library may hold a lock then, so the object goes a little later.
void release_later(PyObject* object) noexcept;

/// A reference that any thread may copy and drop.
class Held {
 public:
  Held() = default;
  explicit Held(nb::handle object) : object_(object.inc_ref().ptr(), release_later) {}

  [[nodiscard]] nb::handle get() const noexcept { return object_.get(); }
  friend bool operator==(const Held&, const Held&) = default;

 private:
  std::shared_ptr<PyObject> object_;
};

}  // namespace weft::python
