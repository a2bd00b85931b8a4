#pragma once

#include "ir/graph.h"
#include "ir/text/size_reader.h"

// The attributes of every op as text. Both directions follow from the rows of ops.def.
namespace weft::ir {

/// The attributes of `operation`, each after a space, but for those at their defaults. What its result type
/// or the heads of its regions say is not among them.
std::string attributes_text(const Operation& operation, const SymbolNamer& namer);

/// Reads them in any order, into an operation that has only its op so far. Afterwards it has as many `ints`
/// and `sizes` as they fill, each within its range.
void read_attributes(Operation& operation, Scanner& scanner, SizeReader& sizes);

/// Some operands of an op that holds a rule, as the head of its region lists them. Two groups that one
/// attribute counts have the same values.
struct RuleGroup {
  std::string_view label;
  Attr count;
};
/// Those of `op`, in order.
std::vector<RuleGroup> rule_groups(Op op);

}  // namespace weft::ir
