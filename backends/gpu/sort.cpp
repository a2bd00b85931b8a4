// A merge sort in which each element finds its own place, so that no thread waits for another. Elements
// become unsigned keys that order as they should, and ties go to the earlier position.
#include "backends/gpu/sort.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "backends/elements_in.h"
#include "backends/gpu/modules.h"
#include "backends/sort_key.h"

namespace weft::gpu {
namespace {

constexpr int sort_threads = 64;
constexpr std::int64_t first_run = 32;
constexpr std::int64_t most_sort_groups = 1 << 20;

// A buffer of `total` pairs holds the rows one after another, as all the keys and then all the positions.
constexpr std::string_view sort_source = R"(
#define FOR_EACH(e, total) for (i64 e = group_number() * THREADS + lane_number(); e < total; e += group_count() * THREADS)

// As SortKey does on the host.
FUNCTION u64 key_of(GLOBAL const u8* x, i64 at, i64 width, u64 sign, u64 infinity) {
  const u64 bits = width == 1 ? x[at] : width == 2 ? ((GLOBAL const u16*)x)[at] :
                   width == 4 ? ((GLOBAL const u32*)x)[at] : ((GLOBAL const u64*)x)[at];
  if (infinity == 0) return bits ^ sign;
  const u64 magnitude = bits & ~sign;
  return magnitude > infinity ? ~(u64)0 : (bits & sign) != 0 ? sign - magnitude : sign + magnitude;
}

KERNEL(THREADS) sort_runs(GLOBAL u64* to, GLOBAL const u8* buffer, i64 offset, i64 total, i64 length, i64 stride,
                          i64 width, i64 sign, i64 infinity, i64 inversion) {
  FOR_EACH(e, total) {
    const i64 row = e / length, own = e % length, begin = own / FIRST_RUN * FIRST_RUN;
    const i64 first = row / stride * length * stride + row % stride;
    const u64 key = key_of(buffer + offset, first + own * stride, width, sign, infinity) ^ inversion;
    i64 place = row * length + begin;
    for (i64 i = begin; i < begin + FIRST_RUN && i < length; ++i) {
      const u64 other = key_of(buffer + offset, first + i * stride, width, sign, infinity) ^ inversion;
      place += other < key || (other == key && i < own) ? 1 : 0;
    }
    to[place] = key;
    to[total + place] = own;
  }
}

KERNEL(THREADS) merge_runs(GLOBAL u64* to, GLOBAL const u64* from, i64 total, i64 length, i64 run) {
  FOR_EACH(e, total) {
    const i64 own = e % length, row = e - own, begin = own & -run, other = begin ^ run;
    const u64 key = from[e];
    i64 low = other, high = other + run < length ? other + run : length;
    while (low < high) {
      const i64 middle = (low + high) >> 1;
      const u64 met = from[row + middle];
      if (met < key || (met == key && other < begin)) low = middle + 1; else high = middle;
    }
    const i64 place = row + (begin & ~run) + (own - begin) + (low - other);
    to[place] = key;
    to[total + place] = from[total + e];
  }
}

KERNEL(THREADS) take_first(GLOBAL u8* buffer, i64 offset, GLOBAL const u64* from, i64 total, i64 length, i64 stride,
                           i64 count) {
  FOR_EACH(e, total / length * count) {
    const i64 row = e / (count * stride) * stride + e % stride;
    ((GLOBAL u64*)(buffer + offset))[e] = from[total + row * length + e / stride % count];
  }
}
)";

enum SortEntry : std::uint8_t { sort_runs, merge_runs, take_first };

}  // namespace

class Sorter::Argsort final : public jit::LibraryOp {
 public:
  Argsort(Sorter& sorter, int axis, const SortKey& key) : sorter_(sorter), axis_(axis), key_(key) {}

  [[nodiscard]] std::string name() const override { return "argsort"; }

  void run(jit::LibraryTensors operands, jit::LibraryTensors results) const override {
    const jit::LibraryTensor& result = results.front();
    const jit::LibraryTensor& x = operands.front();
    if (elements_in(result.shape) == 0) return;
    const std::int64_t total = elements_in(x.shape);
    const std::int64_t length = x.shape[axis_];
    const std::int64_t stride = elements_in(x.shape.subspan(axis_ + 1));
    const Module& kernels = sorter_.kernels();
    const auto launch = [&](SortEntry entry, std::initializer_list<Parameter> parameters) {
      kernels.launch(entry, std::min((total + sort_threads - 1) / sort_threads, most_sort_groups),
                     sort_threads, parameters);
    };

    const std::int64_t bytes = 2 * total * std::int64_t{sizeof(std::uint64_t)};
    jit::Buffer sorted = sorter_.memory_.allocate(bytes);
    jit::Buffer merged = sorter_.memory_.allocate(length > first_run ? bytes : 0);
    launch(sort_runs, {sorted.memory.get(), x.first.buffer, x.first.offset, total, length, stride, key_.width,
                       static_cast<std::int64_t>(key_.sign), static_cast<std::int64_t>(key_.infinity),
                       static_cast<std::int64_t>(key_.inversion)});
    for (std::int64_t run = first_run; run < length; run *= 2) {
      launch(merge_runs, {merged.memory.get(), sorted.memory.get(), total, length, run});
      std::swap(sorted, merged);
    }
    launch(take_first, {result.first.buffer, result.first.offset, sorted.memory.get(), total, length, stride,
                        result.shape[axis_]});
  }

 private:
  Sorter& sorter_;
  int axis_;
  SortKey key_;
};

std::shared_ptr<const jit::LibraryOp> Sorter::argsort(const ir::Operation& operation, DType dtype) {
  return std::make_shared<const Argsort>(*this, operation.axis(), SortKey(dtype, operation.descending()));
}

ir::Value sort_by_counting(const ir::Site& site) {
  using ir::Op;
  ir::Builder& builder = site.builder;
  const ir::Type type = builder.type(site.operands.front());
  const std::int64_t axis = site.operation.axis();
  const ir::Value x = builder.cast(site.operands.front(), ir::is_half(type.dtype) ? f32 : type.dtype);
  // The axis becomes two, and a value varies along the first of them or the second.
  const auto spread = [&](ir::Value value, std::int64_t along) {
    return builder.unsqueeze(value, std::array{2 * axis + 1 - along});
  };
  const auto positions = [&](const ir::Size& count, std::int64_t along) {
    ir::Shape shape(type.rank() + 1 - along, 1);
    shape.front() = count;
    return builder.reshape(builder.apply({.op = Op::iota, .dtype = i32, .sizes = {count}}, {}),
                           std::move(shape));
  };
  const auto precedes = [&](ir::Value a, ir::Value b) {
    if (site.operation.descending()) std::swap(a, b);
    const ir::Value only_b_is_nan =
        builder.apply(Op::bit_and, {builder.apply(Op::equal, {a, a}), builder.apply(Op::not_equal, {b, b})});
    return builder.apply(Op::bit_or, {builder.apply(Op::less, {a, b}), only_b_is_nan});
  };
  const auto total = [&](ir::Value terms) { return builder.reduce(Op::reduce_sum, terms, {axis + 1}); };

  const ir::Value own = spread(x, axis);
  const ir::Value other = spread(x, axis + 1);
  const ir::Value others = positions(type.shape[axis], axis + 1);
  const ir::Value wins_ties = builder.apply(Op::less, {others, positions(type.shape[axis], axis)});
  const ir::Value is_ahead = builder.apply(
      Op::where, {wins_ties, builder.apply(Op::bit_not, {precedes(own, other)}), precedes(other, own)});
  const ir::Value places = spread(total(builder.cast(is_ahead, i32)), axis + 1);
  const ir::Value lands = builder.apply(Op::equal, {places, positions(site.operation.length(), axis)});
  return builder.cast(total(builder.apply(Op::where, {lands, others, builder.constant(0, i32)})), i64);
}

const Module& Sorter::kernels() {
  const std::lock_guard lock(building_);
  if (!kernels_) {
    kernels_ = find_or_build(
        driver_,
        fmt::format("#define THREADS {}\n#define FIRST_RUN {}\n{}", sort_threads, first_run, sort_source),
        std::array<std::string, 3>{"sort_runs", "merge_runs", "take_first"});
  }
  return *kernels_;
}

}  // namespace weft::gpu
