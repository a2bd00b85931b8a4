#pragma once

#include "importer/model.h"

// The body of a Loop takes (step, condition, state...) and gives (condition, state..., outputs to stack...).
namespace weft::importer {

/// Whether it gives any outputs to stack.
inline bool stacks_outputs(const Graph& body) { return body.outputs.size() + 1 > body.inputs.size(); }

/// Whether it computes its condition from the step or the state.
bool may_end_early(const Graph& body);

}  // namespace weft::importer
