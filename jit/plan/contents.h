#pragma once

#include <map>
#include <span>

#include "ir/graph.h"

// What a step of a plan tells people about itself. None of it is in a key, or changes what runs.
namespace weft::jit {

/// An op that the user recorded, as far as one step computes it.
struct Source {
  ir::Origin origin;
  std::vector<ir::Op> ops;  ///< What it was expanded to, in the graph's order.
};

/// What a launch or a library call computes.
struct Contents {
  std::string name{};                ///< An identifier made of its dearest calls, such as "matmul_add_gelu".
  std::vector<Source> sources{};     ///< In the graph's order. A loop comes before the ops of its body.
  std::vector<std::string> notes{};  ///< Which strategy was chosen and why, and what did not fuse.
};

/// For pictures: what the step is called that runs a node, which is a loop or a branch in one kernel, a
/// library's op, or the last nest of a group.
using StepTitles = std::map<const ir::Node*, std::string>;

/// The contents of a step that computes `nodes` and their regions. Constants are left out, unless it has
/// nothing else.
Contents contents_of(std::span<const ir::Node* const> nodes);

/// How much an op says about the step that it is in: a loop most, then a reduction, and a view nothing.
int prominence(ir::Op op);

/// Whether two ops come from calls of one function on one line, which dumps show as one.
bool is_one_place(const ir::Origin& a, const ir::Origin& b);

/// Such as "softmax at model.cpp:12", with a file's name quoted unless it is plain.
std::string describe(const ir::Origin& origin);
/// Such as "the exp of softmax at model.cpp:12".
std::string describe(const ir::Operation& operation);
/// A line for each place among `sources`, such as "softmax at model.cpp:12: reduce_max sub exp reduce_sum
/// div".
std::vector<std::string> describe(std::span<const Source> sources);

}  // namespace weft::jit
