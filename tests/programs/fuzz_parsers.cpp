// libFuzzer's entry for weft's own parsers, of which WEFT_FUZZ_FORMAT picks one. tools/fuzz-parsers builds
// and runs it. Any input must be read, or else refused with a FormatError or a LimitError.
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

#include "ir/diagnostics.h"
#include "ir/text/module.h"
#include "lazy/io/formats.h"

namespace weft {
namespace {

lazy::InputFile file_of(std::string_view bytes) {
  static const int file = memfd_create("input", 0);
  ir::ensure(ftruncate(file, 0) == 0 && pwrite(file, bytes.data(), bytes.size(), 0) == std::ssize(bytes),
             "the input cannot be stored");
  return lazy::InputFile(fmt::format("/proc/self/fd/{}", file));
}

void read_as(std::string_view format, std::string_view bytes) {
  std::optional<ir::Module> module;
  try {
    if (format == "weft") {
      module = ir::parse_module(bytes);
    } else if (lazy::InputFile file = file_of(bytes); format == "npy") {
      lazy::read_npy(file);
    } else {
      lazy::read_safetensors(file, Loading::copy);
    }
  } catch (const FormatError&) {
    return;
  } catch (const LimitError&) {
    return;
  }
  if (module) ir::parse_module(to_string(*module));  // What was accepted must read back.
}

}  // namespace
}  // namespace weft

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char* bytes, std::size_t count) {
  const char* format = std::getenv("WEFT_FUZZ_FORMAT");
  weft::read_as(format != nullptr ? format : "weft", {bytes, count});
  return 0;
}
