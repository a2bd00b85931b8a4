#pragma once

#include <functional>

#include "importer/model.h"
#include "ir/diagnostics.h"

namespace weft::importer {

using Tensors = std::vector<Tensor>;  ///< A node's inputs or outputs. One that is left out is empty.
using Dims = std::vector<Dim>;        ///< Sizes that are no shape yet, or that may be negative.

/// Throws the FormatError for a node that breaks the rules of its op at any sizes. Otherwise it is a
/// ShapeError.
template <class... Args>
[[noreturn]] void malformed(fmt::format_string<Args...> cause, Args&&... args) {
  ir::fail<FormatError>(cause, std::forward<Args>(args)...);
}
/// Throws the FormatError for a valid node that weft cannot run.
[[noreturn]] void unsupported(std::string_view what);

/// A node as its rule sees it. Whatever is missing, or of the wrong kind or length, is a FormatError.
class Call {
 public:
  /// Records a subgraph with arguments, and returns its results.
  using Subgraphs = std::function<Tensors(const Graph&, const Tensors&)>;

  /// `node` and `subgraphs` outlive it.
  Call(const Node& node, Tensors inputs, const Subgraphs& subgraphs)
      : node_(node), inputs_(std::move(inputs)), subgraphs_(subgraphs) {}

  /// The name of the op.
  [[nodiscard]] const std::string& op() const { return node_.op; }
  /// The version of the standard ops that it means.
  [[nodiscard]] int opset() const { return node_.opset; }
  /// Whether it is inside the body of a Loop or a Scan, at any depth.
  [[nodiscard]] bool is_in_loop() const { return node_.is_in_loop; }
  /// How many outputs it names, with those that it skips.
  [[nodiscard]] std::size_t outputs() const { return node_.outputs.size(); }

  // ---- Inputs ----

  /// The input at `position`.
  const Tensor& operator[](std::size_t position) const;
  /// Whether that input is given.
  [[nodiscard]] bool has(std::size_t position) const;
  /// That input if it is given.
  [[nodiscard]] Tensor input_or(std::size_t position, const Tensor& otherwise) const;
  /// The inputs from `first` on, none of which may be left out.
  [[nodiscard]] Tensors inputs(std::size_t first = 0) const;
  /// That input, or a ShapeError unless it has this rank.
  [[nodiscard]] const Tensor& with_rank(std::size_t position, int rank) const;
  /// The only element of that input, with rank 0.
  [[nodiscard]] Tensor scalar(std::size_t position) const;

  /// The elements of that input as sizes. If they depend on the model's inputs, it is specialised on those.
  [[nodiscard]] Dims sizes(std::size_t position) const;
  /// The same for its only element.
  [[nodiscard]] Dim size(std::size_t position) const;
  /// The same, as a fixed number.
  [[nodiscard]] double number(std::size_t position) const;
  /// A list that earlier opsets give as the attribute `name`, and later ones as that input.
  [[nodiscard]] std::optional<Dims> sizes(std::string_view name, std::size_t position) const;
  /// The same, with every symbol fixed.
  [[nodiscard]] std::optional<Integers> constants(std::string_view name, std::size_t position) const;

  // ---- Attributes. Without a default, one is required. ----

  /// Whether the attribute is given.
  [[nodiscard]] bool has_attribute(std::string_view name) const { return node_.attributes.contains(name); }
  /// An integer, which must fit an int.
  [[nodiscard]] int integer(std::string_view name, std::optional<int> otherwise = {}) const;
  /// An integer of at least 1.
  [[nodiscard]] int count(std::string_view name, std::optional<int> otherwise = {}) const;
  /// Whether an integer is not 0.
  [[nodiscard]] bool flag(std::string_view name, bool otherwise = false) const;
  /// The integer "axis", counted from 0 among `rank` axes.
  [[nodiscard]] int axis(int rank, std::optional<int> otherwise = {}) const;
  /// An element type.
  [[nodiscard]] DType dtype(std::string_view name, std::optional<DType> otherwise = {}) const;
  /// A float.
  [[nodiscard]] double real(std::string_view name, std::optional<double> otherwise = {}) const;
  /// A text.
  [[nodiscard]] std::string text(std::string_view name) const;
  /// A text that is one of `choices`, and by default the first.
  [[nodiscard]] std::string_view choice(std::string_view name,
                                        std::initializer_list<std::string_view> choices) const;
  /// A list of Integers, Reals or Texts, which is empty by default.
  template <class List>
  [[nodiscard]] List list(std::string_view name) const;
  /// A list of `length` integers from `least` up, each `otherwise` by default. If that is less, it is
  /// required.
  [[nodiscard]] std::vector<int> integers(std::string_view name, std::size_t length, int otherwise,
                                          int least) const;
  /// A tensor.
  [[nodiscard]] Tensor tensor(std::string_view name) const;
  /// A subgraph.
  [[nodiscard]] const Graph& graph(std::string_view name) const;
  /// Records that subgraph, which sees the values before this node.
  [[nodiscard]] Tensors record(std::string_view name, const Tensors& arguments = {}) const;

 private:
  template <class Kind>
  [[nodiscard]] const Kind& attribute(std::string_view name) const;
  template <class List>
  [[nodiscard]] List::value_type single(std::string_view name) const;

  const Node& node_;
  Tensors inputs_;
  const Subgraphs& subgraphs_;
};

/// `axis` counted from 0. Outside [-rank, rank) it is a ShapeError.
int from_front(std::int64_t axis, int rank);
/// `axes` counted from 0, or without any all `rank` of them. One that is named twice is a ShapeError.
std::vector<int> from_front(const std::optional<Integers>& axes, int rank);
/// The axes from `first` to before `last`.
std::vector<int> axes_between(int first, int last);
/// The shape of `x`, to be changed.
Dims dims_of(const Tensor& x);

}  // namespace weft::importer
