#include "backends/gpu/opencl/clblast.h"

#include <limits>

#include "ir/diagnostics.h"

namespace weft::gpu::opencl {
namespace {

class ClBlast final : public Blas {
 public:
  explicit ClBlast(cl_command_queue queue) : queue_(queue) {}

  [[nodiscard]] std::string name() const override { return "CLBlast"; }

  void run(const Gemm& gemm) override { gemm.dtype == f32 ? run(gemm, single_) : run(gemm, double_); }

 private:
  template <class Real>
  struct Functions {
    GemmSingle<Real>* one;
    GemmBatched<Real>* many;
  };

  template <class Real>
  [[nodiscard]] Functions<Real> find(const std::string& name) const {
    return {library_.function<GemmSingle<Real>>(name.c_str()),
            library_.function<GemmBatched<Real>>((name + "Batched").c_str())};
  }

  template <class Real>
  void run(const Gemm& gemm, Functions<Real> functions) {
    const auto& [dtype, rows, columns, depth, batch, a, b, c] = gemm;
    const auto first = [](const Gemm::Matrices& x) { return x.first.offset / std::int64_t{sizeof(Real)}; };
    const auto form = [](const Gemm::Matrices& x) { return x.transposed ? as_transposed : as_stored; };
    // Its kernels index with an int.
    const auto check_reach = [&](const Gemm::Matrices& x, std::int64_t height, std::int64_t width) {
      if (first(x) + (gemm.batch - 1) * x.batch_stride + (x.transposed ? height : width) * x.leading >
          std::numeric_limits<int>::max())
        ir::fail<LimitError>("CLBlast cannot multiply matrices that end beyond 2^31 elements");
    };
    check_reach(a, rows, depth);
    check_reach(b, depth, columns);
    check_reach(c, rows, columns);
    // The batched form waits for the queue while it uploads the offsets.
    if (batch == 1) {
      return check(
          functions.one(column_major, form(a), form(b), rows, columns, depth, 1, to_buffer(a.first.buffer),
                        first(a), a.leading, to_buffer(b.first.buffer), first(b), b.leading, 0,
                        to_buffer(c.first.buffer), first(c), c.leading, &queue_, nullptr),
          "CLBlast's gemm");
    }
    const auto offsets = [&](const Gemm::Matrices& x) {
      std::vector<std::size_t> all(gemm.batch);
      for (std::int64_t i = 0; i < gemm.batch; ++i) all[i] = first(x) + i * x.batch_stride;
      return all;
    };
    const std::vector<Real> alphas(batch, 1);
    const std::vector<Real> betas(batch, 0);
    check(functions.many(column_major, form(a), form(b), rows, columns, depth, alphas.data(),
                         to_buffer(a.first.buffer), offsets(a).data(), a.leading, to_buffer(b.first.buffer),
                         offsets(b).data(), b.leading, betas.data(), to_buffer(c.first.buffer),
                         offsets(c).data(), c.leading, batch, &queue_, nullptr),
          "CLBlast's batched gemm");
  }

  cl_command_queue queue_;
  jit::SharedLibrary library_{"CLBlast", {"libclblast.so.1"}};
  Functions<float> single_ = find<float>("CLBlastSgemm");
  Functions<double> double_ = find<double>("CLBlastDgemm");
};

}  // namespace

std::unique_ptr<Blas> load_clblast(cl_command_queue queue) { return std::make_unique<ClBlast>(queue); }

}  // namespace weft::gpu::opencl
