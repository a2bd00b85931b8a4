#pragma once

#include <omp.h>

namespace weft::onednn {

/// While it lives, oneDNN runs inline on this thread: its OpenMP threads would spin against TBB's.
class SingleThreaded {
 public:
  SingleThreaded() { omp_set_num_threads(1); }
  ~SingleThreaded() { omp_set_num_threads(before_); }
  SingleThreaded(const SingleThreaded&) = delete;
  SingleThreaded& operator=(const SingleThreaded&) = delete;

 private:
  int before_ = omp_get_max_threads();
};

}  // namespace weft::onednn
