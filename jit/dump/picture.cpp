// A picture shows the ops as the user wrote them: what one call was expanded to is one box again, and views
// and constants, which cost nothing, have none.
#include "jit/dump/picture.h"

#include <fmt/core.h>

#include <algorithm>

#include "ir/external.h"
#include "ir/ports.h"
#include "ir/text/names.h"
#include "ir/text/print.h"
#include "jit/dump/dot_writer.h"
#include "jit/fusion/fusion.h"
#include "jit/runtime/overloaded.h"

namespace weft::jit {
namespace {

namespace style {
constexpr std::string_view defaults =
    R"(  graph [fontname=Helvetica fontsize=11 labeljust=l ranksep=0.25 nodesep=0.2 newrank=true]
  node [fontname=Helvetica fontsize=10 height=0.3 margin="0.08,0.04" style=filled]
  edge [color="#555555" arrowsize=0.6]
)";
constexpr std::string_view op = R"(shape=box fillcolor=white color="#888888")";
constexpr std::string_view input = R"(shape=box style="filled,rounded" fillcolor="#eeeeee" color="#bbbbbb")";
constexpr std::string_view output = R"(shape=box style="filled,rounded" fillcolor="#333333" fontcolor=white)";
constexpr std::string_view carry = R"(shape=box style="filled,rounded" fillcolor="#ffd9a8" color="#c77700")";
constexpr std::string_view kernel = R"(style="filled,rounded" fillcolor="#dcebfa" color="#3b78b5")";
constexpr std::string_view library = R"(style="filled,rounded" fillcolor="#dff2df" color="#3d8b3d")";
constexpr std::string_view region = R"(style="filled,dashed" fillcolor="#fff8ec" color="#c77700")";
constexpr std::string_view from_input = R"(color="#aaaaaa")";
constexpr std::string_view predicate = "style=dotted";
// Written from the carry on, like the edges around it, which lets the layout keep it short.
constexpr std::string_view next_step = R"(style=dashed color="#c77700" dir=back weight=0)";
}  // namespace style

// The boxes that a value comes from.
using Boxes = std::set<int>;

// The values of one graph.
struct Wiring {
  const ir::Graph& graph;
  bool has_steps;  // Whether the plan has steps for what is in it, which it has not inside a kernel.
  std::map<ir::Value, Boxes> drawn{};

  // A value without a box comes from those of its operands.
  Boxes sources(ir::Value value) {
    if (const auto found = drawn.find(value); found != drawn.end()) return found->second;
    Boxes boxes;
    for (const ir::Value operand : graph.producer(value)->operands) boxes.merge(sources(operand));
    return boxes;
  }
};

bool is_free(const ir::Node& node) {
  return node.kind() == ir::OpKind::view || node.op() == ir::Op::full || node.op() == ir::Op::donate;
}

// The dearest few, in order. They tell apart the pieces of an op that is spread over kernels.
std::string main_ops(std::span<const ir::Node* const> nodes) {
  constexpr std::size_t most = 3;
  std::vector<ir::Op> ops;
  for (const ir::Node* node : nodes) {
    if (const ir::Op op = ir::op_of(node->operation); std::ranges::count(ops, op) == 0) ops.push_back(op);
  }
  const bool is_cut = ops.size() > most;
  while (ops.size() > most) ops.erase(std::ranges::min_element(ops, {}, prominence));
  std::string text;
  for (const ir::Op op : ops) text.append(text.empty() ? "" : " ").append(ir::info(op).name);
  return is_cut ? text + " ..." : text;
}

class Painter {
 public:
  Painter(const StepTitles& titles, const Machine& machine) : titles_(titles), machine_(machine) {}

  std::string run(const Computation& computation) && {
    const ir::Graph& graph = computation.graph;
    const std::vector<std::string> names =
        computation.names.empty() ? ir::default_names(graph) : computation.names;
    auto name = names.begin();
    const auto terminal = [&](ir::Value value, std::string_view look) {
      return dot_.node({ir::spell_value(*name++), type(graph, value)}, look);
    };
    std::vector<Boxes> inputs;
    for (const ir::Value parameter : graph.parameters) inputs.push_back({terminal(parameter, style::input)});
    inputs_ = std::ssize(inputs);
    const std::vector<Boxes> results = draw_graph(graph, inputs);
    for (std::size_t i = 0; i < results.size(); ++i)
      connect(results[i], terminal(graph.results[i], style::output));
    return dot_.text(style::defaults);
  }

 private:
  std::string type(const ir::Graph& graph, ir::Value value) { return to_string(graph.type(value), namer_); }

  void connect(const Boxes& from, int to, std::string_view look = {}) {
    for (const int box : from) {
      if (box != to) dot_.edge(box, to, look.empty() && box < inputs_ ? style::from_input : look);
    }
  }

  [[nodiscard]] bool has_steps(const ir::Graph& graph) const {
    return std::ranges::any_of(
        graph.nodes, [&](const ir::Node& node) { return titles_.contains(&node) || has_steps(node); });
  }
  [[nodiscard]] bool has_steps(const ir::Node& node) const {
    return std::ranges::any_of(node.operation.regions,
                               [&](const auto& region) { return has_steps(*region); });
  }

  std::vector<Boxes> draw_graph(const ir::Graph& graph, const std::vector<Boxes>& parameters) {
    Wiring wiring{graph, has_steps(graph)};
    for (std::size_t i = 0; i < parameters.size(); ++i) wiring.drawn[graph.parameters[i]] = parameters[i];
    if (wiring.has_steps) {
      for (const Unit& unit : fuse(graph, machine_)) draw_step(wiring, unit);
    } else {
      std::vector<const ir::Node*> nodes;
      for (const ir::Node& node : graph.nodes) {
        if (!is_free(node) && node.op() != ir::Op::copy) nodes.push_back(&node);
      }
      draw_nodes(wiring, nodes);
    }
    std::vector<Boxes> results;
    for (const ir::Value result : graph.results) results.push_back(wiring.sources(result));
    return results;
  }

  void draw_step(Wiring& wiring, const Unit& unit) {
    const auto framed = [&](const ir::Node* last, std::string_view look, std::vector<const ir::Node*> nodes) {
      dot_.cluster({titles_.contains(last) ? titles_.at(last) : "empty"}, look,
                   [&] { draw_nodes(wiring, nodes); });
    };
    const Overloaded draw{[&](const Group& group) {
                            // An inlined value is drawn in each kernel that computes it.
                            std::vector<const ir::Node*> nodes = group.nodes(wiring.graph);
                            std::erase_if(nodes, [&](const ir::Node* node) {
                              return is_free(*node) && !group.find(node->result());
                            });
                            framed(group.nests.back().node, style::kernel, std::move(nodes));
                          },
                          [&](const ControlOp& control) {
                            if (control.node->op() == ir::Op::external)
                              return framed(control.node, style::library, {control.node});
                            if (control.node->operation.regions.empty())
                              return;  // It only says where values lie.
                            if (has_steps(*control.node) || !titles_.contains(control.node))
                              return draw_regions(wiring, *control.node);
                            framed(control.node, style::kernel, {control.node});
                          }};
    std::visit(draw, unit);
  }

  // Only neighbours in the graph's order share a box, so that the boxes form no cycle.
  void draw_nodes(Wiring& wiring, std::span<const ir::Node* const> nodes) {
    while (!nodes.empty()) {
      const ir::Operation& first = nodes.front()->operation;
      std::size_t count = 1;
      if (first.regions.empty()) {
        while (count < nodes.size() && nodes[count]->operation.regions.empty() &&
               is_one_place(nodes[count]->operation.origin, first.origin))
          ++count;
        draw_box(wiring, nodes.first(count));
      } else {
        draw_regions(wiring, *nodes.front());
      }
      nodes = nodes.subspan(count);
    }
  }

  void draw_box(Wiring& wiring, std::span<const ir::Node* const> nodes) {
    const ir::Node& last = *nodes.back();
    const ir::Origin& origin = last.operation.origin;
    const std::string ops = main_ops(nodes);
    DotWriter::Label label{describe(origin)};
    if (wiring.has_steps && ops != origin.call) label.push_back(ops);
    label.push_back(type(wiring.graph, last.result()));
    const int box = dot_.node(label, style::op);
    for (const ir::Node* node : nodes) {
      for (const ir::Value operand : node->operands) connect(wiring.sources(operand), box);
      for (const ir::Value result : node->results) wiring.drawn[result] = {box};
    }
  }

  void draw_regions(Wiring& wiring, const ir::Node& node) {
    std::vector<Boxes> operands;
    for (const ir::Value operand : node.operands) operands.push_back(wiring.sources(operand));
    std::vector<Boxes> results(node.results.size());
    const auto draw_region = [&](const ir::Graph& region) {
      std::vector<Boxes> yielded = ir::is_loop(node.op())
                                       ? draw_body(node, operands)
                                       : draw_graph(region, ir::for_parameters(node.operation, operands));
      for (std::size_t i = 0; i < std::min(results.size(), yielded.size()); ++i) results[i].merge(yielded[i]);
    };
    const auto& regions = node.operation.regions;
    dot_.cluster(caption(node), style::region, [&] {
      if (node.op() != ir::Op::cond) return draw_region(*regions.front());
      dot_.cluster({"true"}, style::region, [&] { draw_region(*regions.front()); });
      dot_.cluster({"false"}, style::region, [&] { draw_region(*regions.back()); });
      const int choice = dot_.node({"choose"}, style::carry);
      connect(operands.front(), choice, style::predicate);
      for (Boxes& result : results) connect(std::exchange(result, {choice}), choice);
    });
    for (std::size_t i = 0; i < results.size(); ++i) wiring.drawn[node.results[i]] = std::move(results[i]);
  }

  std::vector<Boxes> draw_body(const ir::Node& loop, std::vector<Boxes> parameters) {
    const ir::Graph& body = *loop.operation.regions.front();
    std::vector<int> carries(ir::LoopLayout::of(loop.operation).carries);
    for (std::size_t i = 0; i < carries.size(); ++i) {
      carries[i] = dot_.node({"carry  " + type(body, body.parameters[i])}, style::carry);
      connect(std::exchange(parameters[i], {carries[i]}), carries[i]);
    }
    std::vector<Boxes> yielded = draw_graph(body, parameters);
    for (std::size_t i = 0; i < carries.size(); ++i) {
      for (const int box : yielded[i]) dot_.edge(carries[i], box, style::next_step);
    }
    return yielded;
  }

  DotWriter::Label caption(const ir::Node& node) {
    DotWriter::Label label{describe(node.operation.origin)};
    if (node.op() == ir::Op::scan) label.front() += ", length " + to_string(node.operation.steps(), namer_);
    if (node.op() == ir::Op::map) label.front() = "each block of the batch";
    if (has_steps(node) && titles_.contains(&node))
      label.push_back("all in " + titles_.at(&node) + " when a step is small");
    return label;
  }

  const StepTitles& titles_;
  const Machine& machine_;
  DotWriter dot_;
  std::ptrdiff_t inputs_ = 0;  // They are the first boxes.
  ir::SymbolNamer namer_ = ir::SymbolNames();
};

}  // namespace

std::string to_dot(const Computation& computation, const StepTitles& titles, const Machine& machine) {
  return Painter(titles, machine).run(computation);
}

}  // namespace weft::jit
