#include "ir/scatter.h"

#include <weft/scatter.h>

#include "ir/infer.h"
#include "lazy/ops/promote.h"
#include "lazy/ops/views.h"

namespace weft {
namespace {

ir::Combine combine_for(Reduce how) {
  switch (how) {
    case Reduce::sum:
      return ir::Combine::sum;
    case Reduce::prod:
      return ir::Combine::prod;
    case Reduce::mean:
      return ir::Combine::mean;
    case Reduce::amax:
      return ir::Combine::max;
    case Reduce::amin:
      return ir::Combine::min;
  }
  ir::fail<ValueError>("{} is not a Reduce", static_cast<int>(how));
}

Tensor record_scatter(Tensor self, const Tensor& positions, Tensor updates, ir::ScatterLayout layout) {
  const ir::Op op = layout.combine == ir::Combine::overwrite ? ir::Op::scatter : ir::Op::scatter_reduce;
  lazy::match_types(self, updates);
  return lazy::record(layout.operation(op), {self, positions, updates});
}

// Each element of `index` places the element of `source` that has its position. The rest are left out.
Tensor scatter_elements(const Tensor& self, Axis axis, const Tensor& index, const Tensor& source,
                        ir::Combine combine, ScatterOptions options = {}) {
  const int along = lazy::normalize_axis(axis, self.rank());
  const Tensor positions = lazy::checked_index(index);
  if (index.rank() != self.rank() || source.rank() != self.rank()) {
    ir::fail<ShapeError>("{}, the index {} and the source {} must have one rank", lazy::describe(self),
                         lazy::describe(index), lazy::describe(source));
  }
  Tensor updates = source;
  for (int other = 0; other < self.rank(); ++other) {
    const ir::Size& length = lazy::type_of(index).shape[other];
    const auto require_within = [&](const Tensor& x, std::string_view role) {
      if (!lazy::guards().at_most(length, lazy::type_of(x).shape[other])) {
        ir::fail<ShapeError>("the index {} is longer than the {} {} along axis {}", lazy::describe(index),
                             role, lazy::describe(x), other);
      }
    };
    require_within(source, "source");
    if (other != along) require_within(self, "destination");
    updates = lazy::narrow(updates, other, 0, length);
  }
  return record_scatter(self, positions, updates,
                        {along, combine, options.include_self, !options.repeatable});
}

// Each element of the vector `index` places a whole slice of `source`.
Tensor scatter_slices(const Tensor& self, const Tensor& index, const Tensor& source,
                      ir::ScatterLayout layout) {
  const Tensor positions = lazy::checked_index(index);
  if (index.rank() != 1) ir::fail<ShapeError>("the index must be a vector, but is {}", lazy::describe(index));
  ir::Shape wanted = lazy::type_of(self).shape;
  ir::Shape column(wanted.size(), 1);
  wanted[layout.axis] = column[layout.axis] = lazy::type_of(index).shape.front();
  if (!ir::same_shape(lazy::type_of(source).shape, wanted, lazy::guards())) {
    ir::fail<ShapeError>("the source must have the shape {}, with a slice for each of {}, but is {}",
                         lazy::describe(wanted), lazy::describe(index), lazy::describe(source));
  }
  return record_scatter(self, lazy::reshape_to(positions, std::move(column)), source, layout);
}

}  // namespace

Tensor scatter(TensorRef self, Axis axis, const Tensor& index, const Tensor& source) {
  const ir::CallSite site("scatter", self.line);
  return scatter_elements(self, axis, index, source, ir::Combine::overwrite);
}

Tensor scatter_add(TensorRef self, Axis axis, const Tensor& index, const Tensor& source) {
  const ir::CallSite site("scatter_add", self.line);
  return scatter_elements(self, axis, index, source, ir::Combine::sum);
}

Tensor scatter_reduce(TensorRef self, Axis axis, const Tensor& index, const Tensor& source, Reduce how,
                      ScatterOptions options) {
  const ir::CallSite site("scatter_reduce", self.line);
  return scatter_elements(self, axis, index, source, combine_for(how), options);
}

Tensor index_reduce(TensorRef self, Axis axis, const Tensor& index, const Tensor& source, Reduce how,
                    ScatterOptions options) {
  const ir::CallSite site("index_reduce", self.line);
  return scatter_slices(self, index, source,
                        {lazy::normalize_axis(axis, self->rank()), combine_for(how), options.include_self,
                         !options.repeatable});
}

Tensor segment_reduce(TensorRef source, const Tensor& segment, const Dim& count, Reduce how) {
  const ir::CallSite site("segment_reduce", source.line);
  lazy::require_rank(source, 1);
  ir::Shape shape = lazy::type_of(source).shape;
  shape.front() = lazy::checked_count(count, "the count");
  // A sum may take the zeros in, which spares it finding the empty segments.
  return scatter_slices(lazy::fill(0, source->dtype(), shape), segment, source,
                        {0, combine_for(how), how == Reduce::sum});
}

}  // namespace weft
