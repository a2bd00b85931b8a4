#include "backends/gpu/backend.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "backends/gpu/launch.h"
#include "backends/gpu/matmul.h"
#include "backends/gpu/modules.h"
#include "backends/gpu/sort.h"
#include "backends/gpu/source/emit.h"
#include "ir/diagnostics.h"
#include "jit/gpu/gpu.h"

namespace weft::gpu {
namespace {

// The planner sees one typical GPU whichever it has, so that every device gets the plans that are tested.
constexpr std::uint64_t usual_group_threads = 256;
constexpr int usual_cores = 64;
constexpr int resident_groups = 512;
// Small groups spread a modest batch over more cores.
constexpr int batch_threads = 64;
// With this, a carry of up to 64 floats stays in a thread's registers.
constexpr int register_bytes = 32;
// One group does so much, times 8, in the time that the launches of a step would take.
constexpr std::int64_t launch_cost = 32 << 10;

jit::Machine machine_of(const DeviceFacts& facts) {
  const auto threads =
      static_cast<int>(std::bit_floor(std::min<std::uint64_t>(facts.group_threads, usual_group_threads)));
  return {.cores = usual_cores,
          .vector_bytes = register_bytes,
          .last_level_bytes = std::numeric_limits<std::int64_t>::max(),
          .launch_cost = launch_cost,
          .task_threads = threads,
          .ample_tasks = resident_groups,
          .streams = batch_threads,
          .most_outputs = most_parameters,
          .atomic_bytes = facts.has_wide_atomics ? 8 : 4,
          .prefetches = false,
          .gpu = jit::GpuLimits{threads}};
}

// A library takes device memory for itself, which the pool may be sitting on.
class WithRoom final : public jit::LibraryOp {
 public:
  WithRoom(std::shared_ptr<const jit::LibraryOp> op, Memory& memory) : op_(std::move(op)), memory_(memory) {}

  [[nodiscard]] std::string name() const override { return op_->name(); }

  void run(std::span<const jit::LibraryTensor> operands, const jit::LibraryTensor& result) const override {
    memory_.with_room([&] { op_->run(operands, result); });
  }

 private:
  std::shared_ptr<const jit::LibraryOp> op_;
  Memory& memory_;
};

class GpuBackend final : public jit::Target {
 public:
  explicit GpuBackend(std::unique_ptr<Driver> driver) : driver_(std::move(driver)) {}

  [[nodiscard]] std::string name() const override { return driver_->facts().name; }

  [[nodiscard]] Properties properties() const override {
    Properties all = driver_->facts().properties;
    all.emplace_back("memory", fmt::format("{} MB", driver_->facts().memory_bytes >> 20));
    std::ranges::copy(driver_->libraries(), std::back_inserter(all));
    return all;
  }

  [[nodiscard]] const jit::Machine& machine() const override { return machine_; }
  [[nodiscard]] const jit::Scheduler& scheduler() const override { return jit::gpu_scheduler; }
  [[nodiscard]] std::vector<jit::Pass> passes() const override {
    return {{"order_scatters", jit::order_scatters}};
  }
  void require_real_time() const override {
    ir::fail<DeviceError>("{} cannot run in real time, since its driver locks and allocates; bind on the cpu",
                          name());
  }

  [[nodiscard]] std::shared_ptr<const jit::LibraryOp> claim(
      const ir::Operation& operation, std::span<const ir::Type> operands) const override {
    std::shared_ptr<const jit::LibraryOp> op = library_op(operation, operands.front().dtype);
    return op ? std::make_shared<const WithRoom>(std::move(op), memory_) : nullptr;
  }

  // As one program, since a driver's compiler takes most of its time to start.
  [[nodiscard]] std::vector<std::shared_ptr<const jit::CompiledKernel>> compile(
      std::span<const jit::kernel::Kernel* const> kernels) override {
    Functions functions;
    std::string source;
    std::vector<std::string> entries;
    std::vector<KernelLayout> layouts;
    for (const jit::kernel::Kernel* kernel : kernels) {
      entries.push_back(fmt::format("weft_kernel{}", entries.size()));
      source +=
          "\n" + emit_source(*kernel, layouts.emplace_back(lay_out(*kernel)), entries.back(), functions);
    }
    if (!driver_->facts().has_f64 && source.find("f64") != std::string::npos)
      ir::fail<DeviceError>(
          "{} has no f64 (cl_khr_fp64), which long sums of f32 and numbers that change need too", name());

    std::shared_ptr<const Module> module;
    memory_.with_room([&] { module = find_or_build(*driver_, functions.text() + source, entries); });
    std::vector<std::shared_ptr<const jit::CompiledKernel>> compiled;
    compiled.reserve(kernels.size());
    for (std::size_t i = 0; i < kernels.size(); ++i)
      compiled.push_back(
          make_launcher(*kernels[i], std::move(layouts[i]), module, i, *driver_, memory_, *idle_record_));
    return compiled;
  }

  [[nodiscard]] std::string list_kernel(const jit::kernel::Kernel& kernel, std::string_view name,
                                        jit::Listing listing) override {
    Functions functions;
    std::string source = "\n" + emit_source(kernel, lay_out(kernel), name, functions);
    source.insert(0, functions.text());
    return listing == jit::Listing::code ? std::string(driver_->prelude()) + source
                                         : driver_->assembly(source);
  }

  [[nodiscard]] jit::Buffer allocate(std::int64_t bytes) override { return memory_.allocate(bytes); }

  [[nodiscard]] bool works_in_host_memory() const override { return false; }

  [[nodiscard]] jit::Buffer upload(const jit::Buffer& host) override {
    jit::Buffer buffer = memory_.allocate(host.bytes);
    memory_.write({buffer.memory.get()}, host);
    return buffer;
  }

  [[nodiscard]] jit::Buffer download(const jit::Buffer& buffer) override {
    return memory_.read({buffer.memory.get()}, buffer.bytes);
  }

  void copy(jit::Address to, jit::Address from, std::int64_t bytes) override {
    if (bytes > 0) driver_->copy(to, from, bytes);
  }

  [[nodiscard]] bool is_true(jit::Address flag) override {
    return *memory_.read(flag, 1).memory != std::byte{0};
  }
  [[nodiscard]] std::unique_ptr<jit::FailureRecord> open_record() override {
    return make_record(*driver_, memory_);
  }
  void wait() override { driver_->wait(); }

 private:
  [[nodiscard]] std::shared_ptr<const jit::LibraryOp> library_op(const ir::Operation& operation,
                                                                 DType dtype) const {
    if (operation.op == ir::Op::argsort) return sorter_.claim(operation, dtype);
    if (dtype != f32 && (dtype != f64 || !driver_->facts().has_f64)) return nullptr;
    if (operation.op == ir::Op::conv)
      return driver_->convolution(ir::ConvLayout::of(operation), dtype,
                                  [this](std::int64_t bytes) { return memory_.allocate(bytes); });
    return driver_->blas() != nullptr ? make_matmul(*driver_, *driver_->blas(), dtype) : nullptr;
  }

  std::unique_ptr<Driver> driver_;
  jit::Machine machine_ = machine_of(driver_->facts());
  // Library ops, which are claimed by a const backend, allocate and compile when they run.
  mutable Memory memory_{*driver_};
  mutable Sorter sorter_{*driver_, memory_};
  std::unique_ptr<jit::FailureRecord> idle_record_ = make_record(*driver_, memory_);
};

}  // namespace

std::unique_ptr<jit::Backend> make_backend(std::unique_ptr<Driver> driver) {
  return std::make_unique<GpuBackend>(std::move(driver));
}

}  // namespace weft::gpu
