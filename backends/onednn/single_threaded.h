#pragma once

#include "backends/onednn/api.h"

namespace weft::onednn {

/// While it lives, oneDNN runs inline on this thread: its OpenMP threads would spin against TBB's.
class SingleThreaded {
 public:
  SingleThreaded() { set(1); }
  ~SingleThreaded() { set(before_); }
  SingleThreaded(const SingleThreaded&) = delete;
  SingleThreaded& operator=(const SingleThreaded&) = delete;

 private:
  static void set(int threads) {
    if (api().set_threads != nullptr) api().set_threads(threads);
  }

  int before_ = api().threads != nullptr ? api().threads() : 1;
};

}  // namespace weft::onednn
