#include "importer/call.h"

#include <fmt/format.h>
#include <weft/move.h>

#include <algorithm>
#include <numeric>

#include "importer/fold.h"
#include "ir/text/names.h"
#include "lazy/pending/node.h"
#include "lazy/record.h"

namespace weft::importer {
namespace {

// Half the range of an int, so that rules may add two.
int checked_integer(std::string_view name, std::int64_t value, int least = -(1 << 30)) {
  if (value < least || value >= 1 << 30) malformed("the attribute {} cannot be {}", name, value);
  return static_cast<int>(value);
}

}  // namespace

void unsupported(std::string_view what) { ir::fail<FormatError>("weft does not support {}", what); }

const Tensor& Call::operator[](std::size_t position) const {
  if (!has(position)) malformed("input {} is missing", position);
  return inputs_[position];
}

bool Call::has(std::size_t position) const {
  return position < inputs_.size() && !lazy::Access::is_empty(inputs_[position]);
}

Tensor Call::input_or(std::size_t position, const Tensor& otherwise) const {
  return has(position) ? inputs_[position] : otherwise;
}

Tensors Call::inputs(std::size_t first) const {
  Tensors given;
  for (std::size_t position = first; position < inputs_.size(); ++position)
    given.push_back((*this)[position]);
  return given;
}

const Tensor& Call::with_rank(std::size_t position, int rank) const {
  const Tensor& input = (*this)[position];
  if (input.rank() != rank)
    ir::fail<ShapeError>("input {} must have rank {}, but is {}", position, rank,
                         ir::describe(lazy::type_of(input)));
  return input;
}

Tensor Call::scalar(std::size_t position) const {
  const Tensor& input = (*this)[position];
  return input.rank() == 0 ? input : reshape(input, {});
}

Dims Call::sizes(std::size_t position) const { return fold_to_sizes((*this)[position]); }

Dim Call::size(std::size_t position) const { return fold_to_sizes(scalar(position)).front(); }

double Call::number(std::size_t position) const { return fold_to_numbers(scalar(position)).front(); }

std::optional<Dims> Call::sizes(std::string_view name, std::size_t position) const {
  if (has(position)) return sizes(position);
  if (!has_attribute(name)) return std::nullopt;
  const auto& values = attribute<Integers>(name);
  return Dims(values.begin(), values.end());
}

std::optional<Integers> Call::constants(std::string_view name, std::size_t position) const {
  const std::optional<Dims> given = sizes(name, position);
  if (!given) return std::nullopt;
  Integers values;
  for (const Dim& size : *given) values.push_back(size.value());
  return values;
}

template <class Kind>
const Kind& Call::attribute(std::string_view name) const {
  const auto found = node_.attributes.find(name);
  if (found == node_.attributes.end()) malformed("the attribute {} is missing", name);
  if (!std::holds_alternative<Kind>(found->second)) malformed("the attribute {} is of the wrong type", name);
  return std::get<Kind>(found->second);
}

template <class List>
List::value_type Call::single(std::string_view name) const {
  const List& values = attribute<List>(name);
  if (values.size() != 1) malformed("the attribute {} must be one value, but has {}", name, values.size());
  return values.front();
}

int Call::integer(std::string_view name, std::optional<int> otherwise) const {
  return otherwise && !has_attribute(name) ? *otherwise : checked_integer(name, single<Integers>(name));
}

int Call::count(std::string_view name, std::optional<int> otherwise) const {
  return checked_integer(name, integer(name, otherwise), 1);
}

bool Call::flag(std::string_view name, bool otherwise) const { return integer(name, otherwise) != 0; }

int Call::axis(int rank, std::optional<int> otherwise) const {
  return from_front(integer("axis", otherwise), rank);
}

DType Call::dtype(std::string_view name, std::optional<DType> otherwise) const {
  if (otherwise && integer(name, 0) == 0) return *otherwise;
  const std::optional<DType> dtype = dtype_of_code(integer(name));
  if (!dtype) unsupported("the type " + name_of_code(integer(name)));
  return *dtype;
}

double Call::real(std::string_view name, std::optional<double> otherwise) const {
  return otherwise && !has_attribute(name) ? *otherwise : single<Reals>(name);
}

std::string Call::text(std::string_view name) const { return single<Texts>(name); }

std::string_view Call::choice(std::string_view name, std::initializer_list<std::string_view> choices) const {
  if (!has_attribute(name)) return *choices.begin();
  const std::string_view* found = std::ranges::find(choices, text(name));
  if (found == choices.end())
    malformed("the attribute {} is {}, and none of {}", name, ir::quote(text(name)),
              fmt::join(choices, ", "));
  return *found;
}

template <class List>
List Call::list(std::string_view name) const {
  return has_attribute(name) ? attribute<List>(name) : List();
}
template Integers Call::list(std::string_view) const;
template Reals Call::list(std::string_view) const;
template Texts Call::list(std::string_view) const;

std::vector<int> Call::integers(std::string_view name, std::size_t length, int otherwise, int least) const {
  const Integers given =
      has_attribute(name) || otherwise < least ? attribute<Integers>(name) : Integers(length, otherwise);
  if (given.size() != length)
    malformed("the attribute {} must have {} values, but has {}", name, length, given.size());
  std::vector<int> values;
  for (const std::int64_t value : given) values.push_back(checked_integer(name, value, least));
  return values;
}

Tensor Call::tensor(std::string_view name) const { return to_tensor(attribute<Data>(name)); }

const Graph& Call::graph(std::string_view name) const {
  return *attribute<std::shared_ptr<const Graph>>(name);
}

Tensors Call::record(std::string_view name, const Tensors& arguments) const {
  const Graph& subgraph = graph(name);
  if (subgraph.inputs.size() != arguments.size())
    malformed("its {} has {} inputs, but must have {}", name, subgraph.inputs.size(), arguments.size());
  return subgraphs_(subgraph, arguments);
}

int from_front(std::int64_t axis, int rank) { return lazy::normalize_axis(axis, rank); }

std::vector<int> from_front(const std::optional<Integers>& axes, int rank) {
  if (!axes) return axes_between(0, rank);
  std::vector<int> counted;
  for (const std::int64_t axis : *axes) {
    if (std::ranges::count(counted, from_front(axis, rank)) > 0)
      ir::fail<ShapeError>("axis {} is named twice", axis);
    counted.push_back(from_front(axis, rank));
  }
  return counted;
}

std::vector<int> axes_between(int first, int last) {
  std::vector<int> axes(std::max(last - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Dims dims_of(const Tensor& x) {
  const Shape shape = x.shape();
  return {shape.begin(), shape.end()};
}

}  // namespace weft::importer
