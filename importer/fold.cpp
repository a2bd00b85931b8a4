// The interpreter gives every value as it is at the current sizes. A second walk then finds which elements
// are expressions in the symbols, and guards whatever else those were allowed to influence.
#include "importer/fold.h"

#include <algorithm>

#include "lazy/pending/snapshot.h"
#include "lazy/record.h"

namespace weft::importer {
namespace {

using ir::Literal;
using ir::Op;
using ir::Size;
using lazy::guards;

struct Element {
  Literal now;
  std::optional<Size> symbolic{};  // A whole number, also in a float.

  void pin() const {
    if (symbolic) guards().pin(*symbolic);
  }

  [[nodiscard]] std::optional<Size> as_size() const {
    if (symbolic) return symbolic;
    const Literal whole = now.cast(i64);
    return whole.to_double() == now.to_double() ? std::optional<Size>(whole.bits) : std::nullopt;
  }
};
using Elements = std::vector<Element>;

// Whether `dtype` holds `size` without wrapping or rounding.
bool is_exact_in(const Size& size, DType dtype) {
  if (dtype == i64) return true;
  const int digits = dtype == f64 ? 53 : dtype == f32 ? 24 : dtype == i32 ? 30 : 0;
  const std::int64_t limit = std::int64_t{1} << digits;
  return digits > 0 && guards().at_most(-limit, size) && guards().at_most(size, limit);
}

std::optional<Size> apply_to_sizes(Op op, const Size& a, const Size& b) {
  switch (op) {
    case Op::copy:
    case Op::cast:
    case Op::floor:
    case Op::ceil:
    case Op::round:
    case Op::trunc:
      return a;
    case Op::neg:
      return -a;
    case Op::abs:
      return ir::max(a, -a);
    case Op::add:
      return a + b;
    case Op::sub:
      return a - b;
    case Op::mul:
      return a * b;
    case Op::minimum:
      return ir::min(a, b);
    case Op::maximum:
      return ir::max(a, b);
    case Op::floor_divide:
    case Op::remainder:
      if (guards().equal(b, 0)) return std::nullopt;
      return op == Op::remainder ? ir::floor_mod(a, b) : ir::floor_div(a, b);
    default:
      return std::nullopt;
  }
}

bool is_endless(const Size& size) {
  return size.is_constant() && (size.constant() >= beyond_any_size || size.constant() <= -beyond_any_size);
}

// The expression for one element of an elementwise op, or nothing once guards have made it a constant.
std::optional<Size> follow_element(Op op, DType dtype, const Elements& operands) {
  if (op == Op::where) return operands[operands[0].now.bits != 0 ? 1 : 2].symbolic;
  if (std::ranges::none_of(operands, [](const Element& operand) { return operand.symbolic.has_value(); }))
    return std::nullopt;
  const std::optional<Size> a = operands.front().as_size();
  const std::optional<Size> b = operands.back().as_size();
  // No size comes near such a constant, so the outcome is always today's. A difference could overflow.
  if (a && b && (is_endless(*a) || is_endless(*b))) {
    if (dtype == bool_ && op != Op::cast) return std::nullopt;
    if (op == Op::minimum || op == Op::maximum)
      return operands[(a->value() < b->value()) == (op == Op::minimum) ? 0 : 1].symbolic;
  }
  if (a && b && dtype == bool_) {
    if (op == Op::less || op == Op::less_equal) {
      guards().at_most(op == Op::less ? *a + 1 : *a, *b);
    } else {
      guards().equal(*a, op == Op::cast ? Size(0) : *b);
    }
    return std::nullopt;
  }
  if (std::optional<Size> result = a && b ? apply_to_sizes(op, *a, *b) : std::nullopt;
      result && is_exact_in(*result, dtype))
    return result->is_constant() ? std::nullopt : result;
  std::ranges::for_each(operands, &Element::pin);
  return std::nullopt;
}

jit::Backend& interpreter() { return jit::find_backend("reference"); }

// The results of a graph whose sizes are constants.
std::vector<Elements> interpret(const ir::Graph& graph, std::span<jit::Buffer> arguments) {
  jit::Buffers buffers;
  try {
    buffers = interpreter().prepare({graph})->run(arguments, {});
  } catch (const jit::Fault&) {
    ir::fail<ValueError>(
        "a size that it needs comes from a division by zero, or from an index outside its axis");
  }
  std::vector<Elements> results;
  for (const jit::Buffer& buffer : buffers) {
    const DType dtype = graph.type(graph.results[results.size()]).dtype;
    Elements& elements = results.emplace_back();
    for (std::int64_t offset = 0; offset < buffer.bytes; offset += ir::byte_width(dtype))
      elements.push_back({Literal::load(buffer.memory.get() + offset, dtype)});
  }
  return results;
}

jit::Buffer zero_integer() {
  jit::Buffer buffer = jit::allocate_host(sizeof(std::int64_t));
  std::fill_n(buffer.memory.get(), buffer.bytes, std::byte{0});
  return buffer;
}

class Folder {
 public:
  // Any placeholder must be one i64, and be left open.
  explicit Folder(const lazy::Snapshot& snapshot)
      : recorded_(snapshot.graph()), current_(ir::substitute(recorded_, [](const ir::Symbol& symbol) {
          return std::optional<Size>(symbol->value);
        })) {
    jit::Buffers arguments;
    for (const lazy::NodePtr& input : snapshot.inputs())
      arguments.push_back(input->storage() != nullptr ? input->storage()->on(interpreter()) : zero_integer());
    current_.results.clear();
    for (int id = 0; id < std::ssize(current_.definitions); ++id) current_.results.push_back({id});
    values_ = interpret(current_, arguments);
  }

  // Makes the parameter at `position`, which has one element, stand for any whole number.
  ir::Symbol leave_open(std::size_t position) {
    ir::Symbol symbol = ir::make_symbol({.name = "unknown"});
    values_[recorded_.parameters[position].id].front().symbolic = Size(symbol);
    return symbol;
  }

  Elements fold() && {
    for (std::size_t i = 0; i < recorded_.nodes.size(); ++i)
      follow(recorded_.nodes[i], current_.nodes[i].operation);
    return std::move(values_[recorded_.results.front().id]);
  }

 private:
  void follow(const ir::Node& node, const ir::Operation& current) {
    std::span sizes = node.operation.sizes;
    if (node.op() == Op::full && !sizes.front().is_constant() && ir::is_integral(current.dtype) &&
        is_exact_in(sizes.front(), current.dtype)) {
      for (Element& element : values_[node.result().id]) element.symbolic = sizes.front();
      sizes = sizes.subspan(1);
    }
    pin(sizes);
    for (const auto& region : node.operation.regions)
      ir::for_each_operation(*region, [](const ir::Operation& inner) { pin(inner.sizes); });
    if (std::ranges::none_of(node.operands, [&](ir::Value operand) { return is_symbolic(operand); })) return;

    if (node.kind() == ir::OpKind::elementwise) return follow_elementwise(node);
    if (node.kind() == ir::OpKind::view || node.op() == Op::concatenate)
      return follow_move(node, current, node.operands.size());
    if (node.op() == Op::gather) return follow_move(node, current, 1);
    if (node.kind() == ir::OpKind::reduction && follow_total(node)) return;
    for (const ir::Value operand : node.operands) std::ranges::for_each(values_[operand.id], &Element::pin);
  }

  void follow_elementwise(const ir::Node& node) {
    const ir::Type& type = current_.type(node.result());
    std::vector<Elements> stretched;
    for (const ir::Value operand : node.operands)
      stretched.push_back(moved({.op = Op::broadcast_to, .sizes = type.shape}, {operand}, 1, type.shape));
    Elements& result = values_[node.result().id];
    for (std::size_t i = 0; i < result.size(); ++i) {
      Elements operands;
      for (const Elements& operand : stretched) operands.push_back(operand[i]);
      result[i].symbolic = follow_element(node.op(), type.dtype, operands);
    }
  }

  void follow_move(const ir::Node& node, const ir::Operation& current, std::size_t sources) {
    values_[node.result().id] = moved(current, node.operands, sources, current_.type(node.result()).shape);
  }

  // A reduction of all elements, such as the product of a shape.
  bool follow_total(const ir::Node& node) {
    Elements& result = values_[node.result().id];
    if (result.size() != 1 || result.front().now.dtype != i64) return false;
    std::optional<Size> total;
    for (const Element& element : values_[node.operands.front().id])
      total = total ? apply_to_sizes(ir::combiner(node.op()), *total, *element.as_size()) : element.as_size();
    result.front().symbolic = total;
    return true;
  }

  // The result of an op that only moves the elements of its first `sources` operands. Run on their positions,
  // it says where each one goes. Any further operand is an index.
  [[nodiscard]] Elements moved(const ir::Operation& operation, const ir::Values& operands,
                               std::size_t sources, const ir::Shape& shape) const {
    ir::Graph graph;
    jit::Buffers arguments;
    Elements all;
    for (const ir::Value operand : operands) {
      const bool is_source = arguments.size() < sources;
      graph.add_parameter({i64, current_.type(operand).shape});
      const jit::Buffer& buffer =
          arguments.emplace_back(jit::allocate_host(graph.type(graph.parameters.back()).bytes().constant()));
      auto* next = reinterpret_cast<std::int64_t*>(buffer.memory.get());
      for (const Element& element : values_[operand.id]) {
        if (!is_source) element.pin();
        *next++ = is_source ? std::ssize(all) : element.now.bits;
        all.push_back(element);
      }
    }
    graph.results = graph.add_node(operation, graph.parameters, {{i64, shape}});
    Elements result = std::move(interpret(graph, arguments).front());
    for (Element& position : result) position = all[position.now.bits];
    return result;
  }

  static void pin(std::span<const Size> sizes) {
    for (const Size& size : sizes) guards().pin(size);
  }

  [[nodiscard]] bool is_symbolic(ir::Value value) const {
    return std::ranges::any_of(values_[value.id],
                               [](const Element& element) { return element.symbolic.has_value(); });
  }

  ir::Graph recorded_;
  ir::Graph current_;             // With each symbol replaced by its value.
  std::vector<Elements> values_;  // By id.
};

lazy::Snapshot ops_behind(const Tensor& tensor) {
  return {{&lazy::Access::node(tensor), 1}, [](const lazy::Node& node) {
            return node.storage() != nullptr || node.kind == lazy::Node::Kind::placeholder;
          }};
}

std::vector<Tensor> placeholders_of(const lazy::Snapshot& snapshot) {
  std::vector<Tensor> placeholders;
  for (const lazy::NodePtr& input : snapshot.inputs()) {
    if (input->storage() == nullptr) placeholders.push_back(lazy::Access::tensor(input));
  }
  return placeholders;
}

// Whether all that the placeholders reach is a polynomial in them. Folding then puts no guard on them.
bool is_polynomial(const lazy::Snapshot& snapshot) {
  const ir::Graph& graph = snapshot.graph();
  std::set<int> reached;
  for (std::size_t i = 0; i < graph.parameters.size(); ++i) {
    if (snapshot.inputs()[i]->storage() != nullptr) continue;
    const ir::Type& type = graph.type(graph.parameters[i]);
    if (type.dtype != i64 || type.bytes() != Size(8)) return false;
    reached.insert(graph.parameters[i].id);
  }
  constexpr std::array ring_ops{Op::add, Op::sub, Op::mul, Op::neg, Op::copy, Op::concatenate};
  for (const ir::Node& node : graph.nodes) {
    if (std::ranges::none_of(node.operands, [&](ir::Value operand) { return reached.contains(operand.id); }))
      continue;
    if (node.kind() != ir::OpKind::view && std::ranges::count(ring_ops, node.op()) == 0) return false;
    reached.insert(node.result().id);
  }
  return true;
}

Elements fold_elements(const Tensor& tensor) {
  const lazy::Snapshot snapshot = ops_behind(tensor);
  if (std::vector<Tensor> needed = placeholders_of(snapshot); !needed.empty())
    throw UnknownElements(std::move(needed));
  return Folder(snapshot).fold();
}

}  // namespace

UnknownElements::UnknownElements(std::vector<Tensor> needed)
    : FormatError(ir::CallSite::describe(
          "weft does not support a shape that depends on the step or the state of a loop")),
      placeholders(std::move(needed)) {}

bool is_foldable(const Tensor& tensor) { return placeholders_of(ops_behind(tensor)).empty(); }

std::vector<Dim> fold_to_sizes(const Tensor& tensor) {
  std::vector<Dim> sizes;
  for (const Element& element : fold_elements(tensor.to(i64)))
    sizes.emplace_back(element.symbolic.value_or(element.now.bits));
  return sizes;
}

std::optional<std::vector<Dim>> fold_if_steady(const Tensor& tensor) {
  const lazy::Snapshot snapshot = ops_behind(tensor);
  if (tensor.dtype() != i64 || !is_polynomial(snapshot)) return std::nullopt;
  Folder folder(snapshot);
  std::vector<ir::Symbol> unknowns;
  for (std::size_t i = 0; i < snapshot.inputs().size(); ++i) {
    if (snapshot.inputs()[i]->storage() == nullptr) unknowns.push_back(folder.leave_open(i));
  }
  std::vector<Dim> sizes;
  for (const Element& element : std::move(folder).fold()) {
    const Size size = element.symbolic.value_or(element.now.bits);
    if (std::ranges::any_of(unknowns, [&](const ir::Symbol& symbol) { return ir::depends_on(size, symbol); }))
      return std::nullopt;
    sizes.emplace_back(size);
  }
  return sizes;
}

Reals fold_to_numbers(const Tensor& tensor) {
  Reals numbers;
  for (const Element& element : fold_elements(tensor)) {
    element.pin();
    numbers.push_back(element.now.to_double());
  }
  return numbers;
}

}  // namespace weft::importer
