#include "importer/read/model_reader.h"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <limits>
#include <list>

#include "importer/loop_body.h"
#include "importer/read/tensor_reader.h"
#include "ir/diagnostics.h"
#include "ir/text/names.h"

namespace weft::importer {
namespace {

// Each call of a function gets a body of its own, so a small file could otherwise grow without bound.
constexpr int most_nodes = 1 << 20;
constexpr int deepest_graph = 64;

// ---- Fields that are newer than ONNX 1.12, whose messages keep them as unknown ones ----

Texts unknown_fields(const auto& message, int number) {
  Texts found;
  const auto& fields = message.unknown_fields();
  for (int i = 0; i < fields.field_count(); ++i) {
    const auto& field = fields.field(i);
    if (field.number() == number && field.type() == google::protobuf::UnknownField::TYPE_LENGTH_DELIMITED)
      found.emplace_back(field.length_delimited());
  }
  return found;
}

std::string overload_of(const auto& message, int number) {
  if constexpr (requires { message.overload(); }) {
    return message.overload();
  } else {
    const Texts found = unknown_fields(message, number);
    return found.empty() ? "" : found.back();
  }
}

std::list<onnx::AttributeProto> default_attributes(const auto& function, const lazy::Input& file) {
  if constexpr (requires { function.attribute_proto(); }) {
    return {function.attribute_proto().begin(), function.attribute_proto().end()};
  } else {
    std::list<onnx::AttributeProto> attributes;
    for (const std::string& bytes : unknown_fields(function, 11)) {
      if (!attributes.emplace_back().ParseFromString(bytes)) file.fail("a function's attribute is damaged");
    }
    return attributes;
  }
}

bool is_standard(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

std::string qualified(const std::string& domain, const std::string& op) {
  return is_standard(domain) ? op : domain + '.' + op;
}

int standard_opset(const auto& model_or_function, int otherwise) {
  for (const onnx::OperatorSetIdProto& opset : model_or_function.opset_import()) {
    if (is_standard(opset.domain()))
      return static_cast<int>(std::clamp<std::int64_t>(opset.version(), 0, std::numeric_limits<int>::max()));
  }
  return otherwise;
}

class ModelReader {
 public:
  ModelReader(const onnx::ModelProto& proto, const std::filesystem::path& path, const lazy::Input& file)
      : proto_(proto), file_(file), tensors_(path, file), model_{ir::intern_file(path.filename().string())} {
    for (const onnx::FunctionProto& function : proto.functions())
      functions_[{qualified(function.domain(), function.name()), overload_of(function, 13)}] = &function;
  }

  Model read() && {
    if (!proto_.has_graph() || proto_.opset_import().empty())
      file_.fail("it has no graph, or names no opset");
    model_.graph = read_graph(proto_.graph(), {.opset = standard_opset(proto_, 0)});
    // Any other value has a type only by way of these, of a tensor or of an attribute.
    for (const onnx::ValueInfoProto& output : proto_.graph().output()) note_type(output.type());
    for (const onnx::ValueInfoProto& input : proto_.graph().input()) {
      for (const auto& extent : input.type().tensor_type().shape().dim())
        named_sizes_.insert(extent.dim_param());
    }
    for (const onnx::ValueInfoProto& input : proto_.graph().input()) {
      note_type(input.type());
      if (!model_.graph.constants.contains(input.name())) model_.inputs.push_back(read_input(input));
    }
    return std::move(model_);
  }

 private:
  // What a node can refer to.
  struct Place {
    int opset = 0;
    int depth = 0;
    bool is_in_loop = false;
    const Node* call = nullptr;    // Of the function that it is part of.
    const Place* outer = nullptr;  // The graph around a subgraph.
    std::set<std::string> names{};

    [[nodiscard]] bool sees(const std::string& name) const {
      return names.contains(name) || (outer != nullptr && outer->sees(name));
    }
  };

  DType read_dtype(std::int64_t code) {
    const std::optional<DType> dtype = dtype_of_code(code);
    if (!dtype) model_.foreign_types.insert(name_of_code(code));
    return dtype.value_or(f32);
  }

  // All calls of a function share the elements of its constants.
  Data read_tensor(const onnx::TensorProto& tensor) {
    const DType dtype = read_dtype(tensor.data_type());
    const auto [entry, is_new] = data_.try_emplace(&tensor);
    if (is_new && dtype_of_code(tensor.data_type())) entry->second = tensors_.read(tensor, dtype);
    return entry->second;
  }

  void note_type(const onnx::TypeProto& type) {
    if (type.tensor_type().elem_type() != onnx::TensorProto::UNDEFINED)
      read_dtype(type.tensor_type().elem_type());
    if (type.has_sequence_type()) model_.foreign_types.insert("sequence");
    if (type.has_map_type()) model_.foreign_types.insert("map");
    if (type.has_optional_type()) model_.foreign_types.insert("optional");
    if (type.has_sparse_tensor_type()) model_.foreign_types.insert("sparse tensor");
    if (type.has_opaque_type()) model_.foreign_types.insert("opaque");
  }

  Input read_input(const onnx::ValueInfoProto& value) {
    if (value.type().value_case() == onnx::TypeProto::VALUE_NOT_SET)
      file_.fail(fmt::format("the input {} has no type", ir::quote(value.name())));
    if (!value.type().has_tensor_type()) return {value.name()};
    const onnx::TypeProto::Tensor& type = value.type().tensor_type();
    if (!type.has_shape()) model_.foreign_types.insert("input of unknown rank");
    Input input{value.name(), read_dtype(type.elem_type())};
    for (const onnx::TensorShapeProto::Dimension& extent : type.shape().dim()) {
      if (extent.has_dim_value() && extent.dim_value() >= 0) {
        input.shape.emplace_back(extent.dim_value());
      } else if (!extent.dim_param().empty() && extent.dim_param() != "?" && extent.dim_param() != "*") {
        input.shape.emplace_back(extent.dim_param());
      } else {
        std::string name = fmt::format("{}_{}", value.name(), input.shape.size());
        while (!named_sizes_.insert(name).second) name += '_';
        input.shape.emplace_back(name);
      }
    }
    return input;
  }

  Attribute read_attribute(const onnx::AttributeProto& attribute, const Place& place) {
    switch (attribute.type()) {
      case onnx::AttributeProto::INT:
        return Integers{attribute.i()};
      case onnx::AttributeProto::INTS:
        return Integers(attribute.ints().begin(), attribute.ints().end());
      case onnx::AttributeProto::FLOAT:
        return Reals{attribute.f()};
      case onnx::AttributeProto::FLOATS:
        return Reals(attribute.floats().begin(), attribute.floats().end());
      case onnx::AttributeProto::STRING:
        return Texts{attribute.s()};
      case onnx::AttributeProto::STRINGS:
        return Texts(attribute.strings().begin(), attribute.strings().end());
      case onnx::AttributeProto::TENSOR:
        return read_tensor(attribute.t());
      case onnx::AttributeProto::GRAPH:
        return std::make_shared<const Graph>(
            read_graph(attribute.g(), {place.opset, place.depth + 1,
                                       place.is_in_loop || attribute.name() == "body", place.call, &place}));
      default:
        return {};
    }
  }

  void require_defined(const std::string& name, const Place& place) const {
    if (!place.sees(name))
      file_.fail(fmt::format("the value {} is used before it is defined", ir::quote(name)));
  }

  void define(const std::string& name, Place& place) const {
    if (!place.names.insert(name).second)
      file_.fail(fmt::format("the value {} is defined twice", ir::quote(name)));
  }

  Node read_node(const onnx::NodeProto& proto, const Place& place) {
    if (++nodes_ > most_nodes) ir::fail<LimitError>("{} has more than {} nodes", file_.name(), most_nodes);
    Node node{qualified(proto.domain(), proto.op_type()),
              place.opset,
              {proto.input().begin(), proto.input().end()},
              {proto.output().begin(), proto.output().end()},
              {},
              nullptr,
              place.is_in_loop};
    for (const onnx::AttributeProto& attribute : proto.attribute()) {
      if (attribute.ref_attr_name().empty()) {
        node.attributes[attribute.name()] = read_attribute(attribute, place);
      } else if (place.call == nullptr) {
        file_.fail(fmt::format("the attribute {} refers to another outside a function",
                               ir::quote(attribute.name())));
      } else if (place.call->attributes.contains(attribute.ref_attr_name())) {
        const Attribute& passed = place.call->attributes.at(attribute.ref_attr_name());
        // It could name values of the caller, which the function's body does not see.
        if (std::holds_alternative<std::shared_ptr<const Graph>>(passed))
          model_.foreign_types.insert("graph as a function's attribute");
        node.attributes[attribute.name()] = passed;
      }
    }
    const auto function = functions_.find({node.op, overload_of(proto, 8)});
    if (function != functions_.end()) node.function = read_call(*function->second, node, place);
    return node;
  }

  std::shared_ptr<const Graph> read_call(const onnx::FunctionProto& function, Node call,
                                         const Place& caller) {
    if (std::ssize(call.inputs) > function.input_size() || std::ssize(call.outputs) > function.output_size())
      file_.fail(fmt::format("a call of {} has too many inputs or outputs", ir::quote(call.op)));
    if (!defaults_.contains(&function)) defaults_[&function] = default_attributes(function, file_);
    for (const onnx::AttributeProto& attribute : defaults_.at(&function)) {
      if (!call.attributes.contains(attribute.name()))
        call.attributes[attribute.name()] = read_attribute(attribute, caller);
    }
    Graph body{{function.input().begin(), function.input().end()},
               {},
               {},
               {function.output().begin(), function.output().end()}};
    read_nodes(function, body,
               {standard_opset(function, caller.opset), caller.depth + 1, caller.is_in_loop, &call});
    return std::make_shared<const Graph>(std::move(body));
  }

  void read_nodes(const auto& graph_or_function, Graph& graph, Place place) {
    if (place.depth > deepest_graph)
      file_.fail(fmt::format("a function calls itself, or more than {} graphs are nested", deepest_graph));
    for (const std::string& name : graph.inputs) define(name, place);
    for (const auto& [name, data] : graph.constants) define(name, place);
    for (const onnx::NodeProto& proto : graph_or_function.node()) {
      const Node& node = graph.nodes.emplace_back(read_node(proto, place));
      for (const std::string& name : node.inputs) {
        if (!name.empty()) require_defined(name, place);
      }
      for (const std::string& name : node.outputs) {
        if (!name.empty()) define(name, place);
      }
    }
    for (const std::string& name : graph.outputs) require_defined(name, place);
    stack_appended_lists(graph);
  }

  Graph read_graph(const onnx::GraphProto& proto, Place place) {
    Graph graph;
    for (const onnx::TensorProto& tensor : proto.initializer())
      graph.constants[tensor.name()] = read_tensor(tensor);
    for (const onnx::SparseTensorProto& tensor : proto.sparse_initializer()) {
      model_.foreign_types.insert("sparse tensor");
      graph.constants[tensor.values().name()] = {};
    }
    for (const onnx::ValueInfoProto& input : proto.input()) {
      if (!graph.constants.contains(input.name())) graph.inputs.push_back(input.name());
    }
    for (const onnx::ValueInfoProto& output : proto.output()) graph.outputs.push_back(output.name());
    read_nodes(proto, graph, std::move(place));
    return graph;
  }

  const onnx::ModelProto& proto_;
  const lazy::Input& file_;
  TensorReader tensors_;
  std::map<std::pair<std::string, std::string>, const onnx::FunctionProto*>
      functions_;  // By name and overload.
  std::map<const onnx::FunctionProto*, std::list<onnx::AttributeProto>> defaults_;
  std::map<const onnx::TensorProto*, Data> data_;
  std::set<std::string> named_sizes_;
  Model model_;
  int nodes_ = 0;
};

}  // namespace

Model read_model(const std::filesystem::path& path) {
  const lazy::InputFile file(path);
  if (file.left() > std::numeric_limits<int>::max()) file.fail("it is above protobuf's limit of 2 GB");
  onnx::ModelProto proto;
  if (file.left() == 0 || !proto.ParseFromArray(file.map_rest().get(), static_cast<int>(file.left())))
    file.fail("it is damaged, or is no ONNX model");
  return ModelReader(proto, path, file).read();
}

}  // namespace weft::importer
