#pragma once

#include <map>
#include <set>

#include "ir/builder.h"

namespace weft::ir {

/// Whether `node` could raise an error, have an effect or never end. It must not then run before a loop that
/// takes no step.
bool may_fail(const Graph& graph, const Node& node);

/// Whether the bits of what `node` gives depend on the order in which a schedule combines its terms.
bool depends_on_order(const Graph& graph, const Node& node);

/// Rebuilds a loop or a cond with some values of its regions supplied from outside. What then has no use is
/// left to remove_dead_code.
class RegionEdit {
 public:
  /// `site` must outlive the object.
  explicit RegionEdit(const Site& site) : site_(site) {}

  /// How a region gets a value from outside.
  enum class Passing : std::uint8_t {
    capture,   ///< As it is.
    sequence,  ///< In each step of a scan, as that step's element.
  };

  /// Says that `outer` has been built to stand for `inner`, a value of `region`.
  void offer(const Graph& region, Value inner, Value outer, Passing passing = Passing::capture);
  /// Has `region` read what was offered for `inner`, and for each sum that went into it: one computed on both
  /// sides might round in two ways. Take values in the region's order.
  void take(const Graph& region, Value inner);

  /// Adds the new node, and returns its results. `tidy`, if given, is applied to the body of a loop.
  Values finish(Graph (*tidy)(const Graph&) = nullptr) &&;

 private:
  struct Supply {
    const Graph* region;
    Value inner;
    Value outer;
    Passing passing;
  };

  [[nodiscard]] std::vector<Supply> taken(Passing passing) const;
  [[nodiscard]] Graph edited(const Graph& region, int carries) const;

  const Site& site_;
  std::map<std::pair<const Graph*, Value>, Supply> offers_;
  std::set<std::pair<const Graph*, Value>> reached_;  // What is computed outside for a value that is taken.
  std::vector<Supply> taken_;
};

}  // namespace weft::ir
