#include "jit/watch/profile.h"

#include <fmt/format.h>
#include <unistd.h>

#include <mutex>
#include <set>
#include <unordered_map>

#include "jit/cache/specialize.h"
#include "jit/plan/planner.h"
#include "jit/runtime/step_watcher.h"
#include "jit/watch/switches.h"

namespace weft::jit {
namespace {

constinit std::mutex profiles_mutex;  // For the set and for each profile's data.

std::set<Profile*>& open_profiles() {
  static auto& profiles =
      *new std::set<Profile*>;  // Never freed, so that tensors work while statics are destroyed.
  return profiles;
}

std::string spell_lines(std::span<const Source> sources, const CurrentOrigins& origins) {
  std::map<std::string_view, std::set<std::int32_t>> by_file;
  for (const Source& source : sources) {
    const SourceLine line = origins(source.origin).line;
    if (line.file == nullptr) continue;
    const std::string_view path = line.file;
    by_file[path.substr(path.rfind('/') + 1)].insert(line.line);
  }
  std::string text;
  for (const auto& [file, lines] : by_file) {
    text.append(text.empty() ? "" : " ").append(file);
    for (const std::int32_t line : lines) {
      const bool continues = lines.contains(line - 1);
      if (continues && lines.contains(line + 1)) continue;
      text += fmt::format("{}{}", continues ? '-' : (line == *lines.begin() ? ':' : ','), line);
    }
  }
  return text;
}

// Times the steps of one evaluation, and takes no lock meanwhile.
class StepTimer final : public StepWatcher {
 public:
  StepTimer(Backend& backend, const ir::Graph& recorded) : backend_(backend), origins_(recorded) {}

  void watch(const WatchedStep& step, FunctionRef<bool()> perform) override {
    backend_.wait();
    const auto start = Profile::Clock::now();
    if (!perform()) return;
    backend_.wait();
    const auto time = Profile::Clock::now() - start;

    auto entry = seen_.find(&step.step);
    if (entry == seen_.end()) entry = seen_.emplace(&step.step, introduce(step)).first;
    const Seen& seen = entry->second;
    Profile::Row& row = data.rows[seen.row];
    ++row.calls;
    row.time += time;
    row.bytes += seen.effort.bytes;
    row.flops += seen.effort.flops;
    if (data.events.size() < Profile::most_events) data.events.push_back({start, time, seen.row, thread_});
  }

  Profile::Data data;

 private:
  struct Seen {
    std::int32_t row = 0;
    Effort effort{};  // Of one run. No shape changes from one step of a loop to the next.
  };

  Seen introduce(const WatchedStep& step) {
    const auto row = static_cast<std::int32_t>(data.rows.size());
    data.rows.push_back({name_of(step.step), backend_.name(), {}});
    if (const auto* copy = std::get_if<CopyTensor>(&step.step.action))
      return {row,
              {static_cast<double>(2 * step.run.value(copy->elements) * step.run.element_bytes(copy->to))}};
    data.rows.back().lines = spell_lines(step.info()->contents.sources, origins_);
    return {row, effort_of(excerpt_of(step.info()->footprint, step.run.slots()).graph)};
  }

  Backend& backend_;
  CurrentOrigins origins_;
  std::unordered_map<const Step*, Seen> seen_;
  std::int32_t thread_ = gettid();
};

}  // namespace

Profile::Profile() {
  const std::lock_guard lock(profiles_mutex);
  open_profiles().insert(this);
  ++watchers;
}

Profile::~Profile() { close(); }

void Profile::close() noexcept {
  const std::lock_guard lock(profiles_mutex);
  if (open_profiles().erase(this) > 0) --watchers;
}

Profile::Data Profile::data() const {
  const std::lock_guard lock(profiles_mutex);
  return data_;
}

bool Profile::is_any_open() {
  const std::lock_guard lock(profiles_mutex);
  return !open_profiles().empty();
}

void Profile::add_to_open(const Data& evaluation) {
  const std::lock_guard lock(profiles_mutex);
  for (Profile* profile : open_profiles()) profile->add(evaluation);
}

void Profile::add(const Data& evaluation) {
  std::vector<std::int32_t> numbers;
  for (const Row& row : evaluation.rows) {
    const auto [entry, is_new] = row_numbers_.try_emplace({row.name, row.device, row.lines},
                                                          static_cast<std::int32_t>(data_.rows.size()));
    if (is_new) data_.rows.push_back({row.name, row.device, row.lines});
    Row& total = data_.rows[numbers.emplace_back(entry->second)];
    total.calls += row.calls;
    total.time += row.time;
    total.bytes += row.bytes;
    total.flops += row.flops;
  }
  for (const Event& event : evaluation.events) {
    if (data_.events.size() == most_events) break;
    data_.events.push_back({event.start, event.time, numbers[event.row], event.thread});
  }
}

Buffers run_profiled(Backend& backend, const Executable& executable, const ir::Graph& recorded,
                     std::span<Buffer> inputs, std::span<const std::int64_t> slots) {
  StepTimer timer(backend, recorded);
  Buffers outputs = executable.run_watched(inputs, slots, timer);
  Profile::add_to_open(timer.data);
  return outputs;
}

}  // namespace weft::jit
