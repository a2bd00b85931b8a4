// An einsum is diagonals, sums, and then products of two operands at a time. Only the axes that a product
// sums over are ever merged, so a loop can still tell that the others are independent.
#include <weft/elementwise.h>
#include <weft/linalg.h>
#include <weft/move.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <optional>
#include <tuple>

#include "ir/size/size.h"
#include "lazy/ops/promote.h"
#include "lazy/ops/subscripts.h"
#include "lazy/ops/views.h"

namespace weft::lazy {
namespace {

bool has_label(const Labels& labels, Label label) { return std::ranges::count(labels, label) > 0; }

template <class Wanted>
Labels labels_where(const Labels& labels, const Wanted& wanted) {
  Labels kept;
  std::ranges::copy_if(labels, std::back_inserter(kept), wanted);
  return kept;
}

// `first`, and then those of `second` that it lacks.
Labels union_of(Labels first, const Labels& second) {
  for (const Label label : second) {
    if (!has_label(first, label)) first.push_back(label);
  }
  return first;
}

// A tensor whose axes have labels, each of them once.
struct Labelled {
  Tensor tensor;
  Labels labels;

  [[nodiscard]] int axis_of(Label label) const {
    return static_cast<int>(std::ranges::find(labels, label) - labels.begin());
  }
  [[nodiscard]] const ir::Size& size_of(Label label) const { return type_of(tensor).shape[axis_of(label)]; }

  // The tensor with one axis for each of `groups`, which merges those of its labels that it has.
  [[nodiscard]] Tensor arranged(const std::vector<Labels>& groups) const {
    AxisList order;
    ir::Shape shape;
    for (const Labels& group : groups) {
      ir::Size& merged = shape.emplace_back(1);
      for (const Label label : labels_where(group, [&](Label other) { return has_label(labels, other); })) {
        order.push_back(axis_of(label));
        merged = merged * size_of(label);
      }
    }
    const Tensor permuted = permute(tensor, std::move(order));
    return type_of(permuted).shape == shape ? permuted : reshape_to(permuted, std::move(shape));
  }

  // A group for each of `wanted` from the first that it has. Broadcasting supplies the earlier ones.
  [[nodiscard]] std::vector<Labels> groups_for(const Labels& wanted) const {
    std::vector<Labels> groups;
    for (const Label label : wanted) {
      if (!groups.empty() || has_label(labels, label)) groups.push_back({label});
    }
    return groups;
  }
};

Labelled take_diagonals(Tensor tensor, Labels labels) {
  for (int first = 0; first < std::ssize(labels);) {
    const Label label = labels[first];
    const auto second = std::find(labels.begin() + first + 1, labels.end(), label) - labels.begin();
    if (second == std::ssize(labels)) {
      ++first;
      continue;
    }
    if (tensor.shape(first) != tensor.shape(second))
      ir::fail<ShapeError>("{} is repeated on axes of different sizes of {}", describe_label(label),
                           describe(tensor));
    tensor = diagonal(tensor, 0, first, second);
    labels.erase(labels.begin() + second);
    labels.erase(labels.begin() + first);
    labels.push_back(label);
  }
  return {std::move(tensor), std::move(labels)};
}

// Removes the axes that broadcast, so that all axes with one label have one size.
void drop_stretched_axes(std::vector<Labelled>& factors) {
  const std::vector<Labelled> given = factors;
  const auto is_one = [](const ir::Size& size) { return guards().resolve(size) == 1; };
  std::map<Label, const Labelled*> fullest;
  for (const Labelled& factor : given) {
    for (const Label label : factor.labels) {
      const ir::Size& known = fullest.try_emplace(label, &factor).first->second->size_of(label);
      if (is_one(known) || (known.value() == 1 && factor.size_of(label).value() != 1))
        fullest[label] = &factor;
    }
  }
  for (Labelled& factor : factors) {
    const Labels kept = labels_where(factor.labels, [&](Label label) {
      const ir::Size& size = factor.size_of(label);
      const ir::Size& full = fullest[label]->size_of(label);
      // Only the question that the answer rests on is asked, since each one asked becomes a guard.
      if (is_one(size)) return is_one(full);
      if (size.value() == full.value()) return guards().equal(size, full);
      if (guards().equal(size, 1)) return false;
      ir::fail<ShapeError>("{} has size {} in {} but {} in {}", describe_label(label), full.value(),
                           describe(fullest[label]->tensor), size.value(), describe(factor.tensor));
    });
    if (kept == factor.labels) continue;
    ir::Shape shape;
    for (const Label label : kept) shape.push_back(factor.size_of(label));
    factor = {reshape_to(factor.tensor, std::move(shape)), kept};
  }
}

// Sums over all labels but `needed`, in the tensor's own type.
Labelled sum_all_but(const Labelled& x, const Labels& needed) {
  AxisList axes;
  for (const Label label : x.labels) {
    if (!has_label(needed, label)) axes.push_back(x.axis_of(label));
  }
  if (axes.empty()) return x;
  return {record({.op = ir::Op::reduce_sum, .ints = std::move(axes)}, {x.tensor}),
          labels_where(x.labels, [&](Label label) { return has_label(needed, label); })};
}

// The product of two, summed over the labels that they share and that are not `needed`.
Labelled contract_pair(const Labelled& a, const Labelled& b, const Labels& needed) {
  const Labels inner = labels_where(a.labels, [&](Label label) { return !has_label(needed, label); });
  Labels batch =
      labels_where(union_of(a.labels, b.labels), [&](Label label) { return has_label(needed, label); });
  if (inner.empty()) return {a.arranged(a.groups_for(batch)) * b.arranged(b.groups_for(batch)), batch};

  // The last label that one side has alone is its axis of the matrix. Any others join the batch.
  const auto take_own = [&](const Labelled& other) {
    Labels own = labels_where(batch, [&](Label label) { return !has_label(other.labels, label); });
    if (own.empty()) return own;
    std::erase(batch, own.back());
    return Labels{own.back()};
  };
  const Labels rows = take_own(b);
  const Labels columns = take_own(a);
  const auto as_matrices = [&](const Labelled& x, const Labels& down, const Labels& across) {
    std::vector<Labels> groups = x.groups_for(batch);
    groups.insert(groups.end(), {down, across});
    return x.arranged(groups);
  };
  Tensor product = matmul(as_matrices(a, rows, inner), as_matrices(b, inner, columns));
  if (rows.empty()) product = squeeze(product, -2);
  if (columns.empty()) product = squeeze(product, -1);
  return {product, union_of(union_of(batch, rows), columns)};
}

// The labels that the output or any factor but the two at `first` and `second` has.
Labels needed_beside(const std::vector<Labelled>& factors, std::size_t first, std::size_t second,
                     Labels output) {
  for (std::size_t i = 0; i < factors.size(); ++i) {
    if (i != first && i != second) output = union_of(std::move(output), factors[i].labels);
  }
  return output;
}

int degree_of(const Labelled& factor) {
  int degree = 0;
  for (const Label label : factor.labels) degree += ir::degree(factor.size_of(label));
  return degree;
}

// The pair that takes the fewest multiplies and, among those, leaves the fewest elements. One whose product
// outgrows both its factors comes last. It reads no symbol's value, so marked sizes change no graph.
std::pair<std::size_t, std::size_t> cheapest_pair(const std::vector<Labelled>& factors,
                                                  const Labels& output) {
  std::pair<std::size_t, std::size_t> best;
  std::optional<std::tuple<bool, double, double>> least;
  for (std::size_t second = 1; second < factors.size(); ++second) {
    for (std::size_t first = 0; first < second; ++first) {
      const Labelled& a = factors[first];
      const Labelled& b = factors[second];
      const Labels needed = needed_beside(factors, first, second, output);
      double multiplies = 1;
      double elements = 1;
      int degree = 0;
      for (const Label label : union_of(a.labels, b.labels)) {
        const ir::Size& size = (has_label(a.labels, label) ? a : b).size_of(label);
        multiplies *= ir::nominal(size);
        if (!has_label(needed, label)) continue;
        elements *= ir::nominal(size);
        degree += ir::degree(size);
      }
      const std::tuple cost(degree > std::max(degree_of(a), degree_of(b)), multiplies, elements);
      if (least && *least <= cost) continue;
      least = cost;
      best = {first, second};
    }
  }
  return best;
}

Labelled contract_all(std::vector<Labelled> factors, const Labels& output) {
  for (std::size_t i = 0; i < factors.size(); ++i)
    factors[i] = sum_all_but(factors[i], needed_beside(factors, i, i, output));
  while (factors.size() > 1) {
    const auto [first, second] = cheapest_pair(factors, output);
    factors[first] =
        contract_pair(factors[first], factors[second], needed_beside(factors, first, second, output));
    factors.erase(factors.begin() + static_cast<std::ptrdiff_t>(second));
  }
  return factors.front();
}

}  // namespace
}  // namespace weft::lazy

namespace weft {

Tensor einsum(Subscripts subscripts, const std::vector<Tensor>& operands) {
  const ir::CallSite site("einsum", subscripts.line);
  const lazy::Equation equation = lazy::parse_subscripts(subscripts.text, operands);
  const lazy::Meeting all(operands);
  const DType dtype = all.dtype();
  if (dtype == bool_) ir::fail<TypeError>("is not defined for {}", lazy::describe(operands.front()));

  std::vector<lazy::Labelled> factors;
  factors.reserve(operands.size());
  for (std::size_t i = 0; i < operands.size(); ++i)
    factors.push_back(lazy::take_diagonals(all.operand(operands[i], dtype).to(lazy::working_type(dtype)),
                                           equation.operands[i]));
  lazy::drop_stretched_axes(factors);
  const lazy::Labelled result = lazy::contract_all(std::move(factors), equation.output);
  return lazy::unchanged(result.arranged(result.groups_for(equation.output)).to(dtype));
}

}  // namespace weft
