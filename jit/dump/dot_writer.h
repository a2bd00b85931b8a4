#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "ir/function_ref.h"

namespace weft::jit {

/// Writes a directed graph in the language of Graphviz. A label is always text, whatever it holds. A `style`
/// is attributes in that language, and never comes from a user.
class DotWriter {
 public:
  /// The lines of a label, in printable ASCII.
  using Label = std::vector<std::string>;

  /// Adds a node to the innermost cluster, and returns its number.
  int node(const Label& label, std::string_view style);
  /// Adds an edge, unless it is there already.
  void edge(int from, int to, std::string_view style = {});
  /// Draws a frame around the nodes that `fill` adds.
  void cluster(const Label& label, std::string_view style, FunctionRef<void()> fill);

  /// The whole graph, with `defaults` as its first statements.
  [[nodiscard]] std::string text(std::string_view defaults) const;

 private:
  void line(std::string_view statement);

  std::string nodes_;
  std::string edges_;  // Outside all clusters, since an edge would pull both its ends into one.
  std::set<std::string> known_edges_;
  int count_ = 0;
  std::size_t depth_ = 1;
};

}  // namespace weft::jit
