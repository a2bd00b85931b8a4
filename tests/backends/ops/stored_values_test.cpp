#include <doctest/doctest.h>
#include <weft/weft.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>

#include "tests/backends/ops/cases.h"

// tools/make_op_values.py writes the files, and describes their format.
namespace weft::testing {
namespace {

struct Example {
  std::string dtype;
  HostTensors inputs{};
  HostTensors outputs{};
};
using Examples = std::multimap<std::string, Example>;  // By case.

template <class T>
T parse_number(std::string_view text) {
  T number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc{} || end != text.end()) FAIL("not a number: ", std::string(text));
  return number;
}

// Reads "f32[2,3] 1 2 3 4 5 6".
HostTensor parse_tensor(std::istream& line) {
  std::string name;
  std::string sizes;
  std::getline(line >> std::ws, name, '[');
  std::getline(line, sizes, ']');
  const auto row =
      std::ranges::find(ir::dtype_table, name, [](const auto& each) { return ir::name(each.dtype); });
  if (row == ir::dtype_table.end()) FAIL("not a dtype: ", name);
  const DType dtype = row->dtype;
  Sizes shape;
  std::istringstream list(sizes);
  for (std::string size; std::getline(list, size, ',');) shape.push_back(parse_number<std::int64_t>(size));

  return HostTensor::generate(dtype, shape, [&] {
    std::string word;
    line >> word;
    if (std::string imaginary; ir::is_complex(dtype) && line >> imaginary)
      return ir::Literal::from_parts(parse_number<double>(word), parse_number<double>(imaginary));
    if (ir::is_float(dtype)) return ir::Literal::from_double(parse_number<double>(word));
    if (dtype == u64) return ir::Literal{u64, static_cast<std::int64_t>(parse_number<std::uint64_t>(word))};
    return ir::Literal::from_int(parse_number<std::int64_t>(word));
  });
}

void read_examples(const std::filesystem::path& path, Examples& examples) {
  std::ifstream file(path);
  REQUIRE(file);
  HostTensors inputs;
  Example* current = nullptr;
  for (std::string text; std::getline(file, text);) {
    std::istringstream line(text);
    std::string keyword;
    line >> keyword;
    if (keyword == "input") {
      inputs.push_back(parse_tensor(line));
    } else if (keyword == "case") {
      std::string name;
      std::string dtype;
      line >> name >> dtype;
      current = &examples.emplace(name, Example{dtype})->second;
      for (std::size_t index = 0; line >> index;) current->inputs.push_back(inputs.at(index));
    } else if (keyword == "=" && current != nullptr) {
      current->outputs.push_back(parse_tensor(line));
    } else if (keyword != "#") {
      FAIL("cannot read the line: ", text);
    }
  }
}

const Examples& stored_examples() {
  static const Examples examples = [] {
    Examples all;
    for (const auto& entry : std::filesystem::directory_iterator(WEFT_TEST_DATA "/op_values"))
      read_examples(entry.path(), all);
    return all;
  }();
  return examples;
}

void check_example(const OpCase& op, const Example& example) {
  Tensors inputs;
  std::string types;
  for (const HostTensor& input : example.inputs) {
    inputs.push_back(input.upload());
    types += " " + input.type();
  }
  INFO("on", types);
  Tensors outputs;
  CHECK_NOTHROW(eval(outputs = op(inputs)));
  REQUIRE(outputs.size() == example.outputs.size());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const std::string problem =
        difference(HostTensor::read(outputs[i]), example.outputs[i], tolerance_for(op.accuracy));
    CHECK_MESSAGE(problem.empty(), "output ", i, ": ", problem);
  }
}

}  // namespace

TEST_SUITE("ops") {
  TEST_CASE("reference gives the values of NumPy and PyTorch") {
    const OnDevice scope(Device::reference());
    for (const OpCase& op : op_cases()) {
      SUBCASE(op.name.c_str()) {
        const auto [first, last] = stored_examples().equal_range(op.name);
        std::for_each(first, last, [&](const auto& entry) { check_example(op, entry.second); });
        for (const DType dtype : op.dtypes) {
          const auto has_dtype = [&](const auto& entry) { return entry.second.dtype == ir::name(dtype); };
          CHECK_MESSAGE(std::any_of(first, last, has_dtype), "no stored value for ", ir::name(dtype));
        }
      }
    }
  }

  TEST_CASE("every stored value has a case") {
    for (const auto& entry : stored_examples()) {
      CHECK_MESSAGE(std::ranges::count(op_cases(), entry.first, &OpCase::name) == 1, entry.first);
    }
  }
}

}  // namespace weft::testing
