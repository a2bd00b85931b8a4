#include <weft/sort.h>

#include "lazy/ops/arguments.h"

namespace weft {
namespace {

Tensor first_in_order(const Tensor& x, int axis, bool descending, const ir::Size& count) {
  return lazy::record({.op = ir::Op::argsort, .ints = {axis, descending ? 1 : 0}, .sizes = {count}}, {x});
}

Tensor all_in_order(const Tensor& x, int axis, SortOptions options) {
  return first_in_order(x, axis, options.descending, lazy::type_of(x).shape[axis]);
}

Tensor elements_at(const Tensor& x, int axis, const Tensor& positions) {
  return lazy::record({.op = ir::Op::gather, .ints = {axis, 0}}, {x, positions});
}

}  // namespace

Tensor sort(TensorRef x, Axis axis, SortOptions options) {
  const ir::CallSite site("sort", x.line);
  const int along = lazy::normalize_axis(axis, x->rank());
  return elements_at(x, along, all_in_order(x, along, options));
}

Tensor argsort(TensorRef x, Axis axis, SortOptions options) {
  const ir::CallSite site("argsort", x.line);
  return all_in_order(x, lazy::normalize_axis(axis, x->rank()), options);
}

std::pair<Tensor, Tensor> topk(TensorRef x, const Dim& k, Axis axis, TopkOptions options) {
  const ir::CallSite site("topk", x.line);
  const int along = lazy::normalize_axis(axis, x->rank());
  const Tensor positions = first_in_order(x, along, options.largest, lazy::checked_count(k, "k"));
  return {elements_at(x, along, positions), positions};
}

}  // namespace weft
