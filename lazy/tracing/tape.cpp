#include "lazy/tracing/tape.h"

#include <bit>

#include "lazy/borrowed.h"

namespace weft::lazy {
namespace {

constinit std::atomic<std::uint64_t> tapes = 0;

// Adds one to a count while it lives.
class Deeper {
 public:
  explicit Deeper(int& depth) : depth_(++depth) {}
  ~Deeper() { --depth_; }
  Deeper(const Deeper&) = delete;
  Deeper& operator=(const Deeper&) = delete;

 private:
  int& depth_;
};

}  // namespace

[[gnu::noinline]] void Tape::clear() {
  number_ = ++tapes;
  steps_.clear();
  nodes_.clear();
  ports_.clear();
  port_of_.clear();
}

void Tape::start() {
  next_ = next_number_ = 0;
  has_diverged_ = false;
  can_repeat_ = true;
  new_change_.clear();
}

void Tape::stop(std::int64_t kept) {
  if (has_diverged_) {
    port_of_.clear();
    own_references_ = count_own_references();
  }
  if (!can_repeat_ || count_references() != own_references_ + kept) return clear();
  for (Port& port : ports_) {
    port.node->operands.clear();
    port.source.reset();
  }
}

[[gnu::noinline]] void Tape::repeat_effects(const Step& step) {
  for (const NodePtr& effect : step.effects) Trace::current()->add_effect(effect);
}

bool Tape::plug(const NodePtr& source, Node& port) {
  if (port.kind != Node::Kind::boundary) return false;
  NodePtr& plugged = ports_[port.position].source;
  if (plugged) return plugged == source;
  if (source->tape == number_ || source->needs || source->is_live || source->type != port.type ||
      source->backend != port.backend || source->weak != port.weak ||
      source->from_borrowed != port.from_borrowed)
    return false;
  port.operands.push_back(plugged = source);
  return true;
}

[[gnu::noinline]] void Tape::note_change(Number& known, ir::Literal now) {
  known.changes = true;
  if (!new_change_.empty()) return;
  new_change_ = fmt::format("a number in {} changed from {} to {}",
                            to_string(ir::Origin{ir::CallSite::line(), ir::CallSite::name()}),
                            to_string(known.first), to_string(now));
}

void Tape::diverge() {
  has_diverged_ = true;
  steps_.erase(steps_.begin() + static_cast<std::ptrdiff_t>(next_), steps_.end());
  nodes_.resize(steps_.empty() ? 0 : steps_.back().nodes_end);
  std::erase_if(ports_, [](const Port& port) { return !port.source; });
  for (int position = 0; const Port& port : ports_)
    port_of_.emplace(port.source.get(), port.node->position = position++);
}

NodePtr Tape::admit(const Tensor& operand) {
  const NodePtr& source = usable_node(operand);
  if (source->tape == number_) return source;
  if (depth_ > 0) can_repeat_ = false;  // No step names it, so none would plug it in.
  const auto [entry, is_new] = port_of_.emplace(source.get(), static_cast<int>(ports_.size()));
  if (!is_new) return ports_[entry->second].node;
  NodePtr port = allocate_node(Node::Kind::boundary);
  port->position = entry->second;
  port->type = source->type;
  port->backend = source->backend;
  port->from_borrowed = source->from_borrowed;
  port->weak = source->weak;
  port->tape = number_;
  port->operands.push_back(source);
  ports_.push_back({port, source});
  return port;
}

[[gnu::noinline]] Made Tape::add(Kind kind, ir::Operation label, std::span<const Tensor> operands,
                                 Maker make) {
  if (!has_diverged_) diverge();
  Step step{kind, std::move(label), {}};
  Tensors admitted;
  for (const Tensor& operand : operands)
    admitted.push_back(Access::tensor(step.operands.emplace_back(admit(operand))));
  {
    const Deeper making(depth_);
    const Trace* trace = Trace::current();  // Null while the outermost body opens.
    const std::size_t earlier = trace != nullptr ? trace->effects().size() : 0;
    step.made = make(admitted);
    if (depth_ > 1) return std::move(step.made);
    if (trace != nullptr)
      std::ranges::copy(trace->effects().subspan(earlier), std::back_inserter(step.effects));
    for (Tensor& result : step.made.tensors) {
      if (Access::node(result)->tape != number_) can_repeat_ = false;
    }
  }
  if (is_mostly_dead()) {
    can_repeat_ = false;
    steps_.clear();
    nodes_.clear();
    next_ = 0;
  }
  step.nodes_end = nodes_.size();
  ++next_;
  return steps_.emplace_back(std::move(step)).made;
}

// A function that drops what it records must not fill memory by way of its tape.
bool Tape::is_mostly_dead() const {
  constexpr std::size_t least_steps = 1 << 13;
  if (steps_.size() < least_steps || !std::has_single_bit(steps_.size())) return false;
  constexpr int own_references = 2;  // In the list of nodes, and among the results of a step.
  const auto is_dead = [](const NodePtr& node) { return node.use_count() <= own_references; };
  return 4 * std::ranges::count_if(nodes_, is_dead) > 3 * std::ssize(steps_);
}

void Tape::adopt(const NodePtr& node) {
  if (depth_ == 0 || node->kind == Node::Kind::boundary) return;
  node->tape = number_;
  nodes_.push_back(node);
}

Tensor Tape::outside(const Tensor& input) const {
  const Node& node = *Access::node(input);
  const bool is_port = node.tape == number_ && node.kind == Node::Kind::boundary;
  return is_port ? Access::tensor(ports_[node.position].source) : input;
}

[[gnu::noinline]] std::int64_t Tape::count_own_references() const {
  std::int64_t count = std::ssize(nodes_) + std::ssize(ports_);
  const auto is_own = [&](const NodePtr& node) { return node->tape == number_; };
  const std::lock_guard lock(graph_mutex);  // One that has escaped may be evaluated meanwhile.
  for (const NodePtr& node : nodes_) count += std::ranges::count_if(node->operands, is_own);
  for (const Step& step : steps_)
    count += std::ssize(step.operands) + std::ssize(step.effects) +
             std::ranges::count_if(step.made.tensors, is_own, Access::node);
  return count;
}

// Nothing if a node has been evaluated.
std::optional<std::int64_t> Tape::count_references() const {
  std::int64_t count = 0;
  bool is_pending = true;
  const auto visit = [&](const NodePtr& node) {
    count += node.use_count();
    is_pending = is_pending && node->storage() == nullptr;
  };
  std::ranges::for_each(nodes_, visit);
  std::ranges::for_each(ports_, visit, &Port::node);
  return is_pending ? std::optional(count) : std::nullopt;
}

[[gnu::noinline]] Made take_once(Tape* tape, Tape::Kind kind, std::span<const ir::Size> options,
                                 std::span<const Tensor> operands, Maker make) {
  Tensors copies;
  if (std::ranges::any_of(operands, is_live)) {
    for (const Tensor& operand : operands) copies.push_back(as_it_is_now(operand));
    operands = copies;
  }
  if (tape == nullptr) return make(operands);
  const auto fits = [&](const ir::Operation& label) { return std::ranges::equal(label.sizes, options); };
  if (const Made* made = tape->follow(kind, operands, fits)) return *made;
  return tape->add(kind, {.sizes = {options.begin(), options.end()}}, operands, make);
}

Tensors record_once(std::span<const ir::Size> options, std::span<const Tensor> operands,
                    FunctionRef<Tensors(std::span<const Tensor>)> record_ops) {
  const auto make = [&](std::span<const Tensor> admitted) { return Made{record_ops(admitted)}; };
  return once(Tape::current(), Tape::Kind::block, options, operands, make,
              [](const Made& made) { return made.tensors; });
}

}  // namespace weft::lazy
