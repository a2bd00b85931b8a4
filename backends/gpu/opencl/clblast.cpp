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
  void run(const Gemm& gemm, GemmStridedBatched<Real>* function) {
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
    check(
        function(column_major, form(a), form(b), rows, columns, depth, 1, to_buffer(a.first.buffer), first(a),
                 a.leading, a.batch_stride, to_buffer(b.first.buffer), first(b), b.leading, b.batch_stride, 0,
                 to_buffer(c.first.buffer), first(c), c.leading, c.batch_stride, batch, &queue_, nullptr),
        "CLBlast's gemm");
  }

  cl_command_queue queue_;
  SharedLibrary library_{"CLBlast", {"libclblast.so.1"}};
  GemmStridedBatched<float>* single_ =
      library_.function<GemmStridedBatched<float>>("CLBlastSgemmStridedBatched");
  GemmStridedBatched<double>* double_ =
      library_.function<GemmStridedBatched<double>>("CLBlastDgemmStridedBatched");
};

}  // namespace

std::unique_ptr<Blas> load_clblast(cl_command_queue queue) { return std::make_unique<ClBlast>(queue); }

}  // namespace weft::gpu::opencl
