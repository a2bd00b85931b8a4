// ORC's linker alone, which unlike LLJIT needs no code generator to be set up. Each object is a library of
// its own, so all may use the same names, and none leaves a name behind in ORC's pool.
#include "backends/cpu/loader.h"

#include <dlfcn.h>
#include <llvm/ExecutionEngine/Orc/ObjectLinkingLayer.h>
#include <llvm/Support/Process.h>
#if LLVM_VERSION_MAJOR >= 20
#include <llvm/ExecutionEngine/Orc/AbsoluteSymbols.h>
#endif
#if LLVM_VERSION_MAJOR >= 21
#include <llvm/ExecutionEngine/Orc/SelfExecutorProcessControl.h>
#endif

#include <mutex>
#include <utility>

#include "backends/cpu/code_symbol.h"
#include "backends/cpu/llvm_errors.h"
#include "backends/cpu/scalar_ops.h"
#include "jit/runtime/budget.h"

namespace weft::cpu {
namespace {

namespace jitlink = llvm::jitlink;
namespace orc = llvm::orc;

// Resolves the math functions, whether or not the process exports them, and what LLVM calls of its own
// accord.
class CalledFunctions final : public orc::DefinitionGenerator {
 public:
  llvm::Error tryToGenerate(orc::LookupState& /*state*/, orc::LookupKind /*kind*/, orc::JITDylib& library,
                            orc::JITDylibLookupFlags /*flags*/, const orc::SymbolLookupSet& wanted) override {
    orc::SymbolMap found;
    for (const auto& [symbol, flags] : wanted) {
      const std::string name = (*symbol).str();
      void* address = nullptr;
      try {
        address = find_math_function(name.c_str());
      } catch (const DeviceError& error) {  // LLVM is built without exceptions, and would keep its locks.
        return llvm::createStringError(llvm::inconvertibleErrorCode(), error.what());
      }
      if (address == nullptr) address = dlsym(RTLD_DEFAULT, name.c_str());
      if (address != nullptr)
        found[symbol] = {orc::ExecutorAddr::fromPtr(address), llvm::JITSymbolFlags::Exported};
    }
    return found.empty() ? llvm::Error::success() : library.define(orc::absoluteSymbols(std::move(found)));
  }
};

// Maps whole pages for each object, and notes how many, and how much code lies around its one exported
// function.
class CodePages final : public jitlink::InProcessMemoryManager {
 public:
  CodePages() : InProcessMemoryManager(llvm::sys::Process::getPageSizeEstimate()) {}

  using InProcessMemoryManager::allocate;
  void allocate(const jitlink::JITLinkDylib* library, jitlink::LinkGraph& graph,
                OnAllocatedFunction allocated) override {
    auto sizes = jitlink::BasicLayout(graph).getContiguousPageBasedLayoutSizes(
        llvm::sys::Process::getPageSizeEstimate());
    if (!sizes) return allocated(sizes.takeError());
    latest_bytes_ = static_cast<std::int64_t>(sizes->StandardSegs);
    for (const jitlink::Symbol* symbol : graph.defined_symbols()) {
      if (symbol->isCallable() && symbol->getScope() == jitlink::Scope::Default)
        std::tie(entry_offset_, code_bytes_) = std::pair(symbol->getOffset(), symbol->getBlock().getSize());
    }
    InProcessMemoryManager::allocate(library, graph, std::move(allocated));
  }

  [[nodiscard]] std::int64_t latest_bytes() const { return latest_bytes_; }
  [[nodiscard]] std::span<const std::byte> latest_code(const void* entry) const {
    return {static_cast<const std::byte*>(entry) - entry_offset_, code_bytes_};
  }

 private:
  std::int64_t latest_bytes_ = 0;
  std::size_t entry_offset_ = 0;
  std::size_t code_bytes_ = 0;
};

class Loader {
 public:
  Loader() {
    session_.setErrorReporter(
        [this](llvm::Error error) { cause_ = llvm::toString(std::move(error)) + ". "; });
    called_.addGenerator(std::make_unique<CalledFunctions>());
  }

  LoadedObject load(std::string_view file, std::string_view entry, std::string_view name) {
    std::unique_lock lock(mutex_);
    orc::JITDylib& library = session_.createBareJITDylib(std::to_string(libraries_made_++));
    llvm::Expected<void*> address = link(library, file, entry);
    if (!address) {
      llvm::consumeError(session_.removeJITDylib(library));
      return {nullptr, std::exchange(cause_, {}) + llvm::toString(address.takeError())};
    }
    const std::int64_t bytes = pages_.latest_bytes();
    jit::budgets.code_bytes.add(bytes);
    std::shared_ptr<void> symbol = announce_function(name, pages_.latest_code(*address));
    lock.unlock();
    return {{*address, [this, &library, bytes, symbol = std::move(symbol)](void*) mutable {
               symbol.reset();  // Before another kernel can take the address.
               unload(library, bytes);
             }}};
  }

 private:
  llvm::Expected<void*> link(orc::JITDylib& library, std::string_view file, std::string_view entry) {
    library.addToLinkOrder(called_);
    if (llvm::Error error = linker_.add(library, llvm::MemoryBuffer::getMemBufferCopy(file))) return error;
    auto symbol = session_.lookup({&library}, llvm::StringRef(entry));
    if (!symbol) return symbol.takeError();
    return symbol->getAddress().toPtr<void*>();
  }

  void unload(orc::JITDylib& library, std::int64_t bytes) {
    const std::lock_guard lock(mutex_);
    llvm::consumeError(session_.removeJITDylib(library));
    jit::budgets.code_bytes.add(-bytes);
  }

  std::mutex mutex_;  // For all below. Linking takes a hundredth of the time that compiling does.
  orc::ExecutionSession session_{unwrap(
      orc::SelfExecutorProcessControl::Create(nullptr, std::make_unique<orc::InPlaceTaskDispatcher>()))};
  CodePages pages_;
  orc::ObjectLinkingLayer linker_{session_, pages_};
  orc::JITDylib& called_ = session_.createBareJITDylib("called");
  std::uint64_t libraries_made_ = 0;
  std::string cause_;  // Why linking failed, which the failed lookup does not say.
};

}  // namespace

LoadedObject load_object(std::string_view file, std::string_view entry, std::string_view name) {
  // Never freed, since a static tensor may be evaluated or a kernel unloaded while statics are destroyed.
  static Loader& loader = *new Loader;
  return loader.load(file, entry, name);
}

}  // namespace weft::cpu
