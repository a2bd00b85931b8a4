#include <weft/distributions.h>
#include <weft/rng.h>

#include "python/src/define.h"

namespace weft::python {

template <>
inline constexpr auto keywords<rng::PermutationOptions> =
    std::tuple{Keyword{"independent", &rng::PermutationOptions::independent}};
template <>
inline constexpr auto keywords<rng::ChoiceOptions> =
    std::tuple{Keyword{"replace", &rng::ChoiceOptions::replace}, Keyword{"p", &rng::ChoiceOptions::p},
               Keyword{"axis", &rng::ChoiceOptions::axis}};

namespace {

struct RngNamespace {};

}  // namespace

void bind_random(nb::module_& core) {
  // A class, and not a submodule, so that one stub describes the whole module.
  const nb::class_<RngNamespace> scope(core, "rng");
  function(scope, "key", rng::key, "seed"_a);
  function(scope, "split", overload_cast<const rng::Key&, SourceLine>(rng::split), "key"_a);
  function(scope, "split", overload_cast<const rng::Key&, const Dim&, SourceLine>(rng::split), "key"_a,
           "count"_a);
  function(scope, "fold_in", rng::fold_in, "key"_a, "counter"_a);
  functions<Tensor(const rng::Key&, const Shape&, DType, SourceLine)>(
      scope, {{"uniform", rng::uniform}, {"normal", rng::normal}, {"exponential", rng::exponential}}, "key"_a,
      "shape"_a, "dtype"_a = f32);
  function(scope, "bernoulli", overload_cast<const rng::Key&, const Operand&>(rng::bernoulli), "key"_a,
           "probability"_a);
  function(scope, "bernoulli", overload_cast<const rng::Key&, const Operand&, const Shape&>(rng::bernoulli),
           "key"_a, "probability"_a, "shape"_a);
  function(scope, "categorical", rng::categorical, "key"_a, "logits"_a, "axis"_a = -1);
  function(scope, "randint", rng::randint, "key"_a, "shape"_a, "low"_a, "high"_a, "dtype"_a = i64);
  function(scope, "permutation", overload_cast<const rng::Key&, const Dim&, SourceLine>(rng::permutation),
           "key"_a, "count"_a);
  function(scope, "permutation",
           overload_cast<const rng::Key&, TensorRef, Axis, rng::PermutationOptions>(rng::permutation),
           "key"_a, "x"_a, "axis"_a = 0);
  function(scope, "choice",
           overload_cast<const rng::Key&, const Dim&, const Shape&, const rng::ChoiceOptions&, SourceLine>(
               rng::choice),
           "key"_a, "count"_a, "shape"_a);
  function(scope, "choice",
           overload_cast<const rng::Key&, TensorRef, const Shape&, const rng::ChoiceOptions&>(rng::choice),
           "key"_a, "x"_a, "shape"_a);
  function(scope, "gamma", rng::gamma, "key"_a, "a"_a, "shape"_a = Shape(), "dtype"_a = nb::none());
  function(scope, "loggamma", rng::loggamma, "key"_a, "a"_a, "shape"_a = Shape(), "dtype"_a = nb::none());
  function(scope, "beta", rng::beta, "key"_a, "a"_a, "b"_a, "shape"_a = Shape(), "dtype"_a = nb::none());
  function(scope, "dirichlet", rng::dirichlet, "key"_a, "alpha"_a, "shape"_a = Shape(),
           "dtype"_a = nb::none());
  function(scope, "t", rng::t, "key"_a, "df"_a, "shape"_a = Shape(), "dtype"_a = nb::none());
  function(scope, "truncated_normal", rng::truncated_normal, "key"_a, "lower"_a, "upper"_a,
           "shape"_a = Shape(), "dtype"_a = nb::none());
  function(scope, "multivariate_normal", rng::multivariate_normal, "key"_a, "mean"_a, "covariance"_a,
           "shape"_a = Shape(), "dtype"_a = nb::none(), "method"_a = rng::Factorisation::cholesky);
  function(scope, "poisson", rng::poisson, "key"_a, "rate"_a, "shape"_a = Shape(), "dtype"_a = i64);
  function(scope, "binomial", rng::binomial, "key"_a, "n"_a, "p"_a, "shape"_a = Shape(), "dtype"_a = i64);
}

}  // namespace weft::python
