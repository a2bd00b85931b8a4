// Python that runs in the middle of a graph.
#include <weft/host_op.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "python/src/callback.h"
#include "python/src/define.h"

namespace weft::python {
namespace {

nb::list list_of_extents(std::span<const std::int64_t> shape) {
  nb::list extents;
  for (const std::int64_t extent : shape) extents.append(extent);
  return extents;
}

// Elements cross as copies, since Python could keep a view beyond the call.
void call_on_bytes(nb::handle callable, HostInputs inputs, HostOutputs outputs) {
  nb::list given;
  for (const auto& input : inputs)
    given.append(nb::make_tuple(nb::bytes(input.bytes().data(), input.bytes().size()),
                                list_of_extents(input.shape())));
  nb::list shapes;
  for (const auto& output : outputs) shapes.append(list_of_extents(output.shape()));

  const nb::object results = call_from_library(callable, nb::make_tuple(given, shapes));
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const nb::bytes elements(results[nb::int_(i)]);
    const std::span<std::byte> room = outputs[i].bytes();
    if (elements.size() != room.size())
      throw ValueError("host_call: output " + std::to_string(i) + " takes " + std::to_string(room.size()) +
                       " bytes, not " + std::to_string(elements.size()));
    std::copy_n(static_cast<const std::byte*>(elements.data()), room.size(), room.begin());
  }
}

}  // namespace

void bind_host_call(nb::module_& core) {
  core.def(
      "host_call",
      [](const std::string& name, const nb::callable& callable, const Tensors& inputs, const Tensors& like) {
        const SourceLine line = caller_line();
        const HostOp::Function run = [held = Held(callable)](HostInputs given, HostOutputs outputs) {
          in_python([&] { call_on_bytes(held.get(), given, outputs); });
        };
        return in_library([&] {
          TensorTypes types;
          for (const Tensor& output : like) types.push_back({output.dtype(), output.shape()});
          return HostOp(
                     name, [types](const TensorTypes&) { return types; }, run, {}, line)
              .apply(inputs, line);
        });
      },
      "name"_a, "function"_a, "inputs"_a, "like"_a,
      "Records a HostOp whose outputs have the types of `like`. On evaluation, `function` gets the bytes and "
      "the shape of each input, and the shape of each output. It returns the bytes of each output.");
}

}  // namespace weft::python
