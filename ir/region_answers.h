#pragma once

#include <map>

#include "ir/graph.h"

namespace weft::ir {

/// What an analysis has found for each region, by the flags that it was given. A loop asks again until its
/// carries settle, so without this nested loops would take exponential time.
class RegionAnswers {
 public:
  /// A flag for each of some values.
  using Flags = std::vector<bool>;
  /// It passes its last argument on to its questions about inner regions.
  using Analysis = Flags (*)(const Graph&, const Flags&, RegionAnswers&);

  /// The regions that it is asked about must outlive it.
  explicit RegionAnswers(Analysis analysis) : analysis_(analysis) {}

  /// What the analysis gives.
  const Flags& operator()(const Graph& region, const Flags& given) {
    const auto [known, is_new] = answers_.try_emplace({&region, given});
    if (is_new) known->second = analysis_(region, given, *this);
    return known->second;
  }

 private:
  Analysis analysis_;
  std::map<std::pair<const Graph*, Flags>, Flags> answers_;
};

}  // namespace weft::ir
