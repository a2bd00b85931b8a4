#include <doctest/doctest.h>

#include <limits>
#include <set>

#include "ir/associative.h"
#include "ir/axes.h"
#include "ir/builder.h"
#include "ir/conv.h"
#include "ir/ports.h"
#include "ir/scatter.h"
#include "ir/views.h"

namespace weft::ir {
namespace {

// For each operand, the axis of the result that each of its own runs beside, or '-' where it is mixed.
std::string links_of(const Operation& operation, const std::vector<Type>& types) {
  Guards guards;
  Builder builder(guards);
  Values operands;
  for (const Type& type : types) operands.push_back(builder.parameter(type));
  const Value result = builder.apply(operation, operands);
  std::string text;
  for (int i = 0; i < std::ssize(types); ++i) {
    if (i > 0) text += ' ';
    for (int axis = 0; axis < types[i].rank(); ++axis) {
      const auto linked = result_axis(builder.graph(), *builder.graph().producer(result), i, axis);
      text += linked ? std::to_string(*linked) : "-";
    }
  }
  return text;
}

}  // namespace

TEST_SUITE("tables") {
  TEST_CASE("the range of a float follows from its row") {
    CHECK(greatest_finite(f16) == 65504);
    CHECK(greatest_finite(bf16) == 0x1.fep127);
    CHECK(greatest_finite(f32) == std::numeric_limits<float>::max());
    CHECK(greatest_finite(f64) == std::numeric_limits<double>::max());
    CHECK(least_normal(f16) == 0x1p-14);
    CHECK(least_normal(f32) == std::numeric_limits<float>::min());
    CHECK(least_normal(f64) == std::numeric_limits<double>::min());
  }

  TEST_CASE("each code of a file format leads back to its type") {
    for (const DTypeInfo& row : dtype_table) {
      CHECK((row.npy.empty() || dtype_called(row.npy, &DTypeInfo::npy) == row.dtype));
      CHECK((row.safetensors.empty() || dtype_called(row.safetensors, &DTypeInfo::safetensors) == row.dtype));
      CHECK((dtype_called(row.onnx, &DTypeInfo::onnx) == row.dtype));
    }
    CHECK(!dtype_called(std::string_view(), &DTypeInfo::npy));
    CHECK(!dtype_called(0, &DTypeInfo::onnx));
  }

  TEST_CASE("no two attributes of an op share their storage") {
    using Form = AttrInfo::Form;
    for (const OpInfo& row : op_table) {
      const auto op = static_cast<Op>(&row - op_table.data());
      std::set<bool> is_full;  // Of the sizes, and of the ints.
      for (const Attr name : row.attributes) {
        if (name == Attr::none) break;
        const Form form = info(name).form;
        CHECK_MESSAGE(!is_full.contains(info(name).is_size()), std::string(row.name));
        if (form == Form::axes || form == Form::list || form == Form::sizes)
          is_full.insert(info(name).is_size());
        if (form == Form::axis || form == Form::axes) CHECK(position_of(op, name) == 0);
      }
    }
  }

  TEST_CASE("each rule for axes has what it needs") {
    for (const OpInfo& row : op_table) {
      const auto op = static_cast<Op>(&row - op_table.data());
      INFO(std::string(row.name));
      if (row.axes.kind == AxisRule::Kind::along) CHECK(takes(op, Attr::axis) != takes(op, Attr::axes));
      if (row.axes.kind == AxisRule::Kind::core && row.operands >= 0)
        CHECK(std::ranges::count(row.axes.signature.substr(0, row.axes.signature.find('>')), ',') ==
              row.operands - 1);
    }
  }

  TEST_CASE("the links of axes follow from the rows") {
    const Type x{f32, {2, 6, 4}};
    CHECK(links_of(make_reversal(1), {x}) == "0-2");
    CHECK(links_of(Slide().windows(1, 3), {x}) == "0-3");
    CHECK(links_of({.op = Op::reduce_sum, .ints = {0, 1}}, {x}) == "--0");
    CHECK(links_of({.op = Op::reduce_sum, .ints = {0}, .sizes = {2}}, {x}) == "---");
    CHECK(links_of({.op = Op::transpose, .ints = {2, 0, 1}}, {x}) == "120");
    CHECK(links_of({.op = Op::reshape, .sizes = {2, 2, 3, 4}}, {x}) == "0-3");
    CHECK(links_of({.op = Op::add}, {x, {f32, {4}}}) == "012 2");
    CHECK(links_of({.op = Op::matmul}, {x, {f32, {4, 5}}}) == "01- -2");
    CHECK(links_of({.op = Op::det}, {{f32, {2, 3, 3}}}) == "0--");
    CHECK(links_of({.op = Op::gather, .ints = {1, 0}}, {x, {i64, {2, 5, 4}}}) == "0-2 012");
    CHECK(links_of(ScatterLayout{1}.operation(Op::scatter), {x, {i64, {2, 5, 3}}, {f32, {2, 5, 3}}}) ==
          "0-- 0-- 0--");
  }

  TEST_CASE("an op with regions keeps its groups when operands are doubled or dropped") {
    const std::array copies{2, 0, 2, 1, 2};
    const auto copies_of = [&](int i) { return copies.at(i); };
    const Operation scan = regrouped(LoopLayout{2, 2, true}.operation(7, {}), copies_of);
    CHECK(scan.carries() == 2);
    CHECK(scan.sequences() == 3);
    CHECK(scan.reverse());
    const Operation combine = regrouped(AssociativeLayout{{4, 5, 6}}.operation({}), copies_of);
    CHECK(std::ranges::equal(combine.leaf_axes(), std::array{4, 4, 6, 6}));
  }

  TEST_CASE("attributes are read by their names") {
    const Operation window = Slide{.stride = 2, .dilation = 3}.windows(1, 5);
    CHECK(window.axis() == 1);
    CHECK(window.stride() == 2);
    CHECK(window.dilation() == 3);
    CHECK(window.length().constant() == 5);
    CHECK(!window.has(Attr::step));
    CHECK(!window.reverse());

    const Operation conv = ConvLayout{{Slide{2, 3, 4}, Slide{5, 6, 7}}, 8}.operation();
    CHECK(std::ranges::equal(conv.strides(), std::array{2, 5}));
    CHECK(std::ranges::equal(conv.paddings(), std::array{3, 6}));
    CHECK(std::ranges::equal(conv.dilations(), std::array{4, 7}));
    CHECK(conv.groups() == 8);
    CHECK(name_of(Combine::mean) == "mean");
  }
}

}  // namespace weft::ir
