#pragma once

#include "jit/plan/contents.h"
#include "jit/plan/excerpt.h"
#include "jit/runtime/plan.h"
#include "jit/target/target.h"

namespace weft::jit {

struct StepInfo {
  Contents contents;
  Footprint footprint;
};

/// A plan with the kernels that it launches.
struct PlanWithKernels {
  Plan plan;
  std::vector<kernel::Kernel> kernels;
  StepTitles titles{};
};

/// Fuses, schedules and lowers a program that prepare_graph has made.
PlanWithKernels make_plan(const Computation& computation, const Target& target);

/// Fills Plan::cells and PlanBuffer::cell from the lifetimes of the temporaries.
void plan_memory(Plan& plan);

/// What tables and errors call a launch, a library call or a copy.
std::string name_of(const Step& step);

/// The plan as text, with the `names` of its inputs and then its outputs, if they have any.
std::string to_string(const Plan& plan, std::span<const std::string> names = {});

/// For each kernel, a comment with the ops and the source lines of every step that runs it.
std::vector<std::string> kernel_headers(const PlanWithKernels& planned, std::string_view comment_mark);

}  // namespace weft::jit
