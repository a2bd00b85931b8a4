#pragma once

#include "importer/model.h"

// The body of a Loop takes (step, condition, state...) and gives (condition, state..., outputs to stack...).
namespace weft::importer {

/// Whether it gives any outputs to stack.
inline bool stacks_outputs(const Graph& body) { return body.outputs.size() + 1 > body.inputs.size(); }

/// Whether it computes its condition from the step or the state.
bool may_end_early(const Graph& body);

/// TorchScript exports `ys.append(y)` as a sequence in a Loop's state. Where that starts empty and each step
/// only appends one tensor, this makes it a stacked output, which ConcatFromSequence takes in its place.
void stack_appended_lists(Graph& graph);

}  // namespace weft::importer
