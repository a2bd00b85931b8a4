#include "tests/importer/models.h"

namespace {

using namespace weft;
namespace fs = std::filesystem;

constexpr const char* scaling_function = R"(<domain: "local", opset_import: ["" : 17, "local" : 1]>
  Scale <factor> (x) => (y) {
    k = Constant <value_float : float = @factor> ()
    y = Mul(x, k)
  })";

// Adds a field by its number, since the installed messages may be too old to have it.
void add_field(auto& message, int number, const std::string& bytes) {
  message.mutable_unknown_fields()->AddLengthDelimited(number, bytes);
}

TEST_CASE("local functions take attributes, defaults and overloads") {
  onnx::ModelProto model = parse_model(std::string(R"(g (float[n] x) => (float a, float b, float c) {
    a = local.Twice <by = 3.0> (x)
    b = local.Scale(x)
    c = local.Scale(x)
  })") + scaling_function + R"(
  <domain: "local", opset_import: ["" : 17, "local" : 1]>
  Twice <by> (x) => (y) {
    k = local.Scale <factor : float = @by> (x)
    y = local.Scale <factor : float = @by> (k)
  }
  <domain: "local", opset_import: ["" : 17]>
  Scale (x) => (y) { y = Neg(x) })");
  onnx::AttributeProto factor;
  factor.set_name("factor");
  factor.set_type(onnx::AttributeProto::FLOAT);
  factor.set_f(5);
  add_field(*model.mutable_functions(0), 11, factor.SerializeAsString());
  add_field(*model.mutable_functions(2), 13, "negating");
  add_field(*model.mutable_graph()->mutable_node(2), 8, "negating");

  const Program::Named outputs = import_model(model)({{"x", tensor({1.f, 2.f})}});
  expect(outputs.at("a"), {9, 18});
  expect(outputs.at("b"), {5, 10});
  expect(outputs.at("c"), {-1, -2});
}

TEST_CASE("an unsupported model is refused with all that it lacks") {
  CHECK_FAILS(FormatError,
              "weft does not support the ops Add with broadcast, Det2, NonZero, Unique, vendor.Op; the types "
              "float8e4m3fn, string",
              import_model(R"(g (string[2] words, float[2] x, bool which) => (uint16 y) {
    a = NonZero(x)
    b = vendor.Op(a)
    c = Cast <to = 17> (b)
    d = If <then_branch = yes () => (float r) { r = Unique(x) }, else_branch = no () => (float r) { r = local.F(x) }> (which)
    y = Add <broadcast = 1> (d, d)
  }
  <domain: "local", opset_import: ["" : 17]> F (x) => (y) { y = Det2(x) })"));
  CHECK_FAILS(FormatError, "the op Resize of opset 10",
              import_model("g (float[2] x) => (float y) { y = Resize(x, x) }", 10));
  CHECK_FAILS(FormatError, "the op Abs of opset 99",
              import_model("g (float[2] x) => (float y) { y = Abs(x) }", 99));
}

TEST_CASE("a model that breaks ONNX's rules is a FormatError") {
  const auto with_nodes = [](const std::string& nodes) {
    return import_model("g (float[1,1,4] x) => (float y) { " + nodes + " }");
  };
  CHECK_FAILS(FormatError, R"("z" is used before it is defined)", with_nodes("y = Abs(z)"));
  CHECK_FAILS(FormatError, R"("y" is defined twice)", with_nodes("y = Abs(x) y = Abs(x)"));
  CHECK_FAILS(FormatError, "model.onnx:2: MatMul: input 1 is missing",
              with_nodes("a = Abs(x) y = MatMul(a)"));
  CHECK_FAILS(FormatError, "model.onnx:1: MatMul: the inner sizes", with_nodes("y = MatMul(x, x)"));
  CHECK_FAILS(FormatError, "it names 2 outputs", with_nodes("y, z = Abs(x)"));
  CHECK_FAILS(FormatError, "axis is of the wrong type", with_nodes("y = Softmax <axis = 1.5> (x)"));
  CHECK_FAILS(FormatError, "strides cannot be 0", with_nodes("y = Conv <strides = [0]> (x, x)"));
  CHECK_FAILS(FormatError, "pads must have 2 values", with_nodes("y = Conv <pads = [1]> (x, x)"));
  CHECK_FAILS(FormatError, "a function calls itself",
              import_model(R"(g (float x) => (float y) { y = local.F(x) }
    <domain: "local", opset_import: ["local" : 1]> F (x) => (y) { y = local.F(x) })"));
}

constexpr const char* weighted =
    "g (float[n,2] x) => (float y) <float[2] w = {2, 3}> { a = Mul(x, w) y = Softmax <axis = 1> (a) }";

TEST_CASE("a damaged file is a FormatError") {
  const ScratchFile scratch("model.onnx");
  CHECK_FAILS(FormatError, "model.onnx", Program::load(scratch.file));
  onnx::ModelProto model = parse_model(weighted);
  model.mutable_opset_import()->RemoveLast();
  const std::string bytes = model.SerializeAsString();
  for (std::size_t length = 0; length < bytes.size(); ++length)
    CHECK_THROWS_AS(Program::load(scratch.with_bytes(bytes.substr(0, length))), FormatError);

  int refused = 0;  // A changed weight or name leaves a valid model.
  for (std::size_t position = 0; position < bytes.size(); ++position) {
    std::string changed = bytes;
    changed[position] = static_cast<char>(~changed[position]);
    refused +=
        message_of<FormatError>([&] { Program::load(scratch.with_bytes(changed)); }) != "nothing was thrown";
  }
  CHECK(refused > std::ssize(bytes) / 2);

  model.mutable_graph()->mutable_initializer(0)->set_dims(0, std::int64_t{1} << 40);
  CHECK_FAILS(FormatError, "is said to be f32[1099511627776], but has 8 bytes", import_model(model));
}

TEST_CASE("external data is read from inside the model's folder alone") {
  const ScratchFile outside("secret.bin");
  const fs::path folder = outside.folder / "model";
  fs::create_directories(folder / "weights");
  const std::array<float, 3> numbers{7, 2, 3};
  const std::string bytes(reinterpret_cast<const char*>(numbers.data()), sizeof(numbers));
  fs::copy_file(outside.with_bytes(bytes), folder / "weights/w.bin");
  fs::create_symlink(outside.file, folder / "link.bin");

  const auto load_with = [&](const std::string& location, const std::string& offset = "4") {
    onnx::ModelProto model =
        parse_model("g (float[2] x) => (float y) <float[2] w = {0, 0}> { y = Mul(x, w) }");
    onnx::TensorProto& weights = *model.mutable_graph()->mutable_initializer(0);
    weights.clear_float_data();
    weights.set_data_location(onnx::TensorProto::EXTERNAL);
    for (const auto& [key, value] : {std::pair{"location", location}, {"offset", offset}}) {
      onnx::StringStringEntryProto& entry = *weights.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    }
    std::ofstream(folder / "model.onnx", std::ios::binary) << model.SerializeAsString();
    return Program::load(folder / "model.onnx");
  };
  expect(load_with("weights/w.bin")({{"x", ones({2})}}).at("y"), {2, 3});
  for (const std::string& location : {std::string("../secret.bin"), std::string("weights/../../secret.bin"),
                                      std::string("link.bin"), outside.file.string(), std::string()})
    CHECK_FAILS(FormatError, "is not inside the model's folder", load_with(location));
  CHECK_FAILS(FormatError, "missing.bin", load_with("missing.bin"));
  CHECK_FAILS(FormatError, "beyond the end", load_with("weights/w.bin", "8"));
  CHECK_FAILS(FormatError, "has the offset", load_with("weights/w.bin", "-4"));
}

}  // namespace
