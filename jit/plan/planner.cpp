#include <algorithm>
#include <set>

#include "jit/lower/group.h"
#include "jit/lower/loop.h"
#include "jit/lower/sequencer.h"
#include "jit/plan/plan.h"

namespace weft::jit {
namespace {

using ir::Value;

// The ops that a group computes, in the graph's order.
std::string contents_of(const ir::Graph& graph, const Group& group) {
  std::set<Value> computed;
  for (const Stage& stage : group.stages) {
    computed.insert(stage.value());
    for (const Element& element : stage.elements) {
      if (!element.is_read && graph.producer(element.value)->op() != ir::Op::full)
        computed.insert(element.value);
    }
  }
  std::string text;
  for (const Value value : computed)
    text.append(text.empty() ? "" : " ").append(ir::info(graph.producer(value)->op()).name);
  return text;
}

// A kernel being built, with the plan's places that become its arguments.
class PendingLaunch {
 public:
  PendingLaunch(const ir::Graph& graph, const PlaceOf& plan_place) : graph_(graph), plan_place_(plan_place) {}

  void pass(Value value, kernel::Memory::Kind kind) {
    if (places_.contains(value)) return;
    places_[value] = {builder.argument(kind, graph_.type(value).dtype)};
    launch.arguments.push_back(plan_place_(value));
    launch.written.push_back(kind == kernel::Memory::Kind::output);
  }

  [[nodiscard]] PlaceOf kernel_places() const {
    return [this](Value value) { return places_.at(value); };
  }

  kernel::Builder builder;
  Launch launch;

 private:
  const ir::Graph& graph_;
  const PlaceOf& plan_place_;
  std::map<Value, Place> places_;
};

class Planner final : public Sequencer {
 public:
  explicit Planner(const Limits& limits) : limits_(limits) {}

  PlannedProgram run(const Program& program) && {
    const ir::Graph& graph = program.graph;
    std::vector<Place> inputs;
    std::vector<Place> outputs;
    for (const Value value : graph.parameters)
      inputs.push_back(add_buffer(PlanBuffer::Role::input, graph.type(value)));
    for (const Value value : graph.results)
      outputs.push_back(add_buffer(PlanBuffer::Role::output, graph.type(value)));
    sequence(graph, inputs, outputs);
    plan_.slot_count = program.slot_count;
    plan_memory(plan_);
    return {std::move(plan_), std::move(kernels_)};
  }

 private:
  using Kind = kernel::Memory::Kind;

  Place add_buffer(PlanBuffer::Role role, const ir::Type& type) {
    plan_.buffers.push_back({role, type});
    return {static_cast<int>(plan_.buffers.size()) - 1};
  }

  Place allocate(const ir::Type& type) override { return add_buffer(PlanBuffer::Role::temporary, type); }

  [[nodiscard]] bool fits_registers(const ir::Type& /*type*/) const override { return false; }

  void emit_copy(const Place& to, const Place& from, const ir::Type& type) override {
    plan_.steps.push_back({CopyTensor{to, from, type.elements()}});
  }

  void emit_repeat(const ir::Symbol& counter, const ir::Size& steps,
                   const std::function<void()>& body) override {
    std::vector<Step> outer = std::exchange(plan_.steps, {});
    body();
    outer.push_back({Repeat{counter, steps, std::move(plan_.steps)}});
    plan_.steps = std::move(outer);
  }

  void emit(const ir::Graph& graph, const Group& group, const PlaceOf& place_of) override {
    PendingLaunch pending(graph, place_of);
    for (const Stage& stage : group.stages) {
      for (const Element& element : stage.elements) {
        if (element.is_read && group.find(element.value) == nullptr) pending.pass(element.value, Kind::input);
      }
      if (stage.in_memory) pending.pass(stage.value(), Kind::output);
    }
    const Schedule schedule = make_schedule(graph, group, Placement::own_kernel, limits_);
    lower_group(pending.builder, graph, group, schedule, pending.kernel_places());
    pending.launch.tile_cost = schedule.tile_cost;
    pending.launch.contents = contents_of(graph, group);
    add_launch(pending);
  }

  void emit(const ir::Graph& graph, const ScanLoop& scan, const PlaceOf& place_of) override {
    if (!runs_as_one_kernel(*scan.node)) return sequence_loop(graph, *scan.node, place_of);
    PendingLaunch pending(graph, place_of);
    for (const Value operand : scan.node->operands) pending.pass(operand, Kind::input);
    for (const Value result : scan.node->results) pending.pass(result, Kind::output);
    lower_scan(pending.builder, graph, *scan.node, pending.kernel_places(), limits_);
    pending.launch.contents = "scan, with its loop";
    add_launch(pending);
  }

  void emit(const ir::Graph& graph, const LibraryProduct& product, const PlaceOf& place_of) override {
    const ir::Shape& shape = graph.type(product.node->result()).shape;
    const auto start = [&](const StridedView& view) {
      const Place place = place_of(view.stored);
      return Place{place.memory, place.offset + view.offset};
    };
    // The batch axes that an operand lacks are broadcast.
    const auto strides = [&](const StridedView& view) {
      std::vector<ir::Size> all(shape.size() - view.strides.size(), 0);
      all.insert(all.end(), view.strides.begin(), view.strides.end());
      return all;
    };
    plan_.steps.push_back({Multiply{.batch = {shape.begin(), shape.end() - 2},
                                    .m = shape[shape.size() - 2],
                                    .k = graph.type(product.node->operands.front()).shape.back(),
                                    .n = shape.back(),
                                    .left = start(product.left),
                                    .right = start(product.right),
                                    .result = place_of(product.node->result()),
                                    .left_strides = strides(product.left),
                                    .right_strides = strides(product.right)}});
  }

  void add_launch(PendingLaunch& pending) {
    Launch& launch = pending.launch;
    launch.fail_sites = pending.builder.fail_sites();
    kernel::Kernel kernel = std::move(pending.builder).finish();
    launch.sizes = kernel.sizes;
    launch.tiles = kernel.tiles();
    const auto [known, is_new] =
        numbers_.try_emplace(canonical_form(kernel), static_cast<int>(kernels_.size()));
    if (is_new) kernels_.push_back(std::move(kernel));
    launch.kernel = known->second;
    plan_.steps.push_back({std::move(launch)});
  }

  Limits limits_;
  Plan plan_;
  std::vector<kernel::Kernel> kernels_;
  std::map<std::string, int> numbers_;  // Of the kernels, by canonical form.
};

}  // namespace

PlannedProgram make_plan(const Program& program, const Limits& limits) {
  return Planner(limits).run(program);
}

}  // namespace weft::jit
