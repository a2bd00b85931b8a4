#include "jit/runtime/guard_pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "ir/diagnostics.h"
#include "jit/runtime/pool.h"
#include "jit/runtime/stats.h"

namespace weft::jit {

GuardedEnd read_guarded_end() {
  const char* variable = std::getenv("WEFT_GUARD_PAGES");
  const std::string_view word = variable != nullptr ? variable : "";
  if (word.empty()) return GuardedEnd::none;
  if (word != "start" && word != "end")
    ir::fail<ValueError>("WEFT_GUARD_PAGES must be start or end, not \"{}\"", word);
  return word == "start" ? GuardedEnd::start : GuardedEnd::end;
}

std::shared_ptr<std::byte> allocate_guarded(std::int64_t bytes) {
  const auto refuse = [&] { ir::fail<LimitError>("cannot allocate {} bytes between guard pages", bytes); };
  if (bytes > memory_limit()) refuse();
  const std::int64_t page = getpagesize();
  const std::int64_t open = (bytes + page - 1) / page * page;
  const std::int64_t whole = open + 2 * page;
  void* mapped = mmap(nullptr, whole, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) refuse();
  counters().add_bytes(bytes);
  const std::shared_ptr<void> mapping(mapped, [=](void* start) {
    counters().add_bytes(-bytes);
    munmap(start, whole);
  });

  std::byte* first = static_cast<std::byte*>(mapped) + page;
  if (mprotect(first, open, PROT_READ | PROT_WRITE) != 0) refuse();
  std::memset(first, 0xff, open);
  return {mapping, guarded_end() == GuardedEnd::start ? first : first + open - bytes};
}

}  // namespace weft::jit
