#include <weft/complex.h>
#include <weft/create.h>
#include <weft/elementwise.h>
#include <weft/linalg.h>
#include <weft/move.h>
#include <weft/statistics.h>

#include "lazy/ops/promote.h"
#include "lazy/ops/vectors.h"

namespace weft {
namespace {

// `x` as [variables, observations].
Tensor as_variables(const Tensor& x, bool rowvar) {
  if (x.rank() == 1) return unsqueeze(x, 0);
  if (x.rank() != 2) ir::fail<ShapeError>("needs a vector or a matrix, but got {}", lazy::describe(x));
  return rowvar ? x : matrix_transpose(x);
}

Tensor joined_variables(const Tensor& x, const Tensor& y, bool rowvar) {
  const Tensor first = as_variables(x, rowvar);
  const Tensor second = as_variables(y, rowvar);
  if (first.shape(1) != second.shape(1)) {
    ir::fail<ShapeError>("{} and {} differ in their number of observations", lazy::describe(x),
                         lazy::describe(y));
  }
  return concatenate({first, second});
}

// The covariance in the working type. The means leave in f64, so large ones cost no digits.
Tensor covariance_of(const Tensor& variables, const CovOptions& options) {
  const DType dtype = lazy::working_type(lazy::float_type(variables.dtype()));
  const auto checked = [&](const std::optional<Tensor>& given, std::string_view what) {
    if (!given) return ones({variables.shape(1)}, f64);
    if (given->rank() != 1 || given->shape(0) != variables.shape(1)) {
      ir::fail<ShapeError>("{} must be a vector of {} observations, but is {}", what,
                           variables.shape(1).value(), lazy::describe(*given));
    }
    return given->to(f64);
  };
  const Tensor samples = variables.to(ir::double_type(dtype));
  if (!options.fweights && !options.aweights) {
    const Tensor centred = (samples - sum(samples, 1, keepdims) / variables.shape(1)).to(dtype);
    return matmul(centred, conj(matrix_transpose(centred))) /
           maximum(variables.shape(1) - options.ddof, Dim(0));
  }
  const Tensor importance = checked(options.aweights, "aweights");
  const Tensor weights = checked(options.fweights, "fweights") * importance;
  const Tensor total = sum(weights);
  const Tensor centred = samples - sum(samples * weights, 1, keepdims) / total;
  const Tensor freedom = maximum(total - options.ddof * sum(weights * importance) / total, 0);
  return matmul((centred * weights).to(dtype), conj(matrix_transpose(centred.to(dtype)))) /
         freedom.to(ir::real_type(dtype));
}

Tensor correlation_of(const Tensor& variables) {
  const Tensor covariance = covariance_of(variables, {});
  const Tensor deviations = sqrt(real(diagonal(covariance)));
  const Tensor quotient = covariance / unsqueeze(deviations, 1) / deviations;
  // Rounding may leave the range, which is no reason for a derivative of 0.
  const Tensor along_real = real(quotient);
  return quotient + lazy::without_derivative(clip(along_real, -1, 1) - along_real);
}

// `matrix` in the type and rank that belong to the user's operand `x`.
Tensor as_result_for(const Tensor& x, const Tensor& matrix) {
  return (x.rank() == 1 ? reshape(matrix, {}) : matrix).to(lazy::float_type(x.dtype()));
}

}  // namespace

Tensor cov(TensorRef x, const CovOptions& options) {
  const ir::CallSite site("cov", x.line);
  return as_result_for(x, covariance_of(as_variables(x, options.rowvar), options));
}

Tensor cov(TensorRef x, TensorRef y, const CovOptions& options) {
  const ir::CallSite site("cov", x.line);
  const Tensor variables = joined_variables(x, y, options.rowvar);
  return as_result_for(variables, covariance_of(variables, options));
}

Tensor corrcoef(TensorRef x, CorrcoefOptions options) {
  const ir::CallSite site("corrcoef", x.line);
  return as_result_for(x, correlation_of(as_variables(x, options.rowvar)));
}

Tensor corrcoef(TensorRef x, TensorRef y, CorrcoefOptions options) {
  const ir::CallSite site("corrcoef", x.line);
  const Tensor variables = joined_variables(x, y, options.rowvar);
  return as_result_for(variables, correlation_of(variables));
}

}  // namespace weft
