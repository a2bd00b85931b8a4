#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <vector>

#include "ir/literal.h"

namespace weft::ir {

/// Every operation of the graph. ops.def states what each means.
enum class Op : std::uint8_t {
#define WEFT_OP(name, ...) name,
#include "ir/ops.def"
};

/// How an op relates the elements of its result to those of its operands.
enum class OpKind : std::uint8_t {
  source,
  elementwise,
  view,
  move,
  reduction,
  contraction,
  ordering,
  control,
  composite,
  placement  ///< Says where a value lives, and leaves it as it is.
};

/// A set of element types.
enum class Domain : std::uint8_t {
  any,
  ordered,  ///< All but the complex types.
  number,   ///< All but bool.
  real,     ///< Integers and floats.
  inexact,  ///< Floats and complex types.
  complex,
  floating,
  integer,
  bits,  ///< Integers and bool.
};

/// The name of an attribute.
enum class Attr : std::uint8_t {
  none,
#define WEFT_ATTRIBUTE(name, ...) name,
#include "ir/ops.def"
};

/// One row of the table of attributes.
struct AttrInfo {
  /// `axis` and `axes` are axes of the first operand. A size is kept in Operation::sizes, and all else in
  /// Operation::ints. A plural form takes all that the op's earlier attributes leave there.
  enum class Form : std::uint8_t { axis, axes, integer, pair, list, flag, word, size, sizes };
  Form form{};
  std::string_view text{};
  std::optional<std::int64_t> usual{};
  bool planned = false;  ///< Only the planner sets it, and it is otherwise absent.

  [[nodiscard]] bool is_size() const { return form == Form::size || form == Form::sizes; }  ///< Or several.
};

/// The table of attributes, in the order of Attr.
inline constexpr std::array attribute_table{
    AttrInfo{},
#define WEFT_ATTRIBUTE(name, form, ...) AttrInfo{AttrInfo::Form::form, __VA_ARGS__},
#include "ir/ops.def"
};

/// How an op treats the axes of its operands. axes.h derives all that the passes ask.
struct AxisRule {
  enum class Kind : std::uint8_t {
    mixing,     ///< Any element of a result may depend on any of an operand.
    pointwise,  ///< The operands broadcast to the result.
    along,      ///< It works along the axes that it names, and treats the others like `pointwise`.
    permuting,
    reshaping,
    core,  ///< It works on the last axes, and the leading ones broadcast.
  };
  Kind kind;
  /// For `core`, a letter for each of those axes, as for a NumPy gufunc. A capital marks one that is not
  /// mixed.
  std::string_view signature{};

  constexpr AxisRule(Kind rule, std::string_view letters = {})
      : kind(rule), signature(letters) {}  ///< Implicit.
};

/// What sets an op apart from others of its kind.
enum class Trait : std::uint8_t {
  plain,
  compares,    ///< It gives bool.
  rounds,      ///< It gives whole numbers or bits, so its derivative is 0.
  involution,  ///< Applied twice, it gives its operand. On floats it is its own transpose.
  reads_at,    ///< Its operands after the first are positions in that one. Any outside is a Fault.
  writes_at,   ///< Likewise, but for the last, which it writes there.
};

/// One row of the op table.
struct OpInfo {
  std::string_view name;
  OpKind kind;
  int operands;
  Domain domain;
  int cost;
  AxisRule axes = kind == OpKind::elementwise ? AxisRule::Kind::pointwise : AxisRule::Kind::mixing;
  std::array<Attr, 6> attributes{};  ///< In the order of their storage and their text.
  Trait trait = Trait::plain;
};

/// The op table, in the order of Op.
inline constexpr auto op_table = [] {
  using enum AxisRule::Kind;
  using enum Attr;
  using enum Trait;
  constexpr auto signature = [](std::string_view letters) { return AxisRule(core, letters); };
  return std::array{
#define WEFT_OP(name, kind, operands, domain, ...) \
  OpInfo{#name, OpKind::kind, operands, Domain::domain, __VA_ARGS__},
#include "ir/ops.def"
  };
}();

/// The row of an attribute.
constexpr const AttrInfo& info(Attr name) { return attribute_table[static_cast<std::size_t>(name)]; }
/// Where an operation of `op` keeps an attribute in its `ints` or `sizes`. Past any end if it has none such.
std::size_t position_of(Op op, Attr name);
/// How each value of a flag or a word is spelt.
std::vector<std::string_view> spellings(Attr name);

/// The row of `op`.
constexpr const OpInfo& info(Op op) { return op_table[static_cast<std::size_t>(op)]; }
/// Whether `dtype` is in `domain`.
bool contains(Domain domain, DType dtype);
/// Whether `op` is one of the four comparisons.
constexpr bool is_comparison(Op op) { return info(op).trait == Trait::compares; }
/// Whether the result of `op` has the dtype that its operation names.
constexpr bool names_dtype(Op op) {
  return op == Op::cast || op == Op::bitcast || info(op).kind == OpKind::source;
}
/// Whether `op` is a scan or a while_loop.
constexpr bool is_loop(Op op) { return op == Op::scan || op == Op::while_loop; }
/// Whether `op` hands on its first operands, and has a region that never runs but is a rule for derivatives.
constexpr bool holds_rule(Op op) {
  return op == Op::custom_gradient || op == Op::custom_jvp || op == Op::custom_root;
}
/// Whether `op` appears only in graphs that are being planned.
constexpr bool is_planner_only(Op op) { return op >= Op::pack; }
/// The elementwise op that a reduction folds with.
Op combiner(Op reduction);
/// The value that leaves the other operand of add, mul, minimum or maximum as it is.
Literal identity(Op combiner, DType dtype);

}  // namespace weft::ir
