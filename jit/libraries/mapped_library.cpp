#include "jit/libraries/mapped_library.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <optional>

#include "ir/diagnostics.h"

namespace weft::jit {
namespace {

template <class T>
T* pointer_to(std::uintptr_t address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

// As opposed to the place of a thread's variable.
bool stores_address(const Elf64_Rela& relocation) {
  const auto type = ELF64_R_TYPE(relocation.r_info);
#if defined(__aarch64__)
  return type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT || type == R_AARCH64_ABS64;
#else
  return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT || type == R_X86_64_64;
#endif
}

}  // namespace

MappedLibrary MappedLibrary::holding(const void* address) {
  struct Search {
    std::uintptr_t address;
    std::optional<MappedLibrary> found{};
  } search{reinterpret_cast<std::uintptr_t>(address)};
  const auto look_at = [](dl_phdr_info* info, std::size_t /*bytes*/, void* state) {
    auto& [wanted, found] = *static_cast<Search*>(state);
    if (const MappedLibrary library(*info); library.holds(wanted)) found = library;
    return found ? 1 : 0;
  };
  dl_iterate_phdr(look_at, &search);
  ir::ensure(search.found.has_value(), "an address lies in no library");
  return *search.found;
}

MappedLibrary MappedLibrary::of_handle(void* handle) {
  const link_map* map = nullptr;
  ir::ensure(dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0, "a handle is no library's");
  return holding(map->l_ld);
}

void MappedLibrary::rebind(FunctionRef<void*(const char*, void*)> choose) const {
  const auto* symbols = table<Elf64_Sym>(DT_SYMTAB);
  const auto* names = table<char>(DT_STRTAB);
  // The relative ones come first, name nothing, and are hundreds of thousands.
  for (const std::span relocations : {relocations_in(DT_JMPREL, DT_PLTRELSZ),
                                      relocations_in(DT_RELA, DT_RELASZ).subspan(entry(DT_RELACOUNT))}) {
    for (const Elf64_Rela& relocation : relocations) {
      if (!stores_address(relocation)) continue;
      const std::uintptr_t slot = base_ + relocation.r_offset;
      void* bound = pointer_to<void>(*pointer_to<std::uintptr_t>(slot) - relocation.r_addend);
      void* chosen = choose(names + symbols[ELF64_R_SYM(relocation.r_info)].st_name, bound);
      if (chosen != bound) overwrite(slot, reinterpret_cast<std::uintptr_t>(chosen) + relocation.r_addend);
    }
  }
}

bool MappedLibrary::holds(std::uintptr_t address) const {
  return std::ranges::any_of(segments_, [&](const Elf64_Phdr& segment) {
    return segment.p_type == PT_LOAD && address - base_ - segment.p_vaddr < segment.p_memsz;
  });
}

Elf64_Phdr MappedLibrary::segment(Elf64_Word type) const {
  const auto found = std::ranges::find(segments_, type, &Elf64_Phdr::p_type);
  return found != segments_.end() ? *found : Elf64_Phdr{};
}

// From the dynamic section, or 0.
std::uintptr_t MappedLibrary::entry(Elf64_Sxword tag) const {
  const Elf64_Phdr dynamic = segment(PT_DYNAMIC);
  const std::span entries(pointer_to<Elf64_Dyn>(base_ + dynamic.p_vaddr),
                          dynamic.p_memsz / sizeof(Elf64_Dyn));
  const auto found = std::ranges::find(entries, tag, &Elf64_Dyn::d_tag);
  return found != entries.end() ? found->d_un.d_val : 0;
}

// Some dynamic linkers add the base to such an entry, and some do not.
template <class T>
const T* MappedLibrary::table(Elf64_Sxword tag) const {
  return pointer_to<T>(holds(entry(tag)) ? entry(tag) : base_ + entry(tag));
}

std::span<const Elf64_Rela> MappedLibrary::relocations_in(Elf64_Sxword tag, Elf64_Sxword bytes_tag) const {
  return {table<Elf64_Rela>(tag), entry(bytes_tag) / sizeof(Elf64_Rela)};
}

// The linker has made read-only each page that ends inside the RELRO segment.
void MappedLibrary::overwrite(std::uintptr_t slot, std::uintptr_t value) const {
  const std::uintptr_t page_bytes = getpagesize();
  const std::uintptr_t page = slot & -page_bytes;
  const Elf64_Phdr relro = segment(PT_GNU_RELRO);
  const bool is_locked = page + page_bytes - 1 - base_ - relro.p_vaddr < relro.p_memsz;
  if (is_locked && mprotect(pointer_to<void>(page), page_bytes, PROT_READ | PROT_WRITE) != 0) return;
  *pointer_to<std::uintptr_t>(slot) = value;
  if (is_locked) mprotect(pointer_to<void>(page), page_bytes, PROT_READ);
}

}  // namespace weft::jit
