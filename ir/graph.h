#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/op.h"
#include "ir/origin.h"

namespace weft::ir {

struct External;
struct Graph;

/// A tensor in one graph, defined once: by a parameter or as a result of a node.
struct Value {
  int id = -1;
  friend auto operator<=>(Value, Value) = default;
};
/// A list of values.
using Values = std::vector<Value>;

/// An op with its attributes, which ops.def lists.
struct Operation {
  Op op = Op::copy;
  DType dtype = f32;
  /// Of a source or a cast: that its result is weak. Of an op with regions: that one may be. See weak.h.
  bool is_weak = false;
  std::vector<std::int64_t> ints{};  ///< Attributes that are part of the structure, such as axes.
  std::vector<Size> sizes{};         ///< Attributes that may change from call to call.
  std::vector<std::shared_ptr<const Graph>> regions{};
  Origin origin{};
  std::shared_ptr<const External> external{};  ///< What an Op::external calls.

  /// Whether the op has the attribute, and this operation a value for it.
  [[nodiscard]] bool has(Attr name) const {
    return position_of(op, name) < (info(name).is_size() ? sizes.size() : ints.size());
  }
  /// Changes an attribute that is one integer.
  void set(Attr name, std::int64_t value) { ints.at(position_of(op, name)) = value; }

 private:
  template <class T>
  [[nodiscard]] std::span<const T> from(const std::vector<T>& all, Attr name) const {
    return std::span(all).subspan(std::min(position_of(op, name), all.size()));
  }
  [[nodiscard]] int as_axis(Attr) const { return static_cast<int>(ints.front()); }
  [[nodiscard]] const std::vector<std::int64_t>& as_axes(Attr) const { return ints; }
  [[nodiscard]] std::int64_t as_integer(Attr name) const { return ints.at(position_of(op, name)); }
  [[nodiscard]] auto as_word(Attr name) const { return as_integer(name); }
  [[nodiscard]] bool as_flag(Attr name) const { return has(name) && as_integer(name) != 0; }
  [[nodiscard]] auto as_list(Attr name) const { return from(ints, name); }
  [[nodiscard]] auto as_pair(Attr name) const { return from(ints, name).first(2); }
  [[nodiscard]] const Size& as_size(Attr name) const { return sizes.at(position_of(op, name)); }
  [[nodiscard]] auto as_sizes(Attr name) const { return from(sizes, name); }

 public:
  // Each attribute by its name, such as axis(), step() or length(). An absent flag is false.
#define WEFT_ATTRIBUTE(name, form, ...) \
  [[nodiscard]] decltype(auto) name() const { return as_##form(Attr::name); }
#include "ir/ops.def"
};

/// Whether `operation` is an ordered call, or runs one in a region. See External::is_ordered.
bool has_effect(const Operation& operation);

/// The Op::full that gives `shape` filled with `value`.
Operation make_full(Literal value, const Shape& shape = {});
/// The element of an Op::full, unless it is another op or its number is passed at run time.
std::optional<Literal> literal_of(const Operation& operation);

/// The attributes of an Op::scan or an Op::while_loop.
struct LoopLayout {
  int carries = 0;
  int sequences = 0;
  bool reverse = false;
  bool checkpoint = false;  ///< A gradient recomputes the steps block by block. It changes no value.
  /// For each output, the axis that it is stacked along. If empty, that is 0. Only the planner sets it.
  std::vector<int> output_axes{};

  /// The axis that result number `result`, which is no carry, is stacked along.
  [[nodiscard]] int stacked_along(int result) const {
    return output_axes.empty() ? 0 : output_axes[result - carries];
  }
  /// Reads them from a loop.
  static LoopLayout of(const Operation& loop);
  /// The scan of `body` over `steps` with this layout.
  [[nodiscard]] Operation operation(const Size& steps, Graph body) const;
  /// `loop` with this layout and another body.
  [[nodiscard]] Operation replace(Operation loop, Graph body) const;
};

/// The attributes of an Op::custom_gradient or an Op::custom_jvp.
struct CustomGradientLayout {
  int values = 0;
  int arguments = 0;

  /// Reads them from either.
  static CustomGradientLayout of(const Operation& custom);
  /// The custom_gradient by `backward` with this layout.
  [[nodiscard]] Operation operation(Graph backward) const;
};

/// The attributes of an Op::map.
struct MapLayout {
  /// An axis that is cut into blocks. The body binds a symbol for each, which numbers the block.
  struct Axis {
    Size extent;
    Size block;                   ///< The length of every block but the last.
    std::vector<int> in_results;  ///< For each result, which of its axes this is.
  };
  std::vector<Axis> axes;
  int lanes = 1;       ///< If not 1, the blocks of the last axis are single elements, which run in lanes.
  int interleave = 1;  ///< How many registers of lanes run together.

  /// Reads them from a map.
  static MapLayout of(const Operation& map);
  /// The map of `body` with this layout.
  [[nodiscard]] Operation operation(Graph body) const;
};

/// An operation applied to values.
struct Node {
  Operation operation;
  Values operands;
  Values results;

  [[nodiscard]] Op op() const { return operation.op; }                   ///< The op.
  [[nodiscard]] OpKind kind() const { return info(operation.op).kind; }  ///< The op's kind.
  [[nodiscard]] Value result() const { return results.front(); }         ///< The first or only result.
};

/// A function on tensors in SSA form. As a region it is closed: what it captures, it takes as
/// parameters. Only the symbols of enclosing graphs are visible inside.
struct Graph {
  /// What is known about one value.
  struct Definition {
    Type type;
    int node = -1;  ///< The producer's position in `nodes`, or -1 for a parameter.
  };

  std::vector<Symbol> symbols;  ///< Those that the op holding this region gives values to.
  Values parameters;
  std::vector<Node> nodes;  ///< Each after the producers of its operands.
  Values results;
  std::vector<Definition> definitions;  ///< Indexed by Value::id.
  /// Non-zero for the function of an Op::call, and then unique: keys hold it in place of the contents.
  std::uint64_t identity = 0;
  bool has_effects = false;  ///< Whether any node has one. It spares each call of a function a search.

  /// The type of `value`.
  [[nodiscard]] const Type& type(Value value) const { return definitions[value.id].type; }
  /// The types of `values`.
  [[nodiscard]] std::vector<Type> types(std::span<const Value> values) const;
  /// The node that defines `value`, or null for a parameter.
  [[nodiscard]] const Node* producer(Value value) const;
  /// For each value, how often it is an operand or a result of the graph.
  [[nodiscard]] std::vector<int> use_counts() const;

  /// Appends a parameter. Values are numbered from 0 in the order in which they are added.
  Value add_parameter(Type type);
  /// Appends a node whose types are already known, and returns its results. Builder infers them.
  Values add_node(Operation operation, Values operands, std::vector<Type> result_types);
};

/// The operation that computes `value`, or null for a parameter. For the result of an Op::call it is the one
/// in the function, unless that only passes on an argument.
const Operation* maker_of(const Graph& graph, Value value);

/// Visits each operation and then those of its regions, but does not enter the function of an Op::call.
void for_each_operation(const Graph& graph, const std::function<void(const Operation&)>& visit);
/// A copy with `change` applied to each operation, in that same order. Types are left as they were.
Graph change_operations(Graph graph, const std::function<void(Operation&)>& change);
/// A copy with symbols replaced in all its sizes and types, and in those of the same regions.
Graph substitute(Graph graph, const Substitution& replacement);

}  // namespace weft::ir
