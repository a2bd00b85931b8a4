// Processes share a kernel's object file through the disk cache, so the name that one of them gives it is not
// in there. gdb gets a second, tiny file with nothing but that name and the address.
#include "backends/cpu/code_symbol.h"

#include <elf.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <llvm/ExecutionEngine/Orc/TargetProcess/JITLoaderGDB.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstddef>
#include <cstdlib>
#include <mutex>

#include "jit/cache/miss.h"

// gdb's JIT interface, which LLVM defines. Both are exported, so that gdb finds them in a stripped library,
// and protected, so that those of a host's LLVM do not take their place.
#pragma GCC visibility push(protected)
extern "C" {
extern jit_descriptor __jit_debug_descriptor;  // NOLINT(readability-identifier-naming)
void __jit_debug_register_code();              // NOLINT(readability-identifier-naming)
}
#pragma GCC visibility pop

namespace weft::cpu {
namespace {

#if defined(__aarch64__)
constexpr Elf64_Half elf_machine = EM_AARCH64;
#else
constexpr Elf64_Half elf_machine = EM_X86_64;
#endif

// An ELF file with one symbol, in a section that has an address but no contents.
std::string symbol_file(std::string_view name, std::span<const std::byte> code) {
  enum Section : Elf64_Half { none, text, symbols, strings, count };
  struct Head {
    Elf64_Ehdr file;
    std::array<Elf64_Shdr, count> sections;
    std::array<Elf64_Sym, 2> table;
  } head{};
  std::string names(1, '\0');
  const auto add_name = [&](std::string_view added) {
    const auto offset = static_cast<Elf64_Word>(names.size());
    names.append(added).push_back('\0');
    return offset;
  };
  const auto add_section = [&](Section number, std::string_view called, Elf64_Word type, std::size_t offset,
                               std::size_t bytes) -> Elf64_Shdr& {
    Elf64_Shdr& section = head.sections[number];
    section.sh_name = add_name(called);
    section.sh_type = type;
    section.sh_offset = offset;
    section.sh_size = bytes;
    return section;
  };

  head.table[1] = {add_name(name), ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), STV_DEFAULT, text, 0, code.size()};
  Elf64_Shdr& code_section = add_section(text, ".text", SHT_NOBITS, 0, code.size());
  code_section.sh_flags = SHF_ALLOC | SHF_EXECINSTR;
  code_section.sh_addr = reinterpret_cast<Elf64_Addr>(code.data());
  Elf64_Shdr& table = add_section(symbols, ".symtab", SHT_SYMTAB, offsetof(Head, table), sizeof head.table);
  table.sh_link = strings;
  table.sh_info = 1;  // The first global symbol.
  table.sh_entsize = sizeof(Elf64_Sym);
  add_section(strings, ".strtab", SHT_STRTAB, sizeof head, 0);
  head.sections[strings].sh_size = names.size();
  head.file = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
               .e_type = ET_REL,
               .e_machine = elf_machine,
               .e_version = EV_CURRENT,
               .e_entry = 0,
               .e_phoff = 0,
               .e_shoff = offsetof(Head, sections),
               .e_flags = 0,
               .e_ehsize = sizeof(Elf64_Ehdr),
               .e_phentsize = 0,
               .e_phnum = 0,
               .e_shentsize = sizeof(Elf64_Shdr),
               .e_shnum = count,
               .e_shstrndx = strings};
  return std::string(reinterpret_cast<const char*>(&head), sizeof head) + names;
}

// A file in the list that a debugger reads.
class DebuggerEntry {
 public:
  explicit DebuggerEntry(std::string file) : file_(std::move(file)) {
    const std::lock_guard lock(list_mutex);
    entry_ = {__jit_debug_descriptor.first_entry, nullptr, file_.data(), file_.size()};
    if (entry_.next_entry != nullptr) entry_.next_entry->prev_entry = &entry_;
    __jit_debug_descriptor.first_entry = &entry_;
    notify(JIT_REGISTER_FN);
  }

  ~DebuggerEntry() {
    const std::lock_guard lock(list_mutex);
    (entry_.prev_entry != nullptr ? entry_.prev_entry->next_entry : __jit_debug_descriptor.first_entry) =
        entry_.next_entry;
    if (entry_.next_entry != nullptr) entry_.next_entry->prev_entry = entry_.prev_entry;
    notify(JIT_UNREGISTER_FN);
  }

  DebuggerEntry(const DebuggerEntry&) = delete;
  DebuggerEntry& operator=(const DebuggerEntry&) = delete;

 private:
  void notify(jit_actions_t action) {
    __jit_debug_descriptor.relevant_entry = &entry_;
    __jit_debug_descriptor.action_flag = action;
    __jit_debug_register_code();
  }

  static inline constinit std::mutex list_mutex;
  std::string file_;
  jit_code_entry entry_{};
};

// `perf record` sets the second variable for the program that it starts.
bool wants_perf_map() {
  const char* chosen = secure_getenv("WEFT_PERF_MAP");
  if (chosen != nullptr && *chosen != '\0') return std::string_view(chosen) != "0";
  return secure_getenv("PERF_BUILDID_DIR") != nullptr;
}

// perf fixes the path. Others can write in that folder, so nothing but the user's own plain file will do.
void add_to_perf_map(std::string_view name, std::span<const std::byte> code) {
  const std::string line =
      fmt::format("{:x} {:x} {}\n", reinterpret_cast<std::uintptr_t>(code.data()), code.size(), name);
  const int file =
      open(fmt::format("/tmp/perf-{}.map", getpid()).c_str(),
           O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, S_IRUSR | S_IWUSR);
  struct stat status{};
  const bool is_ours = fstat(file, &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == geteuid() &&
                       status.st_nlink == 1;
  if (!is_ours || write(file, line.data(), line.size()) != std::ssize(line))
    jit::tell_user(fmt::format("warning: cannot add {} to /tmp/perf-{}.map", name, getpid()));
  if (file >= 0) close(file);
}

}  // namespace

std::shared_ptr<void> announce_function(std::string_view name, std::span<const std::byte> code) {
  static const bool has_perf_map = wants_perf_map();
  if (has_perf_map) add_to_perf_map(name, code);
  return std::make_shared<DebuggerEntry>(symbol_file(name, code));
}

}  // namespace weft::cpu
