#include "backends/cpu/machine.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <hwloc.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstdlib>
#include <memory>
#include <ranges>
#include <variant>

#include "backends/cpu/compiler.h"
#include "ir/diagnostics.h"
#include "jit/libraries/shared_library.h"
#include "jit/runtime/quotas.h"
#include "library_files.h"

namespace weft::cpu {
namespace {

using jit::Machine;

// About 20 microseconds, which is what it takes a sleeping worker to join in.
constexpr std::int64_t waking_cost = 100'000;

struct MachineField {
  std::string_view name;
  std::variant<int Machine::*, std::int64_t Machine::*> member;
  std::int64_t least, most;
  bool is_power_of_two = false;
};
constexpr std::array machine_fields{
    MachineField{"cores", &Machine::cores, 1, 4096},
    MachineField{"vector_bytes", &Machine::vector_bytes, 16, 64, true},
    MachineField{"vector_registers", &Machine::vector_registers, 16, 32, true},
    MachineField{"line_bytes", &Machine::line_bytes, 32, 256, true},
    MachineField{"l1_bytes", &Machine::l1_bytes, 4 << 10, 1 << 30},
    MachineField{"l2_bytes", &Machine::l2_bytes, 4 << 10, 1 << 30},
    MachineField{"last_level_bytes", &Machine::last_level_bytes, 4 << 10, std::int64_t{1} << 40},
    MachineField{"launch_cost", &Machine::launch_cost, 1, 1 << 30}};

void set_field(Machine& machine, const MachineField& field, std::string_view digits,
               std::string_view source) {
  std::int64_t value = 0;
  const bool is_number = std::from_chars(digits.begin(), digits.end(), value).ptr == digits.end();
  if (!is_number || value < field.least || value > field.most ||
      (field.is_power_of_two && !std::has_single_bit(static_cast<std::uint64_t>(value))))
    ir::fail<ValueError>("{} must be a {} from {} to {}, not \"{}\"", source,
                         field.is_power_of_two ? "power of two" : "whole number", field.least, field.most,
                         digits);
  std::visit([&]<class Number>(Number Machine::* member) { machine.*member = static_cast<Number>(value); },
             field.member);
}

// A cache that the system does not report, as in some virtual machines, keeps the record's usual size.
void read_caches(Machine& machine) {
  const auto hwloc = jit::SharedLibrary::open_private("hwloc", WEFT_HWLOC_FILE);
#define WEFT_HWLOC(name) hwloc.function<decltype(hwloc_##name)>("hwloc_" #name)
  hwloc_topology_t made = nullptr;
  if (WEFT_HWLOC(topology_init)(&made) != 0) throw std::bad_alloc();
  const std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)> topology(
      made, WEFT_HWLOC(topology_destroy));
  // It would otherwise move the calling thread to each core in turn.
  WEFT_HWLOC(topology_set_flags)(made, HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING);
  if (WEFT_HWLOC(topology_load)(made) != 0) return;
  const hwloc_obj* first = WEFT_HWLOC(get_obj_by_depth)(made, WEFT_HWLOC(topology_get_depth)(made) - 1, 0);
#undef WEFT_HWLOC
  for (const hwloc_obj* level = first; level != nullptr; level = level->parent) {
    if (level->type < HWLOC_OBJ_L1CACHE || level->type > HWLOC_OBJ_L5CACHE || level->attr->cache.size == 0)
      continue;
    const auto bytes = static_cast<std::int64_t>(level->attr->cache.size);
    if (level->type == HWLOC_OBJ_L1CACHE) {
      machine.l1_bytes = bytes;
      if (level->attr->cache.linesize > 0) machine.line_bytes = level->attr->cache.linesize;
    } else {
      machine.last_level_bytes = bytes;
      if (level->type == HWLOC_OBJ_L2CACHE) machine.l2_bytes = bytes;
    }
  }
}

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

Machine read_machine() {
  // TBB heeds the process's affinity, but older versions not its quota.
  const int host_cores = std::min(tbb::info::default_concurrency(), jit::read_quotas().cores);
  const VectorUnit unit{host_instructions()};
  Machine machine{.cores = host_cores,
                  .vector_bytes = unit.bytes,
                  .vector_registers = unit.registers(),
                  .launch_cost = waking_cost};
  read_caches(machine);
  machine = with_fields(machine, environment("WEFT_MACHINE"));

  if (const std::string_view bits = environment("WEFT_VECTOR_BITS"); !bits.empty()) {
    if (bits != "128" && bits != "256" && bits != "512")
      ir::fail<ValueError>("WEFT_VECTOR_BITS must be 128, 256 or 512, not \"{}\"", bits);
    machine.vector_bytes = std::stoi(std::string(bits)) / 8;
    machine.vector_registers = VectorUnit{unit.instructions, machine.vector_bytes}.registers();
  }
  if (const std::string_view cores = environment("WEFT_CORES"); !cores.empty())
    set_field(machine, machine_fields.front(), cores, "WEFT_CORES");
  if (machine.cores > host_cores) {
    // TBB starts no more workers than there are real cores, unless this lives.
    [[maybe_unused]] static const auto& allowance =
        *new tbb::global_control(tbb::global_control::max_allowed_parallelism, machine.cores);
  }
  return machine;
}

}  // namespace

const Machine& planned_machine() {
  static const Machine machine = read_machine();
  return machine;
}

std::string to_text(const Machine& machine) {
  std::string text;
  for (const MachineField& field : machine_fields) {
    const auto value = std::visit([&](auto member) -> std::int64_t { return machine.*member; }, field.member);
    text += fmt::format("{}{}={}", text.empty() ? "" : ",", field.name, value);
  }
  return text;
}

Machine with_fields(Machine machine, std::string_view text) {
  constexpr std::string_view separators = ", \t\r\n";
  for (std::size_t begin = 0; (begin = text.find_first_not_of(separators)) != std::string_view::npos;) {
    const std::string_view entry = text.substr(begin, text.find_first_of(separators, begin) - begin);
    text.remove_prefix(begin + entry.size());
    const std::string_view name = entry.substr(0, entry.find('='));
    const auto* field = std::ranges::find(machine_fields, name, &MachineField::name);
    if (field == machine_fields.end())
      ir::fail<ValueError>("WEFT_MACHINE has no field \"{}\"; the fields are {}", name,
                           fmt::join(machine_fields | std::views::transform(&MachineField::name), ", "));
    const std::string_view digits = entry.substr(std::min(name.size() + 1, entry.size()));
    set_field(machine, *field, digits, fmt::format("{} in WEFT_MACHINE", name));
  }
  return machine;
}

}  // namespace weft::cpu
