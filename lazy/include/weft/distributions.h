#pragma once

#include <weft/rng.h>

#include <cstdint>
#include <optional>

// More distributions, with JAX's names. Parameters are numbers or tensors. They broadcast to `shape`, or
// to one another if that is empty. Floats have the parameters' common type unless a `dtype` is given.
// Parameters outside a distribution's domain give NaN, or -1 in an integer type.
namespace weft::rng {

/// Integers from `low` up to, but without, `high`, all equally likely. Where there are none it is `low`, or a
/// ValueError if both are plain numbers.
Tensor randint(const Key& key, const Shape& shape, const Operand& low, const Operand& high,
               DType dtype = i64);
/// 0, 1, 2, ... below `count`, as i64 in a random order.
Tensor permutation(const Key& key, const Dim& count, SourceLine line = SourceLine::current());

/// The options of permutation.
struct PermutationOptions {
  bool independent = false;  ///< Each line along the axis gets an order of its own.
};
/// `x` with its slices along `axis` in a random order.
Tensor permutation(const Key& key, TensorRef x, Axis axis = 0, PermutationOptions options = {});

/// The options of choice.
struct ChoiceOptions {
  bool replace =
      true;  ///< If false, nothing is drawn twice, and asking for more than there is is a ShapeError.
  /// A weight for each candidate. They need not sum to 1. If one is negative or not finite, or too few are
  /// positive, evaluation raises an IndexError.
  std::optional<Tensor> p{};
  Axis axis = 0;  ///< Along which a tensor's candidates lie.
};
/// i64 drawn from 0, 1, 2, ... below `count`.
Tensor choice(const Key& key, const Dim& count, const Shape& shape, const ChoiceOptions& options = {},
              SourceLine line = SourceLine::current());
/// Slices drawn from `x`. The axes of `shape` take the place of the one that they lie along.
Tensor choice(const Key& key, TensorRef x, const Shape& shape, const ChoiceOptions& options = {});

/// Floats from the exponential distribution of mean 1.
Tensor exponential(const Key& key, const Shape& shape, DType dtype = f32,
                   SourceLine line = SourceLine::current());
/// The gamma distribution of mean `a` and scale 1. A draw varies with `a` as its quantile does.
Tensor gamma(const Key& key, const Operand& a, const Shape& shape = {}, std::optional<DType> dtype = {});
/// The logarithm of gamma, which does not underflow for a small `a`.
Tensor loggamma(const Key& key, const Operand& a, const Shape& shape = {}, std::optional<DType> dtype = {});
/// The beta distribution.
Tensor beta(const Key& key, const Operand& a, const Operand& b, const Shape& shape = {},
            std::optional<DType> dtype = {});
/// The Dirichlet distribution along the last axis of `alpha`. That axis follows those of `shape`.
Tensor dirichlet(const Key& key, TensorRef alpha, const Shape& shape = {}, std::optional<DType> dtype = {});
/// Student's distribution with `df` degrees of freedom.
Tensor t(const Key& key, const Operand& df, const Shape& shape = {}, std::optional<DType> dtype = {});
/// The standard normal distribution between `lower` and `upper`, which may be infinite or far out in a tail.
Tensor truncated_normal(const Key& key, const Operand& lower, const Operand& upper, const Shape& shape = {},
                        std::optional<DType> dtype = {});

/// How multivariate_normal factorises the covariance.
enum class Factorisation : std::uint8_t {
  cholesky,  ///< The fastest. A covariance that is not positive definite gives NaN.
  eigh       ///< It also takes a singular covariance.
};
/// The normal distribution of `mean` [..., n] and `covariance` [..., n, n]. Their last axis follows `shape`.
Tensor multivariate_normal(const Key& key, TensorRef mean, TensorRef covariance, const Shape& shape = {},
                           std::optional<DType> dtype = {}, Factorisation method = Factorisation::cholesky);

/// Counts from the Poisson distribution of mean `rate`.
Tensor poisson(const Key& key, const Operand& rate, const Shape& shape = {}, DType dtype = i64);
/// The number of successes in `n` trials, each of probability `p`. A fraction of a trial does not count.
Tensor binomial(const Key& key, const Operand& n, const Operand& p, const Shape& shape = {},
                DType dtype = i64);

}  // namespace weft::rng
