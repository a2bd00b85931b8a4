#pragma once

#include <weft/tensor.h>

#include <map>
#include <set>
#include <string>

#include "ir/type.h"
#include "jit/runtime/buffer.h"

// An ONNX model as plain structs, so that only read/ includes protobuf.
namespace weft::importer {

using Integers = std::vector<std::int64_t>;  ///< A list of them.
using Reals = std::vector<double>;           ///< Likewise.
using Texts = std::vector<std::string>;      ///< Likewise.

/// A tensor in host memory.
struct Data {
  ir::Type type;
  jit::Buffer elements{};
};

struct Graph;

/// A value of a node's attribute. A single number or text is a list of one, and std::monostate stands for the
/// kinds that no supported op takes.
using Attribute = std::variant<std::monostate, Integers, Reals, Texts, Data, std::shared_ptr<const Graph>>;

/// One application of an op or of a local function.
struct Node {
  std::string op;  ///< With its domain in front, unless that is the standard one.
  int opset = 0;   ///< The version of the standard domain where it stands.
  Texts inputs;    ///< An optional one that is left out has no name.
  Texts outputs;   ///< Likewise.
  std::map<std::string, Attribute, std::less<>> attributes;
  std::shared_ptr<const Graph>
      function;             ///< The body of the local function, with this call's attributes in it.
  bool is_in_loop = false;  ///< Whether the body of a Loop or a Scan lies around it.
};

/// The main graph, a subgraph or the body of a function. Each name is defined before it is used.
struct Graph {
  Texts inputs;
  std::map<std::string, Data> constants;
  std::vector<Node> nodes;
  Texts outputs;
};

/// What a model declares of one of its inputs.
struct Input {
  /// A number or the name of a symbol.
  using Extent = std::variant<std::int64_t, std::string>;

  std::string name;
  DType dtype = f32;
  std::vector<Extent> shape{};
};

/// A whole file.
struct Model {
  const char* file = nullptr;  ///< Its name, for a SourceLine.
  std::vector<Input> inputs{};
  Graph graph{};
  /// The types in it that weft lacks, by name. Unless it is empty, the rest holds stand-ins for them.
  std::set<std::string> foreign_types{};
};

/// The element type that has this number in ONNX, if weft has it.
std::optional<DType> dtype_of_code(std::int64_t code);
/// What ONNX calls that type.
std::string name_of_code(std::int64_t code);

/// `data` on the default device. A single element becomes a number in the graph, so that kernels hold it.
Tensor to_tensor(const Data& data);

}  // namespace weft::importer
