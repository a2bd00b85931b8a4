#include "ir/diagnostics.h"
#include "jit/plan/plan.h"
#include "jit/stats.h"

namespace weft::jit {
namespace {

using Code = std::vector<std::shared_ptr<const CompiledKernel>>;

constexpr std::int64_t cell_alignment = 64;

// One run of a plan. All its memory is allocated first, so a step allocates nothing.
class Run {
 public:
  Run(const Plan& plan, const Code& code, Target& target, std::span<const Buffer> inputs,
      std::span<const std::int64_t> slots)
      : plan_(plan), code_(code), target_(target), inputs_(inputs), slots_(slots.begin(), slots.end()) {
    slots_.resize(plan.slot_count);
  }

  std::vector<Buffer> run() {
    std::vector<std::int64_t> cell_offsets;
    ir::Size arena_bytes = 0;  // A Size, since its sum checks for overflow.
    for (const std::vector<ir::Size>& cell : plan_.cells) {
      std::int64_t bytes = 0;
      for (const ir::Size& size : cell) bytes = std::max(bytes, value(size));
      cell_offsets.push_back(arena_bytes.constant());
      arena_bytes = arena_bytes + ir::ceil_div(bytes, cell_alignment) * cell_alignment;
    }
    const Buffer arena = plan_.cells.empty() ? Buffer() : target_.allocate(arena_bytes.constant());

    std::vector<Buffer> outputs;
    buffers_.reserve(plan_.buffers.size());
    for (const PlanBuffer& buffer : plan_.buffers) {
      switch (buffer.role) {
        case PlanBuffer::Role::input:
          buffers_.push_back({inputs_[buffers_.size()].memory.get()});
          break;
        case PlanBuffer::Role::output:
          buffers_.push_back({outputs.emplace_back(target_.allocate(bytes_of(buffer.type))).memory.get()});
          break;
        case PlanBuffer::Role::temporary:
          buffers_.push_back({arena.memory.get(), cell_offsets[buffer.cell]});
          break;
        case PlanBuffer::Role::packed:
          buffers_.emplace_back();
          break;
      }
    }
    run(plan_.steps);
    return outputs;
  }

  void operator()(const Launch& launch) { launch.packed_form.empty() ? run(launch) : find_or_pack(launch); }

  void operator()(const LibraryCall& call) {
    numbers_.clear();
    for (const LibraryCall::Tensor& tensor : call.tensors) {
      for (const ir::Size& extent : tensor.shape) numbers_.push_back(value(extent));
      for (const ir::Size& stride : tensor.strides) numbers_.push_back(value(stride));
    }
    tensors_.clear();
    std::span<const std::int64_t> numbers = numbers_;
    for (const LibraryCall::Tensor& tensor : call.tensors) {
      const std::size_t rank = tensor.shape.size();
      tensors_.push_back({address(tensor.first), numbers.first(rank), numbers.subspan(rank, rank),
                          packed_forms(tensor.first)});
      numbers = numbers.subspan(2 * rank);
    }
    counters().library_calls.fetch_add(1, std::memory_order_relaxed);
    call.op->run(std::span(tensors_).first(tensors_.size() - 1), tensors_.back());
  }

  void operator()(const CopyTensor& copy) {
    target_.copy(address(copy.to), address(copy.from), value(copy.elements) * element_bytes(copy.to));
  }

  void operator()(const Repeat& repeat) {
    std::int64_t& done = slots_[repeat.counter->slot];
    for (done = 0; holds(repeat.go); ++done) run(repeat.body);
  }

  void operator()(const Branch& branch) { run(holds(branch.test) ? branch.yes : branch.no); }

 private:
  void run(const std::vector<Step>& steps) {
    for (const Step& step : steps) std::visit(*this, step.action);
  }

  void run(const Launch& launch) {
    const std::int64_t tiles = value(launch.tiles);
    if (tiles == 0) return;
    arguments_.clear();
    for (const Place& place : launch.arguments) arguments_.push_back(address(place));
    numbers_.clear();
    for (const ir::Symbol& symbol : launch.sizes) numbers_.push_back(slots_[symbol->slot]);
    counters().launches.fetch_add(1, std::memory_order_relaxed);
    const KernelCall call{arguments_, numbers_, tiles, static_cast<double>(value(launch.tile_cost))};
    if (const auto failure = code_[launch.kernel]->run(call)) {
      const kernel::FailSite& site = launch.fail_sites[failure->site];
      throw Fault(site.op, site.origin, failure->details[0], failure->details[1], failure->details[2]);
    }
  }

  void find_or_pack(const Launch& launch) {
    const int packed = launch.arguments.back().memory;
    const auto pack = [&] {
      Buffer made = target_.allocate(bytes_of(plan_.buffers[packed].type));
      buffers_[packed] = {made.memory.get()};
      run(launch);
      return made;
    };
    std::string key = launch.packed_form;
    for (const ir::Symbol& symbol : launch.sizes) key += fmt::format(" {}", slots_[symbol->slot]);
    PackedForms* forms = packed_forms(launch.arguments.front());
    const Buffer& held = packed_[packed] =
        forms != nullptr ? forms->find_or_make(key, std::ref(pack)) : pack();
    buffers_[packed] = {held.memory.get()};
  }

  [[nodiscard]] bool holds(const Test& test) const {
    const auto* flag = std::get_if<Place>(&test);
    return flag != nullptr ? target_.is_true(address(*flag)) : value(std::get<ir::Size>(test)) > 0;
  }

  [[nodiscard]] std::int64_t value(const ir::Size& size) const { return size.evaluate(slots_); }

  [[nodiscard]] std::int64_t bytes_of(const ir::Type& type) const {
    ir::Size bytes = ir::byte_width(type.dtype);
    for (const ir::Size& extent : type.shape) bytes = bytes * value(extent);
    return bytes.constant();
  }

  [[nodiscard]] std::int64_t element_bytes(const Place& place) const {
    return ir::byte_width(plan_.buffers[place.memory].type.dtype);
  }

  [[nodiscard]] PackedForms* packed_forms(const Place& place) const {
    return place.memory < std::ssize(inputs_) ? inputs_[place.memory].packed : nullptr;
  }

  [[nodiscard]] Address address(const Place& place) const {
    const Address& start = buffers_[place.memory];
    return {start.buffer, start.offset + value(place.offset) * element_bytes(place)};
  }

  const Plan& plan_;
  const Code& code_;
  Target& target_;
  std::span<const Buffer> inputs_;
  std::vector<std::int64_t> slots_;
  std::vector<Address> buffers_;
  std::map<int, Buffer> packed_;        // By buffer. An input may decline to keep one.
  std::vector<Address> arguments_;      // Reused from step to step.
  std::vector<std::int64_t> numbers_;   // Likewise.
  std::vector<LibraryTensor> tensors_;  // Likewise.
};

class PlanExecutable final : public Executable {
 public:
  PlanExecutable(Plan plan, Code code, Target& target)
      : plan_(std::move(plan)), code_(std::move(code)), target_(target) {}

  [[nodiscard]] std::vector<Buffer> run(std::span<const Buffer> inputs,
                                        std::span<const std::int64_t> slots) const override {
    return Run(plan_, code_, target_, inputs, slots).run();
  }

 private:
  Plan plan_;
  Code code_;
  Target& target_;
};

}  // namespace

std::unique_ptr<Executable> make_executable(Plan plan, Code code, Target& target) {
  return std::make_unique<PlanExecutable>(std::move(plan), std::move(code), target);
}

}  // namespace weft::jit
