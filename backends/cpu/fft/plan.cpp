// A backward transform is the conjugate of the forward one of the conjugate. A real signal of even length is
// read as half as many complex numbers, whose transform is then untangled. One of odd length gets imaginary
// parts of 0. No two signals ever share a transform, so neither errors nor NaN pass between them.
#include "backends/cpu/fft/plan.h"

#include <algorithm>

#include "backends/cpu/fft/run_transform.h"
#include "backends/cpu/fft/workspace.h"
#include "jit/runtime/cancel.h"

namespace weft::cpu::fft {
namespace {

using RealSide = ir::FftLayout::RealSide;

// Below this length, a matrix is too small to fill the lanes.
constexpr std::int64_t shortest_run = 32;

// What both kinds of plan know of a length.
template <class T>
class Lengths : public Plan<T> {
 protected:
  explicit Lengths(const PlanKey<T>& key)
      : kernels_(*key.kernels), length_(key.length), is_paired_(key.is_real && key.length % 2 == 0) {
    if (is_paired_) untangling_ = untangling_table<T>(half());
  }

  [[nodiscard]] std::int64_t half() const { return length_ / 2; }
  [[nodiscard]] std::int64_t complex_length() const { return is_paired_ ? half() : length_; }
  // The numbers of type T in one signal of the operand or of the result.
  [[nodiscard]] std::int64_t numbers(const Batch<T>& batch, RealSide side) const {
    if (batch.real_side == RealSide::neither) return 2 * length_;
    return batch.real_side == side ? length_ : 2 * (half() + 1);
  }

  const Kernels<T>& kernels_;
  std::int64_t length_;
  bool is_paired_;
  Table<T> untangling_;
};

template <class T>
class LanePlan final : public Lengths<T> {
  using Base = Lengths<T>;
  using Base::kernels_, Base::length_, Base::is_paired_, Base::untangling_, Base::half;

 public:
  explicit LanePlan(const PlanKey<T>& key) : Base(key), transform_(kernels_, Base::complex_length()) {}

  void run(const Batch<T>& batch) const override {
    const int lanes = kernels_.lanes;
    const bool along_inner = batch.inner >= std::min<std::int64_t>(lanes, batch.outer);
    const std::int64_t abreast = along_inner ? batch.inner : batch.outer;
    const std::int64_t groups = (abreast + lanes - 1) / lanes;
    const std::int64_t tasks = groups * (along_inner ? batch.outer : batch.inner);
    const double cost = static_cast<double>(tasks) * (transform_.cost() + 24 * static_cast<double>(length_));
    const auto signals = [&]<class U>(U* first, RealSide side, std::int64_t set, std::int64_t start) {
      const bool is_real = batch.real_side == side;
      const std::int64_t parts = is_real ? 1 : 2;
      const std::int64_t slab = Base::numbers(batch, side) * batch.inner;
      const std::int64_t spacing = along_inner ? parts : slab;
      const std::int64_t step = parts * batch.inner;
      const bool pairs = is_real && is_paired_;
      return Signals<U>{first + set * (along_inner ? slab : parts) + start * spacing, pairs ? 2 * step : step,
                        spacing, pairs ? step : parts - 1,
                        static_cast<int>(std::min<std::int64_t>(lanes, abreast - start))};
    };
    parallel_for(tasks, cost, [&](std::int64_t begin, std::int64_t end) {
      const Scratch work(Workspace<T>::bytes_for((transform_.points() + half() + 1) * lanes));
      for (std::int64_t task = begin, set = begin / groups, group = begin % groups; task < end; ++task) {
        jit::throw_if_cancelled();
        transform(batch, signals(batch.to, RealSide::result, set, group * lanes),
                  signals(batch.from, RealSide::operand, set, group * lanes),
                  reinterpret_cast<T*>(work.get()));
        if (++group < groups) continue;
        group = 0;
        ++set;
      }
    });
  }

 private:
  [[nodiscard]] T* point(T* work, std::int64_t i) const { return work + i * 2 * kernels_.lanes; }

  void transform(const Batch<T>& batch, const Signals<T>& to, const Signals<const T>& from, T* work) const {
    if (batch.real_side == RealSide::result) return to_real(batch, to, from, work);
    const bool is_real = batch.real_side == RealSide::operand;
    kernels_.load(work, transform_.slots(), from, Base::complex_length(), is_real ? 1 : batch.sign);
    transform_.run(work);
    if (is_paired_) {
      std::copy(work, point(work, 1), point(work, half()));
      kernels_.untangle(work, transform_.in_order(), work, untangling_.data(), half());
    }
    if (is_real) drop_imaginary_ends(work);
    const T scale = is_paired_ ? batch.scale / 2 : batch.scale;
    kernels_.store(to, work, is_real ? half() + 1 : length_, {scale, scale * batch.sign});
  }

  void to_real(const Batch<T>& batch, const Signals<T>& to, const Signals<const T>& from, T* work) const {
    if (is_paired_) {
      T* spectrum = point(work, transform_.points());
      kernels_.load(spectrum, transform_.in_order(), from, half() + 1, batch.sign);
      drop_imaginary_ends(spectrum);
      kernels_.untangle(work, transform_.slots(), spectrum, untangling_.data(), half());
      transform_.run(work);
      return kernels_.store(to, work, half(), {batch.scale, -batch.scale});
    }
    // Each bin but the first stands for its conjugate too, which doubles its real part.
    std::fill(work, point(work, length_), T{0});
    kernels_.load(work, transform_.slots(), from, half() + 1, batch.sign);
    drop_imaginary_ends(work);
    for (int lane = 0; lane < kernels_.lanes; ++lane) work[lane] /= 2;
    transform_.run(work);
    kernels_.store(to, work, length_, {2 * batch.scale, 0});
  }

  // The bins that are their own conjugates.
  void drop_imaginary_ends(T* spectrum) const {
    std::fill_n(spectrum + kernels_.lanes, kernels_.lanes, T{0});
    if (is_paired_) std::fill_n(point(spectrum, half()) + kernels_.lanes, kernels_.lanes, T{0});
  }

  LaneTransform<T> transform_;
};

template <class T>
class RunPlan final : public Lengths<T> {
  using Base = Lengths<T>;
  using Base::kernels_, Base::length_, Base::is_paired_, Base::untangling_, Base::half;

 public:
  explicit RunPlan(const PlanKey<T>& key) : Base(key), transform_(kernels_, Base::complex_length()) {}

  void run(const Batch<T>& batch) const override {
    const std::int64_t signals = batch.outer * batch.inner;
    const double cost = static_cast<double>(signals) * transform_.cost();
    const auto run_some = [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t signal = begin; signal < end; ++signal)
        run_one(batch, signal / batch.inner, signal % batch.inner);
    };
    const int threads = threads_for(cost);
    if (threads == 1 || (signals / 4 < threads && threads_for(transform_.cost() / 2) > 1))
      return run_some(0, signals);
    parallel_for(signals, cost, [&](std::int64_t begin, std::int64_t end) {
      const Scratch scratch(transform_.scratch_bytes() + 4 * Workspace<T>::bytes_for(length_ + 1));
      const jit::Confinement alone(scratch.get());
      run_some(begin, end);
    });
  }

 private:
  // A signal that is not contiguous goes through a copy.
  void run_one(const Batch<T>& batch, std::int64_t outer, std::int64_t inner) const {
    const std::int64_t read = Base::numbers(batch, RealSide::operand);
    const std::int64_t written = Base::numbers(batch, RealSide::result);
    if (batch.inner == 1) return transform(batch, batch.to + outer * written, batch.from + outer * read);
    const auto place = [&](RealSide side, std::int64_t numbers, std::int64_t i) {
      const int shift = batch.real_side == side ? 0 : 1;
      return outer * numbers * batch.inner + (((i >> shift) * batch.inner + inner) << shift) + (i & shift);
    };
    const Workspace<T> from(length_ + 1);
    const Workspace<T> to(length_ + 1);
    for (std::int64_t i = 0; i < read; ++i) from.data()[i] = batch.from[place(RealSide::operand, read, i)];
    transform(batch, to.data(), from.data());
    for (std::int64_t i = 0; i < written; ++i) batch.to[place(RealSide::result, written, i)] = to.data()[i];
  }

  void transform(const Batch<T>& batch, T* to, const T* from) const {
    if (batch.real_side == RealSide::neither)
      return transform_.run(to, from, batch.sign, {batch.scale, batch.scale * batch.sign});
    if (batch.real_side == RealSide::operand)
      return is_paired_ ? from_pairs(batch, to, from) : from_odd(batch, to, from);
    is_paired_ ? to_pairs(batch, to, from) : to_odd(batch, to, from);
  }

  // All but the first and the last bin.
  void untangle(T* to, const T* from, Factors<T> before, Factors<T> after) const {
    for_pieces(half() / 2, [&](std::int64_t begin, std::int64_t end) {
      kernels_.untangle_run(to, from, untangling_.data(), half(), begin + 1, end + 1, before, after);
    });
  }

  void from_pairs(const Batch<T>& batch, T* to, const T* from) const {
    transform_.run(to, from, 1, {});
    untangle(to, to, {}, {batch.scale / 2, batch.scale / 2 * batch.sign});
    to[length_] = (to[0] - to[1]) * batch.scale;
    to[0] = (to[0] + to[1]) * batch.scale;
    to[1] = to[length_ + 1] = 0;
  }

  void to_pairs(const Batch<T>& batch, T* to, const T* from) const {
    const Workspace<T> pairs(half());
    untangle(pairs.data(), from, {1, batch.sign}, {});
    pairs.data()[0] = from[0] + from[length_];
    pairs.data()[1] = from[length_] - from[0];
    transform_.run(to, pairs.data(), 1, {batch.scale, -batch.scale});
  }

  void from_odd(const Batch<T>& batch, T* to, const T* from) const {
    const Workspace<T> signal(length_);
    const Workspace<T> spectrum(length_);
    for (std::int64_t i = 0; i < length_; ++i) {
      signal.data()[2 * i] = from[i];
      signal.data()[2 * i + 1] = 0;
    }
    transform_.run(spectrum.data(), signal.data(), 1, {batch.scale, batch.scale * batch.sign});
    std::copy_n(spectrum.data(), length_ + 1, to);
    to[1] = 0;
  }

  void to_odd(const Batch<T>& batch, T* to, const T* from) const {
    const Workspace<T> spectrum(length_);
    const Workspace<T> signal(length_);
    std::fill_n(std::copy_n(from, length_ + 1, spectrum.data()), length_ - 1, T{0});
    spectrum.data()[0] /= 2;
    spectrum.data()[1] = 0;
    transform_.run(signal.data(), spectrum.data(), batch.sign, {2 * batch.scale, 0});
    for (std::int64_t i = 0; i < length_; ++i) to[i] = signal.data()[2 * i];
  }

  RunTransform<T> transform_;
};

}  // namespace

bool suits_lanes(std::int64_t outer, std::int64_t length, std::int64_t inner, int lanes) {
  if (length < shortest_run) return true;
  if (inner > 1 && 2 * inner >= lanes) return length <= longest_in_lanes;
  return length <= longest_rows_in_lanes && 2 * outer > lanes;
}

template <class T>
std::shared_ptr<const Plan<T>> make_plan(const PlanKey<T>& key) {
  if (key.in_lanes) return std::make_shared<LanePlan<T>>(key);
  return std::make_shared<RunPlan<T>>(key);
}

template std::shared_ptr<const Plan<float>> make_plan(const PlanKey<float>& key);
template std::shared_ptr<const Plan<double>> make_plan(const PlanKey<double>& key);

// Four copies of the signal and two that are padded, and a work array that may serve a convolution too.
ir::Size most_scratch(const ir::Size& length, int lanes) {
  return 10 * length + std::int64_t{6} * lanes * (ir::min(length, longest_in_lanes) + 4);
}

}  // namespace weft::cpu::fft
