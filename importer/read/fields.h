#pragma once

#include <cstdint>

// The numbers that onnx.proto gives the fields which weft reads, by message.
namespace weft::importer::field {

namespace model {
inline constexpr int graph = 7, opset_import = 8, functions = 25;
}
namespace opset {
inline constexpr int domain = 1, version = 2;
}
namespace graph {
inline constexpr int node = 1, initializer = 5, input = 11, output = 12, sparse_initializer = 15;
}
namespace function {
inline constexpr int name = 1, input = 4, output = 5, node = 7, opset_import = 9, domain = 10,
                     attribute_proto = 11, overload = 13;
}
namespace node {
inline constexpr int input = 1, output = 2, op_type = 4, attribute = 5, domain = 7, overload = 8;
}
namespace attribute {
inline constexpr int name = 1, f = 2, i = 3, s = 4, t = 5, g = 6, floats = 7, ints = 8, strings = 9,
                     type = 20, ref_attr_name = 21;
}
namespace value_info {
inline constexpr int name = 1, type = 2;
}
namespace type {
inline constexpr int tensor = 1, sequence = 4, map = 5, opaque = 7, sparse_tensor = 8, optional = 9;
}
namespace tensor_type {
inline constexpr int elem_type = 1, shape = 2;
}
namespace shape {
inline constexpr int dim = 1;
}
namespace dimension {
inline constexpr int value = 1, param = 2;
}
namespace tensor {
inline constexpr int dims = 1, data_type = 2, float_data = 4, int32_data = 5, int64_data = 7, name = 8,
                     raw_data = 9, double_data = 10, uint64_data = 11, external_data = 13, data_location = 14;
}
namespace sparse_tensor {
inline constexpr int values = 1;
}
namespace entry {
inline constexpr int key = 1, value = 2;
}

/// The values of attribute::type.
enum class AttributeType : std::int64_t { real = 1, integer, text, tensor, graph, reals, integers, texts };
/// The tensor::data_location of elements that lie in another file.
inline constexpr std::int64_t external_location = 1;

}  // namespace weft::importer::field
