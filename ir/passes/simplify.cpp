// Floats get no algebra beyond what IEEE allows: x * 0, x + 0 and a pair of casts all stay.
#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <tuple>

#include "ir/builder.h"
#include "ir/external.h"
#include "ir/passes/passes.h"

namespace weft::ir {
namespace {

// Orders nodes by all that decides their value.
struct NodeOrder {
  bool operator()(const Node& a, const Node& b) const {
    const auto fixed = [](const Node& node) {
      const Operation& operation = node.operation;
      const std::string_view callee = operation.external ? std::string_view(operation.external->name) : "";
      return std::tuple(op_of(operation), callee, std::tie(node.operands, operation.dtype, operation.ints));
    };
    return fixed(a) != fixed(b) ? fixed(a) < fixed(b) : SizeOrder()(a.operation.sizes, b.operation.sizes);
  }
};

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

// For these ops, rounding to f64 and then to a narrower type gives that type's own result. NaN for any other.
double arithmetic(Op op, double a, double b) {
  switch (op) {
    case Op::add:
      return a + b;
    case Op::sub:
      return a - b;
    case Op::mul:
      return a * b;
    case Op::div:
      return a / b;
    case Op::minimum:
      return a < b || std::isnan(a) ? a : b;
    case Op::maximum:
      return a > b || std::isnan(a) ? a : b;
    default:
      return not_a_number;
  }
}

// The ops of which indices and their masks are made, on integers or bools. Nothing for any other.
std::optional<std::int64_t> integer_arithmetic(Op op, Literal a, Literal b) {
  const auto x = static_cast<std::uint64_t>(a.bits);
  const auto y = static_cast<std::uint64_t>(b.bits);
  const bool is_less = a.dtype == u64 ? x < y : a.bits < b.bits;
  // clang-format off
  switch (op) {
    case Op::add:        return static_cast<std::int64_t>(x + y);
    case Op::sub:        return static_cast<std::int64_t>(x - y);
    case Op::mul:        return static_cast<std::int64_t>(x * y);
    case Op::minimum:    return is_less ? a.bits : b.bits;
    case Op::maximum:    return is_less ? b.bits : a.bits;
    case Op::bit_and:    return a.bits & b.bits;
    case Op::bit_or:     return a.bits | b.bits;
    case Op::equal:      return x == y;
    case Op::not_equal:  return x != y;
    case Op::less:       return is_less;
    case Op::less_equal: return is_less || x == y;
    default:             return std::nullopt;
  }
  // clang-format on
}

class Simplifier {
 public:
  Values operator()(const Site& site) {
    if (!site.operation.regions.empty() || is_ordered(site.old_node)) return site.keep();
    builder_ = &site.builder;
    if (site.old_node.kind() == OpKind::control || site.old_node.results.size() > 1)
      return unique({site.operation, site.operands, {}});
    return simplified({site.operation, site.operands, {}}, site.old_graph.type(site.old_node.result()));
  }

 private:
  [[nodiscard]] const Graph& graph() const { return builder_->graph(); }

  [[nodiscard]] const Node* made_by(Value value, Op op) const {
    const Node* producer = graph().producer(value);
    return producer != nullptr && producer->op() == op ? producer : nullptr;
  }

  [[nodiscard]] bool is_filled_with(Value value, double number) const {
    const Node* full = made_by(value, Op::full);
    return full != nullptr &&
           literal_of(full->operation) == Literal::from_double(number, graph().type(value).dtype);
  }

  [[nodiscard]] std::optional<Literal> constant(Value value) const {
    const Node* full = made_by(value, Op::full);
    return full != nullptr ? literal_of(full->operation) : std::nullopt;
  }

  Values simplified(Node node, const Type& type) {
    if (type.elements() == 0)
      return unique({make_full(Literal::from_int(0, type.dtype), type.shape), {}, {}});
    if (const auto number = folded(node, type)) return unique({make_full(*number, type.shape), {}, {}});
    use_constant_operand(node, type);
    absorb_producer(node, type);
    if (const auto same = unchanged_operand(node); same && graph().type(*same) == type) return {*same};
    return unique(std::move(node));
  }

  // Arithmetic on two constants. Left as it is, one that many layers share would be a launch of its own.
  [[nodiscard]] std::optional<Literal> folded(const Node& node, const Type& type) const {
    if (node.operands.size() != 2) return std::nullopt;
    const auto a = constant(node.operands.front());
    const auto b = constant(node.operands.back());
    if (!a || !b) return std::nullopt;
    if (is_integral(a->dtype)) {
      const auto value = integer_arithmetic(node.op(), *a, *b);
      return value ? std::optional(Literal::from_int(*value, type.dtype)) : std::nullopt;
    }
    if (type.rank() != 0 || !is_float(type.dtype)) return std::nullopt;
    const double value = arithmetic(node.op(), a->to_double(), b->to_double());
    return std::isnan(value) ? std::nullopt : std::optional(Literal::from_double(value, type.dtype));
  }

  // A choice by a constant condition, or a slice from a constant start that lies inside, is a view.
  void use_constant_operand(Node& node, const Type& type) const {
    if (node.op() == Op::where) {
      if (const auto condition = constant(node.operands.front()))
        node = {
            {.op = Op::broadcast_to, .sizes = type.shape}, {node.operands[condition->bits != 0 ? 1 : 2]}, {}};
    } else if (node.op() == Op::dynamic_slice && node.operands.size() == 2) {
      const int axis = node.operation.axis();
      const Value whole = node.operands.front();
      const auto start = constant(node.operands.back());
      if (start && start->bits >= 0 &&
          provably_at_most(start->bits, graph().type(whole).shape[axis] - type.shape[axis]))
        node = {{.op = Op::slice, .ints = {axis, 1}, .sizes = {start->bits, type.shape[axis]}}, {whole}, {}};
    }
  }

  // The piece that a slice takes back out of a concatenate, as from a list of indices. Other types are left
  // to fusion.
  [[nodiscard]] std::optional<Value> sliced_piece(const Node& slice) const {
    const Node* joined = made_by(slice.operands.front(), Op::concatenate);
    const int axis = slice.operation.axis();
    if (joined == nullptr || joined->operation.axis() != axis ||
        !is_integer(graph().type(joined->result()).dtype))
      return std::nullopt;
    Size start = 0;
    for (const Value piece : joined->operands) {
      if (start == slice.operation.start()) return piece;
      start = start + graph().type(piece).shape[axis];
    }
    return std::nullopt;
  }

  // Merges the node with the one that made its operand.
  void absorb_producer(Node& node, const Type& type) const {
    if (node.op() == Op::concatenate) {
      std::erase_if(node.operands, [&](Value piece) { return graph().type(piece).elements() == 0; });
    }
    if (node.op() == Op::where && node.operands[1] == node.operands[2])
      node = {{.op = Op::broadcast_to, .sizes = type.shape}, {node.operands[1]}, {}};
    const Node* producer = node.operands.size() == 1 ? graph().producer(node.operands.front()) : nullptr;
    if (producer == nullptr) return;
    if (producer->op() == Op::full && node.kind() == OpKind::view) {
      node = {producer->operation, {}, {}};
      node.operation.sizes.resize(1);
      node.operation.sizes.insert(node.operation.sizes.end(), type.shape.begin(), type.shape.end());
    } else if (const auto literal = literal_of(producer->operation); literal && node.op() == Op::cast) {
      node = {make_full(literal->cast(type.dtype), type.shape), {}, {}};
    } else if (producer->op() == node.op() && (node.op() == Op::reshape || node.op() == Op::broadcast_to)) {
      node.operands = producer->operands;
    } else if (producer->op() == node.op() && node.op() == Op::transpose) {
      for (std::int64_t& axis : node.operation.ints) axis = producer->operation.order()[axis];
      node.operands = producer->operands;
    }
  }

  // A value that the node leaves as it is, provided that their types agree.
  [[nodiscard]] std::optional<Value> unchanged_operand(const Node& node) const {
    if (node.operands.empty()) return std::nullopt;
    const Value a = node.operands.front();
    const Value b = node.operands.back();
    const auto when = [](bool condition, Value value) {
      return condition ? std::optional(value) : std::nullopt;
    };
    const auto either = [&](double identity) {
      return is_filled_with(b, identity) ? a : when(is_filled_with(a, identity), b);
    };
    switch (node.op()) {
      case Op::copy:
      case Op::cast:
      case Op::reshape:
      case Op::broadcast_to:
        return a;
      case Op::concatenate:
        return when(node.operands.size() == 1, a);
      case Op::transpose:
        return when(std::ranges::is_sorted(node.operation.order()), a);
      case Op::slice:
        if (node.operation.step() != 1) return std::nullopt;
        if (const auto piece = sliced_piece(node)) return piece;
        return when(node.operation.start() == 0, a);
      case Op::bit_and:
        return graph().type(a).dtype == bool_ ? either(1) : std::nullopt;
      case Op::add:
        return either(-0.0);
      case Op::mul:
        return either(1);
      case Op::sub:
        return when(is_filled_with(b, 0), a);
      case Op::div:
        return when(is_filled_with(b, 1), a);
      default:
        const Node* inner = info(node.op()).trait == Trait::involution ? made_by(a, node.op()) : nullptr;
        return inner != nullptr ? when(inner->operation.ints == node.operation.ints, inner->operands.front())
                                : std::nullopt;
    }
  }

  Values unique(Node node) {
    if (const auto found = seen_.find(node); found != seen_.end()) return found->second;
    Values results = builder_->add(node.operation, node.operands);
    seen_.emplace(std::move(node), results);
    return results;
  }

  Builder* builder_ = nullptr;
  std::map<Node, Values, NodeOrder> seen_;
};

}  // namespace

Graph simplify(const Graph& graph, Guards& guards) {
  return rewrite(graph, guards, RuleFactory([](const Graph&) { return Simplifier(); }));
}

}  // namespace weft::ir
