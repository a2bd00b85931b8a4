#pragma once

#include <oneapi/dnnl/dnnl.h>

#include "jit/libraries/shared_library.h"
#include "library_files.h"

namespace weft::onednn {

/// weft's own oneDNN, and the OpenMP runtime that it was built with.
struct Api {
  jit::SharedLibrary library = jit::SharedLibrary::open_private("oneDNN", WEFT_ONEDNN_FILE);
  decltype(&dnnl_version) version = library.function<decltype(dnnl_version)>("dnnl_version");
  decltype(&dnnl_sgemm) sgemm = library.function<decltype(dnnl_sgemm)>("dnnl_sgemm");
  /// Null if it was built without OpenMP.
  int (*threads)() = reinterpret_cast<int (*)()>(library.find("omp_get_max_threads"));
  void (*set_threads)(int) = reinterpret_cast<void (*)(int)>(library.find("omp_set_num_threads"));
};

/// Throws DeviceError if the library is missing.
inline const Api& api() {
  static const Api& loaded = *new Api;  // Never freed, so that tensors work while statics are destroyed.
  return loaded;
}

}  // namespace weft::onednn
