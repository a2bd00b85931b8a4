// Turns a vmap over trees into the pass of ir/transforms/vmap.h, which has the items along axis 0.
#include "ir/transforms/vmap.h"

#include <weft/vmap.h>

#include "ir/associative.h"
#include "lazy/tracing/replay.h"
#include "lazy/tracing/tape.h"
#include "lazy/transforms/traced_call.h"
#include "lazy/tree.h"

namespace weft::lazy {
namespace {

// A tensor of a tree, and the axis that was chosen for it.
struct ChosenAxis {
  std::size_t position;  // Among the leaves.
  std::optional<int> axis;
};

// Lays an option such as in_axes over the tree that it describes.
class AxisChoice {
 public:
  AxisChoice(const MappedAxes& axes, std::string_view option, const detail::FlatTree& tree,
             std::string_view root)
      : option_(option), tree_(tree), root_(root) {
    descend(axes);
  }

  // One for each tensor, in order.
  [[nodiscard]] const std::vector<ChosenAxis>& tensors() const { return tensors_; }
  [[nodiscard]] std::string path(const ChosenAxis& chosen) const {
    return leaf_path(tree_, chosen.position, root_);
  }
  [[nodiscard]] const Tensor& tensor(const ChosenAxis& chosen) const {
    return std::get<Tensor>(tree_.leaves[chosen.position]);
  }

  // The chosen axis, counted from 0, in a tensor that has `rank` axes with that of the items.
  [[nodiscard]] int checked_axis(const ChosenAxis& chosen, int rank, std::string_view advice) const {
    const int axis = chosen.axis.value_or(0);
    if (axis < -rank || axis >= rank) {
      ir::fail<ShapeError>("{} is {}, so the items cannot lie along axis {}; {}", path(chosen),
                           ir::describe(type_of(tensor(chosen))), axis, advice);
    }
    return axis < 0 ? axis + rank : axis;
  }

 private:
  void descend(const MappedAxes& axes) {
    const std::size_t entry = next_entry_++;
    const detail::FlatTree::Entry& part = tree_.outline[entry];
    const bool is_list = !axes.children.empty() && part.part != detail::Part::optional;
    if (is_list && axes.children.size() != part.children) {
      ir::fail<TypeError>("{} has a list of {} where {}", option_, axes.children.size(),
                          describe_part(tree_, entry, root_));
    }
    if (part.part == detail::Part::tensor) tensors_.push_back({next_leaf_, axes.axis});
    if (part.part < detail::Part::plain) ++next_leaf_;
    for (std::size_t i = 0; i < part.children; ++i) descend(is_list ? axes.children[i] : axes);
  }

  std::string_view option_;
  const detail::FlatTree& tree_;
  std::string_view root_;
  std::size_t next_entry_ = 0;
  std::size_t next_leaf_ = 0;
  std::vector<ChosenAxis> tensors_;
};

Tensor with_axis_moved(const Tensor& x, int from, int to) {
  if (from == to) return x;
  return record({.op = ir::Op::transpose, .ints = ir::order_moving(type_of(x).rank(), from, to)}, {x});
}

// The tensors among the arguments that are mapped.
struct MappedArguments {
  MappedArguments(const detail::FlatTree& arguments, const MappedAxes& axes) {
    const AxisChoice choice(axes, "in_axes", arguments, "arguments");
    const ChosenAxis* first = nullptr;
    for (const ChosenAxis& chosen : choice.tensors()) {
      if (!chosen.axis) continue;
      const Tensor& whole = choice.tensor(chosen);
      const ir::Type& type = type_of(whole);
      const int axis = choice.checked_axis(chosen, type.rank(), "give it another in in_axes, or unmapped");
      if (first == nullptr) {
        first = &chosen;
        count = type.shape[axis];
      } else if (!guards().equal(type.shape[axis], count)) {
        ir::fail<ShapeError>("{} is {}, with {} items along axis {}, but {} has {}", choice.path(chosen),
                             ir::describe(type), type.shape[axis].value(), axis, choice.path(*first),
                             count.value());
      }
      items.push_back({chosen.position, ir::slice_type(type, axis).shape});
      batches.push_back(with_axis_moved(whole, axis, 0));
    }
    if (first == nullptr) ir::fail<ValueError>("no tensor in the arguments is mapped, so there are no items");
  }

  ir::Size count;
  std::vector<TracedArgument> items;  // As the function sees them.
  Tensors batches;                    // With the items along axis 0.
};

// For each tensor of the result, the axis that is to hold the items, or else -1.
std::vector<ir::Size> result_axes(const AxisChoice& choice) {
  std::vector<ir::Size> axes;
  for (const ChosenAxis& chosen : choice.tensors()) {
    const int rank = type_of(choice.tensor(chosen)).rank() + 1;
    axes.emplace_back(chosen.axis ? choice.checked_axis(chosen, rank, "give it another in out_axes") : -1);
  }
  return axes;
}

// The results that hold the items. `differs` marks those that must.
ir::Mask stacked_results(const AxisChoice& choice, const ir::Mask& differs) {
  ir::Mask stacked;
  for (const ChosenAxis& chosen : choice.tensors()) {
    if (!chosen.axis && differs[stacked.size()])
      ir::fail<ValueError>("{} is unmapped in out_axes, but depends on a mapped argument",
                           choice.path(chosen));
    stacked.push_back(chosen.axis.has_value());
  }
  return stacked;
}

}  // namespace
}  // namespace weft::lazy

namespace weft::detail {

Leaves record_vmap(const TreeFunction& function, const FlatTree& arguments, const VmapOptions& options,
                   SourceLine line) {
  const ir::CallSite site("vmap", line);
  lazy::reject_unusable_tensors(arguments, "arguments");
  const lazy::MappedArguments items(arguments, options.in_axes);
  const lazy::TracedCall call = lazy::trace_call(function, arguments.leaves, items.items);
  const lazy::AxisChoice out_axes(options.out_axes, "out_axes", call.result, "result");
  const std::vector<ir::Size> axes = lazy::result_axes(out_axes);
  lazy::Tensors operands = items.batches;
  operands.append(call.closure.captures);

  const auto map = [&](std::span<const Tensor> all) {
    const ir::Graph graph = call.graph();
    ir::Mask mapped(items.batches.size(), true);
    mapped.resize(all.size());
    const ir::Mask stacked = lazy::stacked_results(out_axes, ir::mapped_results(graph, mapped));
    lazy::Tensors results =
        lazy::record_graph(ir::map_over_items(graph, mapped, stacked, items.count, lazy::guards()), all);
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (stacked[i]) results[i] = lazy::with_axis_moved(results[i], 0, static_cast<int>(axes[i].constant()));
    }
    return results;
  };
  return lazy::with_tensors(call.result.leaves, lazy::record_once(axes, operands, map));
}

}  // namespace weft::detail
