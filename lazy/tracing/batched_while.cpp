#include "lazy/tracing/batched_while.h"

#include <algorithm>
#include <cstddef>

namespace weft::lazy {
namespace {

// Whether `mask` is `flags`, but for more axes of length 1 at its end.
bool shows_flags(const ir::Graph& body, ir::Value mask, ir::Value flags) {
  const ir::Node* view = body.producer(mask);
  if (view == nullptr || view->op() != ir::Op::reshape) return mask == flags;
  ir::Shape padded = body.type(flags).shape;
  padded.resize(std::max(padded.size(), body.type(mask).shape.size()), 1);
  return view->operands.front() == flags && body.type(mask).shape == padded;
}

bool keeps_idle_items(const ir::Graph& body, std::size_t carry, ir::Value flags) {
  const ir::Node* choice = body.producer(body.results[carry]);
  return choice != nullptr && choice->op() == ir::Op::where &&
         choice->operands[2] == body.parameters[carry] && shows_flags(body, choice->operands[0], flags) &&
         body.type(choice->operands[0]).rank() == body.type(body.results[carry]).rank();
}

}  // namespace

ir::Graph mark_batched_while(ir::Graph body) {
  const ir::Value goes_on = body.results.front();
  const ir::Node* test = body.producer(goes_on);
  if (body.has_effects || test == nullptr || test->op() != ir::Op::reduce_max ||
      body.use_counts()[goes_on.id] != 1)
    return body;
  const auto busy = std::ranges::find(body.results, test->operands.front());
  if (busy == body.results.end()) return body;
  const ir::Value flags = body.parameters[static_cast<std::size_t>(busy - body.results.begin())];
  for (std::size_t carry = 1; carry < body.results.size(); ++carry) {
    if (!keeps_idle_items(body, carry, flags)) return body;
  }
  body.nodes[body.definitions[goes_on.id].node].operation.op = ir::Op::any_item;
  return body;
}

}  // namespace weft::lazy
