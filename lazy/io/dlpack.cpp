#include <weft/dlpack.h>
#include <weft/from_host.h>

#include <algorithm>
#include <array>
#include <utility>

#include "lazy/io/dlpack_abi.h"
#include "lazy/record.h"

namespace weft {
namespace lazy::dlpack {
namespace {

Element element_of(DType dtype) {
  return {static_cast<std::uint8_t>(ir::info(dtype).dlpack), static_cast<std::uint8_t>(ir::info(dtype).bits)};
}

DType dtype_of(Element element) {
  for (const ir::DTypeInfo& row : ir::dtype_table) {
    if (element_of(row.dtype) == element) return row.dtype;
  }
  ir::fail<TypeError>("weft has no type for DLPack's code {} with {} bits in {} lanes", element.code,
                      element.bits, element.lanes);
}

template <class Managed>
std::shared_ptr<const Managed> take_over(void* source) {
  if (source == nullptr) ir::fail<ValueError>("the pointer is null");
  return {static_cast<Managed*>(source), [](Managed* managed) {
            if (managed->deleter != nullptr) managed->deleter(managed);
          }};
}

Tensor borrow_view(const View& view, std::shared_ptr<const void> owner, SourceLine line) {
  if (view.place != Place::host && view.place != Place::cuda_pinned && view.place != Place::rocm_pinned)
    ir::fail<DeviceError>("DLPack's device type {} is not host memory", static_cast<int>(view.place));
  if (view.rank > max_rank) ir::fail<LimitError>("rank {} is above the limit of {}", view.rank, max_rank);
  if (view.rank < 0 || (view.rank > 0 && view.shape == nullptr))
    ir::fail<ValueError>("a tensor of rank {} comes without a shape", view.rank);

  const auto list = [&](const std::int64_t* first) { return std::vector(first, first + view.rank); };
  const std::vector<std::int64_t> strides =
      view.strides != nullptr ? list(view.strides) : std::vector<std::int64_t>();
  const void* first = view.data != nullptr ? static_cast<std::byte*>(view.data) + view.byte_offset : nullptr;
  return detail::borrow_from(first, dtype_of(view.element), Shape(list(view.shape)),
                             strides.empty() ? nullptr : &strides, std::move(owner), line);
}

// All that one exported tensor points to. Its share in the memory also keeps any result from being written
// there.
template <class Managed>
struct Export {
  Export(jit::Buffer buffer, const ir::Type& type) : elements(std::move(buffer)) {
    ir::Size stride = 1;
    for (int axis = type.rank(); axis-- > 0;) {
      shape[axis] = type.shape[axis].value();
      strides[axis] = stride.constant();
      stride = stride * shape[axis];
    }
    managed.view = {elements.memory.get(), Place::host,    0, type.rank(), element_of(type.dtype),
                    shape.data(),          strides.data(), 0};
    managed.context = this;
    managed.deleter = [](Managed* self) { delete static_cast<Export*>(self->context); };
  }

  // The deleter frees it.
  static Managed* of(const Tensor& tensor) {
    jit::Buffer buffer = host_buffer(tensor);
    return of(std::move(buffer), type_of(tensor));
  }
  static Managed* of(jit::Buffer buffer, const ir::Type& type) {
    return &(new Export(std::move(buffer), type))->managed;
  }

  jit::Buffer elements;
  std::array<std::int64_t, max_rank> shape{};
  std::array<std::int64_t, max_rank> strides{};
  Managed managed{};
};

}  // namespace
}  // namespace lazy::dlpack

Tensor from_dlpack(DLManagedTensorVersioned* source, SourceLine line) {
  using lazy::dlpack::Versioned;
  const ir::CallSite site("from_dlpack", line);
  const auto owner = lazy::dlpack::take_over<Versioned>(source);
  if (owner->major_version != Versioned::known_major)
    ir::fail<ValueError>("this is DLPack {}, but weft reads version {}", owner->major_version,
                         Versioned::known_major);
  return lazy::dlpack::borrow_view(owner->view, owner, line);
}

Tensor from_dlpack(DLManagedTensor* source, SourceLine line) {
  const ir::CallSite site("from_dlpack", line);
  const auto owner = lazy::dlpack::take_over<lazy::dlpack::Unversioned>(source);
  return lazy::dlpack::borrow_view(owner->view, owner, line);
}

DLManagedTensorVersioned* to_dlpack(TensorRef x) {
  const ir::CallSite site("to_dlpack", x.line);
  return reinterpret_cast<DLManagedTensorVersioned*>(lazy::dlpack::Export<lazy::dlpack::Versioned>::of(x));
}

DLManagedTensor* to_dlpack_unversioned(TensorRef x) {
  const ir::CallSite site("to_dlpack_unversioned", x.line);
  return reinterpret_cast<DLManagedTensor*>(lazy::dlpack::Export<lazy::dlpack::Unversioned>::of(x));
}

DLManagedTensor* release_to_dlpack(Tensor x, SourceLine line) {
  const ir::CallSite site("release_to_dlpack", line);
  jit::Buffer elements = lazy::host_buffer(x);
  const ir::Type type = lazy::type_of(x);
  x = {};
  if (elements.owner != jit::Buffer::Owner::weft || elements.memory.use_count() > 1) {
    const jit::Buffer shared = std::exchange(elements, jit::allocate_host(elements.bytes));
    std::copy_n(shared.memory.get(), shared.bytes, elements.memory.get());
  }
  return reinterpret_cast<DLManagedTensor*>(
      lazy::dlpack::Export<lazy::dlpack::Unversioned>::of(std::move(elements), type));
}

}  // namespace weft
