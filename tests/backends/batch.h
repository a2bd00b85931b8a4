#pragma once

#include <weft/weft.h>

#include "tests/support/harness.h"

// What the op table and the random programs share in checking vmap against a call for each item.
namespace weft::testing {

/// The arguments of several calls to one function.
struct Batch {
  std::vector<HostTensors> items;
  std::uint64_t mapped = 0;  ///< A bit for each argument. Where it is clear, all calls get the first item's.

  /// Whether the bit of `argument` is set.
  [[nodiscard]] bool is_mapped(std::size_t argument) const { return ((mapped >> (argument % 64)) & 1) != 0; }

  /// The arguments of one call.
  [[nodiscard]] Tensors of_item(std::size_t item) const {
    Tensors arguments;
    for (std::size_t i = 0; i < items.front().size(); ++i)
      arguments.push_back(items[is_mapped(i) ? item : 0][i].upload());
    return arguments;
  }

  /// Those of the first `count` calls together, with a symbolic number of items if `marked`.
  [[nodiscard]] Tensors stacked(std::int64_t count, bool marked) const {
    Tensors arguments = of_item(0);
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      if (!is_mapped(i)) continue;
      const Tensor all = stack_on_host(items, i, count).upload();
      arguments[i] = marked ? dynamic(all, 0, "items") : all;
    }
    return arguments;
  }

  /// The in_axes for those.
  [[nodiscard]] MappedAxes axes() const {
    MappedAxes list;
    for (std::size_t i = 0; i < items.front().size(); ++i)
      list.children.push_back(is_mapped(i) ? MappedAxes(0) : MappedAxes(unmapped));
    return list;
  }

  /// `function` mapped over those.
  [[nodiscard]] Function map(const Function& function) const {
    VmapOptions options;
    options.in_axes.children.push_back(axes());
    return vmap(function, options);
  }

  /// What the interpreter gives for each call.
  [[nodiscard]] std::vector<HostTensors> one_by_one(const Function& function) const {
    const OnDevice scope(Device::reference());
    std::vector<HostTensors> results;
    results.reserve(items.size());
    for (std::size_t item = 0; item < items.size(); ++item)
      results.push_back(FreshCache().evaluate(function(of_item(item))));
    return results;
  }

  /// Member `position` of the first `count` of `lists`, along a new axis 0.
  static HostTensor stack_on_host(const std::vector<HostTensors>& lists, std::size_t position,
                                  std::int64_t count) {
    HostTensor all{lists.front()[position].dtype, lists.front()[position].shape};
    all.shape.insert(all.shape.begin(), count);
    for (const HostTensors& list : std::span(lists).first(count))
      all.elements.insert(all.elements.end(), list[position].elements.begin(), list[position].elements.end());
    return all;
  }
};

/// `function` mapped over `axes`, in both branches of a cond that alternate items take.
inline Function vmap_in_branches(const Function& function, const MappedAxes& axes) {
  const auto either = [function](const Tensor& position, const Tensors& arguments) {
    const auto branch = [&] { return function(arguments); };
    return cond(remainder(position, 2) == 0, branch, branch);
  };
  return [either, axes](const Tensors& arguments) {
    const auto first =
        std::ranges::find_if(axes.children, [](const MappedAxes& each) { return each.axis == 0; });
    const Dim count = arguments[first - axes.children.begin()].shape(0);
    return vmap(either, {.in_axes = {0, axes}})(arange(count), arguments);
  };
}

}  // namespace weft::testing
