#include <fstream>
#include <locale>
#include <sstream>

#include "check.h"
#include "ir/type.h"
#include "tests/lazy/blame.h"

using namespace weft;

namespace {

std::string printed(const Tensor& x, const std::locale& locale = std::locale::classic()) {
  std::ostringstream out;
  out.imbue(locale);
  out << x;
  return out.str();
}

// Reads a count and that many values, and repeats them until they fill `shape`.
template <class T, class Parse>
Tensor read_values(std::istream& in, const std::vector<int>& shape, Parse parse) {
  std::size_t period = 0;
  in >> period;
  std::vector<T> values;
  for (std::string word; in >> word;) values.push_back(parse(word.c_str()));
  std::size_t count = 1;
  for (const int size : shape) count *= size;
  values.resize(count);
  for (std::size_t i = period; i < count; ++i) values[i] = values[i - period];
  return tensor(values, shape);
}

// The format is stated in tools/make_numpy_data.py.
Tensor read_tensor(const std::string& line) {
  std::istringstream in(line);
  std::string name;
  std::size_t rank = 0;
  in >> name >> rank;
  std::vector<int> shape(rank);
  for (int& size : shape) in >> size;
  DType dtype = bool_;
  while (ir::name(dtype) != name) dtype = static_cast<DType>(static_cast<int>(dtype) + 1);
  if (ir::is_float(dtype)) {
    return read_values<double>(in, shape, [](const char* word) { return std::strtod(word, nullptr); })
        .to(dtype);
  }
  return read_values<std::uint64_t>(in, shape, [](const char* word) { return std::stoull(word); }).to(dtype);
}

struct DecimalComma : std::numpunct<char> {
  [[nodiscard]] char do_decimal_point() const override { return ','; }
  [[nodiscard]] char do_thousands_sep() const override { return '.'; }
  [[nodiscard]] std::string do_grouping() const override { return "\3"; }
};

}  // namespace

TEST_SUITE("printing") {
  TEST_CASE("a tensor prints as NumPy prints it") {
    std::ifstream stored(WEFT_TEST_DATA "/numpy/printed.txt");
    int cases = 0;
    for (std::string description; std::getline(stored, description); ++cases) {
      std::string want;
      for (std::string line; std::getline(stored, line) && line != "end";) want += line + '\n';
      INFO(description);
      CHECK(printed(read_tensor(description)) + '\n' == want);
    }
    CHECK(cases > 150);
  }

  TEST_CASE("bf16 shows the fewest digits that tell it from its neighbours") {
    CHECK(printed(tensor({0.1f, 3.14159f, -2.f}, bf16)) == "[ 0.1   3.14 -2.  ]");
    CHECK(printed(tensor(1e30f, bf16)) == "1e+30");
  }

  TEST_CASE("the stream's locale changes nothing") {
    const std::locale comma(std::locale::classic(), new DecimalComma);
    CHECK(printed(tensor({1234.5}), comma) == "[1234.5]");
    CHECK(printed(tensor(1'234'567), comma) == "1234567");
  }

  TEST_CASE("what cannot be read is refused with the caller's line") {
    std::ostringstream out;
    expect_blame<ValueError>([&] { out << Tensor(); }, "print", "");
    const auto peek = [&](Tensor x) {
      expect_blame<TraceError>([&] { out << x; }, "print", "");
      return x;
    };
    jit(peek)(ones({2}));
  }
}
