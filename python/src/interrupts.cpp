#include "python/src/interrupts.h"

#include <dlfcn.h>
#include <nanobind/nanobind.h>

#include <atomic>
#include <csignal>
#include <thread>

namespace weft::python {
namespace {

using SignalHandler = void (*)(int);

constinit std::atomic<SignalHandler> pythons_handler = nullptr;
constinit std::atomic<std::stop_source*> source_to_stop = nullptr;
constinit std::atomic<int> running_handlers = 0;
constinit std::atomic<bool> lets_one_pass = false;
constinit bool has_own_handler = false;

// The request neither allocates nor waits: the source is offered only while its callbacks stay as they are.
void handle_interrupt(int signal) {
  pythons_handler.load()(signal);
  if (lets_one_pass.exchange(false)) return;
  ++running_handlers;
  if (std::stop_source* source = source_to_stop.exchange(nullptr)) source->request_stop();
  --running_handlers;
}

template <class Function>
const void* binary_of(Function* function) {
  Dl_info found{};
  return dladdr(reinterpret_cast<void*>(function), &found) != 0 ? found.dli_fbase : nullptr;
}

// signal.signal() puts Python's own handler back at any time, as Jupyter does for each cell. Another
// library's may call ours in turn, and so is left alone.
void precede_pythons_handler() {
  static SignalHandler foreign = SIG_DFL;
  struct sigaction action{};
  sigaction(SIGINT, nullptr, &action);
  const SignalHandler current = action.sa_handler;
  if (current == handle_interrupt || current == foreign) return;
  if (current != pythons_handler && binary_of(current) != binary_of(PyErr_CheckSignals)) {
    foreign = current;
    return;
  }
  const nanobind::module_ signals = nanobind::module_::import_("_signal");
  has_own_handler = !signals.attr("getsignal")(SIGINT).is(signals.attr("default_int_handler"));
  pythons_handler = current;
  action.sa_handler = handle_interrupt;
  sigaction(SIGINT, &action, nullptr);
}

}  // namespace

void stop_on_interrupt(std::stop_source& source, bool is_repeatable) noexcept {
  precede_pythons_handler();
  lets_one_pass = has_own_handler && !is_repeatable;
  source_to_stop = &source;
}

void ignore_interrupt() noexcept {
  source_to_stop = nullptr;
  while (running_handlers > 0) std::this_thread::yield();
}

}  // namespace weft::python
