// Kernels are planned and compiled for processors that the host need not be. Their objects cannot run here,
// so the same plans run as the host's code.

#include <dlfcn.h>
#include <doctest/doctest.h>
#include <elf.h>
#include <weft/weft.h>

#include <set>
#include <sstream>

#include "backends/cpu/compiler.h"
#include "tests/backends/ops/cases.h"
#include "tests/support/cpu_wrapper.h"

namespace weft::testing {
namespace {

struct Processor {
  const char* name;
  cpu::InstructionSet instructions;
  Elf64_Half machine;
  std::string_view sleef_build;
  std::string_view multiply_add;  // On whole registers of f32, in assembly.
};
constexpr std::array processors{
    Processor{"AArch64", cpu::InstructionSet::neon, EM_AARCH64, "advsimd", "fmla\tv"},
    Processor{"AVX-512", cpu::InstructionSet::avx512, EM_X86_64, "avx512f", "ps\t%zmm"}};

template <class Record>
Record record_at(std::string_view file, std::size_t offset) {
  Record record{};
  file.copy(reinterpret_cast<char*>(&record), sizeof record, offset);
  return record;
}

std::set<std::string> undefined_symbols(std::string_view file) {
  const auto header = record_at<Elf64_Ehdr>(file, 0);
  const auto section = [&](std::size_t i) {
    return record_at<Elf64_Shdr>(file, header.e_shoff + i * header.e_shentsize);
  };
  std::set<std::string> names;
  for (std::size_t i = 0; i < header.e_shnum; ++i) {
    const Elf64_Shdr table = section(i);
    for (std::size_t at = 0; table.sh_type == SHT_SYMTAB && at < table.sh_size; at += sizeof(Elf64_Sym)) {
      const auto symbol = record_at<Elf64_Sym>(file, table.sh_offset + at);
      if (symbol.st_shndx == SHN_UNDEF && symbol.st_name != 0)
        names.emplace(&file[section(table.sh_link).sh_offset + symbol.st_name]);
    }
  }
  return names;
}

// An object must be for its processor, and call nothing that a loader there would miss.
void check_object(std::string_view file, const Processor& processor) {
  CHECK(record_at<Elf64_Ehdr>(file, 0).e_machine == processor.machine);
  for (const std::string& name : undefined_symbols(file)) {
    const bool is_provided = name.starts_with("Sleef_")
                                 ? name.ends_with(processor.sleef_build)
                                 : name.starts_with("libm.") || dlsym(RTLD_DEFAULT, name.c_str()) != nullptr;
    CHECK_MESSAGE(is_provided, name);
  }
}

class OtherProcessor final : public CpuWrapper {
 public:
  explicit OtherProcessor(Processor processor) : processor_(processor), unit_{processor.instructions} {
    machine_.vector_bytes = unit_.bytes;
    machine_.vector_registers = unit_.registers();
  }

  [[nodiscard]] std::string name() const override { return processor_.name; }
  [[nodiscard]] const jit::Machine& machine() const override { return machine_; }
  [[nodiscard]] std::vector<std::shared_ptr<const jit::CompiledKernel>> compile(
      std::span<const jit::kernel::Kernel* const> kernels) override {
    for (const jit::kernel::Kernel* kernel : kernels)
      check_object(cpu::compile_kernel(*kernel, unit_).file, processor_);
    return CpuWrapper::compile(kernels);
  }
  [[nodiscard]] std::string list_kernel(const jit::kernel::Kernel& kernel, std::string_view called,
                                        jit::Listing listing) override {
    return cpu::list_kernel(kernel, std::string(called), unit_, listing);
  }

 private:
  Processor processor_;
  cpu::VectorUnit unit_;
  jit::Machine machine_ = CpuWrapper::machine();
};

void check_against_reference(Device device, const std::function<Tensors()>& record, Accuracy accuracy) {
  const auto run = [&](Device on) {
    const OnDevice scope(on);
    return FreshCache().evaluate(record());
  };
  const HostTensors want = run(Device::reference()), got = run(device);
  for (std::size_t i = 0; i < want.size(); ++i)
    CHECK(difference(got[i], want[i], tolerance_for(accuracy)) == "");
}

// Small whole numbers, whose sums and products are exact.
Tensor whole_numbers(const Sizes& shape, DType dtype = f32) {
  Random random(shape.back());
  return HostTensor::generate(dtype, shape, [&] { return ir::Literal::from_int(random.between(-3, 3)); })
      .upload();
}

// What the op cases are too small for: register tiles, and loops with carries in registers or in lanes.
Tensors tiles_and_loops() {
  const Tensor w = whole_numbers({70, 83}), moves = whole_numbers({19, 19});
  const auto best_path = [&](const Tensor& score, const Tensor& x) {
    const Tensor through = unsqueeze(score, 1) + moves;
    return std::pair{max(through, 0) + x, argmax(through, 0)};
  };
  const auto level = [](const Tensor& last, const Tensor& x) {
    return std::pair{maximum(last + x, 0), last};
  };
  const auto layer = [&](const Tensor& h, const Tensor& x) {
    return sign(matmul(h, w[{Range{}, Range{0, 70}}]) + x);
  };
  return {relu(matmul(whole_numbers({45, 70}), w)),
          matmul(dynamic(whole_numbers({45, 70}, f64), 0, "rows"), w.to(f64)),
          scan(best_path, zeros({19}), whole_numbers({9, 19})).second,
          scan(level, zeros({131}), whole_numbers({9, 131})).second,
          fold(layer, zeros({13, 70}), whole_numbers({5, 13, 70})),
          cumsum(whole_numbers({70'001}), 0)};
}

}  // namespace

TEST_SUITE("processors") {
  TEST_CASE("every op compiles for other processors, and their plans are right") {
    for (const Processor& processor : processors) {
      const Device device = CpuWrapper::make<OtherProcessor>(processor);
      for (const OpCase& op : op_cases()) {
        for (const DType dtype : op.dtypes) {
          if (!is_in_share(op, 'n', processor.machine + static_cast<int>(dtype))) continue;
          INFO(op.name, " in ", dtype, " for ", std::string(processor.name));
          check_against_reference(
              device, [&] { return op(make_inputs(op, dtype, 'n', 67, false)); }, op.accuracy);
        }
      }
    }
  }

  TEST_CASE("tiles and loops compile for other processors, and their plans are right") {
    for (const Processor& processor : processors) {
      INFO(std::string(processor.name));
      const Device device = CpuWrapper::make<OtherProcessor>(processor);
      check_against_reference(device, tiles_and_loops, Accuracy::value);
      const OnDevice scope(device);
      CHECK(dump(tiles_and_loops()[0], Stage::assembly).find(processor.multiply_add) != std::string::npos);
    }
  }

  TEST_CASE("vectors are spilled to aligned places") {
    const OnDevice scope(CpuWrapper::make<OtherProcessor>(processors[1]));
    const auto step = [](std::vector<Tensor> carries, const Tensor& x) {  // More than the registers hold.
      Tensor last = x;
      for (Tensor& carry : carries) last = carry = carry * x + last;
      return std::pair{carries, last};
    };
    const Tensor xs = tensor(std::vector(6400, 1.0F), {100, 64});
    std::istringstream assembly(dump(scan(step, std::vector(40, xs[0]), xs).second, Stage::assembly));
    int aligned = 0;
    int unaligned = 0;
    for (std::string line; std::getline(assembly, line);) {
      if (!line.ends_with("(%rsp)")) continue;
      aligned += line.starts_with("\tvmovaps\t%zmm") ? 1 : 0;
      unaligned += line.starts_with("\tvmovups\t%zmm") ? 1 : 0;
    }
    CHECK(aligned > 0);
    CHECK(unaligned == 0);
  }

  TEST_CASE("vectors of five to seven wide elements compile for other processors") {
    const Program program = Program::load(WEFT_TEST_DATA "/programs/six_doubles.weft");
    const auto record = [&] {
      Program::Named inputs = program.example_inputs();
      for (auto& [name, input] : inputs) input = full(input.shape(), 2).to(input.dtype());
      Tensors results{program(inputs).at("out1")};
      for (const DType dtype : {f64, i64}) {
        for (const int rows : {5, 6, 7}) {
          const Tensor x = whole_numbers({rows, 17}, dtype);
          const auto repeat_a_part = [&] { return broadcast_to(slice(sum(x * x, 1) * 3, 0, 2, 4), {8, 2}); };
          results.push_back(
              cond(whole_numbers({1})[0] < 9, repeat_a_part, [&] { return zeros({8, 2}, dtype); }));
        }
      }
      return results;
    };
    for (const Processor& processor : processors)
      check_against_reference(CpuWrapper::make<OtherProcessor>(processor), record, Accuracy::value);
  }
}

}  // namespace weft::testing
