#include "lazy/pending/twin.h"

#include <algorithm>

#include "jit/cache/miss.h"
#include "lazy/tracing/replay.h"
#include "lazy/tracing/trace.h"

namespace weft::lazy {

// All of it is under the lock.
struct Recipe {
  // A twin, or else a value as it is.
  struct Ingredient {
    Node::Twin twin;
    NodePtr fixed;
  };
  using Ingredients = detail::SmallVector<Ingredient, 2>;
  // How the twin of a boundary crosses.
  struct Crossing {
    ir::Type type;
    jit::Backend* backend;
  };

  Recipe() = default;
  ~Recipe();
  Recipe(const Recipe&) = delete;
  Recipe& operator=(const Recipe&) = delete;

  ir::Operation operation;  // A call of a function without an identity stands for that function's ops.
  std::optional<Crossing> crossing;
  Ingredients ingredients;
  std::int64_t burden = 0;  // An estimate of the bytes that it keeps alive.
  Nodes made;               // Once it has been recorded. It then has no ingredients.
};

// Frees a chain of any length without recursion.
Recipe::~Recipe() {
  static constinit thread_local std::vector<Ingredients>* dying = nullptr;
  if (ingredients.empty()) return;
  if (dying != nullptr) {
    dying->push_back(std::move(ingredients));
    return;
  }
  std::vector<Ingredients> queue;
  dying = &queue;
  ingredients.clear();
  while (!queue.empty()) {
    const Ingredients next = std::move(queue.back());
    queue.pop_back();
  }
  dying = nullptr;
}

namespace {

using Inputs = detail::SmallVector<ir::WithTwins::Input, 4>;

constexpr std::int64_t bytes_of_recipe = 512;
// A recipe may take this much, or this many times its value's own bytes.
constexpr std::int64_t least_burden = 1 << 20;
constexpr std::int64_t burden_per_byte = 16;
// The same for the data of one evaluation, as when a large mask is summed.
constexpr std::int64_t least_data = 16 << 10;
constexpr std::int64_t data_per_byte = 4;
// While compiles are banned no twin can catch up. Beyond this it becomes the value itself, converted.
constexpr std::int64_t greatest_burden = std::int64_t{256} << 20;

// The graph of one op with regions.
ir::WithTwins twin_graph_of(const Node& tuple) {
  ir::Graph graph;
  ir::Weaknesses weak_operands;
  for (const NodePtr& operand : tuple.operands) {
    graph.add_parameter(operand->type);
    weak_operands.push_back(operand->weak);
  }
  std::vector<ir::Type> types;
  ir::Weaknesses weak_results;
  for (const Node::Output& output : tuple.outputs) {
    types.push_back(output.type);
    weak_results.push_back(output.weak);
  }
  graph.results = graph.add_node(tuple.operation, graph.parameters, std::move(types));
  return ir::twin_graph(graph, weak_operands, weak_results);
}

// Under the lock: writes the recipes of a pending node and of those that it needs.
class RecipeWriter {
 public:
  void write(Node& root) {
    enter(root);
    while (!path_.empty()) {
      Frame& frame = path_.back();
      if (frame.next == frame.inputs.size()) {
        leave(frame);
        path_.pop_back();
      } else if (const auto [operand, is_twin] = frame.inputs[frame.next++]; is_twin) {
        enter(*frame.node->operands[operand]);
      }
    }
  }

  [[nodiscard]] bool holds_values() const { return holds_values_; }

 private:
  struct Frame {
    Node* node;
    std::shared_ptr<Recipe> recipe{};  // Null for a node that passes on a twin of its operand.
    Inputs inputs{};
    std::size_t next = 0;
  };

  void enter(Node& node) {
    if (node.twin.recipe) return;
    if (node.failure && node.storage() == nullptr) std::rethrow_exception(node.failure);
    Frame& frame = path_.emplace_back(Frame{&node});
    const bool is_pending = node.storage() == nullptr;
    if (is_pending && (node.kind == Node::Kind::projection || node.kind == Node::Kind::boundary)) {
      frame.inputs.push_back({0, true});  // Any boundary but a tape's port has had its recipe from the start.
      return;
    }
    frame.recipe = std::make_shared<Recipe>();
    ir::Operation& operation = frame.recipe->operation = ir::twin_operation(node.operation, node.typed());
    if (!is_pending && !node.is(ir::OpKind::source)) {
      operation = {.op = ir::Op::cast, .dtype = node.typed().twin_type(), .origin = operation.origin};
      frame.recipe->ingredients.push_back({{}, make_data(node.type, *node.storage())});
    } else if (node.twin_function) {
      operation.regions.front() = node.twin_function->graph;
      frame.inputs.append(node.twin_function->inputs);
    } else if (node.kind == Node::Kind::tuple) {
      auto [graph, inputs] = twin_graph_of(node);
      operation = {.op = ir::Op::call, .regions = {std::make_shared<const ir::Graph>(std::move(graph))}};
      frame.inputs.append(inputs);
    } else {
      for (int i = 0; const NodePtr& operand : node.operands)
        frame.inputs.push_back({i++, ir::twin_reads_twin(node.typed(), operand->typed())});
    }
  }

  void leave(Frame& frame) {
    Node& node = *frame.node;
    if (!frame.recipe) {
      const Node& source = *node.operands.front();
      node.twin = source.twin;
      if (node.kind != Node::Kind::projection) return;
      for (const Node::Output& earlier : std::span(source.outputs).first(node.position))
        node.twin.position += ir::Typed{earlier.type.dtype, earlier.weak}.has_twin() ? 1 : 0;
      return;
    }
    Recipe& recipe = *frame.recipe;
    for (const auto [position, is_twin] : frame.inputs) {
      const NodePtr& operand = node.operands[position];
      recipe.ingredients.push_back(is_twin ? Recipe::Ingredient{operand->twin, nullptr}
                                           : Recipe::Ingredient{{}, operand});
      if (is_twin) recipe.burden = std::max(recipe.burden, operand->twin.recipe->burden);
      holds_values_ = holds_values_ || (!is_twin && !operand->is(ir::OpKind::source));
    }
    recipe.burden += bytes_of_recipe;
    node.twin = {std::move(frame.recipe)};
  }

  detail::SmallVector<Frame, 8> path_;
  bool holds_values_ = false;
};

Tensors record_recipe(const Recipe& recipe, std::span<const Tensor> operands) {
  const ir::Operation& operation = recipe.operation;
  const ir::CallSite::Pause own_origin;
  const ir::CallSite site(operation.origin.call, operation.origin.line);
  if (recipe.crossing)
    return {record_boundary(operands.front(), recipe.crossing->type, recipe.crossing->backend)};
  if (operation.regions.empty()) return {record(operation, operands)};
  if (operation.regions.front()->identity != 0) return record_all(operation, operands);
  return record_graph(*operation.regions.front(), operands);
}

// Records `recipe` and returns null, or else returns one that has to be recorded first.
std::shared_ptr<Recipe> try_to_record(Recipe& recipe) {
  Tensors operands;
  {
    const std::lock_guard lock(graph_mutex);
    if (!recipe.made.empty()) return nullptr;
    for (const auto& [twin, fixed] : recipe.ingredients) {
      if (!fixed && twin.recipe->made.empty()) return twin.recipe;
      operands.push_back(Access::tensor(fixed ? fixed : twin.recipe->made[twin.position]));
    }
  }
  const Tensors results = record_recipe(recipe, operands);
  Recipe::Ingredients released;
  const std::lock_guard lock(graph_mutex);
  if (!recipe.made.empty()) return nullptr;
  for (const Tensor& result : results) recipe.made.push_back(Access::node(result));
  released = std::move(recipe.ingredients);
  recipe.burden = 0;
  return nullptr;
}

Node::Twin twin_in_recipe(Node& weak) {
  RecipeWriter writer;
  const std::lock_guard lock(graph_mutex);
  writer.write(weak);
  return weak.twin;
}

// Under the lock: adds the inputs of `snapshot` that no recipe has counted yet to `recipe`. Returns whether
// they cannot wait for a twin that may never be asked for: they are borrowed, or far larger than the result.
bool must_let_go(const Snapshot& snapshot, Recipe& recipe, std::int64_t result_bytes) {
  std::int64_t data = 0;
  bool is_borrowed = false;
  for (const NodePtr& input : snapshot.inputs()) {
    const jit::Buffer& buffer = input->storage()->buffer;
    if (!std::exchange(input->is_in_recipe, true)) recipe.burden += buffer.bytes;
    if (!input->is_weak()) data += buffer.bytes;
    is_borrowed = is_borrowed || buffer.is_borrowed();
  }
  return is_borrowed || (data > least_data && data / data_per_byte > result_bytes);
}

}  // namespace

Tensor twin_of(const Tensor& weak) {
  const Node::Twin twin = twin_in_recipe(*Access::node(weak));
  for (std::vector path{twin.recipe}; !path.empty();) {
    std::shared_ptr<Recipe> earlier = try_to_record(*path.back());
    earlier ? path.push_back(std::move(earlier)) : path.pop_back();
  }
  return Access::tensor(twin.recipe->made[twin.position]);
}

Tensors with_twins(std::span<const Tensor> operands, std::span<const ir::WithTwins::Input> inputs) {
  Tensors all;
  for (const auto [position, is_twin] : inputs) {
    const Tensor& operand = operands[position];
    all.push_back(
        is_twin ? record({.op = ir::Op::cast, .dtype = Access::node(operand)->typed().twin_type()}, {operand})
                : operand);
  }
  return all;
}

void inherit_weakness(Node& alias, const NodePtr& source) {
  alias.weak = source->weak;
  if (!alias.has_twin()) return;
  const auto recipe = std::make_shared<Recipe>();
  recipe->operation.origin = alias.operation.origin;
  recipe->crossing = {{alias.typed().twin_type(), alias.type.shape}, alias.backend};
  const Node::Twin& twin = recipe->ingredients.emplace_back(twin_in_recipe(*source), nullptr).twin;
  const std::lock_guard lock(graph_mutex);
  recipe->burden = twin.recipe->burden + bytes_of_recipe;
  alias.twin = {recipe};
}

void keep_recipe(Node& boundary) {
  if (boundary.has_twin()) twin_in_recipe(boundary);
}

bool resolve_casts(const Snapshot& snapshot) {
  bool has_changed = false;
  for (const NodePtr& step : snapshot.steps()) {
    if (step->tape == 0 || step->operation.op != ir::Op::cast) continue;
    NodePtr operand;
    {
      const std::lock_guard lock(graph_mutex);
      if (!step->operands.empty()) operand = step->operands.front();
    }
    if (!operand || !ir::takes_twin(step->operation, operand->typed())) continue;
    const Trace::Pause off_tape;
    const Tensor twin = twin_of(Access::tensor(operand));
    const std::lock_guard lock(graph_mutex);
    if (!step->operands.empty()) step->operands.front() = Access::node(twin);
    has_changed = true;
  }
  return has_changed;
}

bool keep_recipes(const Snapshot& snapshot, Nodes& due) {
  for (const NodePtr& result : snapshot.results()) {
    if (!result->has_twin() || result->is(ir::OpKind::source)) continue;
    RecipeWriter writer;
    std::vector<Node::Twin> forgotten;
    const std::lock_guard lock(graph_mutex);
    writer.write(*result);
    Recipe& recipe = *result->twin.recipe;
    const std::int64_t bytes = result->type.bytes().value();
    const bool is_urgent = writer.holds_values() && must_let_go(snapshot, recipe, bytes);
    const bool is_burden = recipe.burden > least_burden && recipe.burden / burden_per_byte > bytes;
    if (is_urgent || (is_burden && !jit::is_banned())) {
      due.push_back(result);
    } else if (is_burden && recipe.burden > greatest_burden) {
      forgotten.push_back(std::exchange(result->twin, {}));
    }
  }
  return due.empty();
}

}  // namespace weft::lazy
