#include "backends/cpu/fft/claim.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <list>
#include <mutex>

#include "backends/cpu/fft/plan.h"
#include "backends/elements_in.h"
#include "jit/runtime/cancel.h"

namespace weft::cpu::fft {
namespace {

// The plans that were used last. Their tables take a few numbers for each point at most.
template <class T>
class RecentPlans {
 public:
  static std::shared_ptr<const Plan<T>> find_or_make(const PlanKey<T>& key) {
    static RecentPlans& all =
        *new RecentPlans;  // Never freed, so that tensors work while statics are destroyed.
    if (auto known = all.find(key)) return known;
    return all.add(key, make_plan(key));  // Outside the lock, so that a long length holds up no other.
  }

 private:
  using Entry = std::pair<PlanKey<T>, std::shared_ptr<const Plan<T>>>;

  static constexpr std::size_t most_plans = 64;
  static constexpr std::int64_t most_points = 1 << 23;

  std::shared_ptr<const Plan<T>> find(const PlanKey<T>& key) {
    const std::lock_guard lock(mutex_);
    const auto found = std::ranges::find(entries_, key, &Entry::first);
    if (found == entries_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found);
    return found->second;
  }

  std::shared_ptr<const Plan<T>> add(const PlanKey<T>& key, std::shared_ptr<const Plan<T>> plan) {
    const std::lock_guard lock(mutex_);
    entries_.emplace_front(key, plan);
    points_ += key.length;
    while (entries_.size() > 1 && (entries_.size() > most_plans || points_ > most_points)) {
      points_ -= entries_.back().first.length;
      entries_.pop_back();
    }
    return plan;
  }

  std::mutex mutex_;
  std::list<Entry> entries_;  // The latest first.
  std::int64_t points_ = 0;
};

template <class T>
class Transform final : public jit::LibraryOp {
 public:
  Transform(const ir::FftLayout& layout, VectorUnit unit) : layout_(layout), kernels_(kernels_for<T>(unit)) {}

  [[nodiscard]] std::string name() const override { return "fft"; }

  // Makes now whatever plan a run with a constant length may need.
  void prepare() const {
    const jit::Uncancellable compiling;
    const std::int64_t length = layout_.length.constant();
    for (const std::int64_t inner : {1, kernels_.lanes})
      own_plan(suits_lanes(1, length, inner, kernels_.lanes));
  }

  // A complex tensor comes with a last axis for its two parts.
  void run(jit::LibraryTensors operands, jit::LibraryTensors results) const override {
    const jit::LibraryTensor& from = operands.front();
    const jit::LibraryTensor& to = results.front();
    const std::int64_t length = (layout_.real_side == RealSide::result ? to : from).shape[layout_.axis];
    const std::int64_t parts = layout_.real_side == RealSide::operand ? 1 : 2;
    const Batch<T> batch{numbers_of(from),
                         numbers_of(to),
                         elements_in(from.shape.first(layout_.axis)),
                         elements_in(from.shape.subspan(layout_.axis + 1)) / parts,
                         layout_.real_side,
                         layout_.backward ? T{-1} : T{1},
                         static_cast<T>(layout_.scale(length))};
    if (length == 0 || batch.outer == 0 || batch.inner == 0) {
      std::fill_n(batch.to, elements_in(to.shape), T{0});
      return;
    }
    const bool in_lanes = suits_lanes(batch.outer, length, batch.inner, kernels_.lanes);
    layout_.length.is_constant() ? own_plan(in_lanes).run(batch) : shared_plan(length, in_lanes)->run(batch);
  }

  [[nodiscard]] ir::Size scratch_bytes(std::span<const ir::Type> operands) const override {
    const ir::Size& extent = operands.front().shape[layout_.axis];
    return most_scratch(layout_.real_side == RealSide::result ? 2 * extent : extent, kernels_.lanes) * 2 *
           std::int64_t{sizeof(T)};
  }

 private:
  using RealSide = ir::FftLayout::RealSide;

  static T* numbers_of(const jit::LibraryTensor& tensor) {
    return reinterpret_cast<T*>(tensor.first.buffer + tensor.first.offset);
  }

  [[nodiscard]] std::shared_ptr<const Plan<T>> shared_plan(std::int64_t length, bool in_lanes) const {
    return RecentPlans<T>::find_or_make(
        {&kernels_, length, layout_.real_side != RealSide::neither, in_lanes});
  }

  // A constant length keeps its plan, so that later runs take no lock.
  const Plan<T>& own_plan(bool in_lanes) const {
    Kept& kept = kept_[in_lanes ? 1 : 0];
    if (const Plan<T>* known = kept.ready.load(std::memory_order_acquire)) return *known;
    auto plan = shared_plan(layout_.length.constant(), in_lanes);
    const std::lock_guard lock(kept.mutex);
    if (!kept.plan) kept.plan = std::move(plan);
    kept.ready.store(kept.plan.get(), std::memory_order_release);
    return *kept.plan;
  }

  struct Kept {
    std::atomic<const Plan<T>*> ready = nullptr;
    std::mutex mutex;
    std::shared_ptr<const Plan<T>> plan;
  };

  ir::FftLayout layout_;
  const Kernels<T>& kernels_;
  mutable std::array<Kept, 2> kept_;
};

template <class T>
ir::Values claim_as(const jit::Offer& offer, VectorUnit unit) {
  const ir::FftLayout layout = ir::FftLayout::of(offer.site.operation);
  ir::Shape others = offer.site.builder.type(offer.site.operands.front()).shape;
  others.erase(others.begin() + layout.axis);
  const bool fills_lanes = 2 * ir::nominal(ir::product(others)) > kernels_for<T>(unit).lanes;
  // In a loop, straight-line code keeps short signals in registers, with the loop's batch in the lanes.
  if (layout.length == 0 || (layout.is_short() && offer.around.in_loop && fills_lanes)) return {};

  auto transform = std::make_shared<const Transform<T>>(layout, unit);
  if (offer.real_time) transform->prepare();  // All sizes of a bound function are constant.
  // A loop that is one kernel may be cut into items, and each call would then have a single signal.
  const bool needs_its_batch = fills_lanes && ir::nominal(layout.length) <= longest_rows_in_lanes;
  return offer.call(std::move(transform),
                    {.allocates = !offer.real_time, .runs_in_kernels = !needs_its_batch}, offer.site.operands,
                    nullptr);
}

}  // namespace

ir::Values claim(const jit::Offer& offer, VectorUnit unit) {
  const bool is_single = ir::real_type(offer.site.builder.type(offer.site.operands.front()).dtype) == f32;
  return is_single ? claim_as<float>(offer, unit) : claim_as<double>(offer, unit);
}

}  // namespace weft::cpu::fft
