#include "jit/watch/profile_report.h"

#include <fmt/format.h>
#include <strings.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <nlohmann/json.hpp>

#include "ir/diagnostics.h"
#include "jit/cache/miss.h"

namespace weft::jit {
namespace {

template <class Unit>
double count_of(Profile::Clock::duration time) {
  return std::chrono::duration<double, Unit>(time).count();
}

// In billions a second.
std::string spell_rate(double amount, Profile::Clock::duration time) {
  const double rate = amount / count_of<std::nano>(time);
  return std::isfinite(rate) && rate > 0 ? fmt::format("{:.1f}", rate) : "-";
}

// What WEFT_PROFILE asked for. It is never freed, since kernels may run while statics are destroyed.
class ExitReport {
 public:
  static void arrange(std::string_view trace_path) {
    std::ofstream trace;
    if (!trace_path.empty()) trace.open(std::string(trace_path));
    if (!trace)
      ir::fail<FormatError>("WEFT_PROFILE: cannot write '{}': {}", trace_path, std::strerror(errno));
    static ExitReport& report = *new ExitReport(std::move(trace));
    ir::ensure(std::atexit([] { report.write(); }) == 0, "no room for a function to run at exit");
  }

 private:
  explicit ExitReport(std::ofstream trace) : trace_(std::move(trace)) {}

  void write() {
    if (getpid() != process_) return;  // A child would repeat what its parent had done by then.
    const Profile::Data data = profile_.data();
    static_cast<void>(std::fputs(profile_table(data).c_str(), stderr));
    if (trace_.is_open() && !(trace_ << chrome_trace(data) << std::flush))
      tell_user("WEFT_PROFILE: the trace could not be written");
  }

  Profile profile_;
  std::ofstream trace_;
  pid_t process_ = getpid();
};

}  // namespace

std::vector<Profile::Row> slowest_first(std::vector<Profile::Row> rows) {
  std::ranges::stable_sort(rows, std::greater(), &Profile::Row::time);
  return rows;
}

std::string profile_table(const Profile::Data& data) {
  std::vector<Profile::Row> rows = slowest_first(data.rows);
  const bool has_several_devices =
      std::ranges::any_of(rows, [&](const Profile::Row& row) { return row.device != rows.front().device; });
  Profile::Row total{.name = "total", .device = {}, .lines = {}};
  std::size_t width = std::string_view("kernel").size();
  for (Profile::Row& row : rows) {
    if (has_several_devices) row.name += " on " + row.device;
    width = std::max(width, row.name.size());
    total.calls += row.calls;
    total.time += row.time;
    total.bytes += row.bytes;
    total.flops += row.flops;
  }
  rows.push_back(total);

  std::string text;
  const auto add_line = [&](const auto&... cells) {
    text += fmt::format("{1:<{0}}  {2:>10}  {3:>5}  {4:>8}  {5:>7}  {6:>7}  {7}", width, cells...);
    text.erase(text.find_last_not_of(' ') + 1).push_back('\n');
  };
  add_line("kernel", "ms", "%", "calls", "GB/s", "GFLOP/s", "lines");
  for (const Profile::Row& row : rows) {
    const double share = count_of<std::nano>(row.time) / std::max(count_of<std::nano>(total.time), 1.0);
    add_line(row.name, fmt::format("{:.3f}", count_of<std::milli>(row.time)),
             fmt::format("{:.1f}", 100 * share), row.calls, spell_rate(row.bytes, row.time),
             spell_rate(row.flops, row.time), row.lines);
  }
  return text;
}

// Event by event, since a tree of a million would take ten times the memory of its text.
std::string chrome_trace(const Profile::Data& data) {
  using nlohmann::json;
  std::int64_t calls = 0;
  for (const Profile::Row& row : data.rows) calls += row.calls;
  std::string text = fmt::format(R"({{"otherData": {{"events_left_out": {}}}, "traceEvents": [)",
                                 calls - std::ssize(data.events));
  const auto first = std::ranges::min_element(data.events, {}, &Profile::Event::start);
  const pid_t process = getpid();
  for (const Profile::Event& event : data.events) {
    const Profile::Row& row = data.rows[event.row];
    const json entry{{"name", row.name},
                     {"cat", row.device},
                     {"ph", "X"},
                     {"ts", count_of<std::micro>(event.start - first->start)},
                     {"dur", count_of<std::micro>(event.time)},
                     {"pid", process},
                     {"tid", event.thread},
                     {"args", {{"lines", row.lines}}}};
    text += &event == data.events.data() ? "\n" : ",\n";
    text += entry.dump(-1, ' ', false, json::error_handler_t::replace);  // A file's name need not be UTF-8.
  }
  return text + "\n]}\n";
}

void profile_until_exit(std::string_view request) {
  if (request.empty()) return;
  const std::string extension(request.substr(std::min(request.rfind('.'), request.size())));
  if (request != "table" && strcasecmp(extension.c_str(), ".json") != 0)
    ir::fail<ValueError>(R"(WEFT_PROFILE must be "table", the name of a .json file, or empty, not "{}")",
                         request);
  ExitReport::arrange(request == "table" ? "" : request);
}

}  // namespace weft::jit
