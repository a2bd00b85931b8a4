// The public headers are the list of ops, so a new op fails here until the table sweeps it.
#include <doctest/doctest.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>

#include "tests/backends/ops/cases.h"

namespace weft::testing {
namespace {

// Each op as a call of it is spelled: "softmax(", " + " or "~x".
using Spellings = std::set<std::string>;

// Every other header declares ops, also one that is added later.
const std::set<std::string> headers_without_ops{
    "cache.h",   "real_time.h", "device.h", "dim.h",       "files.h",   "from_host.h",
    "inspect.h", "scalar.h",    "tensor.h", "tree.h",      "program.h", "profiler.h",
    "grad.h",    "vmap.h",      "dlpack.h", "embedding.h", "host_op.h", "type_info.h"};

bool is_name_character(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

// Relies on the formatter, which starts a free function, and no member, in the first column.
Spellings declared_ops(std::istream& header) {
  Spellings ops;
  bool is_public = true;
  for (std::string line; std::getline(header, line);) {
    if (line.ends_with("namespace detail {") || line.ends_with("::detail {")) is_public = false;
    if (line.starts_with("}  // namespace")) is_public = true;
    line = line.substr(0, line.find("//"));
    const std::size_t open = line.find('(');
    const bool starts_declaration = !line.empty() && (is_name_character(line.front()) || line.front() == '[');
    if (!is_public || !starts_declaration || open == std::string::npos) continue;

    const std::string head = line.substr(0, open);
    const std::string name = head.substr(head.rfind(' ') + 1);
    // An alias, a constraint or a constant has an = first, and `a += b` only rebinds a to `a + b`.
    if (head.find(" = ") != std::string::npos || head.starts_with("Tensor& ")) continue;
    if (!name.starts_with("operator")) {
      ops.insert(name + '(');
    } else {
      const std::string symbol = name.substr(std::string_view("operator").size());
      ops.insert(line.find(',') == std::string::npos ? symbol + 'x' : ' ' + symbol + ' ');
    }
  }
  return ops;
}

// An op that takes a function is too long to write in its row, and is known by the row's name.
bool calls(const OpCase& op, const std::string& spelling) {
  const std::string_view source = op.call.source;
  for (auto at = source.find(spelling); at != std::string_view::npos; at = source.find(spelling, at + 1)) {
    if (at == 0 || !is_name_character(spelling.front()) || !is_name_character(source[at - 1])) return true;
  }
  return op.name + '(' == spelling;
}

bool is_swept(const std::string& spelling) {
  return std::ranges::any_of(op_cases(),
                             [&](const OpCase& op) { return calls(op, spelling) && sweeps_every_axis(op); });
}

}  // namespace

TEST_SUITE("ops") {
  TEST_CASE("every public op has a case that sweeps all its axes") {
    Spellings ops;
    for (const auto& entry : std::filesystem::directory_iterator(WEFT_PUBLIC_HEADERS)) {
      if (!entry.is_regular_file() || headers_without_ops.contains(entry.path().filename().string()))
        continue;
      std::ifstream header(entry.path());
      ops.merge(declared_ops(header));
    }
    for (const char* known : {"zeros(", " >= ", "~x", "split_sizes(", "attention(", "scan(", "jit("})
      REQUIRE_MESSAGE(ops.contains(known), "the headers were misread, as they lack ", std::string(known));
    for (const std::string& op : ops) CHECK_MESSAGE(is_swept(op), "no case sweeps every axis of '", op, "'");
  }

  TEST_CASE("an op without a case is noticed") {
    std::istringstream header(R"(
namespace detail {
Tensor helper(int);
}  // namespace detail
/// Not softmax(x), though its name is part of that.
std::vector<Tensor> ftmax(TensorRef x,
                          Axis axis = Axis(0));
Tensor operator%(const Operand& a, const Operand& b);  ///< Nor is this an op(yet).
)");
    const Spellings ops = declared_ops(header);
    CHECK((ops == Spellings{"ftmax(", " % "}));
    CHECK(std::ranges::none_of(ops, is_swept));
  }
}

}  // namespace weft::testing
