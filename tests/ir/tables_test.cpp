#include <doctest/doctest.h>

#include <limits>
#include <set>

#include "ir/conv.h"
#include "ir/scatter.h"

namespace weft::ir {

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
      CHECK((dtype_called(row.safetensors, &DTypeInfo::safetensors) == row.dtype));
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
