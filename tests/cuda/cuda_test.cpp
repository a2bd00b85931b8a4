// The CUDA backend with the real NVRTC, against tests/programs/fake_cuda.cpp. That runs no kernel, so only
// the libraries' results mean anything.
#include <dlfcn.h>
#include <doctest/doctest.h>
#include <weft/weft.h>

#include "tests/backends/ops/cases.h"
#include "tests/gpu/programs.h"
#include "tests/support/check.h"

namespace weft::testing {
namespace {

// The fake's two devices are an sm_80 and an sm_90.
void compile_for_both(const std::function<Tensors()>& record) {
  for (const int index : {0, 1}) {
    const OnDevice scope(Device::cuda(index));
    CHECK_NOTHROW(eval(record()));
  }
}

}  // namespace

TEST_SUITE("cuda") {
  TEST_CASE("each way of sharing work compiles and launches for sm_80 and sm_90") {
    for (const GpuProgram& program : kernel_programs()) {
      SUBCASE(program.name.c_str()) { compile_for_both(program.record); }
    }
  }

  TEST_CASE("so does each op in each type") {
    for (const OpCase& op : op_cases()) {
      if (!is_in_share(op, 'n', -1)) continue;
      SUBCASE(op.name.c_str()) {
        compile_for_both([&] {
          Tensors outputs;
          for (const DType dtype : op.dtypes)
            std::ranges::copy(op(make_inputs(op, dtype, 'n', 67, true)), std::back_inserter(outputs));
          return outputs;
        });
      }
    }
  }

  TEST_CASE("elementwise kernels move 16 bytes at a time, and fuse no multiply of their own") {
    const OnDevice scope(Device::cuda(1));
    const Tensor x = dynamic(drawn({8, 768}), 0, "rows");
    const Tensor product = x * drawn({768});
    const std::string ptx = dump((product + x) * product, Stage::assembly);
    for (const char* wanted : {".target sm_90", "ld.global.nc.v4", "st.global.v4", "mul.rn.f32"})
      CHECK_MESSAGE(ptx.find(wanted) != std::string::npos, wanted);
    for (const char* unwanted : {".local", "bar.sync", "fma."})
      CHECK_MESSAGE(ptx.find(unwanted) == std::string::npos, unwanted);
  }

  TEST_CASE("cuBLAS and cuDNN are asked for the right products") {
    const OnDevice scope(Device::cuda());
    for (const GpuProgram& program : library_programs()) {
      SUBCASE(program.name.c_str()) {
        reset_stats();
        check_results(program);
        CHECK(stats().library_calls > 0);
      }
    }
  }

  TEST_CASE("TF32 is used only on request") {
    const OnDevice scope(Device::cuda());
    const auto fine = [](const Shape& shape) { return tensor(std::vector<float>(64 * 64, 4097), shape); };
    const auto products = [&] {
      const Tensor by_cublas = matmul(fine({64, 64}), drawn({64, 64}, f32, 1, 1));
      const Tensor by_cudnn = conv2d(fine({1, 1, 64, 64}), drawn({1, 1, 8, 8}, f32, 1, 1));
      return std::vector{by_cublas.to_vector<int>().front(), by_cudnn.to_vector<int>().front()};
    };
    CHECK(products() == std::vector(2, 64 * 4097));
    set_tf32(true);
    CHECK(products() == std::vector(2, 64 * 4096));
    set_tf32(false);
  }

  TEST_CASE("the thread's own context is left as it was, after a failure too") {
    const OnDevice scope(Device::cuda());
    expect(tensor({1, 2}), {1, 2});
    CHECK_THROWS_WITH_AS(eval(arange(100 << 20) * 2), doctest::Contains("cuda:0 is out of memory"),
                         LimitError);
    void* const driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    void* current = driver;
    reinterpret_cast<int (*)(void**)>(dlsym(driver, "cuCtxGetCurrent"))(&current);
    CHECK(current == nullptr);
    CHECK_THROWS_WITH_AS(Device::cuda(2), doctest::Contains("the driver has 2"), DeviceError);
  }
}

}  // namespace weft::testing
