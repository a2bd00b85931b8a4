#include "python/src/calls.h"

#include <pthread.h>
#include <unistd.h>
#include <weft/embedding.h>

#include <atomic>
#include <chrono>
#include <mutex>
#include <stop_token>
#include <thread>
#include <utility>
#include <vector>

#include "python/src/bindings.h"
#include "python/src/interrupts.h"

namespace weft::python {
namespace {

struct Process {
  pthread_t main_thread{};
  std::atomic<int> others_in_library = 0;  // Threads other than the main one.
  std::stop_source exit;
  std::mutex mutex;  // For `dropped`.
  std::vector<PyObject*> dropped;
  std::atomic<bool> has_dropped = false;
  std::atomic<bool> is_release_scheduled = false;  // Python's queue of pending calls is short, and shared.
};
// Never destroyed, since the library's own statics and daemon threads outlive this module's.
Process& process = *new Process;

bool is_main_thread() { return pthread_equal(pthread_self(), process.main_thread) != 0; }
bool must_end() { return process.exit.stop_requested() && !is_main_thread(); }

[[noreturn]] void sleep_for_ever() {
  for (;;) pause();
}

// An exiting interpreter ends a thread that wants the GIL by unwinding it, which C++ frames do not survive.
template <class Work>
auto unless_ended(const Work& may_take_gil) noexcept {
  try {
    return may_take_gil();
  } catch (...) {
    sleep_for_ever();
  }
}

void release_dropped() {
  if (!process.has_dropped.exchange(false)) return;
  std::vector<PyObject*> objects;
  {
    const std::lock_guard lock(process.mutex);
    objects.swap(process.dropped);
  }
  for (PyObject* object : objects) Py_DECREF(object);
}

int release_as_scheduled(void* /*unused*/) {
  process.is_release_scheduled = false;
  release_dropped();
  return 0;
}

// One run of some work on the main thread.
struct Attempt {
  std::stop_source interrupt;
  bool is_repeatable = !graphs_may_print;  // Whether nobody could tell if it started again.
};

// While one lives, this thread is in the library and does not have the GIL.
class InLibrary {
 public:
  explicit InLibrary(Attempt* attempt) : attempt_(attempt), outer_(innermost) {
    innermost = this;
    enter();
  }
  ~InLibrary() {
    leave();
    innermost = outer_;
  }
  InLibrary(const InLibrary&) = delete;
  InLibrary& operator=(const InLibrary&) = delete;

  void enter() {
    if (attempt_ != nullptr) {
      stop_on_interrupt(attempt_->interrupt, attempt_->is_repeatable);
    } else {
      ++process.others_in_library;
    }
    state_ = PyEval_SaveThread();
  }

  void leave() {
    if (attempt_ != nullptr) {
      ignore_interrupt();
    } else {
      --process.others_in_library;
    }
    unless_ended([this] { PyEval_RestoreThread(state_); });
  }

  void begin_callback() {
    if (attempt_ == nullptr) return;
    if (attempt_->interrupt.stop_requested()) throw CancelledError("the call was interrupted");
    attempt_->is_repeatable = false;
  }

  static inline constinit thread_local InLibrary* innermost = nullptr;

 private:
  Attempt* attempt_;  // Null off the main thread, where Python handles no signals.
  InLibrary* outer_;
  PyThreadState* state_ = nullptr;
};

class BackInPython {
 public:
  BackInPython() { InLibrary::innermost->leave(); }
  ~BackInPython() {
    if (must_end()) {
      PyEval_SaveThread();
      sleep_for_ever();
    }
    InLibrary::innermost->enter();
  }
  BackInPython(const BackInPython&) = delete;
  BackInPython& operator=(const BackInPython&) = delete;
};

// Returns false if `stop` has cancelled the work.
bool run_until(const std::stop_source& stop, Attempt* attempt, const std::function<void()>& work) {
  try {
    const Cancellable cancellable(stop.get_token());
    const InLibrary inside(attempt);
    work();
    return true;
  } catch (const CancelledError&) {
    if (!stop.stop_requested()) throw;
    return false;
  }
}

// Daemon threads must be out of the library before its statics go.
void end_other_threads() {
  process.exit.request_stop();
  const nb::gil_scoped_release released;
  while (process.others_in_library > 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

}  // namespace

void run_in_library(const std::function<void()>& work) {
  if (is_main_thread()) {
    for (bool may_start = true;;) {
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
      if (!may_start) {
        PyErr_SetNone(PyExc_KeyboardInterrupt);
        throw nb::python_error();
      }
      Attempt attempt;
      if (run_until(attempt.interrupt, &attempt, work)) break;
      may_start = attempt.is_repeatable;
    }
  } else if (must_end() || !run_until(process.exit, nullptr, work)) {
    PyErr_SetNone(PyExc_SystemExit);
    throw nb::python_error();
  }
  release_dropped();
}

void in_python(const std::function<void()>& work) {
  const BackInPython back;
  InLibrary::innermost->begin_callback();
  work();
}

nb::object call_from_library(nb::handle function, const nb::tuple& arguments) {
  PyObject* result = unless_ended([&] { return PyObject_CallObject(function.ptr(), arguments.ptr()); });
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

void release_later(PyObject* object) noexcept {
  if (process.exit.stop_requested()) return;
  {
    const std::lock_guard lock(process.mutex);
    process.dropped.push_back(object);
  }
  process.has_dropped = true;
  if (!process.is_release_scheduled.exchange(true) && Py_AddPendingCall(release_as_scheduled, nullptr) != 0)
    process.is_release_scheduled = false;
}

void prepare_calls() {
  process.main_thread =
      nb::cast<pthread_t>(nb::module_::import_("threading").attr("main_thread")().attr("ident"));
  nb::module_::import_("atexit").attr("register")(nb::cpp_function(end_other_threads));
  pthread_atfork([] { process.mutex.lock(); }, [] { process.mutex.unlock(); },
                 [] {
                   process.mutex.unlock();
                   process.main_thread = pthread_self();
                   process.others_in_library = 0;
                 });
}

}  // namespace weft::python
