#include "importer/model.h"

#include <array>

#include "lazy/record.h"

namespace weft::importer {
namespace {

// In the order of TensorProto.DataType, most of which is newer than the messages of a distribution.
// clang-format off
constexpr std::array type_names{
    "undefined", "float", "uint8", "int8", "uint16", "int16", "int32", "int64", "string", "bool", "float16",
    "double", "uint32", "uint64", "complex64", "complex128", "bfloat16", "float8e4m3fn", "float8e4m3fnuz",
    "float8e5m2", "float8e5m2fnuz", "uint4", "int4", "float4e2m1", "float8e8m0", "uint2", "int2"};
// clang-format on

}  // namespace

std::optional<DType> dtype_of_code(std::int64_t code) { return ir::dtype_called(code, &ir::DTypeInfo::onnx); }

std::string name_of_code(std::int64_t code) {
  return code >= 0 && code < std::ssize(type_names) ? type_names[code] : fmt::format("number {}", code);
}

Tensor to_tensor(const Data& data) {
  if (data.type.elements() != 1 || ir::is_complex(data.type.dtype))
    return lazy::from_host(data.elements, data.type);
  const ir::Literal only = ir::Literal::load(data.elements.memory.get(), data.type.dtype);
  return lazy::record(ir::make_full(only, data.type.shape));
}

}  // namespace weft::importer
