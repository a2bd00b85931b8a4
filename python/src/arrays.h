#pragma once

#include <nanobind/ndarray.h>
#include <weft/dlpack.h>

#include <memory>

#include "python/src/calls.h"

/// DLPack's form before 1.0, which weft/dlpack.h only declares.
struct DLManagedTensor {
  nanobind::dlpack::dltensor view;
  void* context;
  void (*deleter)(DLManagedTensor*);
};

/// Its form since then.
struct DLManagedTensorVersioned {
  std::uint32_t major_version;
  std::uint32_t minor_version;
  void* context;
  void (*deleter)(DLManagedTensorVersioned*);
  std::uint64_t flags;
  nanobind::dlpack::dltensor view;
};

// Arrays of other libraries, in and out.
namespace weft::python {

/// Borrows the memory of a buffer, a DLPack capsule or an object with __dlpack__. A Tensor is itself.
Tensor borrow_array(nb::handle array, SourceLine line);
/// A copy of one of those, or of whatever numpy.asarray takes.
Tensor copy_array(nb::handle array, SourceLine line);

/// Calls the deleter of a DLPack tensor.
struct CallDeleter {
  template <class Managed>
  void operator()(Managed* managed) const {
    managed->deleter(managed);
  }
};
/// Elements that weft shares.
using Exported = std::unique_ptr<DLManagedTensor, CallDeleter>;

/// Without the GIL: the elements of `x` in memory that nobody else has, and that may be written.
Exported export_writable(TensorRef x);

/// A read-only numpy.ndarray of `elements`.
nb::object to_numpy(Exported elements);
/// The capsule that DLPack calls "dltensor".
nb::object to_capsule(Exported elements);
/// What __dlpack__ returns.
nb::object to_capsule(const Tensor& x, bool is_versioned, bool is_copy);

}  // namespace weft::python
