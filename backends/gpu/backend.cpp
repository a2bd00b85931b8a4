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
#include "jit/prepare/products/contractions.h"
#include "jit/prepare/products/convolution.h"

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
// Comparing all pairs of so many elements costs a step less than the launches of a sort.
constexpr std::int64_t longest_fused_sort = 32;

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
          .has_f64 = facts.has_f64,
          .prefetches = false};
}

// A library takes device memory for itself, which the pool may be sitting on.
class WithRoom final : public jit::LibraryOp {
 public:
  WithRoom(std::shared_ptr<const jit::LibraryOp> op, Memory& memory) : op_(std::move(op)), memory_(memory) {}

  [[nodiscard]] std::string name() const override { return op_->name(); }

  void run(jit::LibraryTensors operands, jit::LibraryTensors results) const override {
    memory_.with_room([&] { op_->run(operands, results); });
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

  // Register tiles do not suit threads, so a contraction that no library takes becomes a sum here.
  [[nodiscard]] ir::Values claim(const jit::Offer& offer) const override {
    const ir::Site& site = offer.site;
    const DType dtype = site.builder.type(site.operands.front()).dtype;
    if (site.operation.op == ir::Op::argsort) return claim_argsort(offer);
    if (ir::is_half(dtype)) return {};
    if (site.operation.op == ir::Op::matmul) return claim_matmul(offer, dtype);
    return site.operation.op == ir::Op::conv ? claim_conv(offer, dtype) : ir::Values();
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
    if (!machine_.has_f64 && source.find("f64") != std::string::npos)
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

  void read(void* to, jit::Address from, std::int64_t bytes) override {
    std::copy_n(memory_.read(from, bytes).memory.get(), bytes, static_cast<std::byte*>(to));
  }
  [[nodiscard]] std::unique_ptr<jit::FailureRecord> open_record() override {
    return make_record(*driver_, memory_);
  }
  void wait() override { driver_->wait(); }

 private:
  [[nodiscard]] bool has_library_type(DType dtype) const {
    return dtype == f32 || (dtype == f64 && driver_->facts().has_f64);
  }

  [[nodiscard]] ir::Values call(const jit::Offer& offer, std::shared_ptr<const jit::LibraryOp> op,
                                ir::External external, const char* choice) const {
    return offer.call(std::make_shared<const WithRoom>(std::move(op), memory_), std::move(external),
                      offer.site.operands, choice);
  }

  [[nodiscard]] ir::Values claim_argsort(const jit::Offer& offer) const {
    const ir::Site& site = offer.site;
    const ir::Type type = site.builder.type(site.operands.front());
    const bool is_short = ir::provably_at_most(type.shape[site.operation.axis()], longest_fused_sort);
    if (offer.around.in_map || (offer.around.in_loop && is_short)) return {sort_by_counting(site)};
    return call(offer, sorter_.argsort(site.operation, type.dtype), {}, nullptr);
  }

  [[nodiscard]] ir::Values claim_matmul(const jit::Offer& offer, DType dtype) const {
    const ir::Site& site = offer.site;
    const ir::Type right = site.builder.type(site.operands[1]);
    const jit::MatmulSizes sizes(site.builder.type(site.operands[0]), right);
    const auto summed = [&](const char* choice) {
      return ir::Values{
          jit::sum_of_products(jit::with_choice(site, choice), site.operands[0], site.operands[1])};
    };
    if (std::min(sizes.depth, std::max(sizes.rows, sizes.columns)) < jit::MatmulSizes::least_tiled_side ||
        sizes.rows * sizes.depth * sizes.columns < static_cast<double>(machine().least_parallel_work()))
      return summed("is a sum of products, since it is too small for a library");
    if (!has_library_type(dtype) || driver_->blas() == nullptr)
      return summed("is a sum of products, since no library here takes its type");
    if (!jit::has_known_size(right, offer.around) || offer.around.in_map)
      return summed("is a sum of products, which lets its loop be one kernel");
    return call(offer, make_matmul(*driver_, *driver_->blas(), dtype), {.reads_views = true},
                "goes to a library, since it is large");
  }

  [[nodiscard]] ir::Values claim_conv(const jit::Offer& offer, DType dtype) const {
    const ir::Site& site = offer.site;
    const jit::Convolution conv{ir::ConvLayout::of(site.operation), site.operands[0], site.operands[1]};
    const Allocate allocate = [this](std::int64_t bytes) { return memory_.allocate(bytes); };
    auto op = has_library_type(dtype) && !offer.around.in_map
                  ? driver_->convolution(conv.layout, dtype, allocate)
                  : nullptr;
    if (op)
      return call(offer, std::move(op), {}, "goes to a library, which has a fast kernel for these types");
    return {
        jit::expand_conv(jit::with_choice(site, "is a sum over windows, since no library takes it"), conv)};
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
