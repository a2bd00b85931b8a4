// The warm path of a door that has already told calls apart by their dtypes and shapes.
#include <weft/from_host.h>
#include <weft/jit.h>
#include <weft/tree.h>
#include <weft/type_info.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "python/src/arrays.h"
#include "python/src/callback.h"
#include "python/src/define.h"

namespace weft::python {
namespace {

using MarkedAxes = std::vector<std::tuple<std::size_t, std::int64_t, std::string>>;  // Input, axis and name.

struct StagedFunction {
  Jitted<OnTensors> jitted;
  MarkedAxes marks;

  [[nodiscard]] Tensors marked(Tensors inputs) const {
    for (const auto& [input, axis, name] : marks) inputs.at(input) = dynamic(inputs.at(input), axis, name);
    return inputs;
  }
};

// A dense buffer, for as long as one call runs. That is far cheaper than a loan that may outlive the call.
class DenseBuffer {
 public:
  DenseBuffer() = default;
  ~DenseBuffer() { PyBuffer_Release(&view_); }
  DenseBuffer(const DenseBuffer&) = delete;
  DenseBuffer& operator=(const DenseBuffer&) = delete;

  // Whether `array` has one of that size.
  bool open(nb::handle array, std::int64_t bytes) {
    if (PyObject_CheckBuffer(array.ptr()) == 0) return false;
    if (PyObject_GetBuffer(array.ptr(), &view_, PyBUF_SIMPLE) == 0) return view_.len == bytes;
    PyErr_Clear();
    return false;
  }
  [[nodiscard]] const void* elements() const { return view_.buf; }

 private:
  Py_buffer view_{};
};

struct StagedInput {
  DType dtype;
  Shape shape;  // With its marks.
  std::int64_t bytes;
  bool has_marks;
};

StagedInput input_like(const Tensor& example) {
  const DType dtype = example.dtype();
  const int parts = isdtype(dtype, TypeKind::complex_floating) ? 2 : 1;
  const int bits = dtype == bool_                       ? 8
                   : isdtype(dtype, TypeKind::integral) ? iinfo(dtype).bits
                                                        : finfo(dtype).bits;
  const Shape shape = example.shape();
  return {dtype, shape, example.size().value() * parts * bits / 8,
          !std::ranges::all_of(shape, &Dim::is_static)};
}

struct StagedCall {
  StagedFunction function;
  std::vector<StagedInput> types;

  Tensors operator()(const nb::typed<nb::list, nb::any>& arrays) const {
    if (arrays.size() != types.size())
      throw ValueError("the call takes " + std::to_string(types.size()) + " arrays, not " +
                       std::to_string(arrays.size()));
    std::deque<DenseBuffer> buffers(types.size());  // One large block would make malloc merge its free ones.
    std::vector<std::pair<std::size_t, ForeignArray>> others;
    bool needs_marks = false;
    for (std::size_t i = 0; i < types.size(); ++i) {
      if (buffers[i].open(arrays[i], types[i].bytes)) continue;
      others.emplace_back(i, ForeignArray(arrays[i], {}));
      needs_marks = needs_marks || types[i].has_marks;
    }
    return in_library([&] {
      Tensors inputs;
      inputs.reserve(types.size());
      auto other = others.begin();
      for (std::size_t i = 0; i < types.size(); ++i) {
        const bool is_dense = other == others.end() || other->first != i;
        inputs.push_back(is_dense ? detail::borrow_from(buffers[i].elements(), types[i].dtype, types[i].shape,
                                                        nullptr, nullptr, {})
                                  : (other++)->second.borrow({}));
      }
      Tensors results = function.jitted(needs_marks ? function.marked(std::move(inputs)) : std::move(inputs));
      eval(results);
      return results;
    });
  }
};

}  // namespace

void bind_staged(nb::module_& core) {
  nb::class_<StagedCall>(core, "StagedCall", "A staged function, for inputs of fixed dtypes and shapes.")
      .def("run", &StagedCall::operator(), "arrays"_a,
           "The evaluated results. A dense buffer is taken to have the dtype and the shape of its example.");
  const nb::class_<StagedFunction> type(core, "StagedFunction", "What stage() gives.");
  method(
      type, "record",
      [](const StagedFunction& self, const Tensors& inputs) { return self.jitted(self.marked(inputs)); },
      "inputs"_a);
  method(
      type, "for_inputs",
      [](const StagedFunction& self, const Tensors& examples) {
        StagedCall call{self, {}};
        for (const Tensor& example : self.marked(examples)) call.types.push_back(input_like(example));
        return call;
      },
      "examples"_a);
  function(
      core, "stage",
      [](const OnTensors& body, const MarkedAxes& marks, SourceLine line) {
        return StagedFunction{Jitted(body, Captures::frozen, line), marks};
      },
      "function"_a, "dynamic_axes"_a);
}

}  // namespace weft::python
