#pragma once

#include <weft/tensor.h>

#include <array>
#include <string_view>

namespace weft::importer {

/// An elementwise function that a recurrent op may name. Most are ops of their own as well.
struct Activation {
  /// A float attribute, and its default.
  struct Parameter {
    std::string_view name{};
    double otherwise = 0;
  };

  std::string_view name;
  Tensor (*apply)(const Tensor& x, double alpha, double beta);
  std::array<Parameter, 2> parameters{};  ///< Those that it does not take have no name.
};

/// The activation called `name`, in any case. An unknown one is a FormatError.
const Activation& find_activation(std::string_view name);

}  // namespace weft::importer
