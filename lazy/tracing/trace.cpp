#include "lazy/tracing/trace.h"

#include <algorithm>
#include <array>
#include <bit>

#include "ir/diagnostics.h"
#include "lazy/pending/snapshot.h"
#include "lazy/tracing/tape.h"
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
    : guards_(outer_ != nullptr ? outer_->guards_ : &ir::Guards::unrecorded()),
      symbols_(outer_ != nullptr ? outer_->symbols_ : std::span<const ir::Symbol>()),
      tape_(outer_ != nullptr ? outer_->tape_ : nullptr) {
  open(op, line);
}

Trace::Trace(std::string_view op, SourceLine line, ir::Guards& guards, std::span<const ir::Symbol> symbols,
             Tape* tape)
    : guards_(&guards), symbols_(symbols), tape_(tape) {
  ir::ensure(outer_ == nullptr, "a trace with symbols of its own is inside another");
  open(op, line);
}

void Trace::open(std::string_view op, SourceLine line) {
  int depth = 1;
  for (const Trace* trace = outer_; trace != nullptr; trace = trace->outer_) ++depth;
  if (depth > deepest_nesting) {
    ir::fail<LimitError>(
        "more than {} bodies are nested; a body, a branch or a gradient rule cannot call its own function",
        deepest_nesting);
  }
  const auto make = [&](std::span<const Tensor>) {
    return Made{{}, std::make_shared<Body>(Body{++serials, op, line})};
  };
  const std::array<ir::Size, 2> place{std::bit_cast<std::intptr_t>(op.data()), line.line};
  body_ = once(tape_, Tape::Kind::body, place, {}, make,
               [](const Made& made) { return std::static_pointer_cast<const Body>(made.object); });
  if (outer_ == nullptr) traced_ops = 0;
  innermost = this;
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

Tensor Trace::add_placeholder(DType dtype, std::span<const ir::Size> shape, jit::Backend* backend,
                              bool is_weak) {
  const auto make = [&](std::span<const Tensor>) {
    NodePtr node = allocate_node(Node::Kind::placeholder);
    node->type = {dtype, {shape.begin(), shape.end()}};
    node->backend = backend;
    node->weak = is_weak ? ir::Weak::yes : ir::Weak::no;
    node->needs = body_;
    if (tape_ != nullptr) tape_->adopt(node);
    return Made{{Access::tensor(std::move(node))}};
  };
  if (tape_ == nullptr) return placeholders_.emplace_back(std::move(make({}).tensors.front()));
  detail::SmallVector<ir::Size, 8> options{2 * static_cast<int>(dtype) + (is_weak ? 1 : 0),
                                           std::bit_cast<std::intptr_t>(backend)};
  options.append(shape);
  const auto use = [](const Made& made) { return made.tensors.front(); };
  return placeholders_.emplace_back(once(tape_, Tape::Kind::placeholder, options, {}, make, use));
}

Tensor Trace::add_placeholder(const Tensor& whole, std::span<const ir::Size> shape) {
  const Node& node = *Access::node(whole);
  return add_placeholder(node.type.dtype, shape, node.backend, node.is_weak());
}

detail::Leaves Trace::add_placeholders(detail::Leaves leaves) {
  for_each_tensor(leaves,
                  [&](Tensor& leaf, std::size_t) { leaf = add_placeholder(leaf, type_of(leaf).shape); });
  return leaves;
}

ir::Weaknesses Trace::weak_placeholders() const {
  ir::Weaknesses weak;
  for (const Tensor& placeholder : placeholders_) weak.push_back(Access::node(placeholder)->weak);
  return weak;
}

Trace::Closure Trace::close(std::span<const Tensor> results, std::span<const Tensor> shared,
                            std::optional<std::span<const NodePtr>> chosen) const {
  const auto make = [&](std::span<const Tensor> all) {
    // The walk meets the effects first, and so keeps their order.
    const std::span<const NodePtr> first = chosen.value_or(effects());
    Nodes roots;
    roots.append(first);
    for (const Tensor& result : all.first(results.size())) roots.push_back(usable_node(result));
    // A source is copied in from anywhere: inside, it folds into its users and takes no memory.
    const auto is_captured = [&](const Node& node) {
      return !node.is(ir::OpKind::source) &&
             (node.recorded_in < serial() || node.kind == Node::Kind::boundary || node.storage() != nullptr);
    };
    Nodes first_inputs;
    for (const Tensor& placeholder : placeholders_) first_inputs.push_back(Access::node(placeholder));
    for (const Tensor& capture : all.subspan(results.size())) first_inputs.push_back(Access::node(capture));
    const Snapshot snapshot(roots, is_captured, Snapshot::Keep::roots, first_inputs);
    const auto graph = std::make_shared<ir::Graph>(snapshot.graph());
    graph->results.erase(graph->results.begin(), graph->results.begin() + std::ssize(first));
    Made made{{}, graph};
    for (const NodePtr& input : snapshot.inputs().subspan(placeholders_.size()))
      made.tensors.push_back(Access::tensor(input));
    return made;
  };
  Tensors both;
  if (!shared.empty()) {
    both.append(results);
    both.append(shared);
  }
  const auto use = [](const Made& made) {
    return Closure{std::static_pointer_cast<ir::Graph>(made.object), made.tensors};
  };
  return once(tape_, Tape::Kind::closure, std::array{ir::Size(std::ssize(shared))},
              shared.empty() ? results : both, make, use);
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
