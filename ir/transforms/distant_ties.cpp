// Under AtTies::part, forward mode gives the slope of the whole function along a parting of all values that
// repeat. The derivative of that slope by the tangents is the function's own, and the turning of the vectors
// adds the limit to it. Both are ordinary derivatives, so they pass through any region and any op.
#include "ir/transforms/distant_ties.h"

#include <algorithm>
#include <optional>

#include "ir/diagnostics.h"
#include "ir/host_call.h"
#include "ir/passes/passes.h"
#include "ir/transforms/live.h"
#include "ir/transforms/repeated_values.h"
#include "ir/transforms/tangents_spectra.h"

namespace weft::ir::autodiff {
namespace {

using Spectrals = std::vector<Spectral>;

// What an associative scan, which has no place for a count of ties, adds to it. The branch is right without
// ties too.
constexpr double uncounted = 0x1p32;

bool holds_spectrum(const Graph& graph) {
  bool found = false;
  for_each_operation(graph, [&](const Operation& operation) { found = found || with_vectors(operation.op); });
  return found;
}

bool runs_spectrum(const Operation& operation) {
  return runs_regions(operation) &&
         std::ranges::any_of(operation.regions, [](const auto& region) { return holds_spectrum(*region); });
}

// How far the active factors of a graph go.
class FactorsReach {
 public:
  FactorsReach(const Graph& graph, const Ports& active) {
    follow(graph, active, Spectrals(graph.parameters.size()));
  }

  [[nodiscard]] bool is_distant() const { return is_distant_ && uses_vectors_; }

  // Whether the vectors of one factorisation make the matrix of another. If both have ties, the limit would
  // take the second derivative of the latter.
  [[nodiscard]] bool is_chained() const { return is_chained_; }
  // Such a rule cannot serve forward mode.
  [[nodiscard]] bool has_nonlinear_rule() const { return has_nonlinear_rule_; }

 private:
  static bool any_spectral(const Spectrals& values) {
    return std::ranges::any_of(values, [](Spectral value) { return value.axes != 0; });
  }

  // Adds what `from` has to `to`. A loop takes off or puts on the first axis.
  static void merge(Spectral& to, const Type& to_type, Spectral from, const Type& from_type) {
    const int more = to_type.rank() - from_type.rank();
    to.axes |= more >= 0 ? from.axes << more : from.axes >> -more;
    to.turns = to.axes != 0 && (to.turns || from.turns);
  }

  Spectrals follow(const Graph& graph, const Ports& active, const Spectrals& arguments) {
    Activity activity(graph, active.operands, active.results);
    return propagate(graph, arguments, [&](const Node& node, const Spectrals& operands) {
      if (!activity.is_active(node)) return Spectrals(node.results.size());
      if (node.kind() != OpKind::control && node.results.size() == 1 && !with_vectors(node.op())) {
        const Spectral result = spectral_result(graph, node, operands);
        is_distant_ = is_distant_ || result.is_lost;
        return Spectrals{result};
      }
      const Ports ports = activity.ports(node);
      is_distant_ = is_distant_ || any_spectral(flagged(operands, ports.operands));
      if (with_vectors(node.op())) return follow_spectrum(graph, node, ports, operands.front());
      if (runs_regions(node.operation)) return follow_regions(graph, node, ports, operands);
      has_nonlinear_rule_ =
          has_nonlinear_rule_ || (node.op() == Op::custom_gradient &&
                                  is_plainly_nonlinear(*node.operation.regions.front(), node.results.size()));
      return Spectrals(node.results.size());
    });
  }

  Spectrals follow_spectrum(const Graph& graph, const Node& node, const Ports& active, Spectral matrix) {
    const Spectrals sources = spectral_sources(graph, node);
    is_chained_ = is_chained_ || matrix.turns;
    uses_vectors_ = uses_vectors_ || std::ranges::any_of(flagged(sources, active.results), &Spectral::turns);
    return sources;
  }

  Spectrals follow_regions(const Graph& graph, const Node& node, const Ports& active, Spectrals operands) {
    const Operation& operation = node.operation;
    Spectrals results(node.results.size());
    for (Spectrals before; before != operands && (any_spectral(operands) || runs_spectrum(operation));) {
      before = operands;
      const Spectrals given = for_parameters(operation, operands);
      const std::vector<Type> types = graph.types(for_parameters(operation, node.operands));
      for (const auto& region : operation.regions) {
        Spectrals arguments(given.size());
        for (std::size_t i = 0; i < given.size(); ++i)
          merge(arguments[i], region->type(region->parameters[i]), given[i], types[i]);
        const Spectrals found =
            follow(*region, {for_parameters(operation, active.operands), active.results}, arguments);
        is_distant_ = is_distant_ || any_spectral(flagged(found, active.results));
        for (std::size_t i = 0; i < found.size(); ++i)
          merge(results[i], graph.type(node.results[i]), found[i], region->type(region->results[i]));
      }
      for (int i = 0; i < fed_back(operation); ++i)
        merge(operands[i], graph.type(node.operands[i]), results[i], graph.type(node.results[i]));
    }
    return results;
  }

  bool is_distant_ = false;
  bool uses_vectors_ = false;
  bool is_chained_ = false;
  bool has_nonlinear_rule_ = false;
};

Exprs add_counting_ties(Builder& builder, const Graph& graph, const Exprs& arguments);

// Adds a cond or a loop, and gives that count after its results. A loop has it as one more carry.
Exprs add_regions_counting_ties(Builder& builder, Operation operation, Exprs operands, Expr count) {
  const bool carries = is_loop(operation.op);
  const int place = fed_back(operation);
  if (carries) operation.set(Attr::carries, place + 1);
  for (auto& region : operation.regions) {
    std::vector<Type> types = region->types(region->parameters);
    if (carries) types.insert(types.begin() + place, count.type());
    region = std::make_shared<const Graph>(make_region(builder, types, [&](Exprs all) {
      Builder& inner = all.front().builder();
      if (!carries) return add_counting_ties(inner, *region, all);
      const Expr earlier = all[place];
      all.erase(all.begin() + place);
      Exprs results = add_counting_ties(inner, *region, all);
      results.back() = results.back() + earlier;
      std::rotate(results.begin() + place, results.end() - 1, results.end());
      return results;
    }));
  }
  if (carries) operands.insert(operands.begin() + place, count.zeros());
  Exprs results = add_node(builder, std::move(operation), operands);
  if (carries) std::rotate(results.begin() + place, results.begin() + place + 1, results.end());
  return results;
}

// Adds `graph`, and gives after its results how many of the factorisations that it runs have ties.
Exprs add_counting_ties(Builder& builder, const Graph& graph, const Exprs& arguments) {
  Expr count = zeros(builder, {i64, {}});
  Exprs all = propagate(graph, arguments, [&](const Node& node, const Exprs& operands) {
    builder.set_origin(node.operation.origin);
    if (with_vectors(node.op())) {
      const Exprs factors = add_node(builder, node.operation, {widened(operands.front())});
      count = count + cast(has_tied_values(node.op(), factors[place_of_values(node.op())]), i64);
      if (!is_half(operands.front().dtype())) return factors;
    } else if (runs_spectrum(node.operation) && node.op() == Op::associative_scan) {
      count = count + uncounted;
    } else if (runs_spectrum(node.operation)) {
      Exprs results = add_regions_counting_ties(builder, node.operation, operands, count);
      count = count + results.back();
      results.pop_back();
      return results;
    }
    return add_node(builder, node.operation, operands);
  });
  all.push_back(count);
  return all;
}

// (parameters..., zeros for the active ones..., seeds...) -> (derivatives...). Nothing, if the function has
// no second derivative: that must not cost the first at distinct values.
std::optional<Graph> limit_at_ties(const Graph& graph, const Ports& active, const Derive& derive,
                                   Guards& guards) try {
  Builder builder(guards);
  const std::vector<Type> types = graph.types(graph.parameters);
  const Exprs primals = add_parameters(builder, types);
  const Exprs tangents = add_parameters(builder, flagged(types, active.operands));
  const Duals results =
      add_with_tangents(builder, without_effects(graph), {primals, spread<Expr>(tangents, active.operands)},
                        active.results, AtTies::part);
  const Values slopes = values_of(materialised(results.tangents, results.primals, active.results));
  const Graph parted =
      cleaned(without_effects(inline_calls(std::move(builder).finish(slopes), guards)), guards);

  Graph limit =
      derive(parted, {joined(Mask(primals.size()), Mask(tangents.size(), true)), Mask(slopes.size(), true)});
  limit.results = part(limit.results, std::ssize(slopes));
  return rewrite(remove_dead_code(limit), guards, Rule([](const Site& site) {
                   Exprs factors = exprs_of(site.builder, site.keep());
                   if (const Op name = site.operation.op; with_vectors(name)) {
                     Expr& values = factors[place_of_values(name)];
                     values = values + unknown_slope_at_ties(name, values);
                   }
                   return values_of(factors);
                 }));
} catch (const ValueError&) {
  return std::nullopt;
} catch (const LimitError&) {
  return std::nullopt;
}

}  // namespace

Graph derive_at_ties(const Graph& graph, const Ports& active, const Derive& derive, Guards& guards) {
  if (!holds_spectrum(graph)) return derive(graph, active);
  const FactorsReach reach(graph, active);
  if (!reach.is_distant()) return derive(graph, active);

  Builder counting(guards);
  const Values counted =
      values_of(add_counting_ties(counting, graph, add_parameters(counting, graph.types(graph.parameters))));
  const Graph plain =
      derive(std::move(counting).finish(counted), {active.operands, joined(active.results, Mask(1))});
  const std::optional<Graph> limit =
      reach.has_nonlinear_rule() ? std::nullopt : limit_at_ties(graph, active, derive, guards);

  Builder builder(guards);
  const Exprs parameters = add_parameters(builder, plain.types(plain.parameters));
  const Exprs all = exprs_of(builder, replay(builder, plain, values_of(parameters)));
  const Expr count = all[graph.results.size()];
  const auto first_derivative = 2 + std::ssize(parameters);
  // (whether there are ties, whether their limit is known, parameters..., the plain derivatives...).
  const auto at_ties = [&](const Exprs& given) {
    Builder& branch = given.front().builder();
    Exprs derivatives = part(given, first_derivative);
    if (limit) {
      const Exprs point = part(given, 2, std::ssize(graph.parameters));
      const Exprs unmoved = materialised(Exprs(point.size()), point, active.operands);
      const Exprs seeds = part(given, 2 + std::ssize(point), std::ssize(parameters) - std::ssize(point));
      derivatives = exprs_of(branch, replay(branch, *limit, values_of(joined(point, unmoved, seeds))));
    }
    for (Expr& derivative : derivatives) {
      if (is_inexact(derivative.dtype()))
        derivative = derivative * where(given[1], derivative.filled(1), not_a_number);
    }
    return derivatives;
  };
  const double too_many = !limit ? 1 : reach.is_chained() ? 2 : uncounted;
  const Exprs flags{less(0, count), less(count & count.filled(uncounted - 1), too_many)};
  const Exprs derivatives = add_cond(joined(flags, parameters, part(all, std::ssize(counted))), at_ties,
                                     [&](const Exprs& given) { return part(given, first_derivative); });
  const Values results = values_of(joined(part(all, 0, std::ssize(graph.results)), derivatives));
  return cleaned(std::move(builder).finish(results), guards);
}

}  // namespace weft::ir::autodiff
