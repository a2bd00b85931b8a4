// Through oneDNN's GEMM, which unlike its matmul primitive costs nothing to set up for a new shape.
#include "backends/onednn/matmul.h"

#include <omp.h>
#include <oneapi/dnnl/dnnl.h>

#include <algorithm>

#include "backends/cpu/thread_pool.h"
#include "ir/diagnostics.h"
#include "ir/index.h"

namespace weft::onednn {
namespace {

constexpr double least_side = 8;
constexpr double least_multiplies = 32 * 32 * 32;
// Parts of a product begin on multiples of this, which keeps oneDNN's register tiles whole.
constexpr std::int64_t part_alignment = 16;
constexpr double multiplies_per_instruction = 8;

// oneDNN's OpenMP threads would spin against TBB's, so each call runs inline. The setting is per thread.
class SingleThreaded {
 public:
  SingleThreaded() { omp_set_num_threads(1); }
  ~SingleThreaded() { omp_set_num_threads(before_); }
  SingleThreaded(const SingleThreaded&) = delete;
  SingleThreaded& operator=(const SingleThreaded&) = delete;

 private:
  int before_ = omp_get_max_threads();
};

float* floats_at(jit::Address address) { return reinterpret_cast<float*>(address.buffer + address.offset); }

// One operand, in GEMM's terms.
struct Operand {
  Operand(const jit::Matrices& matrices, std::int64_t rows, std::int64_t columns)
      : first(floats_at(matrices.first)),
        strides(matrices.strides),
        row_stride(strides[strides.size() - 2]),
        column_stride(strides.back()) {
    // The stride of an axis of size 1 is arbitrary, yet GEMM checks it.
    const bool transposed = columns > 1 && column_stride != 1;
    transpose = transposed ? 'T' : 'N';
    leading = transposed ? std::max(column_stride, rows) : std::max(row_stride, columns);
  }

  [[nodiscard]] const float* matrix(std::int64_t number, std::span<const std::int64_t> batch) const {
    const float* start = first;
    for (std::size_t axis = batch.size(); axis-- > 0; number /= batch[axis])
      start += number % batch[axis] * strides[axis];
    return start;
  }

  const float* first;
  std::span<const std::int64_t> strides;
  std::int64_t row_stride;
  std::int64_t column_stride;
  char transpose;
  std::int64_t leading;
};

}  // namespace

bool claims_matmul(const ir::Type& left, const ir::Type& right) {
  const double m = ir::nominal(left.shape[left.rank() - 2]);
  const double k = ir::nominal(left.shape.back());
  const double n = ir::nominal(right.shape.back());
  // With one matrix on the right, the left's batch joins its rows.
  const double rows = right.rank() == 2 && k > 0 ? ir::nominal(left.elements()) / k : m;
  return left.dtype == f32 && k >= least_side && n >= least_side && rows * k * n >= least_multiplies;
}

void multiply(const jit::ProductCall& call) {
  std::int64_t count = 1;
  for (const std::int64_t extent : call.batch) count *= extent;
  float* result = floats_at(call.result);
  if (count == 0 || call.m == 0 || call.n == 0 || call.k == 0) {
    std::fill_n(result, count * call.m * call.n, 0.F);  // With k = 0, oneDNN would leave it unwritten.
    return;
  }
  Operand left(call.left, call.m, call.k);
  const Operand right(call.right, call.k, call.n);

  // Matrices that follow on from each other, and share their right operand, are one tall matrix.
  std::int64_t m = call.m;
  std::span<const std::int64_t> batch = call.batch;
  for (; !batch.empty(); batch = batch.first(batch.size() - 1)) {
    if (batch.back() == 1) continue;
    const std::int64_t stride = left.strides[batch.size() - 1];
    if (left.transpose != 'N' || right.strides[batch.size() - 1] != 0 || stride < call.k) break;
    if (m == 1) left.row_stride = left.leading = stride;
    if (stride != m * left.row_stride) break;
    m *= batch.back();
    count /= batch.back();
  }

  // Each part packs all of the operand that is not cut, so the longer side is the one to cut.
  const double cost =
      static_cast<double>(count * m) * static_cast<double>(call.k * call.n) / multiplies_per_instruction;
  const std::int64_t threads = cpu::threads_for(cost);
  const bool cuts_rows = m >= call.n;
  const std::int64_t side = cuts_rows ? m : call.n;
  const std::int64_t wanted = count % threads == 0 || count >= 4 * threads ? 1 : threads;
  const std::int64_t length =
      ((side + wanted - 1) / wanted + part_alignment - 1) / part_alignment * part_alignment;
  const std::int64_t parts = (side + length - 1) / length;

  cpu::parallel_for(count * parts, cost, [&](std::int64_t begin, std::int64_t end) {
    const SingleThreaded inline_only;
    for (std::int64_t task = begin; task < end; ++task) {
      const std::int64_t number = task / parts;
      const std::int64_t start = task % parts * length;
      const std::int64_t extent = std::min(length, side - start);
      const std::int64_t row = cuts_rows ? start : 0;
      const std::int64_t column = cuts_rows ? 0 : start;
      const dnnl_status_t status =
          dnnl_sgemm(left.transpose, right.transpose, cuts_rows ? extent : m, cuts_rows ? call.n : extent,
                     call.k, 1, left.matrix(number, batch) + row * left.row_stride, left.leading,
                     right.matrix(number, batch) + column * right.column_stride, right.leading, 0,
                     result + (number * m + row) * call.n + column, call.n);
      if (status == dnnl_out_of_memory) ir::fail<LimitError>("oneDNN ran out of memory in a matmul");
      ir::ensure(status == dnnl_success, "oneDNN refused a matmul");
    }
  });
}

}  // namespace weft::onednn
