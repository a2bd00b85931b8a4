#include <doctest/doctest.h>

#include <fstream>
#include <sstream>

#include "importer/ops/table.h"
#include "importer/read/model_reader.h"

namespace weft::importer {
namespace {

TEST_CASE("the stored model has a case for every row, and the manual names each") {
  // These have subgraphs, and tests of their own; or the newest opset lacks them.
  std::set<std::string, std::less<>> tested{"ConcatFromSequence", "If", "Loop", "Scan", "Scatter"};
  for (const Node& node : read_model(WEFT_TEST_DATA "/onnx/ops.onnx").graph.nodes) tested.insert(node.op);
  std::ostringstream manual;
  manual << std::ifstream(WEFT_TEST_DATA "/../../docs/onnx.md").rdbuf();
  for (const auto& entry : all_rows()) {
    const std::string op(entry.first);
    CHECK_MESSAGE(tested.contains(op), op);
    const auto lists = [&](const char* after) {
      return manual.view().find(' ' + op + after) != std::string::npos;
    };
    CHECK_MESSAGE((lists(",") || lists(" |")), op);
  }
}

}  // namespace
}  // namespace weft::importer
