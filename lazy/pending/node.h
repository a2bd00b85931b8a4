#pragma once

#include <weft/tensor.h>

#include <atomic>
#include <exception>
#include <mutex>

#include "ir/weak.h"
#include "jit/target/backend.h"
#include "lazy/pending/recycler.h"

namespace weft::lazy {

struct Body;
struct Loan;
struct Recipe;
struct TwinFunction;

/// A share in a node.
using NodePtr = std::shared_ptr<Node>;
/// The operands of a node, or the roots of an evaluation.
using Nodes = detail::SmallVector<NodePtr, 3>;

/// Elements in one device's memory.
struct Storage {
  jit::Backend* backend = nullptr;
  jit::Buffer buffer;

  /// The elements as `target` needs them.
  [[nodiscard]] jit::Buffer on(jit::Backend& target) const {
    return &target == backend ? buffer : target.upload(backend->download(buffer));
  }
  /// The elements on `target`, in memory that is not the user's.
  [[nodiscard]] Storage owned_on(jit::Backend& target) const;
};

/// The one lock over all nodes. It covers walking and publishing, never compiling or running. No node may
/// die under it, since freeing borrowed memory runs the user's code.
inline constinit std::mutex graph_mutex;

/// What a Tensor points to: a value and, until it is evaluated, the way to compute it.
struct Node {
  /// Where the value comes from.
  enum class Kind : std::uint8_t {
    data,         ///< It is evaluated from the start.
    op,           ///< `operation` on `operands`, with one result.
    tuple,        ///< The same with any number of results. No Tensor points to it.
    projection,   ///< The result at `position` of its operand, a tuple.
    boundary,     ///< Its operand, evaluated in an earlier graph and then given this type and device.
    placeholder,  ///< An argument of an open body.
  };
  /// One result of a tuple.
  struct Output {
    ir::Type type;
    std::weak_ptr<Node> projection;
    ir::Weak weak = ir::Weak::no;
  };
  /// How heavy its pending graph is. See growth.h.
  struct Growth {
    std::int64_t bytes = 0;          ///< Its own, if it is large.
    std::int64_t bytes_read = 0;     ///< Those of its large operands.
    std::atomic<int> nodes = 0;      ///< An estimate of those in its graph.
    std::atomic<int> uncounted = 0;  ///< Those of them that no user of it has counted yet.
  };
  /// One result of a Recipe. See twin.h.
  struct Twin {
    std::shared_ptr<Recipe> recipe;
    int position = 0;
  };
  /// A walk's notes, which are valid while `walk` is the current one.
  struct Visit {
    std::uint64_t walk = 0;
    ir::Value value{};     ///< For a tuple, its first result.
    int uses = 0;          ///< The references that the walk itself holds or came along.
    bool kept = false;     ///< It will be in memory after the evaluation.
    bool held = false;     ///< Something outside the walk refers to it, or to a view of it.
    bool stale = false;    ///< It repeats earlier work that is still not kept.
    bool updates = false;  ///< It is an input that may be written over, or that with a part changed.
    bool twinned = false;  ///< The twin of a result will be made from its twin.
    bool needed = false;   ///< A value that stays pending reads it.
  };

  /// A node of that kind, to be filled in before it is shared.
  explicit Node(Kind node_kind) : kind(node_kind) {}
  /// An op.
  Node(ir::Operation&& applied, ir::Type&& result)
      : kind(Kind::op), operation(std::move(applied)), type(std::move(result)) {}
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  /// Frees a chain of any length without recursion.
  ~Node();

  /// Whether it is an op of that kind.
  [[nodiscard]] bool is(ir::OpKind op_kind) const {
    return kind == Kind::op && ir::info(operation.op).kind == op_kind;
  }
  /// Its type and weakness.
  [[nodiscard]] ir::Typed typed() const { return {type.dtype, weak}; }
  /// Whether it is weak in any way.
  [[nodiscard]] bool is_weak() const { return weak != ir::Weak::no; }
  /// Whether it is a weak float.
  [[nodiscard]] bool has_twin() const { return typed().has_twin(); }
  /// The elements, or null while it is pending. Once there they never change, so this takes no lock.
  [[nodiscard]] const Storage* storage() const {
    return evaluated_.load(std::memory_order_acquire) ? &storage_ : nullptr;
  }
  /// Under the lock: takes `result` unless another thread was first. Moves the operands to `released`, for
  /// the caller to drop after unlocking.
  void publish(Storage&& result, Nodes& released);
  /// Under the lock: makes every later read of it throw `error`, and gives up its operands likewise.
  void fail(std::exception_ptr error, Nodes& released);

  // Fixed once the node is shared.
  Kind kind;
  int position = 0;
  ir::Operation operation;
  ir::Type type;
  std::vector<Output> outputs;
  jit::Backend* backend = nullptr;  ///< Null if no data went into it, so that any device may compute it.
  bool from_borrowed = false;       ///< Borrowed memory went into it.
  ir::Weak weak = ir::Weak::no;
  std::uint64_t recorded_in = 0;      ///< The serial of the body that was open, or 0.
  std::uint64_t tape = 0;             ///< The number of the Tape that it belongs to, or 0.
  std::shared_ptr<const Body> needs;  ///< The innermost body whose arguments it depends on, if any.
  /// The user's memory that it shows, or of which it is a copy. See borrowed.h.
  std::shared_ptr<const Loan> loan;
  bool is_live = false;                               ///< It shows that memory.
  std::shared_ptr<const TwinFunction> twin_function;  ///< For a call that gives weak floats.

  Growth growth;
  /// Set under the lock while a thread computes it over one of its inputs. No other may compute it meanwhile.
  std::atomic<bool> is_claimed = false;

  // Under the lock.
  Nodes operands;
  bool computed = false;       ///< Some evaluation went through it.
  std::exception_ptr failure;  ///< The error of an evaluation that nobody asked for, or that spoilt an input.
  std::shared_ptr<std::byte> host_copy;  ///< What Tensor::data handed out.
  Twin twin;                             ///< Outlives the operands.
  bool is_in_recipe = false;             ///< Its memory has been counted as the burden of one.
  Visit visit;

 private:
  void release_operands(Nodes& released);

  Storage storage_;
  std::atomic<bool> evaluated_ = false;
};

/// A new node. Its memory is recycled on each thread, which takes a fraction of malloc's time.
template <class... Arguments>
NodePtr allocate_node(Arguments&&... arguments) {
  return std::allocate_shared<Node>(Recycler<Node>(), std::forward<Arguments>(arguments)...);
}
/// A node that is evaluated from the start.
NodePtr make_data(ir::Type type, Storage storage);

/// The private parts of the public classes.
struct Access {
  /// Whether `tensor` holds nothing.
  static bool is_empty(const Tensor& tensor) { return !tensor.node_; }
  /// The node of `tensor`. An empty tensor is a ValueError.
  static const NodePtr& node(const Tensor& tensor) {
    if (!tensor.node_) reject_empty();
    return tensor.node_;
  }
  /// The tensor for `node`.
  static Tensor tensor(NodePtr node) {
    Tensor tensor;
    tensor.node_ = std::move(node);
    return tensor;
  }

  /// The backend that drives `device`.
  static jit::Backend& backend(Device device) { return *static_cast<jit::Backend*>(device.backend_); }
  /// The device that `backend` drives.
  static Device device(jit::Backend& backend) { return Device(&backend); }

  /// An integer's value or a float's bits as an f64, unless `number` is computed.
  static const ir::Size& bits(const Scalar& number) { return number.bits_; }
  /// The rank-0 tensor that arithmetic on a symbolic float gave, or null.
  static const NodePtr& computed(const Scalar& number) { return number.computed_; }
  /// The Scalar with those parts.
  static Scalar scalar(DType dtype, ir::Size bits, NodePtr computed = nullptr) {
    Scalar number;
    number.dtype_ = dtype;
    number.bits_ = std::move(bits);
    number.computed_ = std::move(computed);
    return number;
  }

 private:
  [[noreturn]] static void reject_empty();
};

/// The backend of default_device().
inline jit::Backend& default_backend() { return Access::backend(default_device()); }

}  // namespace weft::lazy
