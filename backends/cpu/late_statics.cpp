// LLVM and oneDNN make some statics on first use, such as tables of names and generated matmul kernels.
// Statics die in reverse order, so these would be gone before any older static of the host program, and that
// one's destructor would crash if it used weft.
//
// A static's destructor is registered with __cxa_atexit. When weft is loaded, this file points the two
// libraries' own references to that function at a list, which it works off when weft's statics die. It is as
// if they had made all their statics before weft was loaded.
#include <link.h>
#include <llvm-c/Core.h>
#include <oneapi/dnnl/dnnl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>
#include <new>
#include <span>
#include <string_view>

namespace weft::cpu {
namespace {

// One library as the dynamic linker has mapped it.
class MappedLibrary {
 public:
  explicit MappedLibrary(const dl_phdr_info& info)
      : base_(info.dlpi_addr), segments_(info.dlpi_phdr, info.dlpi_phnum) {}

  [[nodiscard]] bool holds(std::uintptr_t address) const {
    return std::ranges::any_of(segments_, [&](const Elf64_Phdr& segment) {
      return segment.p_type == PT_LOAD && address - base_ - segment.p_vaddr < segment.p_memsz;
    });
  }

  // Has its calls of `function`, which another library defines, go to `replacement`.
  void redirect(std::string_view function, std::uintptr_t replacement) const {
    const auto* symbols = table<Elf64_Sym>(DT_SYMTAB);
    const auto* names = table<char>(DT_STRTAB);
    // The relative ones come first, name nothing, and are hundreds of thousands.
    for (const std::span relocations : {relocations_in(DT_JMPREL, DT_PLTRELSZ),
                                        relocations_in(DT_RELA, DT_RELASZ).subspan(entry(DT_RELACOUNT))}) {
      for (const Elf64_Rela& relocation : relocations) {
        const Elf64_Sym& symbol = symbols[ELF64_R_SYM(relocation.r_info)];
        if (symbol.st_shndx == SHN_UNDEF && names + symbol.st_name == function)
          overwrite(base_ + relocation.r_offset, replacement);
      }
    }
  }

 private:
  template <class T>
  static T* pointer_to(std::uintptr_t address) {
    return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
  }

  [[nodiscard]] Elf64_Phdr segment(Elf64_Word type) const {
    const auto found = std::ranges::find(segments_, type, &Elf64_Phdr::p_type);
    return found != segments_.end() ? *found : Elf64_Phdr{};
  }

  // From the dynamic section, or 0.
  [[nodiscard]] std::uintptr_t entry(Elf64_Sxword tag) const {
    const Elf64_Phdr dynamic = segment(PT_DYNAMIC);
    const std::span entries(pointer_to<Elf64_Dyn>(base_ + dynamic.p_vaddr),
                            dynamic.p_memsz / sizeof(Elf64_Dyn));
    const auto found = std::ranges::find(entries, tag, &Elf64_Dyn::d_tag);
    return found != entries.end() ? found->d_un.d_val : 0;
  }

  // Some dynamic linkers add the base to such an entry, and some do not.
  template <class T>
  [[nodiscard]] const T* table(Elf64_Sxword tag) const {
    return pointer_to<T>(holds(entry(tag)) ? entry(tag) : base_ + entry(tag));
  }

  [[nodiscard]] std::span<const Elf64_Rela> relocations_in(Elf64_Sxword tag, Elf64_Sxword bytes_tag) const {
    return {table<Elf64_Rela>(tag), entry(bytes_tag) / sizeof(Elf64_Rela)};
  }

  // The linker has made read-only each page that ends inside the RELRO segment.
  void overwrite(std::uintptr_t slot, std::uintptr_t value) const {
    const std::uintptr_t page_bytes = getpagesize();
    const std::uintptr_t page = slot & -page_bytes;
    const Elf64_Phdr relro = segment(PT_GNU_RELRO);
    const bool is_locked = page + page_bytes - 1 - base_ - relro.p_vaddr < relro.p_memsz;
    if (is_locked && mprotect(pointer_to<void>(page), page_bytes, PROT_READ | PROT_WRITE) != 0) return;
    *pointer_to<std::uintptr_t>(slot) = value;
    if (is_locked) mprotect(pointer_to<void>(page), page_bytes, PROT_READ);
  }

  std::uintptr_t base_;
  std::span<const Elf64_Phdr> segments_;
};

class LateStatics {
 public:
  LateStatics() { dl_iterate_phdr(redirect_if_used, nullptr); }
  ~LateStatics() {
    while (const std::unique_ptr<Static> dying{newest.load()}) {
      newest = dying->older;
      dying->destroy(dying->object);
    }
  }
  LateStatics(const LateStatics&) = delete;
  LateStatics& operator=(const LateStatics&) = delete;

 private:
  struct Static {
    void (*destroy)(void*);
    void* object;
    Static* older;
  };

  // As __cxa_atexit.
  static int add(void (*destroy)(void*), void* object, void* /*library*/) noexcept {
    auto* added = new (std::nothrow) Static{destroy, object, newest};
    if (added == nullptr) return -1;
    while (!newest.compare_exchange_weak(added->older, added)) {
    }
    return 0;
  }

  static int redirect_if_used(dl_phdr_info* info, std::size_t /*bytes*/, void* /*unused*/) {
    const auto address_of = [](auto* function) { return reinterpret_cast<std::uintptr_t>(function); };
    const MappedLibrary library(*info);
    if (library.holds(address_of(&LLVMGetVersion)) || library.holds(address_of(&dnnl_version)))
      library.redirect("__cxa_atexit", address_of(&add));
    return 0;
  }

  static inline constinit std::atomic<Static*> newest{nullptr};
};

const LateStatics late_statics;

}  // namespace
}  // namespace weft::cpu
