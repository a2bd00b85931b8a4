#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/graph.h"
#include "ir/size/guards.h"
#include "jit/runtime/executable.h"

namespace weft::jit {

/// The views of a compiled graph that a backend can print.
enum class Listing : std::uint8_t { optimized, plan, kernels, code, assembly, dot };

/// A graph as a backend receives it: verified, and with no Op::call left.
struct Computation {
  ir::Graph graph;
  int slot_count = 0;      ///< Every free symbol of the graph has a slot below this.
  ir::Guards guards{};     ///< What the graph was typed under. It runs only where they hold.
  bool real_time = false;  ///< It will be bound, so it must call no library that allocates or locks.
  std::vector<std::string> names{};  ///< For dumps: of the parameters and then the results, if they have any.
  /// For dumps: if set, it is shown the graph after each pass.
  std::function<void(std::string_view pass, const ir::Graph&)> after_pass{};
  /// If set, it is shown the guards once the plan is made, with any that a pass has added.
  std::function<void(const ir::Guards&)> after_planning{};
};

/// One device. Backends live for the whole process, and any thread may call them.
class Backend {
 public:
  virtual ~Backend() = default;

  /// What WEFT_DEVICE and errors call the device.
  [[nodiscard]] virtual std::string name() const = 0;
  /// Names and values that tell a person about the device and the libraries that drive it.
  using Properties = std::vector<std::pair<std::string, std::string>>;
  /// What `weft info` prints.
  [[nodiscard]] virtual Properties properties() const { return {}; }
  /// False for an interpreter, which is then given each graph afresh with constant sizes, so that it
  /// owes nothing to the cache that it is there to check.
  [[nodiscard]] virtual bool compiles() const = 0;

  /// Makes `computation` runnable for all values of its symbols that satisfy its guards.
  [[nodiscard]] virtual std::unique_ptr<Executable> prepare(Computation computation) = 0;
  /// What prepare() would make of `computation`, as text.
  [[nodiscard]] virtual std::string list(Computation computation, Listing listing) = 0;

  /// Whether its buffers are host memory.
  [[nodiscard]] virtual bool works_in_host_memory() const { return true; }
  /// Host data as a buffer of this device. A device that works in host memory copies nothing.
  [[nodiscard]] virtual Buffer upload(const Buffer& host) { return host; }
  /// A buffer of this device as host data, once all that writes it has finished.
  [[nodiscard]] virtual Buffer download(const Buffer& buffer) { return buffer; }
  /// Returns once all the work that this thread has started is done.
  virtual void wait() {}
};

/// The backend called `name`: "cpu" or "reference". Throws DeviceError, listing those that exist.
/// backends/registry.cpp defines it, as the one file that names them.
Backend& find_backend(std::string_view name);
/// Every backend that works on this machine.
std::vector<Backend*> all_backends();

}  // namespace weft::jit
