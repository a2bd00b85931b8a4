#include "ir/transforms/repeated_values.h"

#include <algorithm>

#include "ir/axes.h"
#include "ir/transforms/tangents_spectra.h"

namespace weft::ir::autodiff {
namespace {

constexpr std::uint64_t axis_bit(int axis) { return std::uint64_t{1} << axis; }

bool has_tangents(const Exprs& tangents) { return !std::ranges::all_of(tangents, std::logical_not()); }

// The second derivative of `operation` at `x` in two directions. It is linear in `second`.
Expr mixed_derivative(const Operation& operation, const Exprs& x, const Exprs& first, const Exprs& second) {
  Builder& builder = x.front().builder();
  Mask is_given;
  for (const Expr tangent : second) is_given.push_back(static_cast<bool>(tangent));
  Duals arguments{joined(x, flagged(second, is_given)), first};
  arguments.tangents.resize(arguments.primals.size());
  const Graph slope =
      make_region(builder, builder.graph().types(values_of(arguments.primals)), [&](const Exprs& all) {
        const Exprs at = part(all, 0, std::ssize(x));
        const Expr y = op(operation, at);
        return Exprs{
            or_zeros(tangent_of({operation, at, spread<Expr>(part(all, std::ssize(x)), is_given), y}), y)};
      });
  return push_forward(builder, slope, arguments, {true}, {}).tangents.front();
}

}  // namespace

// The values come with the vectors, which their tangents need anyway.
Duals RepeatedValues::add_spectrum(const Node& node, Expr a, Expr da) {
  Operation whole = node.operation;
  whole.op = *with_vectors(node.op());
  if (node.op() == Op::svdvals) whole.ints = {0};
  const Exprs results = add_node(a.builder(), whole, {widened(a)});
  const SpectrumTangents found = spectrum_tangents(whole, results, widened(da));
  Duals duals;
  for (std::size_t i = 0; i < node.results.size(); ++i) {
    const std::size_t source = node.op() == Op::svdvals ? 1 : i;
    const Type& type = graph_.type(node.results[i]);
    duals.primals.push_back(cast(results[source], type.dtype));
    duals.tangents.push_back(cast(found.tangents[source], type.dtype));
    if (node.results.size() == 1) break;
    const int axis = type.rank() - (i == 2 ? 2 : 1);  // The third has its vectors in rows.
    parts_[node.results[i]][node.results.front()] = {axis_bit(axis), cast(found.parting[i], type.dtype),
                                                     cast(found.turning[i], type.dtype)};
  }
  return duals;
}

Expr RepeatedValues::missing_tangent(const Node& node, const Exprs& operands, Expr result) {
  std::map<Value, std::vector<Part>> spectra;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const auto found = parts_.find(node.operands[i]);
    if (found == parts_.end()) continue;
    for (const auto& [spectrum, own] : found->second)
      spectra.try_emplace(spectrum, operands.size()).first->second[i] = own;
  }
  Expr missing;
  for (const auto& [spectrum, parts] : spectra) {
    Exprs parting;
    Exprs turning;
    for (const Part& operand : parts) {
      parting.push_back(operand.parting);
      turning.push_back(operand.turning);
    }
    const auto follow = [&](const Exprs& tangents) {
      return has_tangents(tangents) ? tangent_of({node.operation, operands, tangents, result}) : Expr();
    };
    if (const std::uint64_t axes = spectral_axes(node, parts); axes != 0)
      parts_[node.result()][spectrum] = {axes, follow(parting), follow(turning)};
    if (has_tangents(parting) && has_tangents(turning))
      missing = missing + mixed_derivative(node.operation, operands, parting, turning);
  }
  return missing;
}

std::uint64_t RepeatedValues::spectral_axes(const Node& node, const std::vector<Part>& operands) const {
  const int rank = graph_.type(node.result()).rank();
  const auto rank_of = [&](int operand) { return graph_.type(node.operands[operand]).rank(); };
  const auto has_axis = [&](int operand, int axis) { return (operands[operand].axes & axis_bit(axis)) != 0; };
  std::uint64_t axes = 0;
  for (int operand = 0; operand < std::ssize(operands); ++operand) {
    for (int axis = 0; axis < rank_of(operand); ++axis) {
      if (!has_axis(operand, axis)) continue;
      if (const auto linked = result_axis(graph_, node, operand, axis)) {
        axes |= axis_bit(*linked);
      } else if (node.op() == Op::reshape || node.op() == Op::window) {
        axes |= axis_bit(rank) - 1;
      } else if (info(node.op()).axes.kind == AxisRule::Kind::along && rank == rank_of(operand)) {
        axes |= axis_bit(axis);
      } else if (node.op() == Op::solve && axis == rank_of(operand) - 1) {
        axes |= axis_bit(rank - 2 + operand);
      }
    }
  }
  if (node.op() != Op::matmul) return axes;
  // A matrix of values alone, such as diag(w), hands the axis on.
  for (const int side : {0, 1}) {
    const Part& other = operands[1 - side];
    if (has_axis(side, rank_of(side) - 1 - side) && other.parting && !other.turning)
      axes |= axis_bit(rank - 1 - side);
  }
  return axes;
}

}  // namespace weft::ir::autodiff
