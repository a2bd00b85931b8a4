#include <weft/create.h>
#include <weft/grad.h>
#include <weft/host_op.h>

#include <algorithm>

#include "ir/text/names.h"
#include "lazy/host/handles.h"
#include "lazy/tracing/trace.h"

namespace weft::lazy {

struct HostOpParts {
  std::string name;
  HostOp::TypeRule types;
  decltype(HostOpRules::gradient) gradient;
  Tensor handle;

  static const std::shared_ptr<const HostOpParts>& of(const HostOp& op) { return op.parts_; }
};

namespace {

constexpr std::string_view host_op_name = "HostOp";

jit::HostFunction::Code on_arrays(HostOp::Function function) {
  if (!function) return {};
  return [function = std::move(function)](jit::HostTensors operands, jit::HostTensors results) {
    detail::SmallVector<HostArray<const std::byte>, 6> inputs;
    detail::SmallVector<HostArray<std::byte>, 4> outputs;
    for (const jit::HostTensor& input : operands) inputs.emplace_back(input.dtype, input.shape, input.first);
    for (const jit::HostTensor& output : results)
      outputs.emplace_back(output.dtype, output.shape, output.first);
    function(inputs, outputs);
  };
}

// `leading` axes hold items.
TensorTypes types_of_items(jit::HostTensors tensors, std::size_t leading) {
  TensorTypes types;
  for (const jit::HostTensor& tensor : tensors)
    types.push_back({tensor.dtype, tensor.shape.subspan(leading)});
  return types;
}

ir::HostCallLayout layout_for(const HostOpParts& op, const std::vector<Tensor>& inputs, SourceLine line) {
  TensorTypes types;
  {
    const ir::CallSite site(host_op_name, line);
    for (const Tensor& input : inputs) {
      const ir::Type& type = usable_node(input)->type;
      types.push_back({type.dtype, to_public(type.shape)});
    }
  }
  ir::HostCallLayout layout{op.name, {}};
  for (const TensorType& output : op.types(types))
    layout.outputs.push_back({output.dtype, to_ir(output.shape)});
  const ir::CallSite site(host_op_name, line);
  if (layout.outputs.empty()) ir::fail<ValueError>("the type rule of {} gives no output", ir::quote(op.name));
  return layout;
}

// The ops whose gradient this thread is tracing. A rule is traced at once, so inside it its own op has none.
class OpenRule {
 public:
  explicit OpenRule(const HostOpParts& op) : op_(&op), outer_(std::exchange(innermost, this)) {}
  ~OpenRule() { innermost = outer_; }
  OpenRule(const OpenRule&) = delete;
  OpenRule& operator=(const OpenRule&) = delete;

  static bool belongs_to(const HostOpParts& op) {
    const OpenRule* rule = innermost;
    while (rule != nullptr && rule->op_ != &op) rule = rule->outer_;
    return rule != nullptr;
  }

 private:
  static inline constinit thread_local const OpenRule* innermost = nullptr;

  const HostOpParts* op_;
  const OpenRule* outer_;
};

}  // namespace

jit::HostFunction checked_function_of(const HostOp& op) {
  const std::shared_ptr<const HostOpParts> parts = HostOpParts::of(op);
  const std::shared_ptr<const jit::HostFunction> function = function_behind(parts->handle);
  // `code` lives as long as `parts` does.
  const auto checked = [&](const jit::HostFunction::Code& code,
                           std::size_t leading) -> jit::HostFunction::Code {
    if (!code) return {};
    return [parts, &code, leading](jit::HostTensors inputs, jit::HostTensors outputs) {
      const auto same = [](const TensorType& a, const TensorType& b) {
        return a.dtype == b.dtype && a.shape == b.shape;
      };
      if (!std::ranges::equal(parts->types(types_of_items(inputs, leading)), types_of_items(outputs, leading),
                              same))
        ir::fail<TypeError>("the type rule of {} gives other outputs than the program states",
                            ir::quote(parts->name));
      code(inputs, outputs);
    };
  };
  return {parts->name, false, checked(function->on_item, 0), checked(function->on_items, 1)};
}

}  // namespace weft::lazy

namespace weft {

void detail::check_host_elements(DType actual, DType asked, SourceLine line) {
  if (actual == asked) return;
  const ir::CallSite site("elements", line);
  ir::fail<TypeError>("the array holds {}, not {}", ir::name(actual), ir::name(asked));
}

std::size_t detail::host_bytes(DType dtype, std::span<const std::int64_t> shape) {
  std::int64_t bytes = ir::byte_width(dtype);
  for (const std::int64_t extent : shape) bytes *= extent;
  return static_cast<std::size_t>(bytes);
}

std::size_t detail::host_item_offset(DType dtype, std::span<const std::int64_t> shape, std::int64_t index,
                                     SourceLine line) {
  const ir::CallSite site("item", line);
  if (shape.empty()) ir::fail<IndexError>("the array has no axis");
  if (index < 0 || (index >= shape.front() && shape.front() != 1))
    ir::fail<IndexError>("index {} is outside an axis of size {}", index, shape.front());
  return static_cast<std::size_t>(index % shape.front()) * host_bytes(dtype, shape.subspan(1));
}

HostOp::HostOp(std::string name, TypeRule types, Function function, HostOpRules rules, SourceLine line) {
  const ir::CallSite site(lazy::host_op_name, line);
  if (!types || !function) ir::fail<ValueError>("{} needs a type rule and a function", ir::quote(name));
  Tensor handle = lazy::handle_tensor(jit::make_handle(
      {name, false, lazy::on_arrays(std::move(function)), lazy::on_arrays(std::move(rules.vmap))}));
  parts_ = std::make_shared<const lazy::HostOpParts>(
      lazy::HostOpParts{std::move(name), std::move(types), std::move(rules.gradient), std::move(handle)});
}

const std::string& HostOp::name() const { return parts_->name; }

std::vector<Tensor> HostOp::apply(const std::vector<Tensor>& inputs, SourceLine line) const {
  const ir::HostCallLayout layout = lazy::layout_for(*parts_, inputs, line);
  const auto call = [&](const std::vector<Tensor>& operands) {
    const ir::CallSite site(lazy::host_op_name, line);
    const lazy::Tensors outputs = lazy::record_host_call(parts_->handle, layout, operands);
    return std::vector<Tensor>(outputs.begin(), outputs.end());
  };
  // Outside all bodies nothing can be differentiated.
  if (!parts_->gradient || lazy::Trace::current() == nullptr || lazy::OpenRule::belongs_to(*parts_))
    return call(inputs);
  const auto backward = [&](const std::vector<Tensor>& cotangents, const std::vector<Tensor>& outputs,
                            const std::vector<Tensor>& operands) {
    const lazy::OpenRule open(*parts_);
    std::vector<Tensor> gradients = parts_->gradient(cotangents, outputs, operands);
    for (std::size_t i = 0; i < std::min(gradients.size(), operands.size()); ++i) {
      if (lazy::Access::is_empty(gradients[i]))
        gradients[i] = zeros(operands[i].shape(), operands[i].dtype(), line);
    }
    return gradients;
  };
  return custom_gradient(call, backward, line)(inputs);
}

Tensor HostOp::only_output(const std::vector<Tensor>& inputs, SourceLine line) const {
  std::vector<Tensor> outputs = apply(inputs, line);
  const ir::CallSite site(lazy::host_op_name, line);
  if (outputs.size() != 1)
    ir::fail<ValueError>("{} has {} outputs; apply() returns them all", ir::quote(name()), outputs.size());
  return std::move(outputs.front());
}

}  // namespace weft
