#include "backends/cpu/fft/lane_transform.h"

#include <algorithm>
#include <numeric>

#include "backends/cpu/fft/lengths.h"

namespace weft::cpu::fft {

template <class T>
LaneTransform<T>::LaneTransform(const Kernels<T>& kernels, std::int64_t length)
    : kernels_(kernels), length_(length), in_order_(length + 1) {
  const LaneRecipe recipe = lane_recipe(length);
  padded_ = recipe.convolves ? padded_length(length) : length;
  cost_ = recipe.cost;
  std::iota(in_order_.begin(), in_order_.end(), 0);
  plan_stages();
  if (convolves()) plan_convolution();
}

template <class T>
void LaneTransform<T>::plan_stages() {
  const std::vector<int> radices = radices_of(padded_);
  const Roots<T> roots(padded_);
  twiddles_ = Table<T>(padded_ + std::ssize(radices));
  scrambled_ = {0};
  std::int64_t filled = 0;
  for (const int radix : radices) {
    const std::int64_t span = std::ssize(scrambled_);
    stages_.push_back({radix, span, twiddles_.data() + 2 * (filled + radix), twiddles_.data() + 2 * filled});
    for (int leg = 0; leg < radix; ++leg) twiddles_.set(filled++, roots(padded_ / radix * leg));
    const std::int64_t step = padded_ / (radix * span);
    std::vector<std::int32_t> joined;
    for (std::int64_t j = 0; j < span; ++j) {
      for (int leg = 0; leg < radix; ++leg) {
        joined.push_back(static_cast<std::int32_t>(leg * span + scrambled_[j]));
        if (j > 0 && leg > 0) twiddles_.set(filled++, roots(step * j * leg));
      }
    }
    scrambled_ = std::move(joined);
  }
  scrambled_.push_back(static_cast<std::int32_t>(padded_));
}

template <class T>
void LaneTransform<T>::plan_convolution() {
  for (std::int64_t i = 0; i < padded_; ++i) mirrored_.push_back(scrambled_[(padded_ - i) % padded_]);
  chirp_ = chirp_table<T>(length_);
  filter_ = chirp_filter(chirp_, length_, padded_);
  const Table<T> work(padded_ * kernels_.lanes);
  kernels_.load(work.data(), scrambled_.data(), {filter_.data(), 2, 0, 1, 1}, padded_, 1);
  run_stages(work.data());
  const T scale = 1 / static_cast<T>(padded_);
  kernels_.store({filter_.data(), 2, 0, 1, 1}, work.data(), padded_, {scale, scale});
}

template <class T>
void LaneTransform<T>::run_stages(T* work) const {
  for (const Stage<T>& stage : stages_) kernels_.join(work, padded_, stage);
}

template <class T>
void LaneTransform<T>::run(T* work) const {
  if (!convolves()) return run_stages(work);
  const std::int64_t numbers = padded_ * 2 * kernels_.lanes;
  T* other = work + numbers;
  std::fill_n(other, numbers, T{0});
  kernels_.multiply(other, scrambled_.data(), work, chirp_.data(), length_);
  run_stages(other);
  kernels_.multiply(work, mirrored_.data(), other, filter_.data(), padded_);
  run_stages(work);
  kernels_.multiply(work, in_order(), work, chirp_.data(), length_);
}

template class LaneTransform<float>;
template class LaneTransform<double>;

}  // namespace weft::cpu::fft
