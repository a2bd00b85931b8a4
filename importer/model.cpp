#include "importer/model.h"

#include <array>

#include "lazy/record.h"

namespace weft::importer {
namespace {

struct ElementType {
  std::string_view name;
  std::optional<DType> dtype{};
};

// In the order of TensorProto.DataType, most of which is newer than the messages of a distribution.
// clang-format off
constexpr auto element_types = std::to_array<ElementType>({
    {"undefined"}, {"float", f32}, {"uint8", u8}, {"int8", i8}, {"uint16"}, {"int16", i16}, {"int32", i32},
    {"int64", i64}, {"string"}, {"bool", bool_}, {"float16", f16}, {"double", f64}, {"uint32", u32},
    {"uint64", u64}, {"complex64"}, {"complex128"}, {"bfloat16", bf16}, {"float8e4m3fn"}, {"float8e4m3fnuz"},
    {"float8e5m2"}, {"float8e5m2fnuz"}, {"uint4"}, {"int4"}, {"float4e2m1"}, {"float8e8m0"}, {"uint2"}, {"int2"}});
// clang-format on

bool is_listed(std::int64_t code) { return code >= 0 && code < std::ssize(element_types); }

}  // namespace

std::optional<DType> dtype_of_code(std::int64_t code) {
  return is_listed(code) ? element_types[code].dtype : std::nullopt;
}

std::string name_of_code(std::int64_t code) {
  return is_listed(code) ? std::string(element_types[code].name) : fmt::format("number {}", code);
}

Tensor to_tensor(const Data& data) {
  if (data.type.elements() != 1) return lazy::from_host(data.elements, data.type);
  const ir::Literal only = ir::Literal::load(data.elements.memory.get(), data.type.dtype);
  return lazy::record(ir::make_full(only, data.type.shape));
}

}  // namespace weft::importer
