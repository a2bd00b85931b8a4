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

// The factorisation that a node is a part of, in f32 at least. The values come with the vectors, which their
// tangents need anyway.
struct WholeSpectrum {
  WholeSpectrum(const Node& node, Expr a) : operation(node.operation) {
    operation.op = *with_vectors(node.op());
    if (node.op() == Op::svdvals) operation.ints = {0};
    results = add_node(a.builder(), operation, {widened(a)});
  }

  [[nodiscard]] Expr values() const { return results[place_of_values(operation.op)]; }

  Operation operation;
  Exprs results;
};

// From an item for each result of the whole, one for each of the node's own, in their types.
Exprs own_results(const Graph& graph, const Node& node, const Exprs& whole) {
  Exprs own = part(whole, node.op() == Op::svdvals ? 1 : 0, std::ssize(node.results));
  for (std::size_t i = 0; i < own.size(); ++i) own[i] = cast(own[i], graph.type(node.results[i]).dtype);
  return own;
}

Expr change_of(Expr x) { return x - op(Op::stop_gradient, {x}); }

}  // namespace

std::vector<Spectral> spectral_sources(const Graph& graph, const Node& node) {
  std::vector<Spectral> sources;
  for (std::size_t i = 0; i < node.results.size(); ++i) {
    const int axis = graph.type(node.results[i]).rank() - (i == 2 ? 2 : 1);  // The third has vectors in rows.
    sources.push_back({axis_bit(axis), i != place_of_values(node.op())});
  }
  return sources;
}

Spectral spectral_result(const Graph& graph, const Node& node, const std::vector<Spectral>& operands) {
  const int rank = graph.type(node.result()).rank();
  const auto rank_of = [&](int operand) { return graph.type(node.operands[operand]).rank(); };
  const auto has_axis = [&](int operand, int axis) { return (operands[operand].axes & axis_bit(axis)) != 0; };
  const bool sums = node.op() == Op::matmul || node.kind() == OpKind::reduction ||
                    (node.op() == Op::solve && has_axis(1, rank_of(1) - 2));
  Spectral result;
  for (int operand = 0; operand < std::ssize(operands); ++operand) {
    for (int axis = 0; axis < rank_of(operand); ++axis) {
      if (!has_axis(operand, axis)) continue;
      if (const auto linked = result_axis(graph, node, operand, axis)) {
        result.axes |= axis_bit(*linked);
      } else if (node.op() == Op::reshape || node.op() == Op::window) {
        result.axes |= axis_bit(rank) - 1;
      } else if (info(node.op()).axes.kind == AxisRule::Kind::along && rank == rank_of(operand)) {
        result.axes |= axis_bit(axis);
      } else if (node.op() == Op::solve && axis == rank_of(operand) - 1) {
        result.axes |= axis_bit(rank - 2 + operand);
      } else if (!sums && graph.type(node.operands[operand]).shape[axis] != 1) {
        result.is_lost = true;
      }
    }
  }
  if (node.op() == Op::matmul) {
    // A matrix of values alone, such as diag(w), hands the axis on.
    for (const int side : {0, 1}) {
      const Spectral other = operands[1 - side];
      if (has_axis(side, rank_of(side) - 1 - side) && other.axes != 0 && !other.turns)
        result.axes |= axis_bit(rank - 1 - side);
    }
  }
  result.turns = result.axes != 0 && std::ranges::any_of(operands, &Spectral::turns);
  return result;
}

Expr unknown_slope_at_ties(Op op, Expr values) {
  const Expr change = real(change_of(values));
  return cast(where(tied_values(op, values), sqrt(change * change), 0), values.dtype());
}

// At ties the parting takes the place of the value of `da`, which earlier partings have made.
Duals add_parted_spectrum(const Graph& graph, const Node& node, Expr a, Expr da) {
  WholeSpectrum whole(node, a);
  const Expr has_ties = has_tied_values(node.op(), whole.values());
  SpectrumTangents found =
      spectrum_tangents(whole.operation, whole.results, widened(where(has_ties, change_of(da), da)));
  for (std::size_t i = 0; i < whole.results.size(); ++i) {
    whole.results[i] = whole.results[i] + found.turning[i];
    if (found.parting[i]) found.tangents[i] = found.tangents[i] + where(has_ties, found.parting[i], 0);
  }
  return {own_results(graph, node, whole.results), own_results(graph, node, found.tangents)};
}

Duals RepeatedValues::add_spectrum(const Node& node, Expr a, Expr da) {
  const WholeSpectrum whole(node, a);
  SpectrumTangents found = spectrum_tangents(whole.operation, whole.results, widened(da));
  Expr& of_values = found.parting[place_of_values(whole.operation.op)];
  of_values = of_values + unknown_slope_at_ties(node.op(), whole.values());
  const Exprs parting = own_results(graph_, node, found.parting);
  const Exprs turning = own_results(graph_, node, found.turning);
  const std::vector<Spectral> sources = spectral_sources(graph_, node);
  for (std::size_t i = 0; i < sources.size(); ++i)
    parts_[node.results[i]][node.operands.front()] = {sources[i].axes, parting[i], turning[i]};
  return {own_results(graph_, node, whole.results), own_results(graph_, node, found.tangents)};
}

Expr RepeatedValues::missing_tangent(const Node& node, const Exprs& operands, Expr result) {
  std::map<Value, std::vector<Part>> spectra;  // Each with a Part for each operand.
  for (std::size_t i = 0; i < node.operands.size(); ++i) {
    const auto found = parts_.find(node.operands[i]);
    if (found == parts_.end()) continue;
    for (const auto& [spectrum, own] : found->second)
      spectra.try_emplace(spectrum, node.operands.size()).first->second[i] = own;
  }
  Expr missing;
  for (const auto& [spectrum, parts] : spectra) {
    std::vector<Spectral> made;
    Exprs parting;
    Exprs turning;
    for (const Part& operand : parts) {
      made.push_back({operand.axes, static_cast<bool>(operand.turning)});
      parting.push_back(operand.parting);
      turning.push_back(operand.turning);
    }
    const auto follow = [&](const Exprs& tangents) {
      return has_tangents(tangents) ? tangent_of({node.operation, operands, tangents, result}) : Expr();
    };
    if (const std::uint64_t axes = spectral_result(graph_, node, made).axes; axes != 0)
      parts_[node.result()][spectrum] = {axes, follow(parting), follow(turning)};
    if (has_tangents(parting) && has_tangents(turning))
      missing = missing + mixed_derivative(node.operation, operands, parting, turning);
  }
  return missing;
}

}  // namespace weft::ir::autodiff
