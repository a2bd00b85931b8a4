#include <cstdint>
#include <tuple>
#include <utility>
#include <vector>

#include "python/src/arrays.h"

namespace weft::python {
namespace {

constexpr std::uint64_t dlpack_is_copied = 2;

// A consumer renames the capsule, and calls the deleter itself.
template <class Managed>
nb::object capsule_of(std::unique_ptr<Managed, CallDeleter> managed) {
  const auto delete_if_unused = [](PyObject* capsule) {
    if (auto* unused = contents_of<Managed>(capsule)) CallDeleter()(unused);
  };
  PyObject* capsule = PyCapsule_New(managed.get(), capsule_name<Managed>, delete_if_unused);
  if (capsule == nullptr) throw nb::python_error();
  std::ignore = managed.release();
  return nb::steal(capsule);
}

}  // namespace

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
  const auto source = [&] { return is_copy ? from_dlpack(release_to_dlpack(x, line), line) : x; };
  if (!is_versioned)
    return capsule_of(in_library([&] { return Exported(to_dlpack_unversioned({source(), line})); }));
  auto managed = in_library(
      [&] { return std::unique_ptr<DLManagedTensorVersioned, CallDeleter>(to_dlpack({source(), line})); });
  if (is_copy) managed->flags = dlpack_is_copied;
  return capsule_of(std::move(managed));
}

}  // namespace weft::python
