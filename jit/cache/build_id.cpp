#include "jit/cache/build_id.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <link.h>

#include <algorithm>
#include <cstring>
#include <span>

namespace weft::jit {
namespace {

using Segment = ElfW(Phdr);
using NoteBytes = std::span<const unsigned char>;

// Each note is a header, a name and a description. The last two end on a multiple of the segment's alignment.
NoteBytes build_id_in(NoteBytes notes, std::size_t alignment) {
  const auto padded = [&](std::size_t bytes) { return (bytes + alignment - 1) / alignment * alignment; };
  ElfW(Nhdr) note;
  while (notes.size() >= sizeof note) {
    std::memcpy(&note, notes.data(), sizeof note);
    const std::size_t description = padded(sizeof note + note.n_namesz);
    if (description + note.n_descsz > notes.size()) break;
    if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof ELF_NOTE_GNU &&
        std::memcmp(&notes[sizeof note], ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0)
      return notes.subspan(description, note.n_descsz);
    notes = notes.subspan(std::min(padded(description + note.n_descsz), notes.size()));
  }
  return {};
}

struct BuildIdSearch {
  std::uintptr_t address;
  NoteBytes id{};

  // Whether `file` is the one.
  bool visit(const dl_phdr_info& file) {
    const std::span<const Segment> segments(file.dlpi_phdr, file.dlpi_phnum);
    const auto holds_address = [&](const Segment& segment) {
      return segment.p_type == PT_LOAD && address - (file.dlpi_addr + segment.p_vaddr) < segment.p_memsz;
    };
    if (std::ranges::none_of(segments, holds_address)) return false;
    for (const Segment& segment : segments) {
      if (segment.p_type != PT_NOTE || !id.empty()) continue;
      // NOLINTNEXTLINE(performance-no-int-to-ptr): the dynamic linker gives addresses as numbers.
      const auto* first = reinterpret_cast<const unsigned char*>(file.dlpi_addr + segment.p_vaddr);
      id = build_id_in({first, segment.p_memsz}, std::max<std::size_t>(segment.p_align, sizeof(ElfW(Word))));
    }
    return true;
  }
};

}  // namespace

std::string build_id_at(const void* address) {
  BuildIdSearch search{reinterpret_cast<std::uintptr_t>(address)};
  const auto visit = [](dl_phdr_info* file, std::size_t /*size*/, void* state) {
    return static_cast<BuildIdSearch*>(state)->visit(*file) ? 1 : 0;
  };
  dl_iterate_phdr(visit, &search);
  return fmt::format("{:02x}", fmt::join(search.id, ""));
}

}  // namespace weft::jit
