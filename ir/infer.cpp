#include "ir/infer.h"

#include <algorithm>
#include <array>
#include <ranges>
#include <tuple>

#include "ir/associative.h"
#include "ir/assumptions.h"
#include "ir/conv.h"
#include "ir/diagnostics.h"

namespace weft::ir {
namespace {

// The rules ask their questions of `Facts`: Guards, which know the symbols' values, or Assumptions, which
// do not. Errors show the values where there are some.
template <class Facts>
constexpr bool has_values = std::same_as<Facts, Guards>;

// "f32[2,3] and f32[4]".
template <class Facts>
std::string list_types(OperandTypes operands) {
  std::string text;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    text += i == 0 ? "" : i + 1 == operands.size() ? " and " : ", ";
    text += has_values<Facts> ? describe(*operands[i]) : to_string(*operands[i]);
  }
  return text;
}

std::optional<Size> broadcast_sizes(const Size& a, const Size& b, Assumptions& assumptions) {
  if (a == 1 || b == 1) return a == 1 ? b : a;
  if (!assumptions.equal(a, b)) return std::nullopt;
  return b.is_constant() ? b : a;
}

std::optional<Size> broadcast_sizes(const Size& a, const Size& b, Guards& guards) {
  if (guards.resolve(a) == 1) return b;
  if (guards.resolve(b) == 1) return a;
  // Only the question that the answer rests on is asked, since each one asked becomes a guard.
  if (a.value() == b.value()) return guards.equal(a, b) && b.is_constant() ? b : a;
  if (a.value() == 1 && guards.equal(a, 1)) return b;
  if (b.value() == 1 && guards.equal(b, 1)) return a;
  guards.equal(a, b);  // A program that catches the error depends on the mismatch.
  guards.equal(a, 1);
  guards.equal(b, 1);
  return std::nullopt;
}

// Broadcasts `shape` with `other` in place; false if they do not fit.
template <class Facts>
bool broadcast_into(Shape& shape, std::span<const Size> other, Facts& facts) {
  if (other.size() > shape.size()) shape.insert(shape.begin(), other.size() - shape.size(), 1);
  const std::size_t lead = shape.size() - other.size();
  for (std::size_t axis = 0; axis < other.size(); ++axis) {
    auto size = broadcast_sizes(shape[lead + axis], other[axis], facts);
    if (!size) return false;
    shape[lead + axis] = std::move(*size);
  }
  return true;
}

template <class Facts>
bool equal_shapes(std::span<const Size> a, std::span<const Size> b, Facts& facts) {
  return std::ranges::equal(a, b, [&](const Size& x, const Size& y) { return facts.equal(x, y); });
}

template <class Facts>
bool broadcasts_to(const Shape& shape, const Shape& target, Facts& facts) {
  Shape stretched = target;
  return broadcast_into(stretched, shape, facts) && equal_shapes(stretched, target, facts);
}

template <class Facts>
[[gnu::always_inline]] inline Shape broadcast_all(OperandTypes operands, Facts& facts) {
  // Most often all have one shape, or are numbers.
  const Shape* common = &operands.front()->shape;
  const auto agrees = [&](const Type* operand) {
    if (common->empty()) common = &operand->shape;
    return operand->shape.empty() || operand->shape == *common;
  };
  if (std::ranges::all_of(operands.subspan(1), agrees)) return *common;

  Shape shape = operands.front()->shape;
  for (const Type* operand : operands.subspan(1)) {
    if (!broadcast_into(shape, operand->shape, facts))
      fail<ShapeError>("cannot broadcast {}", list_types<Facts>(operands));
  }
  return shape;
}

inline void resolve(Type& type, const Guards& guards) {
  for (Size& size : type.shape) {
    if (!size.is_constant()) size = guards.resolve(size);
  }
}

// The rules for one application of an op.
template <class Facts>
class Inference {
 public:
  Inference(const Operation& operation, OperandTypes operands, Facts& facts)
      : operation_(operation), operands_(operands), facts_(facts) {}

  [[nodiscard]] std::vector<Type> all_results() const {
    if (is_loop(operation_.op)) return loop();
    if (operation_.op == Op::associative_scan) return associative_scan();
    if (operation_.op == Op::cond) return cond();
    if (operation_.op == Op::custom_gradient) return custom_gradient();
    if (operation_.op == Op::map) return map();
    if (operation_.op == Op::call) return call();
    return {single_result()};
  }

  [[nodiscard, gnu::always_inline]] Type elementwise() const {
    const DType dtype = common_dtype(operands_);
    return {is_comparison(operation_.op) ? bool_ : dtype, broadcast_all(operands_, facts_)};
  }

  [[nodiscard, gnu::noinline]] Type single_result() const {
    switch (operation_.op) {
      case Op::call:
        return call_result(0);
      case Op::full:
        return {operation_.dtype, extents(std::span(operation_.sizes).subspan(1))};
      case Op::iota:
        return {operation_.dtype, extents(operation_.sizes)};
      case Op::cast:
        return {operation_.dtype, first().shape};
      case Op::where:
        return where();
      case Op::reshape:
        return reshape();
      case Op::broadcast_to:
        return broadcast_to();
      case Op::transpose:
        return transpose();
      case Op::flip:
      case Op::softmax:
      case Op::log_softmax:
        return along_axis(first().shape[axis()]);
      case Op::slice:
        return slice();
      case Op::window:
        return window();
      case Op::dynamic_slice:
        return dynamic_slice();
      case Op::update_slice:
        return update_slice();
      case Op::concatenate:
      case Op::assemble:
        return concatenate();
      case Op::gather:
        return gather();
      case Op::scatter:
      case Op::scatter_reduce:
        return scatter();
      case Op::argsort:
        return argsort();
      case Op::reduce_sum:
      case Op::reduce_prod:
      case Op::reduce_min:
      case Op::reduce_max:
      case Op::logsumexp:
        return reduce(common_dtype(operands_));
      case Op::argmin:
      case Op::argmax:
        return reduce(i64);
      case Op::matmul:
        return matmul();
      case Op::conv:
        return conv();
      case Op::tiled_matmul:
        return tiled_matmul();
      case Op::layer_norm:
      case Op::rms_norm:
        return norm();
      case Op::attention:
        return attention();
      case Op::solve:
      case Op::solve_triangular:
        return solve();
      case Op::det:
        return per_square_matrix({});
      case Op::slogdet:
        return per_square_matrix({2});
      case Op::cholesky:
        return per_square_matrix({side(), side()});
      default:
        return elementwise();
    }
  }

  [[nodiscard]] std::vector<Type> loop() const {
    const LoopLayout layout = LoopLayout::of(operation_);
    if (operation_.op == Op::while_loop) expect_type(first(), {bool_});
    for (const Type* sequence : operands_.subspan(layout.carries, layout.sequences)) {
      if (sequence->rank() == 0 || !facts_.equal(sequence->shape.front(), operation_.sizes.front())) {
        fail<ShapeError>("the sequence {} does not have {} steps", describe(*sequence),
                         describe(operation_.sizes.front()));
      }
    }
    std::vector<Type> results = region_results(0);
    if (operation_.op == Op::while_loop || std::ssize(results) < layout.carries)
      expect_results(results, layout.carries, "a value for each carry");
    for (int i = 0; i < std::ssize(results); ++i) {
      if (i < layout.carries) {
        expect_type(results[i], *operands_[i]);
        results[i] = *operands_[i];
      } else {
        results[i].shape.insert(results[i].shape.begin() + layout.stacked_along(i), operation_.sizes.front());
      }
    }
    return results;
  }

  [[nodiscard]] std::vector<Type> associative_scan() const {
    const std::vector<int> axes = AssociativeLayout::of(operation_).axes;
    std::vector<Type> results = region_results(0);
    expect_results(results, axes.size(), "a value for each leaf");
    const Size& steps = first().shape[axes.front()];
    for (std::size_t i = 0; i < results.size(); ++i) {
      expect_type(results[i], slice_type(*operands_[i], axes[i]));
      results[i].shape.insert(results[i].shape.begin() + axes[i], steps);
      expect_type(results[i], *operands_[i]);
    }
    return results;
  }

  [[nodiscard]] std::vector<Type> cond() const {
    expect_type(first(), {bool_});
    std::vector<Type> yes = region_results(0);
    const std::vector<Type> no = region_results(1);
    expect_results(no, yes.size(), "as the first branch does");
    for (std::size_t i = 0; i < yes.size(); ++i) expect_type(no[i], yes[i]);
    return yes;
  }

  [[nodiscard]] std::vector<Type> custom_gradient() const {
    const auto [values, arguments] = CustomGradientLayout::of(operation_);
    const std::vector<Type> gradients = region_results(0);
    expect_results(gradients, arguments, "a cotangent for each argument");
    for (int i = 0; i < arguments; ++i) expect_type(gradients[i], *operands_[2 * values + i]);
    std::vector<Type> results;
    for (const Type* value : operands_.first(values)) results.push_back(*value);
    return results;
  }

  [[nodiscard]] std::vector<Type> map() const {
    std::vector<Type> results = region_results(0);
    for (const MapLayout::Axis& axis : MapLayout::of(operation_).axes) {
      for (std::size_t i = 0; i < results.size(); ++i) results[i].shape[axis.in_results[i]] = axis.extent;
    }
    return results;
  }

  [[nodiscard]] std::vector<Type> call() const {
    std::vector<Type> results(operation_.regions.front()->results.size());
    for (std::size_t i = 0; i < results.size(); ++i) results[i] = call_result(i);
    return results;
  }

 private:
  static std::string describe_all(OperandTypes types) { return list_types<Facts>(types); }
  static std::string describe(const Type& type) { return describe_all(std::array{&type}); }
  static std::string describe(const Size& size) {
    return to_string(has_values<Facts> ? Size(size.value()) : size);
  }

  static void expect_results(const std::vector<Type>& results, std::size_t count, std::string_view why) {
    if (results.size() != count)
      fail<ValueError>("expected to yield {}, {}, not {}", count, why, results.size());
  }

  [[nodiscard]] const Type& first() const { return *operands_.front(); }

  [[nodiscard]] Type call_result(std::size_t position) const {
    const Graph& function = *operation_.regions.front();
    ensure(
        operands_.size() == function.parameters.size() && operation_.sizes.size() == function.symbols.size(),
        "a call and its function differ in their operands");
    Type type = function.type(function.results[position]);
    for (Size& size : type.shape) {
      if (!size.is_constant()) size = substitute(size, bind_symbols(operation_));
    }
    return type;
  }

  // Checks that the region takes what the op gives it.
  [[nodiscard]] std::vector<Type> region_results(int number) const {
    const Graph& region = *operation_.regions[number];
    const std::vector<Type> parameters = body_parameters(operation_, operands_);
    ensure(parameters.size() == region.parameters.size(), "an op and its region differ in their operands");
    for (std::size_t i = 0; i < parameters.size(); ++i)
      expect_type(parameters[i], region.type(region.parameters[i]));
    return region.types(region.results);
  }

  [[nodiscard]] int checked_axis(std::int64_t axis) const {
    if (axis < 0 || axis >= first().rank()) fail<ShapeError>("{} has no axis {}", describe(first()), axis);
    return static_cast<int>(axis);
  }

  [[nodiscard]] int axis() const { return checked_axis(operation_.ints.front()); }

  [[nodiscard]] Type along_axis(const Size& extent) const {
    Type type{common_dtype(operands_.first(1)), first().shape};
    type.shape[axis()] = extent;
    return type;
  }

  [[nodiscard]] Shape extents(std::span<const Size> sizes) const {
    for (const Size& size : sizes) {
      if (!facts_.at_most(0, size)) fail<ShapeError>("a size cannot be negative, as {} is", describe(size));
    }
    return {sizes.begin(), sizes.end()};
  }

  [[nodiscard, gnu::always_inline]] DType common_dtype(OperandTypes types) const {
    const DType dtype = types.front()->dtype;
    if (!std::ranges::all_of(types, [&](const Type* type) { return type->dtype == dtype; })) {
      fail<TypeError>("{} must have one element type", describe_all(types));
    }
    if (!contains(info(operation_.op).domain, dtype))
      fail<TypeError>("is not defined for {}", describe(*types.front()));
    return dtype;
  }

  void expect_type(const Type& actual, const Type& expected) const {
    if (actual.dtype != expected.dtype)
      fail<TypeError>("expected {}, not {}", describe(expected), describe(actual));
    if (!equal_shapes(actual.shape, expected.shape, facts_)) {
      fail<ShapeError>("expected {}, not {}", describe(expected), describe(actual));
    }
  }

  // Checks that `other` matches the first operand off the axis, and returns its extent on it.
  [[nodiscard]] const Size& extent_of_piece(const Type& other) const {
    const std::array pair{&first(), &other};
    if (other.dtype != first().dtype) fail<TypeError>("{} must have one element type", describe_all(pair));
    if (other.rank() != first().rank() ||
        !equal_shapes(along_axis(other.shape[axis()]).shape, other.shape, facts_)) {
      fail<ShapeError>("{} may differ only along axis {}", describe_all(pair), axis());
    }
    return other.shape[axis()];
  }

  [[nodiscard]] Type where() const {
    if (first().dtype != bool_) fail<TypeError>("the condition must be bool, not {}", describe(first()));
    return {common_dtype(operands_.subspan(1)), broadcast_all(operands_, facts_)};
  }

  [[nodiscard]] Type reshape() const {
    Type type{first().dtype, extents(operation_.sizes)};
    if (!facts_.equal(type.elements(), first().elements())) {
      fail<ShapeError>("cannot reshape {} into {}", describe(first()), describe(type));
    }
    return type;
  }

  [[nodiscard]] Type broadcast_to() const {
    Type type{first().dtype, extents(operation_.sizes)};
    if (!broadcasts_to(first().shape, type.shape, facts_)) {
      fail<ShapeError>("cannot broadcast {} to {}", describe(first()), describe(type));
    }
    return type;
  }

  [[nodiscard]] Type transpose() const {
    Type type{first().dtype};
    std::vector<bool> seen(first().shape.size());
    for (const std::int64_t from : operation_.ints) {
      type.shape.push_back(first().shape[checked_axis(from)]);
      seen[from] = true;
    }
    if (type.rank() != first().rank() || std::ranges::count(seen, false) > 0) {
      fail<ShapeError>("the order must name each axis of {} once", describe(first()));
    }
    return type;
  }

  [[nodiscard]] Type slice() const {
    const std::int64_t step = operation_.ints[1];
    const Size& start = operation_.sizes[0];
    const Size length = extents(std::span(operation_.sizes).last(1)).front();
    const bool inside =
        length == 0 ||
        (facts_.at_most(0, start) && facts_.at_most(start + (length - 1) * step + 1, first().shape[axis()]));
    // Assumptions would grant that a slice which cannot lie inside is empty.
    if (step <= 0 || !(inside || (has_values<Facts> && facts_.equal(length, 0)))) {
      fail<ShapeError>("{} elements from {} in steps of {} do not lie inside axis {} of {}", describe(length),
                       describe(start), step, axis(), describe(first()));
    }
    return along_axis(length);
  }

  [[nodiscard]] Size window_count(int along, const Size& window, const Slide& slide) const {
    const Size& extent = first().shape[along];
    if (!facts_.at_most(1, window) || !facts_.at_most(slide.span(window), extent + 2 * slide.padding)) {
      fail<ShapeError>("no window of {} fits axis {} of {}", describe(window), along, describe(first()));
    }
    return slide.count(extent, window);
  }

  [[nodiscard]] Type window() const {
    const Size& length = operation_.sizes.front();
    Type type = along_axis(
        window_count(axis(), length, {.stride = operation_.ints[1], .dilation = operation_.ints[2]}));
    type.shape.insert(type.shape.begin() + axis() + 1, length);
    return type;
  }

  [[nodiscard]] Type dynamic_slice() const {
    expect_type(*operands_[1], {i64});
    return along_axis(extents(operation_.sizes).front());
  }

  [[nodiscard]] Type update_slice() const {
    expect_type(*operands_[1], {i64});
    std::ignore = extent_of_piece(*operands_[2]);
    return first();
  }

  [[nodiscard]] Type concatenate() const {
    if (operands_.empty()) fail<ValueError>("needs at least one tensor");
    Size total = 0;
    for (const Type* piece : operands_) total = total + extent_of_piece(*piece);
    return along_axis(total);
  }

  [[nodiscard]] Type gather() const {
    const Type& index = *operands_[1];
    if (index.dtype != i64) fail<TypeError>("the index must be i64, not {}", describe(index));
    if (index.rank() != first().rank()) fail<ShapeError>("{} must have one rank", describe_all(operands_));
    Type type = along_axis(index.shape[axis()]);
    if (!broadcast_into(type.shape, index.shape, facts_))
      fail<ShapeError>("cannot broadcast {} off axis {}", describe_all(operands_), axis());
    return type;
  }

  [[nodiscard]] Type scatter() const {
    const Type& index = *operands_[1];
    const Type& updates = *operands_[2];
    const std::array pair{&first(), &updates};
    std::ignore = common_dtype(pair);
    if (index.dtype != i64) fail<TypeError>("the index must be i64, not {}", describe(index));
    if (index.rank() != first().rank() || updates.rank() != first().rank())
      fail<ShapeError>("{} must have one rank", describe_all(operands_));
    if (!broadcasts_to(index.shape, updates.shape, facts_))
      fail<ShapeError>("cannot broadcast the index {} to {}", describe(index), describe(updates));
    const int along = axis();
    for (int other = 0; other < first().rank(); ++other) {
      if (other != along && !facts_.at_most(updates.shape[other], first().shape[other]))
        fail<ShapeError>("the updates {} are longer than {} along axis {}", describe(updates),
                         describe(first()), other);
    }
    return first();
  }

  [[nodiscard]] Type argsort() const {
    const Size count = extents(operation_.sizes).front();
    if (!facts_.at_most(count, first().shape[axis()]))
      fail<ShapeError>("axis {} of {} has fewer than {} elements", axis(), describe(first()),
                       describe(count));
    return {i64, along_axis(count).shape};
  }

  [[nodiscard]] Type reduce(DType dtype) const {
    const auto& axes = operation_.ints;
    if (std::ranges::adjacent_find(axes, std::greater_equal<>()) != axes.end())
      fail<ShapeError>("the axes must ascend, and name none twice");
    Type type{dtype, first().shape};
    for (const std::int64_t axis : axes | std::views::reverse)
      type.shape.erase(type.shape.begin() + checked_axis(axis));
    if (!operation_.sizes.empty())
      type.shape.insert(type.shape.begin(), ceil_div(first().shape[axis()], operation_.sizes[0]));
    return type;
  }

  [[nodiscard]] Type matmul() const {
    const DType dtype = common_dtype(operands_);
    const std::span<const Size> left = first().shape;
    const std::span<const Size> right = operands_[1]->shape;
    if (left.size() < 2 || right.size() < 2)
      fail<ShapeError>("{} must both be matrices", describe_all(operands_));
    if (!facts_.equal(left.back(), right[right.size() - 2])) {
      fail<ShapeError>("cannot multiply {}: the inner sizes are {} and {}", describe_all(operands_),
                       describe(left.back()), describe(right[right.size() - 2]));
    }
    Shape shape(left.begin(), left.end() - 2);
    if (!broadcast_into(shape, right.first(right.size() - 2), facts_)) {
      fail<ShapeError>("cannot broadcast the batch axes of {}", describe_all(operands_));
    }
    shape.insert(shape.end(), {left[left.size() - 2], right.back()});
    return {dtype, std::move(shape)};
  }

  [[nodiscard]] Type conv() const {
    const DType dtype = common_dtype(operands_);
    const auto [slides, groups] = ConvLayout::of(operation_);
    const Shape& images = first().shape;
    const Shape& filters = operands_[1]->shape;
    if (images.size() != 4 || filters.size() != 4 || !facts_.equal(images[1], filters[1] * groups) ||
        !facts_.equal(floor_mod(filters[0], groups), 0)) {
      fail<ShapeError>("cannot convolve {} with groups = {}", describe_all(operands_), groups);
    }
    return {dtype,
            {images[0], filters[0], window_count(2, filters[2], slides[0]),
             window_count(3, filters[3], slides[1])}};
  }

  [[nodiscard]] Type tiled_matmul() const {
    Type right = *operands_[1];
    right.shape.erase(right.shape.end() - 3);
    right.shape.back() = operation_.sizes.front();
    return Inference(operation_, std::array<const Type*, 2>{&first(), &right}, facts_).matmul();
  }

  [[nodiscard]] Type norm() const {
    const DType dtype = common_dtype(operands_.first(operands_.size() - 1));
    const OperandTypes weights = operands_.subspan(1, operands_.size() - 2);
    const Shape& gain = weights.front()->shape;
    if (gain.size() > first().shape.size() ||
        !equal_shapes(std::span(first().shape).last(gain.size()), gain, facts_) ||
        !equal_shapes(weights.back()->shape, gain, facts_)) {
      const bool biased = weights.size() > 1;
      fail<ShapeError>("{} have the last axes of {}, but {} {}",
                       biased ? "gain and bias must both" : "gain must", describe(first()),
                       biased ? "are" : "is", describe_all(weights));
    }
    expect_type(*operands_.back(), {f64});
    return {dtype, first().shape};
  }

  [[nodiscard]] Type attention() const {
    ensure(operands_.size() == 4 || operands_.size() == 5, "an op has the wrong number of operands");
    const OperandTypes inputs = operands_.first(3);
    const DType dtype = common_dtype(inputs);
    expect_type(*operands_[3], {f64});
    Shape shape;
    for (const Type* input : inputs) {
      if (input->rank() < 2) fail<ShapeError>("{} must each have a length and a width", describe_all(inputs));
      if (!broadcast_into(shape, std::span(input->shape).first(input->rank() - 2), facts_))
        fail<ShapeError>("cannot broadcast the leading axes of {}", describe_all(inputs));
    }
    const auto length = [&](int input) { return inputs[input]->shape[inputs[input]->rank() - 2]; };
    const auto width = [&](int input) { return inputs[input]->shape.back(); };
    if (!facts_.equal(width(0), width(1)))
      fail<ShapeError>("query and key must have one width, but are {}", describe_all(inputs.first(2)));
    if (!facts_.equal(length(1), length(2)))
      fail<ShapeError>("key and value must have one length, but are {}", describe_all(inputs.last(2)));

    shape.insert(shape.end(), {length(0), length(1)});
    if (operands_.size() == 5) {
      const Type& mask = *operands_.back();
      if (is_integer(mask.dtype))
        fail<TypeError>("the mask must be bool or floating, not {}", describe(mask));
      if (!broadcasts_to(mask.shape, shape, facts_)) {
        fail<ShapeError>("cannot broadcast the mask {} to the scores {}", describe(mask),
                         describe(Type{dtype, shape}));
      }
    }
    shape.back() = width(2);
    return {dtype, std::move(shape)};
  }

  [[nodiscard]] const Size& side() const {
    const Shape& shape = first().shape;
    if (shape.size() < 2 || !facts_.equal(shape.back(), shape[shape.size() - 2]))
      fail<ShapeError>("needs square matrices, but got {}", describe(first()));
    return shape.back();
  }

  // The first operand with `axes` in place of each of its matrices.
  [[nodiscard]] Type per_square_matrix(const Shape& axes) const {
    std::ignore = side();
    Type type{common_dtype(operands_), {first().shape.begin(), first().shape.end() - 2}};
    type.shape.insert(type.shape.end(), axes.begin(), axes.end());
    return type;
  }

  // The inverse has the type of the matrix, so the solution has that of a product.
  [[nodiscard]] Type solve() const {
    std::ignore = side();
    return matmul();
  }

  const Operation& operation_;
  OperandTypes operands_;
  Facts& facts_;
};

}  // namespace

Type infer_single(const Operation& operation, OperandTypes operands, Guards& guards) {
  const int expected = info(operation.op).operands;
  ensure(expected < 0 || expected == std::ssize(operands), "an op has the wrong number of operands");
  const Inference rules(operation, operands, guards);
  // Most of what is recorded is arithmetic, which skips the long choice of a rule.
  Type result = info(operation.op).kind == OpKind::elementwise && expected == 2 ? rules.elementwise()
                                                                                : rules.single_result();
  resolve(result, guards);
  return result;
}

std::vector<Type> infer(const Operation& operation, OperandTypes operands, Guards& guards) {
  std::vector<Type> results;
  if (operation.regions.empty()) {
    results.push_back(infer_single(operation, operands, guards));
    return results;
  }
  results = Inference(operation, operands, guards).all_results();
  for (Type& type : results) resolve(type, guards);
  return results;
}

std::vector<Type> infer(const Operation& operation, OperandTypes operands, Assumptions& assumptions) {
  return Inference(operation, operands, assumptions).all_results();
}

Shape broadcast_shapes(OperandTypes operands, Guards& guards) { return broadcast_all(operands, guards); }

bool same_shape(std::span<const Size> a, std::span<const Size> b, Guards& guards) {
  return equal_shapes(a, b, guards);
}

std::vector<Type> body_parameters(const Operation& operation, OperandTypes operands) {
  const LoopLayout layout = is_loop(operation.op) ? LoopLayout::of(operation) : LoopLayout();
  std::vector<Type> types;
  for (const Type* operand : operands) types.push_back(*operand);
  for (Type& sequence : std::span(types).subspan(layout.carries, layout.sequences))
    sequence.shape.erase(sequence.shape.begin());
  if (operation.op == Op::associative_scan) {
    std::vector<Type> slices;
    for (const int axis : AssociativeLayout::of(operation).axes) {
      Type& leaf = types[slices.size()];
      slices.push_back(leaf = slice_type(leaf, axis));
    }
    types.insert(types.begin(), slices.begin(), slices.end());
  }
  return types;
}

Substitution bind_symbols(const Operation& call) {
  return [&call](const Symbol& symbol) -> std::optional<Size> {
    const std::vector<Symbol>& symbols = call.regions.front()->symbols;
    const auto found = std::ranges::find(symbols, symbol);
    return found == symbols.end() ? std::nullopt : std::optional(call.sizes[found - symbols.begin()]);
  };
}

}  // namespace weft::ir
