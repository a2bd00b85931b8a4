#pragma once

#include <doctest/doctest.h>

#include <string>

#include "ir/text/module.h"
#include "ir/verify.h"

namespace weft::testing {

/// Checks that `pass` turns the program `before` into `after`, and adds no guard. Both leave out the line
/// with the version, and `after` is as the printer writes it. Each symbol has the current value 0.
template <class Pass>
void check_pass(const Pass& pass, const std::string& before, const std::string& after) {
  const std::string version = "weft " + std::to_string(ir::format_version);
  ir::Module module = ir::parse_module(version + before);
  ir::Guards guards;
  module.graph = pass(module.graph, guards);
  ir::verify(module.graph);
  CHECK(guards.conditions().empty());
  CHECK(to_string(module) == version + after + "\n");
}

}  // namespace weft::testing
