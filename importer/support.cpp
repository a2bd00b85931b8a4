#include "importer/support.h"

#include <fmt/format.h>

#include "importer/loop_body.h"
#include "importer/ops/table.h"
#include "ir/text/names.h"

namespace weft::importer {
namespace {

using Names = std::set<std::string>;

// A file's own word, with anything unprintable escaped.
std::string printable(const std::string& word) {
  const std::string quoted = ir::quote(word);
  return quoted.substr(1, quoted.size() - 2);
}

// The length of such an output is known only by running.
bool stacks_and_ends_early(const Node& loop, const Graph& body) {
  const bool has_condition = loop.inputs.size() > 1 && !loop.inputs[1].empty();
  return stacks_outputs(body) && has_condition && may_end_early(body);
}

struct Survey {
  Names ops{};
  Names types{};

  void visit(const Graph& graph) {
    for (const Node& node : graph.nodes) {
      if (node.function) {
        visit(*node.function);
      } else {
        visit(node);
      }
    }
  }

  void visit(const Node& node) {
    const Row* row = find_row(node.op);
    if (row == nullptr) {
      ops.insert(printable(node.op));
    } else if (node.opset < row->oldest_opset || node.opset > newest_opset) {
      ops.insert(fmt::format("{} of opset {}", node.op, node.opset));
    }
    for (const auto& [name, value] : node.attributes) {
      if (row != nullptr && !row->knows(name))
        ops.insert(fmt::format("{} with {}", node.op, printable(name)));
      if (const auto* subgraph = std::get_if<std::shared_ptr<const Graph>>(&value)) {
        visit(**subgraph);
        if (node.op == "Loop" && stacks_and_ends_early(node, **subgraph))
          ops.insert("Loop that stacks outputs and may end early");
      }
      const auto* codes = std::get_if<Integers>(&value);
      if (codes == nullptr || (name != "to" && !name.ends_with("dtype"))) continue;
      for (const std::int64_t code : *codes) {
        if (code != 0 && !dtype_of_code(code)) types.insert(name_of_code(code));
      }
    }
  }
};

std::string phrase(std::string_view noun, const Names& names) {
  return fmt::format("the {}{} {}", noun, names.size() > 1 ? "s" : "", fmt::join(names, ", "));
}

}  // namespace

std::string list_unsupported(const Model& model) {
  Survey survey{.types = model.foreign_types};
  survey.visit(model.graph);
  Texts phrases;
  if (!survey.ops.empty()) phrases.push_back(phrase("op", survey.ops));
  if (!survey.types.empty()) phrases.push_back(phrase("type", survey.types));
  return fmt::format("{}", fmt::join(phrases, "; "));
}

}  // namespace weft::importer
