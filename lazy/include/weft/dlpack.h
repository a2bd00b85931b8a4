#pragma once

#include <weft/tensor.h>

// DLPack's own header defines these. It is needed only to look inside them.
struct DLManagedTensor;
struct DLManagedTensorVersioned;

// Sharing host memory with NumPy, PyTorch, JAX and others through DLPack.
namespace weft {

/// Borrows the memory of a DLPack 1.x tensor, as borrow() does with strides and an owner. It takes `source`
/// over even if it throws, and calls the deleter once nothing needs the memory. Another major version is a
/// ValueError, a type that weft lacks a TypeError, and memory that the host cannot read a DeviceError.
Tensor from_dlpack(DLManagedTensorVersioned* source, SourceLine line = SourceLine::current());
/// The same for the form that DLPack had before 1.0.
Tensor from_dlpack(DLManagedTensor* source, SourceLine line = SourceLine::current());

/// Evaluates `x` and shares its elements, which are dense, row-major and flagged as read-only. Those of a GPU
/// are copied to the host. Whoever takes the result must call its deleter, on any thread.
[[nodiscard]] DLManagedTensorVersioned* to_dlpack(TensorRef x);
/// The same for a consumer that predates DLPack 1.0. That form has no flags, but must not be written either.
[[nodiscard]] DLManagedTensor* to_dlpack_unversioned(TensorRef x);
/// Evaluates `x` and gives its elements away, in that older form, to a consumer that may write them. They are
/// copied only if something else still has them, so pass the last copy of the tensor with std::move.
[[nodiscard]] DLManagedTensor* release_to_dlpack(Tensor x, SourceLine line = SourceLine::current());

}  // namespace weft
