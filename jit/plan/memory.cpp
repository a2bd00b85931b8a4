// Sizes are unknown until a run, so temporaries get cells of the arena here, and cells get offsets then.
#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>

#include "jit/plan/planner.h"
#include "jit/runtime/overloaded.h"

namespace weft::jit {
namespace {

// The first and last steps that need a buffer, counting the steps of a loop's body once.
struct Lifetime {
  int first = std::numeric_limits<int>::max();
  int last = -1;
};

void trace_lifetimes(const std::vector<Step>& steps, int& now, std::vector<Lifetime>& lifetimes,
                     std::vector<Lifetime>& loops) {
  const auto touch = [&](const std::vector<Location>& places) {
    for (const Location& place : places)
      lifetimes[place.memory] = {std::min(lifetimes[place.memory].first, now), now};
    ++now;
  };
  const auto read = [&](const Test& test) {
    if (const auto* flag = std::get_if<Location>(&test)) touch({*flag});
  };
  const Overloaded visit{
      [&](const Launch& launch) { touch(launch.arguments); },
      [&](const LibraryCall& call) {
        std::vector<Location> places(call.tensors.size());
        std::ranges::transform(call.tensors, places.begin(), &LibraryCall::Tensor::first);
        touch(places);
      },
      [&](const CopyTensor& copy) { touch({copy.to, copy.from}); },
      [&](const Journal& journal) { touch({journal.tensor, journal.positions, journal.elements}); },
      [&](const Branch& branch) {
        read(branch.test);
        trace_lifetimes(branch.yes, now, lifetimes, loops);
        trace_lifetimes(branch.no, now, lifetimes, loops);
      },
      [&](const Repeat& repeat) {
        const int first = now;
        read(repeat.go);
        trace_lifetimes(repeat.body, now, lifetimes, loops);
        loops.push_back({first, now - 1});
      }};
  for (const Step& step : steps) std::visit(visit, step.action);
}

std::vector<Lifetime> lifetimes_of(const Plan& plan) {
  std::vector<Lifetime> lifetimes(plan.buffers.size());
  std::vector<Lifetime> loops;
  int now = 0;
  trace_lifetimes(plan.steps, now, lifetimes, loops);
  // What enters or leaves a loop is live in all its steps. Inner loops come first in the list.
  for (const Lifetime& loop : loops) {
    for (Lifetime& buffer : lifetimes) {
      const bool overlaps = buffer.first <= loop.last && loop.first <= buffer.last;
      if (overlaps && (buffer.first < loop.first || buffer.last > loop.last)) {
        buffer = {std::min(buffer.first, loop.first), std::max(buffer.last, loop.last)};
      }
    }
  }
  return lifetimes;
}

}  // namespace

void plan_memory(Plan& plan) {
  const std::vector<Lifetime> lifetimes = lifetimes_of(plan);
  std::vector<int> temporaries;
  for (int buffer = 0; buffer < std::ssize(plan.buffers); ++buffer) {
    if (plan.buffers[buffer].role == PlanBuffer::Role::temporary) temporaries.push_back(buffer);
  }
  std::ranges::stable_sort(temporaries, {}, [&](int buffer) { return lifetimes[buffer].first; });

  struct Cell {
    int busy_until = -1;
    int degree = 0;
    double bytes = 0;
  };
  std::vector<Cell> cells;
  for (const int buffer : temporaries) {
    const ir::Size bytes = plan.buffers[buffer].type.bytes();
    const double wanted = ir::nominal(bytes);
    const int degree = ir::degree(bytes);
    // A buffer that sat in a cell of a higher degree could make the arena need a second such cell.
    const auto is_closed = [&](const Cell& cell) {
      return cell.busy_until >= lifetimes[buffer].first || cell.degree > degree;
    };
    // Of the others, the nearest in degree and then in size wastes least.
    auto cell = std::ranges::min_element(cells, {}, [&](const Cell& other) {
      return std::tuple(is_closed(other), -other.degree, std::abs(other.bytes - wanted));
    });
    if (cell == cells.end() || is_closed(*cell)) {
      cell = cells.emplace(cells.end());
      plan.cells.emplace_back();
    }
    *cell = {lifetimes[buffer].last, degree, std::max(cell->bytes, wanted)};
    plan.buffers[buffer].cell = static_cast<int>(cell - cells.begin());
    std::vector<ir::Size>& sizes = plan.cells[plan.buffers[buffer].cell];
    if (std::ranges::count(sizes, bytes) == 0) sizes.push_back(bytes);
  }
}

}  // namespace weft::jit
