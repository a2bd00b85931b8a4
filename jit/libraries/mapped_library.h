#pragma once

#include <link.h>

#include <cstdint>
#include <span>

#include "ir/function_ref.h"

namespace weft::jit {

/// One library as the dynamic linker has mapped it.
class MappedLibrary {
 public:
  /// The one that `address` lies in.
  static MappedLibrary holding(const void* address);
  /// The one that dlopen gave this handle for.
  static MappedLibrary of_handle(void* handle);

  /// Points each of its references to a function or a variable at what `choose` gives for the symbol's name
  /// and the address that it is bound to now.
  void rebind(FunctionRef<void*(const char* name, void* bound)> choose) const;

 private:
  explicit MappedLibrary(const dl_phdr_info& info)
      : base_(info.dlpi_addr), segments_(info.dlpi_phdr, info.dlpi_phnum) {}

  [[nodiscard]] bool holds(std::uintptr_t address) const;
  [[nodiscard]] Elf64_Phdr segment(Elf64_Word type) const;
  [[nodiscard]] std::uintptr_t entry(Elf64_Sxword tag) const;
  template <class T>
  [[nodiscard]] const T* table(Elf64_Sxword tag) const;
  [[nodiscard]] std::span<const Elf64_Rela> relocations_in(Elf64_Sxword tag, Elf64_Sxword bytes_tag) const;
  void overwrite(std::uintptr_t slot, std::uintptr_t value) const;

  std::uintptr_t base_;
  std::span<const Elf64_Phdr> segments_;
};

}  // namespace weft::jit
