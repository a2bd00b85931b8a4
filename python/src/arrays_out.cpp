#include <weft/from_host.h>

#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include "python/src/arrays.h"

namespace weft::python {
namespace {

constexpr std::uint64_t dlpack_is_copied = 2;

template <class Managed>
constexpr const char* capsule_name =
    std::is_same_v<Managed, DLManagedTensor> ? "dltensor" : "dltensor_versioned";

// A consumer renames the capsule, and calls the deleter itself.
template <class Managed>
nb::object capsule_of(std::unique_ptr<Managed, CallDeleter> managed) {
  const auto delete_if_unused = [](PyObject* capsule) {
    if (PyCapsule_IsValid(capsule, capsule_name<Managed>) != 0)
      CallDeleter()(static_cast<Managed*>(PyCapsule_GetPointer(capsule, capsule_name<Managed>)));
  };
  PyObject* capsule = PyCapsule_New(managed.get(), capsule_name<Managed>, delete_if_unused);
  if (capsule == nullptr) throw nb::python_error();
  std::ignore = managed.release();
  return nb::steal(capsule);
}

Tensor private_copy(TensorRef x) {
  const Exported shared(to_dlpack_unversioned(x));
  const Shape shape(std::vector(shared->view.shape, shared->view.shape + shared->view.ndim));
  return detail::copy_from(shared->view.data, x->size().value(), x->dtype(), &shape, x.line);
}

}  // namespace

Exported export_writable(TensorRef x) { return Exported(to_dlpack_unversioned({private_copy(x), x.line})); }

nb::object to_numpy(Exported elements) {
  nb::dlpack::dltensor view = elements->view;
  const bool is_bf16 = view.dtype.code == static_cast<std::uint8_t>(nb::dlpack::dtype_code::Bfloat);
  if (is_bf16) view.dtype = nb::dtype<std::uint16_t>();
  const std::vector<std::size_t> shape(view.shape, view.shape + view.ndim);
  const nb::object owner = capsule_of(std::move(elements));
  const nb::object array =
      nb::ndarray<nb::numpy, nb::ro>(view.data, shape.size(), shape.data(), owner, nullptr, view.dtype)
          .cast();
  return is_bf16 ? array.attr("view")(nb::module_::import_("ml_dtypes").attr("bfloat16")) : array;
}

nb::object to_capsule(Exported elements) { return capsule_of(std::move(elements)); }

nb::object to_capsule(const Tensor& x, bool is_versioned, bool is_copy) {
  const SourceLine line = caller_line();
  const auto source = [&] { return is_copy ? private_copy({x, line}) : x; };
  if (!is_versioned)
    return capsule_of(in_library([&] { return Exported(to_dlpack_unversioned({source(), line})); }));
  auto managed = in_library(
      [&] { return std::unique_ptr<DLManagedTensorVersioned, CallDeleter>(to_dlpack({source(), line})); });
  if (is_copy) managed->flags = dlpack_is_copied;
  return capsule_of(std::move(managed));
}

}  // namespace weft::python
