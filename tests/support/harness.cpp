#include "tests/support/harness.h"

#include <fmt/format.h>
#include <weft/weft.h>

#include <algorithm>
#include <complex>
#include <cstdlib>
#include <limits>

namespace weft::testing {

using ir::Literal;

std::uint64_t setting(const char* variable, std::uint64_t otherwise) {
  const char* const text = std::getenv(variable);
  return text != nullptr ? std::stoull(text) : otherwise;
}

Sizes sizes_of(const Tensor& tensor) {
  Sizes sizes;
  for (const Dim& size : tensor.shape()) sizes.push_back(size.value());
  return sizes;
}

HostTensor HostTensor::read(const Tensor& tensor) {
  HostTensor host{tensor.dtype(), sizes_of(tensor)};
  if (ir::is_float(host.dtype)) {
    for (const double element : tensor.to_vector<double>()) {
      host.elements.push_back(Literal::from_double(element, host.dtype));
    }
  } else if (ir::is_complex(host.dtype)) {
    for (const std::complex<double> element : tensor.to_vector<std::complex<double>>())
      host.elements.push_back(Literal::from_parts(element.real(), element.imag(), host.dtype));
  } else if (host.dtype == u64) {
    for (const std::uint64_t element : tensor.to_vector<std::uint64_t>()) {
      host.elements.push_back({u64, static_cast<std::int64_t>(element)});
    }
  } else {
    for (const std::int64_t element : tensor.to_vector<std::int64_t>()) {
      host.elements.push_back({host.dtype, element});
    }
  }
  return host;
}

HostTensor HostTensor::generate(DType dtype, const Sizes& shape, const std::function<Literal()>& draw) {
  std::int64_t count = 1;
  for (const std::int64_t size : shape) count *= size;
  HostTensor host{dtype, shape};
  while (count-- > 0) host.elements.push_back(draw().cast(dtype));
  return host;
}

Tensor HostTensor::upload() const {
  if (ir::is_complex(dtype)) {
    std::vector<std::complex<double>> values;
    values.reserve(elements.size());
    for (const Literal& element : elements) values.emplace_back(element.to_double(), element.imaginary());
    return tensor(values, Shape(shape), dtype);
  }
  if (ir::is_float(dtype)) {
    std::vector<double> values(elements.size());
    std::ranges::transform(elements, values.begin(), &Literal::to_double);
    return tensor(values, Shape(shape), dtype);
  }
  std::vector<std::int64_t> values(elements.size());
  std::ranges::transform(elements, values.begin(), &Literal::bits);
  if (dtype == u64) return tensor(std::vector<std::uint64_t>(values.begin(), values.end()), Shape(shape));
  return tensor(values, Shape(shape), dtype);
}

std::string HostTensor::type() const { return fmt::format("{}[{}]", ir::name(dtype), fmt::join(shape, ",")); }

FreshCache::FreshCache() {
  static std::size_t made = 0;
  serial_ = ++made;
}

HostTensors FreshCache::evaluate(const Tensors& outputs) const {
  // Dtypes are part of a graph's key, so the serial number is spelt in those of a few empty outputs.
  Tensors spelling;
  for (std::size_t rest = serial_; rest > 0; rest /= all_dtypes.size()) {
    spelling.push_back(zeros({0}, all_dtypes[rest % all_dtypes.size()]));
  }
  eval(outputs, spelling);
  HostTensors results;
  for (const Tensor& output : outputs) results.push_back(HostTensor::read(output));
  return results;
}

std::string difference(const HostTensor& got, const HostTensor& want, const Tolerance& accepts) {
  if (got.type() != want.type()) return fmt::format("it is {}, not {}", got.type(), want.type());
  for (std::size_t i = 0; i < want.elements.size(); ++i) {
    if (got.elements[i] == want.elements[i] || accepts(got.elements[i], want.elements[i])) continue;
    return fmt::format("element {} of {} is {}, not {}", i, want.type(), ir::to_string(got.elements[i]),
                       ir::to_string(want.elements[i]));
  }
  return {};
}

double epsilon(DType dtype) {
  if (dtype == f16) return 0x1p-10;
  if (dtype == bf16) return 0x1p-7;
  return dtype == f32 ? 0x1p-23 : 0x1p-52;
}

double greatest(DType dtype) {
  if (!ir::is_float(dtype)) return ir::highest(dtype).to_double();
  if (dtype == f64) return std::numeric_limits<double>::max();
  return (2 - epsilon(dtype)) * (dtype == f16 ? 0x1p15 : 0x1p127);
}

double working_accuracy(DType dtype) { return dtype == f64 ? 1e-12 : 1e-6; }

}  // namespace weft::testing
