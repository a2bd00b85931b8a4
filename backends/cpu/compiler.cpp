// LLVM IR to machine code. Each compile has a private context and target machine, so compiles run
// concurrently and only the loading of the object is shared.
#include "backends/cpu/compiler.h"

#include <llvm-c/Transforms/PassBuilder.h>
#include <llvm/ExecutionEngine/Orc/LLJIT.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>

#include <algorithm>
#include <atomic>

#include "backends/cpu/scalar_ops.h"
#include "ir/diagnostics.h"

namespace weft::cpu {
namespace {

namespace orc = llvm::orc;

// The code arrives vectorised and unrolled. What is left is to promote arrays, merge and hoist.
constexpr const char* passes =
    "function(sroa,early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(licm),early-cse,"
    "adce)";

void check(llvm::Error error) {
  if (error) ir::internal_error("LLVM: " + llvm::toString(std::move(error)));
}

template <class T>
T unwrap(llvm::Expected<T> expected) {
  check(expected.takeError());
  return std::move(*expected);
}

// Resolves the math functions that kernels call, whether or not the process exports them.
class MathFunctions final : public orc::DefinitionGenerator {
 public:
  llvm::Error tryToGenerate(orc::LookupState& /*state*/, orc::LookupKind /*kind*/, orc::JITDylib& library,
                            orc::JITDylibLookupFlags /*flags*/, const orc::SymbolLookupSet& wanted) override {
    orc::SymbolMap found;
    for (const auto& [name, flags] : wanted) {
      if (void* address = find_math_function((*name).str().c_str())) {
        found[name] = {orc::ExecutorAddr::fromPtr(address), llvm::JITSymbolFlags::Exported};
      }
    }
    return found.empty() ? llvm::Error::success() : library.define(orc::absoluteSymbols(std::move(found)));
  }
};

const orc::JITTargetMachineBuilder& host() {
  static const auto& description = *[] {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    auto* machine = new orc::JITTargetMachineBuilder(unwrap(orc::JITTargetMachineBuilder::detectHost()));
    machine->setRelocationModel(llvm::Reloc::PIC_).setCodeModel(llvm::CodeModel::Small);
    return machine;
  }();
  return description;
}

// Never freed, since a static tensor may be evaluated or a kernel unloaded while statics are destroyed.
orc::LLJIT& loader() {
  static orc::LLJIT& jit = *[] {
    std::unique_ptr<orc::LLJIT> made =
        unwrap(orc::LLJITBuilder().setJITTargetMachineBuilder(host()).create());
    made->getMainJITDylib().addGenerator(std::make_unique<MathFunctions>());
    return made.release();
  }();
  return jit;
}

// One kernel as an optimised module.
class Compilation {
 public:
  Compilation(const jit::kernel::Kernel& kernel, const std::string& name, int vector_bytes)
      : machine_(unwrap(orc::JITTargetMachineBuilder(host()).createTargetMachine())),
        module_(name, context_) {
#if LLVM_VERSION_MAJOR >= 21
    module_.setTargetTriple(machine_->getTargetTriple());
#else
    module_.setTargetTriple(machine_->getTargetTriple().str());
#endif
    module_.setDataLayout(machine_->createDataLayout());
    scratch_bytes_ = emit_kernel(module_, kernel, name, vector_bytes);
    for (llvm::Function& function : module_) {
      if (function.isDeclaration()) continue;
      function.setDoesNotThrow();
      // Without these, LLVM splits vectors to the width that it prefers for the host.
      function.addFnAttr("min-legal-vector-width", std::to_string(8 * vector_bytes));
      function.addFnAttr("prefer-vector-width", std::to_string(8 * vector_bytes));
    }
    // Instruction selection aborts the process on a bad module.
    std::string faults;
    llvm::raw_string_ostream report(faults);
    if (llvm::verifyModule(module_, &report)) ir::internal_error("bad LLVM IR: " + faults);
    optimize();
  }

  [[nodiscard]] const ir::Size& scratch_bytes() const { return scratch_bytes_; }

  [[nodiscard]] std::string text() const {
    std::string text;
    llvm::raw_string_ostream out(text);
    module_.print(out, nullptr);
    return text;
  }

  std::string generate(llvm::CodeGenFileType type) {
    llvm::SmallString<0> bytes;
    llvm::raw_svector_ostream out(bytes);
    llvm::legacy::PassManager generator;
    ir::ensure(!machine_->addPassesToEmitFile(generator, out, nullptr, type),
               "LLVM cannot generate code for this host");
    generator.run(module_);
    return std::string(bytes);
  }

 private:
  // Through the C interface, whose header compiles in a fraction of the time.
  void optimize() {
    const std::unique_ptr<LLVMOpaquePassBuilderOptions, decltype(&LLVMDisposePassBuilderOptions)> options(
        LLVMCreatePassBuilderOptions(), LLVMDisposePassBuilderOptions);
    check(llvm::unwrap(LLVMRunPasses(llvm::wrap(&module_), passes,
                                     reinterpret_cast<LLVMTargetMachineRef>(machine_.get()), options.get())));
  }

  std::unique_ptr<llvm::TargetMachine> machine_;
  llvm::LLVMContext context_;
  llvm::Module module_;
  ir::Size scratch_bytes_;
};

}  // namespace

int host_vector_bytes() {
  const auto has = [](const char* feature) {
    return std::ranges::count(host().getFeatures().getFeatures(), feature) > 0;
  };
  if (has("+avx512bw") && has("+avx512dq") && has("+avx512vl")) return 64;
  return has("+avx2") && has("+fma") ? 32 : 16;
}

int host_vector_registers() { return host().getTargetTriple().isX86() && host_vector_bytes() < 64 ? 16 : 32; }

MachineCode compile_kernel(const jit::kernel::Kernel& kernel, int vector_bytes) {
  static std::atomic<std::uint64_t> compiled{0};
  const std::string name = fmt::format("weft_kernel_{}", compiled++);
  Compilation compilation(kernel, name, vector_bytes);
  const std::string object = compilation.generate(llvm::CodeGenFileType::ObjectFile);

  orc::LLJIT& jit = loader();
  const orc::ResourceTrackerSP tracker = jit.getMainJITDylib().createResourceTracker();
  // Dropping a tracker frees nothing; only remove() does.
  std::shared_ptr<void> memory(tracker.get(), [tracker](void*) { llvm::consumeError(tracker->remove()); });
  check(jit.addObjectFile(tracker, llvm::MemoryBuffer::getMemBufferCopy(object, name)));
  return {unwrap(jit.lookup(name)).toPtr<KernelFunction>(), compilation.scratch_bytes(), std::move(memory)};
}

std::string list_kernel(const jit::kernel::Kernel& kernel, const std::string& name, int vector_bytes,
                        jit::Listing listing) {
  Compilation compilation(kernel, name, vector_bytes);
  return listing == jit::Listing::code ? compilation.text()
                                       : compilation.generate(llvm::CodeGenFileType::AssemblyFile);
}

}  // namespace weft::cpu
