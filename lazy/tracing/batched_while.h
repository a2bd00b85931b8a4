#pragma once

#include "ir/graph.h"

namespace weft::lazy {

/// The body of a while_loop, with its test as an Op::any_item if the loop was batched by hand: it goes on
/// while any element of a carry `busy` is set, and each carry leaves as `where(busy, next, carry)`. Steps
/// change nothing of an item that has ended, so the planner may let each block of items end by itself.
ir::Graph mark_batched_while(ir::Graph body);

}  // namespace weft::lazy
