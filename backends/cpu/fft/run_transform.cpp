#include "backends/cpu/fft/run_transform.h"

#include <algorithm>

#include "backends/cpu/fft/workspace.h"
#include "backends/cpu/thread_pool.h"
#include "jit/runtime/cancel.h"

namespace weft::cpu::fft {
namespace {

// Calls `each(first, count, work)` for the columns of a matrix, as many at a time as there are lanes.
template <class T, class F>
void for_column_groups(const LaneTransform<T>& transform, std::int64_t columns, int lanes, double cost,
                       const F& each) {
  parallel_for((columns + lanes - 1) / lanes, cost, [&](std::int64_t begin, std::int64_t end) {
    const Scratch work(Workspace<T>::bytes_for(transform.points() * lanes));
    for (std::int64_t first = begin * lanes; first < end * lanes; first += lanes) {
      jit::throw_if_cancelled();
      each(first, static_cast<int>(std::min<std::int64_t>(lanes, columns - first)),
           reinterpret_cast<T*>(work.get()));
    }
  });
}

}  // namespace

template <class T>
RunTransform<T>::RunTransform(const Kernels<T>& kernels, std::int64_t length)
    : kernels_(kernels),
      length_(length),
      matrix_(matrix_recipe(length, kernels.lanes)),
      down_(kernels, matrix_.rows),
      across_(kernels, matrix_.columns),
      lane_twiddles_(matrix_.rows * kernels.lanes),
      group_twiddles_((matrix_.columns + kernels.lanes - 1) / kernels.lanes * matrix_.rows) {
  const int lanes = kernels.lanes;
  const Roots<T> roots(padded());
  for (std::int64_t row = 0; row < matrix_.rows; ++row) {
    T* point = lane_twiddles_.data() + row * 2 * lanes;
    for (int lane = 0; lane < lanes; ++lane) {
      const std::complex<T> root = roots(row * lane % padded());
      point[lane] = root.real();
      point[lanes + lane] = root.imag();
    }
  }
  for (std::int64_t column = 0, filled = 0; column < matrix_.columns; column += lanes) {
    for (std::int64_t row = 0; row < matrix_.rows; ++row) group_twiddles_.set(filled++, roots(row * column));
  }
  if (padded() == length) return;
  chirp_ = chirp_table<T>(length);
  filter_ = Table<T>(padded());
  const T scale = 1 / static_cast<T>(padded());
  run_matrix(filter_.data(), chirp_filter(chirp_, length, padded()).data(), 1, {scale, scale});
}

template <class T>
std::int64_t RunTransform<T>::scratch_bytes() const {
  return Workspace<T>::bytes_for(std::max(down_.points(), across_.points()) * kernels_.lanes) +
         (padded() == length_ ? 0 : 2 * Workspace<T>::bytes_for(padded()));
}

template <class T>
void RunTransform<T>::run_matrix(T* to, const T* from, T sign, Factors<T> after) const {
  const int lanes = kernels_.lanes;
  const std::int64_t rows = matrix_.rows;
  const std::int64_t columns = matrix_.columns;
  const double sweep = cost() / (padded() == length_ ? 2 : 4);
  for_column_groups(down_, columns, lanes, sweep, [&](std::int64_t first, int count, T* work) {
    kernels_.load(work, down_.slots(), {from + 2 * first, 2 * columns, 2, 1, count}, rows, sign);
    down_.run(work);
    kernels_.twiddle(work, lane_twiddles_.data(), group_twiddles_.data() + first / lanes * 2 * rows, rows);
    kernels_.store({to + first * 2 * rows, 2, 2 * rows, 1, count}, work, rows, {});
  });
  for_column_groups(across_, rows, lanes, sweep, [&](std::int64_t first, int count, T* work) {
    kernels_.load(work, across_.slots(), {to + 2 * first, 2 * rows, 2, 1, count}, columns, 1);
    across_.run(work);
    kernels_.store({to + 2 * first, 2 * rows, 2, 1, count}, work, columns, after);
  });
}

template <class T>
void RunTransform<T>::multiply(T* to, const T* from, const Table<T>& table, std::int64_t count, T sign,
                               Factors<T> after) const {
  for_pieces(count, [&](std::int64_t begin, std::int64_t end) {
    kernels_.multiply_run(to + 2 * begin, from + 2 * begin, table.data() + 2 * begin, end - begin, {1, sign},
                          after);
  });
}

template <class T>
void RunTransform<T>::run(T* to, const T* from, T sign, Factors<T> after) const {
  if (padded() == length_) return run_matrix(to, from, sign, after);
  const Workspace<T> signal(padded());
  const Workspace<T> spectrum(padded());
  multiply(signal.data(), from, chirp_, length_, sign, {});
  std::fill(signal.data() + 2 * length_, signal.data() + 2 * padded(), T{0});
  run_matrix(spectrum.data(), signal.data(), 1, {});
  multiply(spectrum.data(), spectrum.data(), filter_, padded(), 1, {});
  run_matrix(signal.data(), spectrum.data(), -1, {1, -1});
  multiply(to, signal.data(), chirp_, length_, 1, after);
}

template class RunTransform<float>;
template class RunTransform<double>;

}  // namespace weft::cpu::fft
