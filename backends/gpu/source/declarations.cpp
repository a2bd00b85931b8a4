#include "backends/gpu/source/declarations.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "backends/gpu/source/expressions.h"

namespace weft::gpu {

std::string launch_number(const KernelLayout& layout, std::size_t position) {
  return layout.has_table ? fmt::format("table[{}]", position) : fmt::format("n{}", position);
}

void declare_memories(SourceText& text, const jit::kernel::Kernel& kernel, const KernelLayout& layout,
                      FunctionRef<std::string(const ir::Size&)> spell) {
  for (int memory = 0; memory < std::ssize(kernel.memories); ++memory) {
    const jit::kernel::Memory& array = kernel.memories[memory];
    const std::string_view type = stored_type(array.dtype);
    const auto point = [&](std::string_view qualifier, const std::string& start) {
      text.line("GLOBAL {0}{1}* const m{2} = (GLOBAL {0}{1}*)({3});", qualifier, type, memory, start);
    };
    const auto argument = [&] {
      const bool is_copied = std::ranges::count(layout.in_table, memory) > 0;
      return fmt::format("{} + {}", is_copied ? "(GLOBAL const u8*)table" : fmt::format("buffer{}", memory),
                         launch_number(layout, KernelLayout::first_offset_number + memory));
    };
    const std::string whole =
        fmt::format("{} m{}[{}]", type, memory, std::max<std::int64_t>(array.elements.constant(), 1));
    switch (layout.spaces[memory]) {
      case Space::input:
        point("const ", argument());
        break;
      case Space::output:
        point("", argument());
        break;
      case Space::own:
        text.line("{};", whole);
        break;
      case Space::shared:
        text.share(whole);
        break;
      case Space::scratch:
      case Space::own_scratch:
        point("", fmt::format("scratch + group_number() * ({}) + {}", spell(layout.scratch_bytes),
                              spell(layout.scratch_at[memory])));
    }
  }
}

// Compilers move the accesses through a restricted pointer across barriers.
std::vector<std::string> kernel_parameters(const SourceText& text, const jit::kernel::Kernel& kernel,
                                           const KernelLayout& layout) {
  std::vector<std::string> all;
  for (const int memory : layout.pointers) {
    const bool is_input = layout.spaces[memory] == Space::input;
    all.push_back(fmt::format("GLOBAL {}u8* {}buffer{}", is_input ? "const " : "",
                              is_input || !text.has_barrier() ? "RESTRICT " : "", memory));
  }
  if (layout.has_scratch()) all.emplace_back("GLOBAL u8* scratch");
  if (layout.has_record) all.emplace_back("GLOBAL i64* record");
  std::vector<std::string> numbers(KernelLayout::first_offset_number + layout.arguments +
                                   kernel.sizes.size());
  for (std::size_t i = 0; i < numbers.size(); ++i) numbers[i] = "i64 " + launch_number(layout, i);
  all.push_back(layout.has_table ? "GLOBAL const i64* RESTRICT table"
                                 : fmt::format("{}", fmt::join(numbers, ", ")));
  return all;
}

}  // namespace weft::gpu
