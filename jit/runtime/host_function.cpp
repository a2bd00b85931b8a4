#include "jit/runtime/host_function.h"

#include <algorithm>
#include <cstring>
#include <mutex>
#include <numeric>
#include <optional>
#include <random>
#include <unordered_map>

#include "ir/diagnostics.h"
#include "jit/runtime/cancel.h"

namespace weft::jit {
namespace {

// A handle is a number and no address, since a text may state any u64.
struct HostRegistry {
  static HostRegistry& shared() {
    static HostRegistry& registry = *new HostRegistry;  // Never freed, since an op may be a static.
    return registry;
  }

  std::mutex mutex;
  std::unordered_map<std::uint64_t, std::weak_ptr<const HostFunction>> functions;
  // The handles of another process, as in a dump, then name nothing here.
  std::uint64_t last = std::uint64_t{std::random_device()()} << 32 | 1U << 31;
};

struct RegisteredFunction {
  explicit RegisteredFunction(HostFunction own) : function(std::move(own)) {}
  ~RegisteredFunction() {
    HostRegistry& registry = HostRegistry::shared();
    const std::lock_guard lock(registry.mutex);
    registry.functions.erase(number);
  }
  RegisteredFunction(const RegisteredFunction&) = delete;
  RegisteredFunction& operator=(const RegisteredFunction&) = delete;

  std::uint64_t number = 0;
  HostFunction function;
};

std::int64_t count_of(std::span<const std::int64_t> shape) {
  return std::reduce(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
}

// The tensors of one call, cut into the items that vmap has added.
class HostItems {
 public:
  HostItems(std::span<const std::int64_t> items, HostTensors inputs, HostTensors outputs)
      : items_(items), inputs_(inputs.size()) {
    all_.append(inputs);
    all_.append(outputs);
    const auto fits = [](std::int64_t own, std::int64_t count) { return own == 1 || own == count; };
    for (const HostTensor& input : inputs) {
      if (!std::ranges::equal(input.shape.first(items.size()), items, fits))
        ir::fail<ShapeError>("an input of a host_call has another number of items than its mask");
    }
  }

  // Calls `code` on the item at `position`, or on a run of `count` along the last axis of items.
  void call(const HostFunction::Code& code, std::int64_t position, std::optional<std::int64_t> count) const {
    detail::SmallVector<HostTensor, 8> parts;
    std::vector<std::vector<std::int64_t>> shapes;
    for (const HostTensor& whole : all_) {
      std::span<const std::int64_t> shape = whole.shape.subspan(items_.size());
      std::byte* const first =
          whole.first + index_in(whole, position) * count_of(shape) * ir::byte_width(whole.dtype);
      if (count) {
        shapes.emplace_back(whole.shape.begin() + std::ssize(items_) - 1, whole.shape.end());
        shapes.back().front() = std::min(shapes.back().front(), *count);
        shape = shapes.back();
      }
      parts.push_back({whole.dtype, shape, first});
    }
    try {
      code(HostTensors(parts).first(inputs_), HostTensors(parts).subspan(inputs_));
    } catch (const std::bad_alloc&) {
      throw FunctionsBadAlloc{std::current_exception()};
    }
  }

 private:
  [[nodiscard]] std::int64_t index_in(const HostTensor& tensor, std::int64_t position) const {
    std::int64_t index = 0;
    std::int64_t stride = 1;
    for (std::size_t axis = items_.size(); axis-- > 0; position /= items_[axis]) {
      index += position % items_[axis] % tensor.shape[axis] * stride;
      stride *= tensor.shape[axis];
    }
    return index;
  }

  std::span<const std::int64_t> items_;
  std::size_t inputs_;
  detail::SmallVector<HostTensor, 8> all_;
};

}  // namespace

Buffer make_handle(HostFunction function) {
  const auto entry = std::make_shared<RegisteredFunction>(std::move(function));
  HostRegistry& registry = HostRegistry::shared();
  {
    const std::lock_guard lock(registry.mutex);
    entry->number = ++registry.last;
    registry.functions.emplace(entry->number, std::shared_ptr<const HostFunction>(entry, &entry->function));
  }
  return adopt({entry, reinterpret_cast<std::byte*>(&entry->number)}, sizeof entry->number);
}

std::shared_ptr<const HostFunction> find_host_function(const std::byte* handle) {
  std::uint64_t number = 0;
  std::memcpy(&number, handle, sizeof number);
  HostRegistry& registry = HostRegistry::shared();
  const std::lock_guard lock(registry.mutex);
  const auto found = registry.functions.find(number);
  return found == registry.functions.end() ? nullptr : found->second.lock();
}

void run_host_call(HostTensors operands, HostTensors results) {
  const std::shared_ptr<const HostFunction> function = find_host_function(operands[0].first);
  if (!function) ir::fail<ValueError>("a host_call was given a number that stands for no function");
  const HostTensor& busy = operands[1];
  const HostItems items(busy.shape, operands.subspan(2), results);
  for (const HostTensor& result : results)
    std::fill_n(result.first, count_of(result.shape) * ir::byte_width(result.dtype), std::byte{0});

  const ir::CallSite::Pause users_code;
  const bool takes_runs = function->on_items && !busy.shape.empty();
  const std::int64_t count = count_of(busy.shape);
  for (std::int64_t position = 0, end = 0; position < count; position = end) {
    throw_if_cancelled();
    end = position + 1;
    if (busy.first[position] == std::byte{0}) continue;
    while (takes_runs && end % busy.shape.back() != 0 && busy.first[end] != std::byte{0}) ++end;
    takes_runs ? items.call(function->on_items, position, end - position)
               : items.call(function->on_item, position, std::nullopt);
  }
}

}  // namespace weft::jit
