// LLVM and oneDNN make some statics on first use, such as tables of names and generated matmul kernels.
// Statics die in reverse order, so these would be gone before any older static of the host program, and that
// one's destructor would crash if it used weft.
//
// A static's destructor is registered with __cxa_atexit. When weft is loaded, this file points the
// references to that function, in the files that hold the two, at a list, which it works off when weft's
// statics die. It is as if they had made all their statics before weft was loaded.
#include <llvm-c/Core.h>
#include <weft/error.h>

#include <atomic>
#include <cstring>
#include <memory>
#include <new>

#include "backends/onednn/api.h"
#include "jit/libraries/mapped_library.h"

namespace weft::cpu {
namespace {

class LateStatics {
 public:
  LateStatics() = default;
  // Only after its own destructor has been registered, which would otherwise land in its own list.
  static bool adopt() {
    adopt_library_of(&LLVMGetVersion);
    try {
      adopt_library_of(onednn::api().version);
    } catch (const DeviceError&) {  // NOLINT(bugprone-empty-catch)
      // Nothing could catch it here, and the first use of oneDNN throws it again.
    }
    return true;
  }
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

  static void adopt_library_of(auto* function) {
    jit::MappedLibrary::holding(reinterpret_cast<void*>(function)).rebind([](const char* name, void* bound) {
      return std::strcmp(name, "__cxa_atexit") == 0 ? reinterpret_cast<void*>(&add) : bound;
    });
  }

  static inline constinit std::atomic<Static*> newest{nullptr};
};

const LateStatics late_statics;
[[maybe_unused]] const bool has_adopted = LateStatics::adopt();

}  // namespace
}  // namespace weft::cpu
