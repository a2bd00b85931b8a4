#include "importer/translate.h"

#include <unordered_map>

#include "importer/ops/table.h"

namespace weft::importer {
namespace {

// One recording of a graph.
class Scope {
 public:
  // The arguments that a function's call leaves out stay empty.
  Scope(const Graph& graph, const Tensors& arguments, const Scope* outer) : graph_(graph), outer_(outer) {
    for (std::size_t i = 0; i < graph.inputs.size(); ++i)
      values_[graph.inputs[i]] = i < arguments.size() ? arguments[i] : Tensor();
    for (const auto& [name, data] : graph.constants) values_[name] = to_tensor(data);
  }

  // Each node counts as `lines_per_node` lines after `line`.
  Tensors record(SourceLine line, int lines_per_node = 0) && {
    for (const Node& node : graph_.nodes) {
      line.line += lines_per_node;
      const Tensors results = apply(node, line);
      for (std::size_t i = 0; i < node.outputs.size(); ++i) {
        if (!node.outputs[i].empty()) values_[node.outputs[i]] = results[i];
      }
    }
    return find_all(graph_.outputs);
  }

 private:
  [[nodiscard]] Tensors apply(const Node& node, SourceLine line) const {
    if (node.function) return Scope(*node.function, find_all(node.inputs), nullptr).record(line);
    const Row& row = *find_row(node.op);
    const ir::CallSite::Pause enclosing;
    const ir::CallSite site(row.name, line);
    const Call::Subgraphs subgraphs = [&](const Graph& graph, const Tensors& arguments) {
      return Scope(graph, arguments, this).record(line);
    };
    Tensors results = row.record(Call(node, find_all(node.inputs), subgraphs));
    if (results.size() < node.outputs.size())
      malformed("it names {} outputs, but has {}", node.outputs.size(), results.size());
    return results;
  }

  [[nodiscard]] Tensor find(const std::string& name) const {
    if (const auto found = values_.find(name); found != values_.end()) return found->second;
    ir::ensure(outer_ != nullptr, "a value is not defined");
    return outer_->find(name);
  }

  [[nodiscard]] Tensors find_all(const Texts& names) const {
    Tensors tensors;
    for (const std::string& name : names) tensors.push_back(name.empty() ? Tensor() : find(name));
    return tensors;
  }

  const Graph& graph_;
  const Scope* outer_;
  std::unordered_map<std::string_view, Tensor> values_;
};

}  // namespace

Program::Named translate(const Model& model, const Program::Named& inputs) {
  Tensors arguments;
  for (const std::string& name : model.graph.inputs) arguments.push_back(inputs.at(name));
  const Tensors results = Scope(model.graph, arguments, nullptr).record({model.file, 0}, 1);
  Program::Named outputs;
  for (std::size_t i = 0; i < results.size(); ++i) outputs[model.graph.outputs[i]] = results[i];
  return outputs;
}

}  // namespace weft::importer
