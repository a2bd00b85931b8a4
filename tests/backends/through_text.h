#pragma once

#include <doctest/doctest.h>
#include <fmt/core.h>
#include <weft/program.h>
#include <weft/tree.h>

#include "tests/backends/host_flip.h"
#include "tests/support/harness.h"

namespace weft::testing {

/// `tensors` under names that sort in their order.
inline weft::Program::Named numbered(const Tensors& tensors) {
  weft::Program::Named named;
  for (const Tensor& tensor : tensors) named.emplace(fmt::format("t{:03}", named.size()), tensor);
  return named;
}

/// The tensors of `named`, in order.
inline Tensors unnumbered(const weft::Program::Named& named) {
  Tensors tensors;
  for (const auto& [name, tensor] : named) tensors.push_back(tensor);
  return tensors;
}

/// `function` as it is read back from the text of its trace on `examples`, which must print the same again.
inline Function through_text(const Function& function, const Tensors& examples) {
  const auto on_names = [&](const weft::Program::Named& inputs) {
    return numbered(function(unnumbered(inputs)));
  };
  const std::string text = weft::Program::trace(on_names, numbered(examples)).text();
  const weft::Program again = weft::Program::parse(text, {host_flip()});
  CHECK(again.text() == text);
  return [again](const Tensors& inputs) { return unnumbered(again(numbered(inputs))); };
}

/// Checks that two lists of tensors have the same types and the same bits.
inline void check_identical(const Tensors& got, const Tensors& want) {
  REQUIRE(got.size() == want.size());
  eval(got);
  eval(want);
  for (std::size_t i = 0; i < got.size(); ++i) {
    const std::string problem =
        difference(HostTensor::read(got[i]), HostTensor::read(want[i]), std::equal_to<>());
    CHECK_MESSAGE(problem.empty(), "output ", i, ": ", problem);
  }
}

}  // namespace weft::testing
