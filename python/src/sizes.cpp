// Dim and Scalar.
#include <cstdint>
#include <functional>
#include <sstream>
#include <string>

#include "python/src/define.h"

namespace weft::python {
namespace {

template <class T, class Operator>
void bind_both_ways(nb::handle type, const std::string& name) {
  binary_operator(type, ("__" + name + "__").c_str(),
                  [](const T& a, const T& b, SourceLine line) { return Operator()(a, b, line); });
  binary_operator(type, ("__r" + name + "__").c_str(),
                  [](const T& b, const T& a, SourceLine line) { return Operator()(a, b, line); });
}

template <class Operator>
struct Arithmetic {
  template <class T>
  T operator()(const T& a, const T& b, SourceLine /*line*/) const {
    return Operator()(a, b);
  }
};
template <class Operator>
struct Division {
  Dim operator()(const Dim& a, const Dim& b, SourceLine line) const {
    return Operator()(a, detail::Divisor(b, line));
  }
};

template <class T>
void bind_arithmetic(nb::handle type) {
  bind_both_ways<T, Arithmetic<std::plus<>>>(type, "add");
  bind_both_ways<T, Arithmetic<std::minus<>>>(type, "sub");
  bind_both_ways<T, Arithmetic<std::multiplies<>>>(type, "mul");
}

template <class Compare>
bool compare_sizes(const Dim& a, const Dim& b) {
  return Compare()(a, b);
}

std::string text_of_size(const Dim& size) {
  std::ostringstream out;
  out << size;
  return out.str();
}

}  // namespace

void bind_sizes(nb::module_& core) {
  const nb::class_<Boxed<Dim>> dim(
      core, "Dim", "A size with symbols. Reading or comparing it records a guard.", nb::is_final());
  nb::class_<Boxed<Scalar>> scalar(core, "Scalar", "A number that jit passes at run time.", nb::is_final());

  bind_arithmetic<Dim>(dim);
  bind_both_ways<Dim, Division<std::divides<>>>(dim, "floordiv");
  bind_both_ways<Dim, Division<std::modulus<>>>(dim, "mod");
  method(dim, "__neg__", [](const Dim& size) { return -size; });
  binary_operator(dim, "__eq__", compare_sizes<std::equal_to<>>);
  binary_operator(dim, "__ne__", compare_sizes<std::not_equal_to<>>);
  binary_operator(dim, "__lt__", compare_sizes<std::less<>>);
  binary_operator(dim, "__le__", compare_sizes<std::less_equal<>>);
  binary_operator(dim, "__gt__", compare_sizes<std::greater<>>);
  binary_operator(dim, "__ge__", compare_sizes<std::greater_equal<>>);
  method(dim, "__bool__", [](const Dim& size) { return size != 0; });
  for (const char* name : {"value", "__int__", "__index__", "__hash__"})
    method(dim, name, [](const Dim& size) { return size.value(); });
  method(dim, "__repr__", text_of_size);

  scalar.def(
      "__init__", [](Boxed<Scalar>* self, const Scalar& number) { new (self) Boxed<Scalar>{number}; },
      "number"_a);
  scalar.def_prop_ro("dtype", [](const Scalar& number) { return number.dtype(); });
  method(scalar, "__neg__", [](const Scalar& number) { return -number; });
  for (const nb::handle type : {nb::handle(dim), nb::handle(scalar)}) {
    bind_arithmetic<Scalar>(type);
    bind_both_ways<Scalar, Arithmetic<std::divides<>>>(type, "truediv");
  }
}

}  // namespace weft::python
