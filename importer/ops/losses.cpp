#include <weft/weft.h>

#include "importer/ops/helpers.h"
#include "importer/ops/table.h"

namespace weft::importer {
namespace {

// `scores` is [batch, classes, ...], input 1 holds the classes, and input 2 may hold their weights.
Tensor negative_log_likelihood(const Call& c, const Tensor& scores) {
  const auto ignored = c.list<Integers>("ignore_index");
  const Tensor counts = ignored.empty() ? ones_like(c[1], bool_) : c[1].to(i64) != ignored.front();
  const Tensor target = where(counts, c[1], 0);
  const Tensor weight = where(counts, c.has(2) ? take(c[2], target) : ones({}, scores.dtype()), 0);
  const Tensor losses = where(counts, -squeeze(gather(scores, 1, unsqueeze(target, 1)), 1) * weight, 0);
  const std::string_view reduction = c.choice("reduction", {"mean", "sum", "none"});
  if (reduction == "none") return losses.to(c[0].dtype());
  return (reduction == "sum" ? sum(losses) : sum(losses) / sum(widened(weight))).to(c[0].dtype());
}

Tensors softmax_cross_entropy(const Call& c) {
  const Tensor scores = log_softmax(widened(c[0]), 1);
  return {negative_log_likelihood(c, scores), scores.to(c[0].dtype())};
}

}  // namespace

Rows loss_rows() {
  constexpr std::string_view attributes = "ignore_index reduction";
  return {
      {"NegativeLogLikelihoodLoss", [](const Call& c) { return negative_log_likelihood(c, widened(c[0])); },
       attributes},
      {"SoftmaxCrossEntropyLoss", softmax_cross_entropy, attributes},
  };
}

}  // namespace weft::importer
