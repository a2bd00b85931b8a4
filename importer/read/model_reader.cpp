#include "importer/read/model_reader.h"

#include <algorithm>
#include <array>
#include <limits>

#include "importer/loop_body.h"
#include "importer/read/fields.h"
#include "importer/read/tensor_reader.h"
#include "ir/diagnostics.h"
#include "ir/text/names.h"
#include "lazy/for_host.h"

namespace weft::importer {
namespace {

// Each call of a function gets a body of its own, so a small file could otherwise grow without bound.
constexpr int most_nodes = 1 << 20;
constexpr int deepest_graph = 64;

// What a value may be instead of a tensor.
constexpr auto other_types =
    std::to_array<std::pair<int, const char*>>({{field::type::sequence, "sequence"},
                                                {field::type::map, "map"},
                                                {field::type::optional, "optional"},
                                                {field::type::sparse_tensor, "sparse tensor"},
                                                {field::type::opaque, "opaque"}});

bool is_standard(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

std::string qualified(const std::string& domain, const std::string& op) {
  return is_standard(domain) ? op : domain + '.' + op;
}

int standard_opset(const std::vector<Message>& imports, int otherwise) {
  for (const Message& opset : imports) {
    if (is_standard(opset.text(field::opset::domain))) {
      return static_cast<int>(
          std::clamp<std::int64_t>(opset.integer(field::opset::version), 0, std::numeric_limits<int>::max()));
    }
  }
  return otherwise;
}

std::vector<Message> dimensions_of(const Message& type) {
  return type.message(field::type::tensor).message(field::tensor_type::shape).messages(field::shape::dim);
}

class ModelReader {
 public:
  ModelReader(const std::filesystem::path& path, const lazy::Input& file)
      : file_(file), tensors_(path, file), model_{ir::intern_file(path.filename().string())} {}

  Model read(const Message& proto) && {
    for (const Message& function : proto.messages(field::model::functions)) {
      functions_.insert_or_assign(
          {qualified(function.text(field::function::domain), function.text(field::function::name)),
           function.text(field::function::overload)},
          function);
    }
    const std::vector<Message> opsets = proto.messages(field::model::opset_import);
    if (!proto.has(field::model::graph) || opsets.empty()) file_.fail("it has no graph, or names no opset");
    const Message graph = proto.message(field::model::graph);
    model_.graph = read_graph(graph, {.opset = standard_opset(opsets, 0)});
    // Any other value has a type only by way of these, of a tensor or of an attribute.
    for (const Message& output : graph.messages(field::graph::output))
      note_type(output.message(field::value_info::type));
    const std::vector<Message> inputs = graph.messages(field::graph::input);
    for (const Message& input : inputs) {
      for (const Message& extent : dimensions_of(input.message(field::value_info::type)))
        named_sizes_.insert(extent.text(field::dimension::param));
    }
    for (const Message& input : inputs) {
      const std::string name = input.text(field::value_info::name);
      const Message type = input.message(field::value_info::type);
      note_type(type);
      if (!model_.graph.constants.contains(name)) model_.inputs.push_back(read_input(name, type));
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
  Data read_tensor(const Message& tensor) {
    const std::int64_t code = tensor.integer(field::tensor::data_type);
    const DType dtype = read_dtype(code);
    if (!dtype_of_code(code)) return {};
    const auto [entry, is_new] = data_.try_emplace(tensor.place());
    if (is_new) entry->second = tensors_.read(tensor, dtype);
    return entry->second;
  }

  void note_type(const Message& type) {
    const std::int64_t code = type.message(field::type::tensor).integer(field::tensor_type::elem_type);
    if (code != 0) read_dtype(code);
    for (const auto& [number, name] : other_types) {
      if (type.has(number)) model_.foreign_types.insert(name);
    }
  }

  Input read_input(const std::string& called, const Message& type) {
    if (std::ranges::any_of(other_types, [&](const auto& other) { return type.has(other.first); }))
      return {called};
    if (!type.has(field::type::tensor))
      file_.fail(fmt::format("the input {} has no type", ir::quote(called)));
    const Message tensor = type.message(field::type::tensor);
    if (!tensor.has(field::tensor_type::shape)) model_.foreign_types.insert("input of unknown rank");
    Input input{called, read_dtype(tensor.integer(field::tensor_type::elem_type))};
    for (const Message& extent : dimensions_of(type)) {
      std::string name = extent.text(field::dimension::param);
      if (extent.has(field::dimension::value) && extent.integer(field::dimension::value) >= 0) {
        input.shape.emplace_back(extent.integer(field::dimension::value));
        continue;
      }
      if (name.empty() || name == "?" || name == "*") {
        name = fmt::format("{}_{}", called, input.shape.size());
        while (!named_sizes_.insert(name).second) name += '_';
      }
      input.shape.emplace_back(name);
    }
    return input;
  }

  Attribute read_attribute(const Message& attribute, const Place& place) {
    switch (static_cast<field::AttributeType>(attribute.integer(field::attribute::type))) {
      case field::AttributeType::integer:
        return Integers{attribute.integer(field::attribute::i)};
      case field::AttributeType::integers:
        return attribute.integers(field::attribute::ints);
      case field::AttributeType::real: {
        const Reals all = attribute.floats(field::attribute::f);
        return Reals{all.empty() ? 0 : all.back()};
      }
      case field::AttributeType::reals:
        return attribute.floats(field::attribute::floats);
      case field::AttributeType::text:
        return Texts{attribute.text(field::attribute::s)};
      case field::AttributeType::texts:
        return attribute.texts(field::attribute::strings);
      case field::AttributeType::tensor:
        return read_tensor(attribute.message(field::attribute::t));
      case field::AttributeType::graph: {
        const bool is_in_loop = place.is_in_loop || attribute.bytes(field::attribute::name) == "body";
        return std::make_shared<const Graph>(
            read_graph(attribute.message(field::attribute::g),
                       {place.opset, place.depth + 1, is_in_loop, place.call, &place}));
      }
    }
    return {};
  }

  void require_defined(const std::string& name, const Place& place) const {
    if (!place.sees(name))
      file_.fail(fmt::format("the value {} is used before it is defined", ir::quote(name)));
  }

  void define(const std::string& name, Place& place) const {
    if (!place.names.insert(name).second)
      file_.fail(fmt::format("the value {} is defined twice", ir::quote(name)));
  }

  Node read_node(const Message& proto, const Place& place) {
    if (++nodes_ > most_nodes) ir::fail<LimitError>("{} has more than {} nodes", file_.name(), most_nodes);
    Node node{qualified(proto.text(field::node::domain), proto.text(field::node::op_type)),
              place.opset,
              proto.texts(field::node::input),
              proto.texts(field::node::output),
              {},
              nullptr,
              place.is_in_loop};
    for (const Message& attribute : proto.messages(field::node::attribute)) {
      const std::string name = attribute.text(field::attribute::name);
      const std::string referred = attribute.text(field::attribute::ref_attr_name);
      if (referred.empty()) {
        node.attributes[name] = read_attribute(attribute, place);
      } else if (place.call == nullptr) {
        file_.fail(fmt::format("the attribute {} refers to another outside a function", ir::quote(name)));
      } else if (place.call->attributes.contains(referred)) {
        const Attribute& passed = place.call->attributes.at(referred);
        // It could name values of the caller, which the function's body does not see.
        if (std::holds_alternative<std::shared_ptr<const Graph>>(passed))
          model_.foreign_types.insert("graph as a function's attribute");
        node.attributes[name] = passed;
      }
    }
    const auto function = functions_.find({node.op, proto.text(field::node::overload)});
    if (function != functions_.end()) node.function = read_call(function->second, node, place);
    return node;
  }

  std::shared_ptr<const Graph> read_call(const Message& function, Node call, const Place& caller) {
    Graph body{function.texts(field::function::input), {}, {}, function.texts(field::function::output)};
    if (call.inputs.size() > body.inputs.size() || call.outputs.size() > body.outputs.size())
      file_.fail(fmt::format("a call of {} has too many inputs or outputs", ir::quote(call.op)));
    for (const Message& attribute : function.messages(field::function::attribute_proto)) {
      const std::string name = attribute.text(field::attribute::name);
      if (!call.attributes.contains(name)) call.attributes[name] = read_attribute(attribute, caller);
    }
    const int opset = standard_opset(function.messages(field::function::opset_import), caller.opset);
    read_nodes(function.messages(field::function::node), body,
               {opset, caller.depth + 1, caller.is_in_loop, &call});
    return std::make_shared<const Graph>(std::move(body));
  }

  void read_nodes(const std::vector<Message>& nodes, Graph& graph, Place place) {
    if (place.depth > deepest_graph)
      file_.fail(fmt::format("a function calls itself, or more than {} graphs are nested", deepest_graph));
    for (const std::string& name : graph.inputs) define(name, place);
    for (const auto& [name, data] : graph.constants) define(name, place);
    for (const Message& proto : nodes) {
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

  Graph read_graph(const Message& proto, Place place) {
    Graph graph;
    for (const Message& tensor : proto.messages(field::graph::initializer))
      graph.constants[tensor.text(field::tensor::name)] = read_tensor(tensor);
    for (const Message& tensor : proto.messages(field::graph::sparse_initializer)) {
      model_.foreign_types.insert("sparse tensor");
      graph.constants[tensor.message(field::sparse_tensor::values).text(field::tensor::name)] = {};
    }
    for (const Message& input : proto.messages(field::graph::input)) {
      const std::string name = input.text(field::value_info::name);
      if (!graph.constants.contains(name)) graph.inputs.push_back(name);
    }
    for (const Message& output : proto.messages(field::graph::output))
      graph.outputs.push_back(output.text(field::value_info::name));
    read_nodes(proto.messages(field::graph::node), graph, std::move(place));
    return graph;
  }

  const lazy::Input& file_;
  TensorReader tensors_;
  std::map<std::pair<std::string, std::string>, Message> functions_;  // By name and overload.
  std::map<const char*, Data> data_;                                  // By Message::place.
  std::set<std::string> named_sizes_;
  Model model_;
  int nodes_ = 0;
};

}  // namespace

Model read_model(const std::filesystem::path& path) {
  lazy::InputFile file(path);
  return lazy::for_host([&] {
    const jit::Buffer whole = jit::allocate_host(file.left());
    file.read(whole.memory.get(), whole.bytes, "the model");
    const std::string_view bytes(reinterpret_cast<const char*>(whole.memory.get()), whole.bytes);
    return ModelReader(path, file).read(Message(bytes, file));
  });
}

}  // namespace weft::importer
