#pragma once

#include <nanobind/ndarray.h>
#include <weft/dlpack.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <type_traits>
#include <vector>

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

/// What DLPack calls the capsule of each form, until a consumer takes it.
template <class Managed>
inline constexpr const char* capsule_name =
    std::is_same_v<Managed, DLManagedTensor> ? "dltensor" : "dltensor_versioned";

/// What such a capsule holds, and otherwise null.
template <class Managed>
Managed* contents_of(PyObject* capsule) {
  if (PyCapsule_IsValid(capsule, capsule_name<Managed>) == 0) return nullptr;
  return static_cast<Managed*>(PyCapsule_GetPointer(capsule, capsule_name<Managed>));
}

/// The elements of a buffer, a DLPack capsule, an object with __dlpack__ or a Tensor.
class ForeignArray {
 public:
  /// Anything else is a TypeError.
  ForeignArray(nb::handle array, SourceLine line);
  ForeignArray(ForeignArray&&) = default;  ///< A copy's view would point into the original.

  /// Without the GIL: a tensor that borrows them.
  [[nodiscard]] Tensor borrow(SourceLine line) const;

 private:
  bool view_buffer(nb::handle array);
  bool view_capsule(nb::handle capsule);
  bool view_unusual_numpy(nb::handle given);
  bool view_any(nb::handle array);

  std::optional<Tensor> own_;
  Held owner_;  // The elements stay where they are while it lives.
  nb::dlpack::dltensor view_{};
  std::vector<std::int64_t> shape_and_strides_;  // Of a buffer, which counts them otherwise.
};

/// A tensor that borrows one of those.
Tensor borrow_array(nb::handle array, SourceLine line);
/// A copy of one of those, or of nested lists, whose numbers must fit the type `for_lists`.
Tensor copy_array(nb::handle array, std::optional<DType> for_lists, SourceLine line);

/// Calls the deleter of a DLPack tensor.
struct CallDeleter {
  template <class Managed>
  void operator()(Managed* managed) const {
    managed->deleter(managed);
  }
};
/// Elements that weft shares.
using Exported = std::unique_ptr<DLManagedTensor, CallDeleter>;

/// A read-only numpy.ndarray of `elements`.
nb::object to_numpy(Exported elements);
/// The capsule that DLPack calls "dltensor".
nb::object to_capsule(Exported elements);
/// What __dlpack__ returns.
nb::object to_capsule(const Tensor& x, bool is_versioned, bool is_copy);

}  // namespace weft::python
