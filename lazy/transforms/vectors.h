#pragma once

#include <functional>

#include "lazy/record.h"

// Lists of tensors as the elements of one vector space.
namespace weft::lazy {

/// The number of elements in all of `tensors`.
Dim element_total(std::span<const Tensor> tensors);
/// Tensors like `like`, which are 0 but for a 1 in element number `position` of them all.
Tensors basis_vector(std::span<const Tensor> like, const Tensor& position);

/// A linear map between lists of the same types and shapes.
using LinearMap = std::function<Tensors(const Tensors&)>;
/// The u with map(u) = b, or NaN. A small system is formed and eliminated. Any other takes GMRES, which only
/// applies the map, and is eliminated after all if that is slow and the matrix fits.
Tensors solve_linear(const LinearMap& map, const Tensors& b);

}  // namespace weft::lazy
