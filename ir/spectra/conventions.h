#pragma once

#include "ir/expr.h"

// The order of values and the phases of vectors that ops.def states. Vectors are columns.
namespace weft::ir::formula::spectra {

/// The places of a column of `values`, in ascending order of their real and then their imaginary parts.
Expr ascending_order(Expr values);
/// True at the element of each vector that is to be real and positive.
Expr leading_elements(Expr vectors);
/// `vectors` with the phases that make it so.
Expr with_usual_phases(Expr vectors);
/// The results of Op::eig, from a column of values and vectors of length 1 in any order.
Exprs usual_eigenpairs(Expr values, Expr vectors);
/// The results of Op::svd, from vectors of any phase and a vector of values that descend.
Exprs usual_triplets(Expr u, Expr values, Expr v);

}  // namespace weft::ir::formula::spectra
