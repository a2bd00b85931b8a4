#include <doctest/doctest.h>
#include <fmt/format.h>

#include <cstring>
#include <fstream>
#include <locale>
#include <random>
#include <sstream>

#include "ir/text/elements.h"
#include "ir/text/module.h"
#include "ir/text/print.h"

namespace weft::ir {
namespace {

std::string reprinted(const std::string& text) { return to_string(parse_module(text)); }

// The statements begin on line 3.
std::string with_statements(const std::string& statements) {
  return "weft 1\nprogram(x: f32[n,4], v: f32[m], i: i64[2,1], p: bool[], s: f64[]) -> () {\n" + statements +
         "\nreturn\n}";
}

template <class E = FormatError>
void check_rejected(const std::string& text, const std::string& cause) {
  INFO(text.substr(0, 400));
  CHECK_THROWS_WITH_AS(parse_module(text), doctest::Contains(cause.c_str()), E);
}

std::string repeated(const std::string& piece, int count) {
  std::string text;
  for (int i = 0; i < count; ++i) text += piece;
  return text;
}

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  for (auto at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size()))
    text.replace(at, from.size(), to);
  return text;
}

const std::string smoother = R"(weft 2
program(xs: f32[steps,2], alpha: f32[]) -> (ys: f32[steps,2]) {
  require 1 <= steps
  %0 = constant [0.5, -1e-07] : f32[2]
  %1, %2 = scan carry(%3 = %0) over(%4 = xs) {                    // smooth.cpp:14
    %5 = sub %4, %3 : f32[2]                                      // smooth.cpp:12
    %6 = fma alpha, %5, %3 : f32[2]
    yield %6, %6
  } : f32[2], f32[steps,2]
  return %2
}
)";

TEST_SUITE("text") {
  TEST_CASE("text as people save it parses the same") {
    CHECK(reprinted(smoother) == smoother);
    CHECK(reprinted(replaced(smoother, "\n", "\r\n")) == smoother);
    CHECK(reprinted("\xef\xbb\xbf" + smoother) == smoother);
    CHECK(reprinted(replaced(smoother, " ", "\t")) == smoother);
    CHECK(reprinted(smoother.substr(0, smoother.size() - 1)) == smoother);
    CHECK(reprinted("// First.\n\n" + replaced(smoother, "\n", " // step:2 {\"\n\n  // a.cpp:1\n") +
                    "// Last.") == smoother);
    CHECK(reprinted(replaced(replaced(smoother, "[", "[ // Open.\n"), "(", "(\n")) == smoother);
  }

  TEST_CASE("the locale changes nothing") {
    struct German : std::numpunct<char> {
      char do_decimal_point() const override { return ','; }
      char do_thousands_sep() const override { return '.'; }
      std::string do_grouping() const override { return "\1"; }
    };
    const std::locale before = std::locale::global({std::locale::classic(), new German});
    CHECK(reprinted(smoother) == smoother);
    std::locale::global(before);
  }

  TEST_CASE("every 16-bit element reads back, and a sample of the wider ones") {
    std::mt19937_64 random(1);
    for (const DType dtype : {u8, i8, i16, i32, u32, i64, u64, f16, bf16, f32, f64}) {
      const std::int64_t width = 8 * byte_width(dtype);
      int wrong = 0;
      for (std::uint64_t high = 0; high < (width == 8 ? 1U << 8 : 1U << 16); ++high) {
        // The high bits take in every exponent, so subnormals and NaNs are among them.
        const std::uint64_t low = width <= 16 || high % 16 == 0 ? 0 : random() >> (80 - width);
        const std::uint64_t bits = high << std::max<std::int64_t>(width - 16, 0) | low;
        std::uint64_t again = 0;
        const std::string text = element_text(reinterpret_cast<const std::byte*>(&bits), dtype);
        if (!read_element(text, dtype, reinterpret_cast<std::byte*>(&again)) || again != bits) ++wrong;
      }
      CHECK_MESSAGE(wrong == 0, dtype);
    }
  }

  TEST_CASE("numbers keep their spelling through a full") {
    for (const char* full :
         {"-0 : f32[]", "1e-45 : f32[]", "5e-324 : f64[]", "-inf : f16[]", "nan : bf16[]", "-nan : f32[]",
          "0x7fc00123 : f32[]", "0x7ff0000000000001 : f64[]", "1e+30 : f32[]", "false : bool[n]",
          "18446744073709551615 : u64[]", "-9223372036854775808 : i64[]", "2*n-1 : i32[]", "-n : i64[]"}) {
      const std::string statement = fmt::format("%0 = full {}\n", full);
      CHECK_MESSAGE(reprinted(with_statements(statement)).find(statement) != std::string::npos, statement);
    }
  }

  TEST_CASE("a number may have a plus sign") {
    const auto with_sign = [](const std::string& sign) {
      return reprinted(with_statements(
          replaced("%a = full ?1e+3 : f32[]\n%b = full ?7 : u64[]\n%c = constant [?0.5, ?inf, ?nan] : f16[3]",
                   "?", sign)));
    };
    CHECK(with_sign("+") == with_sign(""));
    check_rejected(with_statements("%a = constant [+true] : bool[1]"), "but found +true");
    check_rejected(with_statements("%a = constant [+-1] : f32[1]"), "column 17");
  }

  TEST_CASE("a text in UTF-16 is called that") {
    check_rejected(std::string("\xff\xfew\0", 4),
                   "line 1, column 1: expected UTF-8, but the text is in UTF-16");
  }

  TEST_CASE("a fact that cannot be proved becomes a requirement, once") {
    const std::string text = reprinted(with_statements(R"(require n > 2
      %0 = reshape v : f32[n]
      %1 = add v, %0
      %2 = argmax v axis=0
      %3 = slice x axis=0 start=min(n,3) length=max(n-3,0)
      %4 = full n/m + m % 2 : i64[])"));
    CHECK(text.find("{\n  require 3 <= n\n  require n == m\n  require 1 <= m\n  require m != 0\n  %0") !=
          std::string::npos);
    CHECK(reprinted(text) == text);
  }

  TEST_CASE("symbols that share a name get distinct ones") {
    SymbolNames names;
    const Symbol first = make_symbol({.name = "n"});
    CHECK(names(first) == "n");
    CHECK(names(make_symbol({.name = "n.1"})) == "n.1");
    CHECK(names(make_symbol({.name = "n"})) == "n.2");
    CHECK(names(make_symbol({.name = "n.2"})) == "n.2.1");
    CHECK(names(first) == "n");
    CHECK(names(make_symbol({.name = "a b]\n"})) == R"("a b]\x0a")");
    CHECK(names(make_symbol({.name = "7"})) == R"("7")");
  }

  TEST_CASE("a syntax error gives the line, the column and what was expected") {
    check_rejected("",
                   "line 1, column 1: expected the format version, 'weft 2', but found the end of the text");
    check_rejected("weft 3\n",
                   "line 1, column 6: the text has format version 3, but this weft reads up to version 2");
    check_rejected("\xef\xbb\xbfweft 1\r\nprogram(\"\xc3\xa9\" f32[])",
                   R"(line 2, column 13: expected ':', but found "f32")");
    check_rejected(smoother + "more", R"(line 12, column 1: expected the end of the text, but found "more")");
    check_rejected(replaced(smoother, "  return %2\n", ""),
                   R"(line 10, column 1: expected 'return', but found "}")");
    check_rejected(replaced(smoother, "alpha:", "xs:"), "line 2, column 27: xs is declared twice");
    check_rejected(replaced(smoother, "return %2", "return %1"),
                   "line 10, column 3: return: gives f32[2], but the stated type is f32[steps,2]");
    check_rejected(replaced(smoother, "return %2", "return %5"), "line 10, column 10: %5 is not defined");
    for (const auto& [statement, cause] : std::initializer_list<std::pair<const char*, const char*>>{
             {"%0 = frobnicate x", R"(line 3, column 6: expected an op, but found "frobnicate")"},
             {"%0 = add x,", "line 3, column 12: expected a value, but found the end of the line"},
             {"%0 = flip x", "line 3, column 12: expected axis="},
             {"%0 = flip x axis=-1", "line 3, column 18: expected an integer from 0 to 31"},
             {"%0 = flip x axis=0 axis=1", "line 3, column 20: expected ':' or the end of the line"},
             {"%0 = reshape x", "expected ':' and the type of the result"},
             {"%0 = exp x : f33[n,4]", "line 3, column 14: expected a type"},
             {"%0 = exp x : f32[n 4]", "line 3, column 20: expected ',' or ']'"},
             {"%0 = exp \"x", "line 3, column 12: expected a closing quote"},
             {R"(%0 = exp "\q")", "line 3, column 11: expected one of the escapes"},
             {"%0 = solve_triangular x, x", "expected upper or lower"},
             {"%0 = full 256 : u8[]", "line 3, column 11: expected a value that u8 can hold"},
             {"%0 = full 1.5 : i32[]", "that i32 can hold"},
             {"%0 = full 1e5 : f16[]", "that f16 can hold"},
             {"%0 = full 0x7fc00000 : f64[]", "that f64 can hold"},
             {"require n = 2", "line 3, column 11: expected ==, !=, <, <=, > or >="},
         }) {
      check_rejected(with_statements(statement), cause);
    }
  }

  TEST_CASE("an ill-formed or ill-typed program is rejected") {
    for (const auto& [statement, cause] : std::initializer_list<std::pair<const char*, const char*>>{
             {"%0 = add x, i", "line 3, column 6: add: f32[n,4] and i64[2,1] must have one element type"},
             {"%0 = exp %0", "%0 is not defined"},
             {"x = exp x", "x is already defined"},
             {"%0, %1 = exp x", "a name for each of the results"},
             {"%0 = exp x : f32[n,5]", "gives f32[n,4], but the stated type is f32[n,5]"},
             {"%0 = exp x : f32[n+1,4]", "stated type is f32[n+1,4]"},
             {"%0 = exp x, x", "takes 1 operand, not 2"},
             {"%0 = attention x, x, x", "takes 4 or 5 operands"},
             {"%0 = flip x axis=2", "f32[n,4] has no axis 2"},
             {"%0 = transpose x order=[0]", "each axis of f32[n,4] once"},
             {"%0 = reduce_sum x axes=[1,0]", "must ascend"},
             {"%0 = slice x axis=0 start=1 length=n", "n elements from 1 in steps of 1 do not lie inside"},
             {"%0 = window x axis=1 length=2 stride=0", "an integer from 1"},
             {"%0 = iota : i32[2,2]", "gives a vector"},
             {"%0 = iota : i32[k]", "the symbol k has no value"},
             {"%0 = iota : i32[-1]", "cannot be negative"},
             {"%0 = iota : i32[n/0]", "the divisor is 0"},
             {"%0 = full n : f32[]", "only an integer type"},
             {"%0 = full 0x7c01 : f16[]", "a constant can"},
             {"%0 = threefry i, i", "takes u64"},
             {"%0 = conv x, x", "has no axis 2"},
             {"%k = full 0 : i64[]\n%0 = scatter s, %k, s axis=0 sum", "f64[] has no axis 0"},
             {"%h = cast x : f16[n,4]\n%0 = scatter %h, i, %h axis=0 sum",
              "only scatter_reduce takes the sum of f16"},
             {"%0 = gather x axis=0", "takes at least 2 operands, not 1"},
             {"%0 = update_slice x, x axis=0", "takes at least 3 operands, not 2"},
             {"%0 = gather x, i, i axis=1", "f32[n,4] has no axis 2"},
             {"%0 = dynamic_slice x, i axis=0 length=1", "must have rank 0"},
             {"%k = full 0 : i64[]\n%0 = dynamic_slice x, %k axis=0 length=[1,2]", "a length for each start"},
             {"%0 = scatter x, i, x axis=0 mean", "only scatter_reduce"},
             {"%0 = scatter p, i, p axis=0 sum", "sum is not defined for bool[]"},
             {"%0 = constant [1, 2] : f32[3]", "has 3 elements, not 2"},
             {"%0 = constant [1] : f32[n]", "symbolic size"},
             {"%0 = constant \"w\" : f32[3]", "must be loaded"},
             {"%0 = pack x", "only the planner makes pack"},
             {"%0 = call x", "expected an op"},
             {"%0 = reduce_sum x axes=[0] block=4", "only the planner sets block"},
             {"require n < 0", "can never hold"},
             {"%0 = scan carry(%c = x) {\nyield %c\n}", "over(...) or steps(...)"},
             {"%0 = scan over(%e = s) {\nyield %e\n}", "f64[] has no axis 0"},
             {"%0 = scan steps(2) carry(%c = x) {\nyield\n}", "a value for each carry"},
             {"%0 = scan steps(2) carry(%c = x) {\nyield v\n}", "expected f32[n,4], not f32[m]"},
             {"%0 = scan steps(2) carry(%c = x) {\nreturn %c\n}", "expected 'yield'"},
             {"%0 = scan steps(2) {\n%1 = constant [1] : i8[]\nyield %1\n}", "outside all regions"},
             {"%0 = while_loop {\nyield p\n}", "at least one operand"},
             {"%0 = while_loop carry(%c = x) {\nyield %c\n}", "expected bool[], not f32[n,4]"},
             {"%0, %1 = while_loop carry(%c = p) {\nyield %c, x\n}", "a value for each carry"},
             {"%0 = cond p {\nyield x\n} else {\nyield x, x\n}", "as the first branch does"},
             {"%0 = cond s {\nyield x\n} else {\nyield x\n}", "expected bool[], not f64[]"},
             {"%0 = associative_scan axes=[] left(%a = x) right(%b = x) {\nyield %a\n}",
              "an axis for each leaf"},
             {"%0 = associative_scan axes=[2] left(%a = x) right(%b = x) {\nyield %a\n}", "has no axis 2"},
             {"%0 = associative_scan axes=[0] left(%a = x) right(%b = v) {\nyield %a\n}",
              "the values of left"},
             {"%0 = associative_scan axes=[1] left(%a = x) right(%b = x) {\nyield s\n}",
              "expected f32[n], not f64[]"},
         }) {
      check_rejected(with_statements(statement), cause);
    }
  }

  TEST_CASE("size and nesting have limits") {
    const auto nested = [](int depth) {
      std::string text;
      for (int i = 0; i < depth; ++i) text += "%0 = scan steps(1) {\n";
      return with_statements(text + "yield p\n}" + repeated("\nyield p\n}", depth - 1));
    };
    CHECK_NOTHROW(parse_module(nested(text_limits::region_depth)));
    check_rejected<LimitError>(nested(5000),
                               "line 35, column 6: the nesting of regions is 33, but the limit is 32");
    const auto shaped = [](const std::string& shape) {
      return with_statements("%0 = full 0 : f32[" + shape + "]");
    };
    CHECK_NOTHROW(parse_module(shaped(repeated("1,", text_limits::rank))));
    check_rejected<LimitError>(shaped(repeated("1,", 33)), "the rank is 33");
    check_rejected<LimitError>(shaped(repeated("(", 100000)), "the nesting of a size");
    check_rejected<LimitError>(shaped(repeated("-", 100000)), "the nesting of a size");
    check_rejected<LimitError>(shaped(repeated("(n+m+1)*", 30) + "1"), "factors in a size");
    check_rejected<LimitError>(shaped(repeated("n+m+1,", 30)), "terms in the product of a shape");
    check_rejected<LimitError>(shaped("0,4294967296,4294967296"), "does not fit in 64 bits");
  }

  TEST_CASE("the manual names every op") {
    std::ostringstream file;
    file << std::ifstream(WEFT_IR_MANUAL).rdbuf();
    const std::string manual = file.str();
    for (const OpInfo& op : op_table)
      CHECK_MESSAGE(manual.find(fmt::format("`{}`", op.name)) != std::string::npos, op.name);
  }
}

}  // namespace
}  // namespace weft::ir
