#include "backends/gpu/launch.h"

#include <algorithm>
#include <cstring>

#include "ir/size/size.h"

namespace weft::gpu {
namespace {

// Groups loop over further tiles. With scratch there are just enough to fill a device, if they fit.
constexpr std::int64_t most_groups = 1 << 20;
constexpr std::int64_t most_groups_with_scratch = 1024;
constexpr std::int64_t most_scratch_bytes = 256 << 20;
constexpr std::int64_t table_alignment = 16;

class DeviceRecord final : public jit::FailureRecord {
 public:
  DeviceRecord(Driver& driver, Memory& memory) : memory_(memory), buffer_(memory.allocate(sizeof(Words))) {
    driver.clear({buffer()}, sizeof(Words));
  }

  [[nodiscard]] std::optional<jit::Failure> read() override {
    Words words;
    std::memcpy(&words, memory_.read({buffer()}, sizeof words).memory.get(), sizeof words);
    return words.is_taken != 0 ? std::optional(words.failure) : std::nullopt;
  }

  [[nodiscard]] std::byte* buffer() const { return buffer_.memory.get(); }

 private:
  // As the function `fail` in a kernel writes them.
  struct Words {
    std::int64_t is_taken = 0;
    jit::Failure failure;
  };

  Memory& memory_;
  jit::Buffer buffer_;
};

class Launcher final : public jit::CompiledKernel {
 public:
  Launcher(const jit::kernel::Kernel& kernel, KernelLayout layout, std::shared_ptr<const Module> module,
           std::size_t entry, Driver& driver, Memory& memory, jit::FailureRecord& idle_record)
      : layout_(std::move(layout)),
        scratch_bytes_(kernel.by_position(layout_.scratch_bytes)),
        module_(std::move(module)),
        entry_(entry),
        driver_(driver),
        memory_(memory),
        idle_record_(idle_record) {}

  [[nodiscard]] std::optional<jit::Failure> run(const jit::KernelCall& call) const override {
    detail::SmallVector<Parameter, 32> parameters;
    for (const int argument : layout_.pointers) parameters.emplace_back(call.arguments[argument].buffer);

    std::int64_t groups = std::min(call.tiles, most_groups);
    jit::Buffer scratch;
    if (layout_.has_scratch()) {
      const std::int64_t each = std::max<std::int64_t>(scratch_bytes(call.sizes), 1);
      groups =
          std::min(groups, std::clamp<std::int64_t>(most_scratch_bytes / each, 1, most_groups_with_scratch));
      scratch = memory_.allocate(groups * each);
      parameters.emplace_back(scratch.memory.get());
    }
    if (layout_.has_record)
      parameters.emplace_back(
          dynamic_cast<DeviceRecord&>(call.record != nullptr ? *call.record : idle_record_).buffer());

    Numbers numbers{call.tiles, call.first_site};
    for (const jit::Address& argument : call.arguments) numbers.push_back(argument.offset);
    numbers.append(call.sizes);
    jit::Buffer table;
    if (layout_.has_table) {
      table = make_table(call, numbers);
      parameters.emplace_back(table.memory.get());
    } else {
      for (const std::int64_t number : numbers) parameters.emplace_back(number);
    }
    memory_.with_room([&] { module_->launch(entry_, groups, layout_.threads, parameters); });
    return std::nullopt;
  }

  [[nodiscard]] std::int64_t scratch_bytes(std::span<const std::int64_t> sizes) const override {
    return scratch_bytes_.evaluate(sizes);
  }

 private:
  using Numbers = detail::SmallVector<std::int64_t, 32>;

  // OpenCL cannot keep a pointer in memory, so the inputs that are too many go into the table themselves.
  [[nodiscard]] jit::Buffer make_table(const jit::KernelCall& call, Numbers& numbers) const {
    const auto offset_of = [&](int argument) -> std::int64_t& {
      return numbers[KernelLayout::first_offset_number + argument];
    };
    const jit::Buffer header = jit::allocate_host(std::ssize(numbers) * std::int64_t{sizeof(std::int64_t)});
    std::int64_t end = header.bytes;
    for (const int argument : layout_.in_table) {
      offset_of(argument) = (end + table_alignment - 1) / table_alignment * table_alignment;
      end = offset_of(argument) + call.bytes_from(argument);
    }
    jit::Buffer table = memory_.allocate(end);
    std::memcpy(header.memory.get(), numbers.begin(), header.bytes);
    memory_.write({table.memory.get()}, header);
    for (const int argument : layout_.in_table) {
      if (const std::int64_t bytes = call.bytes_from(argument); bytes > 0)
        driver_.copy({table.memory.get(), offset_of(argument)}, call.arguments[argument], bytes);
    }
    return table;
  }

  KernelLayout layout_;
  ir::Size scratch_bytes_;  // For one group.
  std::shared_ptr<const Module> module_;
  std::size_t entry_;
  Driver& driver_;
  Memory& memory_;
  jit::FailureRecord& idle_record_;
};

}  // namespace

std::unique_ptr<jit::FailureRecord> make_record(Driver& driver, Memory& memory) {
  return std::make_unique<DeviceRecord>(driver, memory);
}

std::shared_ptr<const jit::CompiledKernel> make_launcher(const jit::kernel::Kernel& kernel,
                                                         KernelLayout layout,
                                                         std::shared_ptr<const Module> module,
                                                         std::size_t entry, Driver& driver, Memory& memory,
                                                         jit::FailureRecord& idle_record) {
  return std::make_shared<const Launcher>(kernel, std::move(layout), std::move(module), entry, driver, memory,
                                          idle_record);
}

}  // namespace weft::gpu
