// Maps every case of the table, so that no op can lack a rule. Each is a subcase: `-sc=softmax`.
#include <doctest/doctest.h>
#include <fmt/format.h>

#include <cmath>

#include "tests/backends/batch.h"
#include "tests/backends/ops/cases.h"

namespace weft::testing {
namespace {

// A batch for each set of the case's inputs, but the empty one. The last has them all mapped.
std::vector<Batch> batches_of(const OpCase& op, DType dtype, int count, std::int64_t size = 5) {
  const OnDevice scope(Device::reference());
  Batch batch;
  for (OpCase renamed = op; std::ssize(batch.items) < count; renamed.name += '+')  // The name seeds the data.
    batch.items.push_back(FreshCache().evaluate(make_inputs(renamed, dtype, 'n', size, false)));
  std::vector<Batch> batches;
  for (batch.mapped = 1; batch.mapped >> batch.items.front().size() == 0; ++batch.mapped)
    batches.push_back(batch);
  return batches;
}

void check_items(std::span<const HostTensor> got, const std::vector<HostTensors>& want, std::int64_t count,
                 const Batch& batch, const Tolerance& accepts) {
  REQUIRE(got.size() == want.front().size());
  for (std::size_t i = 0; i < got.size(); ++i) {
    const std::string problem = difference(got[i], Batch::stack_on_host(want, i, count), accepts);
    CHECK_MESSAGE(problem.empty(), fmt::format("{} items, inputs {:03b} mapped, output {}: {}", count,
                                               batch.mapped, i, problem));
  }
}

// Six items as two batches of three.
Tensors mapped_twice(const Function& function, const Batch& batch) {
  Tensors arguments = batch.stacked(6, false);
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (batch.is_mapped(i))
      arguments[i] = stack({slice(arguments[i], 0, 0, 3), slice(arguments[i], 0, 3, 6)});
  }
  Tensors results = batch.map(batch.map(function))(arguments);
  for (Tensor& result : results) result = concatenate({result[0], result[1]});
  return results;
}

// The gradient of the sum of the squares of the floating outputs, by the floating inputs. Others get zeros.
Tensors gradient_by_floats(const Function& function, Tensors inputs) {
  const auto is_float = [](const Tensor& x) { return ir::is_float(x.dtype()); };
  const auto loss = [&](const Tensors& varied) {
    Tensors arguments = inputs;
    for (std::size_t i = 0; i < inputs.size(); ++i)
      arguments[i] = is_float(inputs[i]) ? varied[i] : inputs[i];
    Tensor total = zeros({}, f64);
    for (const Tensor& y : function(arguments))
      total += sum(square(real(y).to(f64)) + square(imag(y).to(f64)));
    return total;
  };
  return grad(loss)(tree_map([](const Tensor& x) { return x.to(f64); }, inputs));
}

// Three items within every op's domain, but that the second has NaN for its own floats.
Batch with_spoiled_item(Batch batch) {
  Random random(batch.mapped);
  for (std::size_t item = 0; item < batch.items.size(); ++item) {
    for (HostTensor& input : batch.items[item]) {
      if (!ir::is_float(input.dtype)) continue;
      for (ir::Literal& element : input.elements)
        element = ir::Literal::from_double(item == 1 ? std::nan("") : random.between(2000, 9000) / 1e4);
    }
  }
  return batch;
}

// The first and the last of three items call `function`. Their gradients must be as if they were alone.
void check_gradients_beside_idle_item(const Function& function, const Batch& batch) {
  const auto unless_second = [&](const Tensor& position, const Tensors& arguments) {
    const auto zeros_for = [](const Tensor& y) { return zeros(y.shape(), y.dtype()); };
    Tensors nothing = tree_map(zeros_for, function(arguments));
    return cond(position != 1, [&] { return function(arguments); }, [&] { return nothing; });
  };
  const auto own_gradient = [&](const Tensor& position, const Tensors& arguments) {
    return gradient_by_floats([&](const Tensors& x) { return unless_second(position, x); }, arguments);
  };
  const VmapOptions options{.in_axes = {0, batch.axes()}};
  const Tensors arguments = batch.stacked(3, false);
  const Tensors outside = gradient_by_floats(
      [&](const Tensors& x) { return vmap(unless_second, options)(arange(3), x); }, arguments);
  const Tensors inside = vmap(own_gradient, options)(arange(3), arguments);
  const Tensors first = gradient_by_floats(function, batch.of_item(0));
  const Tensors last = gradient_by_floats(function, batch.of_item(2));

  const Tolerance near = [](ir::Literal a, ir::Literal b) {
    return std::abs(a.to_double() - b.to_double()) <= 1e-9 * std::max(1.0, std::abs(b.to_double()));
  };
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Tensor each = stack({first[i], zeros_like(first[i]), last[i]});
    const HostTensors all =
        FreshCache().evaluate({outside[i], batch.is_mapped(i) ? each : sum(each, 0), inside[i], each});
    for (const int order : {0, 2}) {
      const std::string problem = difference(all[order], all[order + 1], near);
      CHECK_MESSAGE(problem.empty(),
                    fmt::format("{}, inputs {:03b} mapped, by input {}: {}",
                                order == 0 ? "grad of vmap" : "vmap of grad", batch.mapped, i, problem));
    }
  }
}

}  // namespace

TEST_SUITE("vmap") {
  TEST_CASE("every case gives what its items give, whichever inputs are mapped") {
    const OnDevice scope(Device::reference());
    for (const OpCase& op : op_cases()) {
      SUBCASE(op.name.c_str()) {
        const auto check = [&](const Batch& batch, bool in_all_ways) {
          const std::vector<HostTensors> want = batch.one_by_one(op);
          const auto compare = [&](const char* way, const Tensors& got, std::int64_t count) {
            INFO(std::string(way), " on ", batch.items.front().front().type());
            check_items(FreshCache().evaluate(got), want, count, batch, tolerance_for(op.accuracy));
          };
          compare("once", batch.map(op)(batch.stacked(3, false)), 3);
          if (!in_all_ways) return;
          compare("twice", mapped_twice(op, batch), 6);
          compare("in branches", vmap_in_branches(op, batch.axes())(batch.stacked(3, false)), 3);
        };
        for (const DType dtype : op.dtypes) {
          const bool is_first = dtype == op.dtypes.front();
          for (const Batch& batch : batches_of(op, dtype, is_first ? 6 : 3)) check(batch, is_first);
        }
        // Axes that broadcast, and empty ones.
        for (const std::int64_t size : {1, op.refuses_empty ? 2 : 0}) {
          for (const Batch& batch : batches_of(op, op.dtypes.front(), 6, size)) check(batch, true);
        }
      }
    }
  }

  TEST_CASE("the default device compiles each mapped case once for any number of items") {
    for (const OpCase& op : op_cases()) {
      SUBCASE(op.name.c_str()) {
        const std::vector<Batch> batches = batches_of(op, op.dtypes.front(), 9);
        std::vector<std::vector<HostTensors>> want;
        want.reserve(batches.size());
        for (const Batch& batch : batches) want.push_back(batch.one_by_one(op));
        const FreshCache cache;
        reset_stats();
        for (const std::int64_t count : {1, 0, 9}) {
          Tensors outputs;
          for (const Batch& batch : batches)
            std::ranges::copy(batch.map(op)(batch.stacked(count, true)), std::back_inserter(outputs));
          const HostTensors got = cache.evaluate(outputs);
          for (std::size_t i = 0; i < batches.size(); ++i) {
            const std::size_t each = want[i].front().size();
            check_items(std::span(got).subspan(i * each, each), want[i], count, batches[i],
                        tolerance_for(op.accuracy));
          }
        }
        CHECK(stats().compiles <= 1);
      }
    }
  }

  TEST_CASE("an item that skips a case adds nothing to a gradient, in either order") {
    const OnDevice scope(Device::reference());
    for (const OpCase& op : op_cases()) {
      const bool has_gradient =
          std::ranges::any_of(op.dtypes, ir::is_float) && !op.inputs.empty() &&
          dump(op(make_inputs(op, f64, 'n', 5, false))).find("while_loop") == std::string::npos;
      if (!has_gradient) continue;
      SUBCASE(op.name.c_str()) {
        for (const Batch& batch : batches_of(op, f64, 3))
          check_gradients_beside_idle_item(op, with_spoiled_item(batch));
      }
    }
  }
}

}  // namespace weft::testing
