#include "lazy/tracing/trace.h"

#include <algorithm>

#include "ir/diagnostics.h"
#include "lazy/pending/snapshot.h"
#include "lazy/tree.h"

namespace weft::lazy {
namespace {

constinit std::atomic<std::uint64_t> serials = 0;

std::string describe(const Body& body) {
  const std::string place = ir::to_string(body.line);
  return fmt::format("the body of {}{}{}", body.op, place.empty() ? "" : " at ", place);
}

// Tracing follows every branch and rule, so one that calls its own function would overflow the stack.
constexpr int deepest_nesting = 64;
constexpr int most_traced_ops = 1 << 20;

constinit thread_local int traced_ops = 0;  // Since the outermost trace opened.

}  // namespace

constinit thread_local const Trace* Trace::innermost = nullptr;

Trace::Trace(std::string_view op, SourceLine line)
    : outer_(innermost),
      body_(std::make_shared<const Body>(Body{++serials, op, line})),
      guards_(outer_ != nullptr ? outer_->guards_ : &ir::Guards::unrecorded()),
      symbols_(outer_ != nullptr ? outer_->symbols_ : std::span<const ir::Symbol>()) {
  int depth = 1;
  for (const Trace* trace = outer_; trace != nullptr; trace = trace->outer_) ++depth;
  if (depth > deepest_nesting) {
    ir::fail<LimitError>(
        "more than {} bodies are nested; a body, a branch or a gradient rule cannot call its own function",
        deepest_nesting);
  }
  if (outer_ == nullptr) traced_ops = 0;
  innermost = this;
}

Trace::Trace(std::string_view op, SourceLine line, ir::Guards& guards, std::span<const ir::Symbol> symbols)
    : Trace(op, line) {
  ir::ensure(outer_ == nullptr, "a trace with symbols of its own is inside another");
  guards_ = &guards;
  symbols_ = symbols;
}

Trace::~Trace() { innermost = outer_; }

void Trace::count_op() {
  if (++traced_ops > most_traced_ops)
    ir::fail<LimitError>(
        "a function may record at most {} ops; scan, fold and while_loop record a step only once",
        most_traced_ops);
}

bool Trace::varies(const ir::Size& size) const {
  return !size.is_constant() && std::ranges::any_of(symbols_, [&](const ir::Symbol& symbol) {
    return ir::depends_on(size, symbol);
  });
}

std::shared_ptr<const Body> Trace::body_needed_by(const ir::Operation& operation) const {
  if (symbols_.empty()) return nullptr;
  bool found = false;
  const auto look = [&](const ir::Operation& candidate) {
    found = found || std::ranges::any_of(candidate.sizes, [&](const ir::Size& size) { return varies(size); });
  };
  look(operation);
  for (const auto& region : operation.regions) ir::for_each_operation(*region, look);
  if (!found) return nullptr;
  const Trace* outermost = this;
  while (outermost->outer_ != nullptr) outermost = outermost->outer_;
  return outermost->body_;
}

bool Trace::is_inside(const Body& body) const {
  for (const Trace* trace = this; trace != nullptr; trace = trace->outer_) {
    if (trace->body_.get() == &body) return true;
  }
  return false;
}

Tensor Trace::add_placeholder(ir::Type type, jit::Backend* backend) {
  NodePtr node = allocate_node(Node::Kind::placeholder);
  node->type = std::move(type);
  node->backend = backend;
  node->needs = body_;
  placeholders_.push_back(node);
  return Access::tensor(std::move(node));
}

detail::Leaves Trace::add_placeholders(detail::Leaves leaves) {
  for_each_tensor(leaves, [&](Tensor& leaf, std::size_t) {
    const Node& node = *Access::node(leaf);
    leaf = add_placeholder(node.type, node.backend);
  });
  return leaves;
}

Trace::Closure Trace::close(std::span<const Tensor> results, std::span<const Tensor> shared) const {
  std::vector<NodePtr> roots;
  for (const Tensor& result : results) roots.push_back(usable_node(result));
  // A source is copied in from anywhere: inside, it folds into its users and takes no memory.
  const auto is_captured = [&](const Node& node) {
    return !node.is(ir::OpKind::source) &&
           (node.recorded_in < serial() || node.kind == Node::Kind::boundary || node.storage() != nullptr);
  };
  std::vector<NodePtr> first_inputs = placeholders_;
  for (const Tensor& capture : shared) first_inputs.push_back(Access::node(capture));
  const Snapshot snapshot(roots, is_captured, Snapshot::Keep::roots, first_inputs);
  Closure closure{snapshot.graph(), {}};
  for (const NodePtr& input : snapshot.inputs().subspan(placeholders_.size())) {
    closure.captures.push_back(Access::tensor(input));
  }
  return closure;
}

bool has_escaped(const Tensor& tensor) {
  const Node& node = *Access::node(tensor);
  return node.needs && (Trace::current() == nullptr || !Trace::current()->is_inside(*node.needs));
}

void reject_escaped(const Tensor& tensor, std::string_view name) {
  ir::fail<TraceError>(
      "{} depends on the arguments of {}, and is used outside it or on another thread; return it from the "
      "body",
      name, describe(*Access::node(tensor)->needs));
}

void reject_escaped(const Tensor& tensor) {
  reject_escaped(tensor, "this " + ir::describe(Access::node(tensor)->type));
}

const NodePtr& readable_node(const Tensor& tensor) {
  const NodePtr& node = usable_node(tensor);
  if (node->needs) {
    ir::fail<TraceError>(
        "this {} depends on the arguments of {}, so it has no value yet; return it from the body and read it "
        "outside",
        ir::describe(node->type), describe(*node->needs));
  }
  return node;
}

}  // namespace weft::lazy
