#include "ir/transforms/repeated_values.h"

#include <algorithm>
#include <limits>

#include "ir/axes.h"
#include "ir/diagnostics.h"
#include "ir/host_call.h"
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

// If `has_ties`, the results of an op with regions and then their slopes along `parting`, all with their
// tangents along `turning`. Otherwise zeros.
Duals second_order_at_ties(const Operation& operation, const Exprs& x, Expr has_ties, const Exprs& parting,
                           const Exprs& turning, const Mask& wanted, const RegionRule& region_rule) {
  Builder& builder = has_ties.builder();
  const auto types_of = [&](const Exprs& values) { return builder.graph().types(values_of(values)); };
  const Graph alone = without_effects(make_region(
      builder, types_of(x), [&](const Exprs& at) { return add_node(at.front().builder(), operation, at); }));
  Mask is_parted;
  for (const Expr tangent : parting) is_parted.push_back(static_cast<bool>(tangent));
  Duals arguments{joined(Exprs{has_ties}, x, flagged(parting, is_parted)), joined(Exprs(1), turning)};
  arguments.tangents.resize(arguments.primals.size());

  const auto slopes = [&](const Exprs& all) {
    const Duals at{part(all, 1, std::ssize(x)), spread<Expr>(part(all, 1 + std::ssize(x)), is_parted)};
    const Duals found = add_with_tangents(all.front().builder(), alone, at, wanted);
    return joined(flagged(found.primals, wanted), materialised(found.tangents, found.primals, wanted));
  };
  const auto zeros = [&](const Exprs& all) {
    Exprs nothing;
    for (const Type& type : alone.types(flagged(alone.results, wanted)))
      nothing.push_back(
          add_node(all.front().builder(), make_full(Literal::from_int(0, type.dtype), type.shape), {})
              .front());
    return joined(nothing, nothing);
  };
  const Graph guarded = make_region(builder, types_of(arguments.primals),
                                    [&](const Exprs& all) { return add_cond(all, slopes, zeros); });
  return push_forward(builder, guarded, arguments, Mask(guarded.results.size(), true), region_rule);
}

// NaN if `has_ties`, and otherwise 0. As a tangent it must be linear in `turning`.
Expr unknown_at_ties(Expr has_ties, const Exprs& turning, const Type& type) {
  Expr total;
  for (const Expr tangent : turning) {
    if (tangent) total = total + cast(sum_to(real(tangent), {}), type.dtype);
  }
  return broadcast(total * where(has_ties, std::numeric_limits<double>::quiet_NaN(), total.zeros()),
                   type.shape);
}

}  // namespace

// The values come with the vectors, which their tangents need anyway.
Duals RepeatedValues::add_spectrum(const Node& node, Expr a, Expr da) {
  Operation whole = node.operation;
  whole.op = *with_vectors(node.op());
  if (node.op() == Op::svdvals) whole.ints = {0};
  const Exprs results = add_node(a.builder(), whole, {widened(a)});
  const SpectrumTangents found = spectrum_tangents(whole, results, widened(da));
  spectra_[node.results.front()].has_ties = found.has_ties;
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

std::map<Value, std::vector<RepeatedValues::Part>> RepeatedValues::parts_of(const Node& node) const {
  std::map<Value, std::vector<Part>> spectra;
  for (std::size_t i = 0; i < node.operands.size(); ++i) {
    const auto found = parts_.find(node.operands[i]);
    if (found == parts_.end()) continue;
    for (const auto& [spectrum, own] : found->second)
      spectra.try_emplace(spectrum, node.operands.size()).first->second[i] = own;
  }
  return spectra;
}

Expr RepeatedValues::missing_tangent(const Node& node, const Exprs& operands, Expr result) {
  Expr missing;
  for (const auto& [spectrum, parts] : parts_of(node)) {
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
    if (!has_tangents(parting) || !has_tangents(turning)) continue;
    const Expr mixed = mixed_derivative(node.operation, operands, parting, turning);
    // Beyond a region this may be any op, even one whose second derivative is infinite.
    const auto [has_ties, has_entered_region] = spectra_.at(spectrum);
    missing = missing + (mixed && has_entered_region ? where(has_ties, mixed, 0) : mixed);
  }
  return missing;
}

Exprs RepeatedValues::missing_tangents(const Node& node, const Exprs& operands, const Mask& wanted,
                                       const RegionRule& region_rule) {
  const Values results = flagged(node.results, wanted);
  Exprs sums(results.size());
  for (const auto& [spectrum, parts] : parts_of(node)) {
    Exprs parting;
    Exprs turning;
    for (const Part& operand : parts) {
      parting.push_back(operand.parting);
      turning.push_back(operand.turning);
    }
    Spectrum& source = spectra_.at(spectrum);
    source.has_entered_region = true;
    try {
      const Duals found = second_order_at_ties(node.operation, operands, source.has_ties, parting, turning,
                                               wanted, region_rule);
      for (std::size_t i = 0; i < results.size(); ++i) {
        const std::size_t slope = results.size() + i;
        sums[i] = sums[i] + found.tangents[slope];
        // Any axis may count the values. To follow one that does not adds terms that cancel.
        if (const int rank = graph_.type(results[i]).rank(); rank > 0) {
          parts_[results[i]][spectrum] = {
              axis_bit(rank) - 1, has_tangents(parting) ? found.primals[slope] : Expr(), found.tangents[i]};
        }
      }
    } catch (const ValueError&) {
      // A user's rule has no derivative of its own. That must not cost the derivative at distinct values.
      if (!has_tangents(parting) || !has_tangents(turning)) continue;
      for (std::size_t i = 0; i < results.size(); ++i)
        sums[i] = sums[i] + unknown_at_ties(source.has_ties, turning, graph_.type(results[i]));
    }
  }
  return spread<Expr>(sums, wanted);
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
