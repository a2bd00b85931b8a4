#include "backends/cpu/overlap.h"

#include <algorithm>
#include <deque>
#include <set>

namespace weft::cpu {
namespace {

using jit::kernel::Compute;
using jit::kernel::Statement;

// How far to look for a partner. What is passed over waits, and holds its operands in registers.
constexpr std::size_t most_passed_over = 24;

bool is_chain(const Compute& compute) {
  return compute.operands.size() == 1 && ir::info(compute.op).cost >= ir::info(ir::Op::exp).cost;
}

// Sorts the statements that follow the first of a bundle.
class Gathering {
 public:
  Gathering(const jit::kernel::Kernel& kernel, const Compute& first)
      : kernel_(kernel), first_(first), awaited_{first.result.id} {}

  enum class Verdict : std::uint8_t { before, joins, after, stop };

  // Where the next statement can go.
  Verdict judge(const Statement& statement) {
    if (std::holds_alternative<jit::kernel::Number>(statement.form)) return Verdict::before;
    if (const auto* load = std::get_if<jit::kernel::Load>(&statement.form))
      return stored_.contains(load->memory) ? Verdict::stop : Verdict::before;
    if (const auto* store = std::get_if<jit::kernel::Store>(&statement.form)) {
      stored_.insert(store->memory);
      return Verdict::after;
    }
    const auto* compute = std::get_if<Compute>(&statement.form);
    if (compute == nullptr) return Verdict::stop;
    const bool waits = std::ranges::any_of(
        compute->operands, [&](jit::kernel::Reg operand) { return awaited_.contains(operand.id); });
    if (!waits && !is_chain(*compute)) return Verdict::before;
    awaited_.insert(compute->result.id);
    return !waits && compute->op == first_.op &&
                   kernel_.dtype(compute->result) == kernel_.dtype(first_.result)
               ? Verdict::joins
               : Verdict::after;
  }

 private:
  const jit::kernel::Kernel& kernel_;
  const Compute& first_;
  std::set<int> awaited_;  // Registers.
  std::set<int> stored_;   // Memories.
};

}  // namespace

std::vector<Bundle> overlap_chains(const jit::kernel::Kernel& kernel, const jit::kernel::Block& block,
                                   std::size_t most) {
  std::deque<const Statement*> rest;
  for (const Statement& statement : block) rest.push_back(&statement);
  std::vector<Bundle> ordered;
  while (!rest.empty()) {
    Bundle bundle{rest.front()};
    rest.pop_front();
    if (const auto* first = std::get_if<Compute>(&bundle.front()->form);
        first != nullptr && is_chain(*first)) {
      Gathering gathering(kernel, *first);
      Bundle waiting;
      for (; !rest.empty() && bundle.size() < most && waiting.size() < most_passed_over; rest.pop_front()) {
        const Gathering::Verdict verdict = gathering.judge(*rest.front());
        if (verdict == Gathering::Verdict::stop) break;
        Bundle& place = verdict == Gathering::Verdict::joins   ? bundle
                        : verdict == Gathering::Verdict::after ? waiting
                                                               : ordered.emplace_back();
        place.push_back(rest.front());
      }
      rest.insert(rest.begin(), waiting.begin(), waiting.end());
    }
    ordered.push_back(std::move(bundle));
  }
  return ordered;
}

}  // namespace weft::cpu
