// LLVM IR to an object file. Each compile has a context and a target machine to itself, so compiles run
// concurrently.
#include "backends/cpu/compiler.h"

#include <fmt/ranges.h>
#include <llvm-c/Core.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <llvm/ADT/SmallString.h>
#include <llvm/ExecutionEngine/Orc/JITTargetMachineBuilder.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "backends/cpu/emit.h"
#include "backends/cpu/llvm_errors.h"
#include "backends/cpu/math/library.h"
#include "jit/cache/build_id.h"

namespace weft::cpu {
namespace {

namespace orc = llvm::orc;

// The code arrives vectorised and unrolled. What is left is to promote arrays, merge and hoist.
constexpr const char* passes =
    "function(sroa,early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(licm),early-cse,"
    "adce)";

orc::JITTargetMachineBuilder for_kernels(orc::JITTargetMachineBuilder machine) {
  return machine.setRelocationModel(llvm::Reloc::PIC_).setCodeModel(llvm::CodeModel::Small);
}

// Never freed, since a static tensor may be evaluated while statics are destroyed.
const orc::JITTargetMachineBuilder& host() {
  static const auto& description =
      *new orc::JITTargetMachineBuilder(for_kernels(unwrap(orc::JITTargetMachineBuilder::detectHost())));
  return description;
}

// The plainest processor that has `set`.
orc::JITTargetMachineBuilder foreign(InstructionSet set) {
  static std::once_flag once;
  std::call_once(once, [] {
    llvm::InitializeAllTargetInfos();
    llvm::InitializeAllTargets();
    llvm::InitializeAllTargetMCs();
    llvm::InitializeAllAsmPrinters();
  });
  const auto processor = [](const char* triple, const char* name) {
    return for_kernels(orc::JITTargetMachineBuilder(llvm::Triple(triple)).setCPU(name));
  };
  switch (set) {
    case InstructionSet::sse2:
      return processor("x86_64-linux-gnu", "x86-64");
    case InstructionSet::avx2:
      return processor("x86_64-linux-gnu", "x86-64-v3");
    case InstructionSet::avx512:
      return processor("x86_64-linux-gnu", "x86-64-v4");
    case InstructionSet::neon:
      return processor("aarch64-linux-gnu", "generic");
  }
  ir::internal_error("no such instruction set");
}

// Target machines that no compile is using. To set one up takes two million instructions.
class TargetMachines {
  struct GiveBack {
    InstructionSet set;
    void operator()(llvm::TargetMachine* machine) const {
      const std::lock_guard lock(all().mutex_);
      all().idle_[set].emplace_back(machine);
    }
  };

 public:
  using Lease = std::unique_ptr<llvm::TargetMachine, GiveBack>;

  static Lease lease(InstructionSet set) {
    std::unique_ptr<llvm::TargetMachine> machine = all().take_idle(set);
    if (!machine) {
      orc::JITTargetMachineBuilder description = set == host_instructions() ? host() : foreign(set);
      machine = unwrap(description.createTargetMachine());
    }
    return {machine.release(), GiveBack{set}};
  }

 private:
  // A process that finds all its kernels on disk never gets here.
  TargetMachines() {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
  }

  static TargetMachines& all() {
    static TargetMachines& machines = *new TargetMachines;  // Never freed, like host().
    return machines;
  }

  std::unique_ptr<llvm::TargetMachine> take_idle(InstructionSet set) {
    const std::lock_guard lock(mutex_);
    auto& idle = idle_[set];
    if (idle.empty()) return nullptr;
    std::unique_ptr<llvm::TargetMachine> machine = std::move(idle.back());
    idle.pop_back();
    return machine;
  }

  std::mutex mutex_;
  std::map<InstructionSet, std::vector<std::unique_ptr<llvm::TargetMachine>>> idle_;
};

// Distributions patch LLVM without changing its version, hence the build ID.
std::string describe_llvm_and_host() {
  std::vector<std::string> features = host().getFeatures().getFeatures();
  std::ranges::sort(features);
  return fmt::format("LLVM {} {}\n{} {} {}", llvm_version(),
                     jit::build_id_at(reinterpret_cast<const void*>(&LLVMGetVersion)),
                     host().getTargetTriple().str(), host().getCPU(), fmt::join(features, ""));
}

// One kernel as an optimised module.
class Compilation {
 public:
  Compilation(const jit::kernel::Kernel& kernel, const std::string& name, VectorUnit unit)
      : machine_(TargetMachines::lease(unit.instructions)), module_(name, context_) {
#if LLVM_VERSION_MAJOR >= 21
    module_.setTargetTriple(machine_->getTargetTriple());
#else
    module_.setTargetTriple(machine_->getTargetTriple().str());
#endif
    module_.setDataLayout(machine_->createDataLayout());
    scratch_bytes_ = emit_kernel(module_, kernel, name, unit);
    for (llvm::Function& function : module_) {
      if (function.isDeclaration()) continue;
      function.setDoesNotThrow();
      // Without these, LLVM splits vectors to the width that it prefers for the host.
      function.addFnAttr("min-legal-vector-width", std::to_string(8 * unit.bytes));
      function.addFnAttr("prefer-vector-width", std::to_string(8 * unit.bytes));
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

  TargetMachines::Lease machine_;
  llvm::LLVMContext context_;
  llvm::Module module_;
  ir::Size scratch_bytes_;
};

}  // namespace

std::string host_processor() {
  return fmt::format("{} {}", host().getTargetTriple().getArchName().str(), host().getCPU());
}

std::string llvm_version() {
  unsigned major = 0;
  unsigned minor = 0;
  unsigned patch = 0;
  LLVMGetVersion(&major, &minor, &patch);
  return fmt::format("{}.{}.{}", major, minor, patch);
}

InstructionSet host_instructions() {
  const auto has = [](const char* feature) {
    return std::ranges::count(host().getFeatures().getFeatures(), feature) > 0;
  };
  if (host().getTargetTriple().isAArch64()) return InstructionSet::neon;
  if (has("+avx512bw") && has("+avx512dq") && has("+avx512vl")) return InstructionSet::avx512;
  return has("+avx2") && has("+fma") ? InstructionSet::avx2 : InstructionSet::sse2;
}

ObjectCode compile_kernel(const jit::kernel::Kernel& kernel, VectorUnit unit) {
  Compilation compilation(kernel, ObjectCode::entry, unit);
  return {compilation.generate(llvm::CodeGenFileType::ObjectFile), compilation.scratch_bytes()};
}

std::string describe_compiler(VectorUnit unit) {
  static const std::string& fixed = *new std::string(describe_llvm_and_host());
  return fmt::format("{}\n{} bytes, SLEEF {}\n", fixed, unit.bytes, math::sleef_variant(unit));
}

std::string list_kernel(const jit::kernel::Kernel& kernel, const std::string& name, VectorUnit unit,
                        jit::Listing listing) {
  Compilation compilation(kernel, name, unit);
  return listing == jit::Listing::code ? compilation.text()
                                       : compilation.generate(llvm::CodeGenFileType::AssemblyFile);
}

}  // namespace weft::cpu
