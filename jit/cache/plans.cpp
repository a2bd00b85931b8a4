// The plan cache: a structure leads to its few variants, and the slots choose among them.
#include "jit/cache/plans.h"

#include <bit>
#include <mutex>
#include <unordered_map>

#include "jit/runtime/budget.h"
#include "jit/runtime/stats.h"

namespace weft::jit {
namespace {

// A structure on one device.
struct Structure {
  const Backend* backend;
  std::span<const std::int64_t> words;

  friend bool operator==(const Structure& a, const Structure& b) {
    return a.backend == b.backend &&
           std::equal(a.words.begin(), a.words.end(), b.words.begin(), b.words.end());
  }
};

struct StructureHash {
  // Not noexcept, which has the standard library keep each hash instead of computing it again.
  std::size_t operator()(const Structure& structure) const {
    // Word by word, which takes a quarter of the time that a hash of the bytes does.
    constexpr std::uint64_t golden_ratio = 0x9E37'79B9'7F4A'7C15;
    std::uint64_t hash = 0;
    for (const std::int64_t word : structure.words) hash = (std::rotl(hash, 23) ^ word) * golden_ratio;
    return hash;
  }
};

class PlanCache {
 public:
  static PlanCache& shared() {
    static PlanCache& cache =
        *new PlanCache;  // Never freed, so that tensors work while statics are destroyed.
    return cache;
  }

  std::shared_ptr<const Arms> find(const Structure& structure, std::span<const std::int64_t> slots) {
    const std::lock_guard lock(mutex_);
    const auto family = families_.find(structure);
    auto found = family == families_.end() ? nullptr : family->second->variants.find(slots, ++clock_);
    if (found) counters().cache_hits.fetch_add(1, std::memory_order_relaxed);
    return found;
  }

  std::shared_ptr<const Arms> add(const Structure& structure, std::span<const std::int64_t> slots,
                                  FunctionRef<CompiledVariant(const Pattern*)> compile) {
    const Visit visit(*this, structure);
    const std::lock_guard turn(visit.family.compiling);
    if (auto meanwhile = find(structure, slots)) return meanwhile;

    std::unique_lock lock(mutex_);
    const std::optional<Pattern> latest = visit.family.variants.latest();
    lock.unlock();
    auto [pattern, arms] = compile(latest ? &*latest : nullptr);
    lock.lock();
    visit.family.variants.add(std::move(pattern), arms, ++clock_);
    budgets.plans.add(1);
    lock.unlock();
    trim();
    return arms;
  }

  // A search for the stalest costs little beside the compile that called for it, and keeps hits cheap.
  void trim() {
    while (true) {
      std::shared_ptr<const Arms> evicted;  // Its code is unloaded after the lock is released.
      const std::lock_guard lock(mutex_);
      if (budgets.plans.used() == 0 || !(budgets.plans.is_exceeded() || budgets.code_bytes.is_exceeded()))
        return;
      const auto stalest = std::ranges::min_element(
          families_, {}, [](const auto& family) { return family.second->variants.stalest_use(); });
      evicted = stalest->second->variants.remove_stalest();
      budgets.plans.add(-1);
      erase_if_unused(stalest);
    }
  }

 private:
  // The plans of one structure.
  struct Family {
    std::vector<std::int64_t> words;  // What its key points to.
    Variants<Arms> variants{};
    int visitors = 0;
    std::mutex compiling{};
  };
  using Families = std::unordered_map<Structure, std::unique_ptr<Family>, StructureHash>;

  // Keeps a family in the cache while it is used without the lock.
  struct Visit {
    Visit(PlanCache& owner, const Structure& visited)
        : cache(owner), structure(visited), family(owner.enter(visited)) {}
    ~Visit() {
      const std::lock_guard lock(cache.mutex_);
      --family.visitors;
      cache.erase_if_unused(cache.families_.find(structure));
    }
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;

    PlanCache& cache;
    Structure structure;
    Family& family;
  };

  PlanCache() {
    for (Budget* budget : {&budgets.plans, &budgets.code_bytes}) budget->trim_with(trim_plans);
  }

  Family& enter(const Structure& structure) {
    const std::lock_guard lock(mutex_);
    auto found = families_.find(structure);
    if (found == families_.end()) {
      auto family = std::make_unique<Family>();
      family->words.assign(structure.words.begin(), structure.words.end());
      const Structure key{structure.backend, family->words};
      found = families_.emplace(key, std::move(family)).first;
    }
    ++found->second->visitors;
    return *found->second;
  }

  void erase_if_unused(Families::iterator family) {
    if (family->second->visitors == 0 && family->second->variants.empty()) families_.erase(family);
  }

  std::mutex mutex_;  // For all here but Family::compiling.
  Families families_;
  std::uint64_t clock_ = 0;
};

}  // namespace

std::shared_ptr<const Arms> find_or_compile_plan(const Backend& backend, const GraphKey& key,
                                                 FunctionRef<CompiledVariant(const Pattern*)> compile) {
  const Structure structure{&backend, key.structure()};
  auto found = PlanCache::shared().find(structure, key.slots());
  return found ? std::move(found) : PlanCache::shared().add(structure, key.slots(), compile);
}

void trim_plans() { PlanCache::shared().trim(); }

}  // namespace weft::jit
