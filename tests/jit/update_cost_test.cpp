// An update costs what it writes, however it is reached, and a failure loses nothing.
#include <algorithm>
#include <functional>
#include <random>
#include <stop_token>
#include <thread>
#include <vector>

#include "tests/jit/plan_support.h"

namespace weft::planned {
namespace {

using T = const Tensor&;
using Tensors = std::vector<Tensor>;
using Two = std::pair<Tensor, Tensor>;

// In memory of its own, unlike a view or a constant.
Tensor fresh(const Shape& shape, Device device = default_device(), DType dtype = f32) {
  Tensor made = whole_numbers(shape, device, dtype) + 1;
  eval(made);
  return made;
}

// Data, so that another value needs no other code.
Tensor number(std::int64_t value, Device device = default_device()) {
  Tensor made = tensor(std::vector{value}, {}).to(device);
  eval(made);
  return made;
}

void check_equal(const Tensors& actual, const Tensors& wanted) {
  REQUIRE(actual.size() == wanted.size());
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    CAPTURE(i);
    CHECK(std::ranges::equal(actual[i].to_vector<double>(), wanted[i].to_vector<double>()));
  }
}

template <class Program>
void check_values(const Program& program) {
  const Tensors actual = program(default_device());
  eval(actual);
  check_equal(actual, program(Device::reference()));
}

using Update = std::function<Tensor(T, T)>;

Tensor set_row(T x, T i) { return update_slice(x, 0, i, dynamic_slice(x, 0, i - 1, 1) + 1); }
Tensor add_to_row(T x, T i) { return scatter_add(x, 0, reshape(i, {1, 1}), ones({1, x.shape(1)})); }
Tensor is_odd(T i) { return remainder(i, 2) == 1; }

// Ways to change a little of a matrix at a position from 1 on.
std::vector<std::pair<std::string, Update>> spellings() {
  return {
      {"plain", set_row},
      {"scatter", add_to_row},
      {"overwriting scatter",
       [](T x, T i) {
         return scatter(x, 0, reshape(stack({i, remainder(i * i, 7)}), {2, 1}), slice(x, 0, 0, 2) + 1);
       }},
      {"chain", [](T x, T i) { return set_row(add_to_row(set_row(x, i), i), i + 1); }},
      {"reshape", [](T x, T i) { return reshape(update_slice(flatten(x), 0, i, ones({3})), x.shape()); }},
      {"nested",
       [](T x, T i) {
         return update_slice(x, 0, i, update_slice(dynamic_slice(x, 0, i, 1), 1, i, full({1, 1}, 9.F)));
       }},
      {"cond", [](T x, T i) { return cond(is_odd(i), [&] { return add_to_row(x, i); }, [&] { return x; }); }},
      {"where", [](T x, T i) { return where(is_odd(i), set_row(x, i), x); }},
      {"where of both", [](T x, T i) { return where(is_odd(i), set_row(x, i), add_to_row(x, i)); }},
      {"where of a trial", [](T x, T i) {
         const Tensor trial = add_to_row(x, i);
         return where(sum(dynamic_slice(trial, 0, i, 1)) > 2 * x.shape(1), trial, x);
       }}};
}

// Decodes one token with a cache of [batch, heads, length, width] for the keys and the values of each layer.
std::pair<Tensor, Tensors> decode(Tensors caches, Tensor x, T position) {
  for (std::size_t i = 0; i < caches.size(); i += 2) {
    caches[i] = update_slice(caches[i], 2, position, x);
    caches[i + 1] = update_slice(caches[i + 1], 2, position, -x);
    const Tensor scores = matmul(x.to(f32), transpose(caches[i].to(f32), {0, 1, 3, 2}));
    const Tensor seen = where(arange(caches[i].shape(2)) <= position, scores, 0);
    x = remainder(matmul(seen, caches[i + 1].to(f32)) + 1, 3).to(x.dtype());
  }
  return {x, caches};
}

// A random program of updates and the ops that they pass through, on matrices of one shape.
class UpdateProgram {
 public:
  explicit UpdateProgram(unsigned seed) : random_(seed) {}

  Tensors extended(Tensors pool, T i, int depth) {
    const std::size_t count = pool.size();
    for (int step = pick(3) + 1; step > 0; --step) {
      const std::size_t target = pick(count);
      const Tensor made = next(pool, pool[target], i, depth);
      pool.push_back(std::exchange(pool[target], made));
    }
    if (pick(5) == 0) std::swap(pool[0], pool[pick(pool.size())]);
    pool.resize(count);
    return pool;
  }

 private:
  int pick(std::size_t count) { return static_cast<int>(random_() % count); }

  Tensor next(const Tensors& pool, T x, T i, int depth) {
    const Tensor& other = pool[pick(pool.size())];
    const Tensor at = remainder(i + pick(9), 9);
    const auto inner = [&](T start, T position) { return extended({start, other}, position, depth - 1)[0]; };
    switch (pick(depth > 0 ? 10 : 6)) {
      case 0:
        return update_slice(x, 1, at, flip(slice(other, 1, 1, 3), 0));
      case 1:
        return update_slice(x, 0, at, dynamic_slice(other, 0, 8 - at, 2) + 1);
      case 2:
        return scatter_add(x, 0, reshape(stack({at, 8 - at}), {2, 1}), slice(other, 0, 3, 5));
      case 3:
        return reshape(update_slice(flatten(x), 0, at * 30, slice(flatten(other), 0, 0, 50)), x.shape());
      case 4:
        return update_slice(x, 0, at, unsqueeze(max(other, 0), 0));
      case 5:
        return pick(2) == 0 ? flip(x, 0) : other;
      case 6:
        return where(is_odd(at), inner(x, i), x);
      case 7:
        return cond(is_odd(at), [&] { return inner(x, i); }, [&] { return pick(2) == 0 ? x : inner(x, i); });
      case 8:
        return where(x > 0, x, inner(x, i));
      default:
        return fold(inner, x, arange(2));
    }
  }

  std::mt19937 random_;
};

TEST_SUITE("the cost of updates") {
  TEST_CASE("an update of an input copies nothing, alone or beside other results") {
    for (const auto& [name, update] : spellings()) {
      for (const bool is_alone : {true, false}) {
        CAPTURE(name);
        CAPTURE(is_alone);
        const auto run = [&](Device device) {
          Tensors state{fresh({512, 64}, device)};
          for (int i = 1; i < 4; ++i) {
            state = {update(state[0], number(i, device))};
            if (!is_alone) state.push_back(sum(state[0], 0));
            reset_stats();
            eval(state);
            if (device == Device::reference()) continue;
            CHECK(stats().copied_bytes == 0);
            CHECK(stats().peak_bytes < 512 * 64);
          }
          return state;
        };
        check_values(run);
      }
    }
  }

  TEST_CASE("an update of a carry takes no second buffer, also in a bounded loop") {
    for (const auto& [name, update] : spellings()) {
      CAPTURE(name);
      const auto run = [&](Device device) {
        const auto step = [&](const Two& s) { return Two{s.first + 1, update(s.second, s.first)}; };
        const Two start{number(1, device), fresh({512, 64}, device)};
        const Tensor last =
            while_loop([](const Two& s) { return s.first < 9; }, step, start, {.max_steps = 20}).second;
        const Stats cost = cost_of(last);
        CHECK((device == Device::reference() || cost.peak_bytes < 512 * 64 * 5));
        return Tensors{last, start.second};
      };
      check_values(run);
    }
  }

  TEST_CASE("an input that a loop updates is copied once, and not column by column") {
    check_values([](Device device) {
      const Tensor token = fresh({2, 16}, device);
      const auto step = [&](T cache, T layer) { return cache.at({layer, Range{}, 5}).set(token); };
      const Tensor last = fold(step, fresh({3, 2, 512, 16}, device), arange(3));
      if (device == Device::cpu()) CHECK(occurrences(dump(last, Stage::optimized), "map") == 0);
      const Stats cost = cost_of(last);
      CHECK((device == Device::reference() || cost.peak_bytes < (3 * 2 * 512 * 16 + 1024) * 4));
      return Tensors{last};
    });
  }

  TEST_CASE("items that end apart update their carries in place") {
    for (const std::optional<Dim>& bound : {std::optional<Dim>(), std::optional<Dim>(1'000'000'000'000)}) {
      check_values([&](Device device) {
        const auto fill = [&](T table, T end) {
          const auto step = [](const Two& s) { return Two{s.first + 1, set_row(s.second, s.first)}; };
          return while_loop([&](const Two& s) { return s.first < end; }, step, Two{number(1, device), table},
                            {.max_steps = bound})
              .second;
        };
        const Tensor tables = fresh({3, 512, 16}, device);
        const Tensor last = vmap(fill)(tables, tensor(std::vector<std::int64_t>{4, 0, 9}).to(device));
        const Stats cost = cost_of(last);
        CHECK((device == Device::reference() || cost.peak_bytes < 3 * 512 * 16 * 5));
        return Tensors{last};
      });
    }
  }

  TEST_CASE("the caches of several layers are not copied for each token") {
    const auto jitted = transforms::jit(decode);
    for (const int way : {0, 1, 2}) {
      CAPTURE(way);
      check_values([&](Device device) {
        const DType dtype = way == 1 ? f16 : f32;
        Tensors caches;
        for (int i = 0; i < 4; ++i) caches.push_back(fresh({2, 3, 128, 32}, device, dtype));
        Tensor x = fresh({2, 3, 1, 32}, device, dtype);
        for (int token = 0; token < 4; ++token) {
          std::tie(x, caches) =
              way == 0 ? jitted(caches, x, number(token, device)) : decode(caches, x, number(token, device));
          reset_stats();
          way == 1 ? eval(x, caches) : eval(x);
          if (device == Device::reference()) continue;
          for (T cache : caches) CHECK(cache.is_evaluated());
          CHECK(stats().copied_bytes == 0);
          CHECK(stats().peak_bytes < 2 * 3 * 128 * 32 * 2);
        }
        caches.push_back(x);
        return caches;
      });
    }
  }

  TEST_CASE("an update of a view that is put back copies no view") {
    const auto put = [](T cache, T position) { return cache.at({Range{}, position}).set(7); };
    const auto put_each =
        vmap([&](T cache, T position) { return put(cache, position); }, {.in_axes = {1, 0}, .out_axes = 1});
    const std::vector<Update> updates{
        [&](T c, T i) { return c.at(1).set(put(c[1], i)); },
        [&](T c, T i) { return c.at(i).set(put(put(c[i], i), i + 5)); },
        [&](T c, T i) { return c.at(i - 3).set(c[i - 3].at({1, i}).add(1)); },
        [&](T c, T i) { return c.at({i, i - 1}).set(c[{i, i - 1}].at(i).mul(3)); },
        [&](T c, T i) { return c.at({Range{}, 2}).set(put(c[{Range{}, 2}], i)); },
        [&](T c, T i) {
          return vmap([&](T item) { return put(item, i); }, {.in_axes = 1, .out_axes = 1})(c);
        },
        [&](T c, T i) { return put_each(c, arange(4) + i); }};
    for (std::size_t way = 0; way < updates.size(); ++way) {
      CAPTURE(way);
      check_values([&](Device device) {
        Tensor cache = fresh({3, 4, 256, 8}, device);
        cache = updates[way](cache, number(2, device));
        const Stats cost = cost_of(cache);
        CHECK((device == Device::reference() || cost.copied_bytes + cost.peak_bytes < 256 * 8 * 4));
        return Tensors{cache, fold(updates[way], cache, arange(3))};
      });
    }
  }

  TEST_CASE("an update of a slice that is put elsewhere moves all of the slice") {
    check_values([](Device device) {
      const Tensor x = fresh({40, 40}, device);
      const Tensor i = number(-2, device);
      return Tensors{x.at(1).set(x[2].at(i).add(1)), x.at(i + 1).set(x[i].at(i).add(1)),
                     x.at({Range{}, 1}).set(x[1].at(i).add(1))};
    });
  }

  TEST_CASE("a gradient through a few updates that combine saves their elements alone") {
    for (const int way : {0, 1, 2, 3}) {
      CAPTURE(way);
      const auto loss = [&](T table) {
        const auto step = [&](T x, T i) {
          const auto some = x.at(stack({i + 1, i + 2, i + 1}));
          const Tensor v = x[i];
          return way == 0 ? some.max(v) : way == 1 ? some.min(v) : way == 2 ? some.mul(v) : some.set(v);
        };
        return sum(fold(step, table, arange(20) * 4));
      };
      const auto gradient = [&](int length) {
        return grad(loss)(remainder(arange(length) * arange(length), 7).to(f32));
      };
      const Tensor large = gradient(4096);
      CHECK(cost_of(large).peak_bytes < 4096 * 4 * 5);
      check_equal({slice(large, 0, 0, 100)}, {gradient(100)});
    }
  }

  TEST_CASE("the derivatives of a few updates are those of many, with duplicates, ties and zeros") {
    const Tensor index = tensor({1, 2, 1, 0, 3, 3, 4, 4});
    const Tensor updates = tensor({2.F, 0.F, 2.F, 5.F, 0.F, 3.F, 0.F, 0.F});
    for (const int way : {0, 1, 2}) {
      CAPTURE(way);
      const auto derivatives = [&](int length) {
        const auto loss = [&](const Two& in) {
          const auto some = in.first.at(index);
          const Tensor y = way == 0   ? some.max(in.second)
                           : way == 1 ? some.min(in.second)
                                      : some.mul(in.second);
          return sum(y * (arange(length) + 1));
        };
        const Two found = grad(loss)(Two{remainder(arange(length) * 2, 4).to(f32), updates});
        return Tensors{slice(found.first, 0, 0, 6), found.second};
      };
      check_equal(derivatives(1000), derivatives(6));
    }
  }

  TEST_CASE("a pending reader of the old value keeps it") {
    Tensor table = fresh({512, 64});
    const Tensor row = dynamic_slice(table, 0, number(3), 1) * 2;
    table = update_slice(table, 0, number(3), row + 1);
    CHECK(cost_of(table).copied_bytes == 512 * 64 * 4);
    check_equal({row}, {slice(fresh({512, 64}), 0, 3, 4) * 2});
  }

  TEST_CASE("a weak input is kept for a body that compares it, since f64 may yet be asked for") {
    const auto lower = [](T x) { return update_slice(x, 0, 7, where(slice(x, 0, 7, 8) > 0, -1.f, 5.f)); };
    for (const bool is_jitted : {true, false}) {
      Tensor x = linspace(0, 1, 4096) + 1;
      eval(x);
      x = is_jitted ? transforms::jit(lower)(x)
                    : cond(number(1) > 0, [&] { return lower(x); }, [&] { return x; });
      eval(x);
      CHECK(x[7].item<double>() == -1);
      CHECK(x.to(f64)[7].item<double>() == -1);
    }
  }

  TEST_CASE("a part that comes from another device is written in place") {
    Tensor table = fresh({512, 64});
    table = update_slice(table, 0, number(3), fresh({1, 64}, Device::reference()).to(default_device()));
    CHECK(cost_of(table).copied_bytes == 0);
    check_equal({table[3]}, {fresh({1, 64}, Device::reference())});
  }

  TEST_CASE("earlier states that are held are not all stored") {
    Tensor table = fresh({512, 64});
    Tensors history;
    for (int i = 0; i < 8; ++i) history.push_back(table = update_slice(table, 0, number(i), zeros({1, 64})));
    const Stats cost = cost_of(table);
    CHECK((default_device() == Device::reference() || cost.peak_bytes < 512 * 64 * 4 * 2));
    check_equal({history[2][Range{3, {}}]}, {fresh({512, 64})[Range{3, {}}]});
  }

  TEST_CASE("updates of a short vector outside a loop share one kernel") {
    const Tensor parts = fresh({100});
    Tensor x = zeros({100}, f32);
    for (int i = 0; i < 20; ++i) x = update_slice(x, 0, i, slice(parts, 0, i, i + 1));
    CHECK(cost_of(x).launches <= 1);
    check_equal({slice(x, 0, 0, 20)}, {slice(parts, 0, 0, 20)});
  }

  TEST_CASE("what is saved for a failure takes no more room than what is written") {
    Tensor table = fresh({512, 256}, default_device(), i8), counts = fresh({70'000});
    table = update_slice(table, 0, number(3), dynamic(fresh({100, 256}, default_device(), i8), 0, "rows"));
    const Tensor bins = dynamic(arange(300'000) / 5, 0, "samples").to(i64);
    eval(bins);
    counts = scatter(counts, 0, bins, bins.to(f32));
    for (const auto& [x, most] : {std::pair{&table, 100 * 256 * 3}, std::pair{&counts, 70'000 * 4 * 2}}) {
      const Tensor other = number(1) + 1;
      reset_stats();
      eval(*x, other);
      CHECK((default_device() != Device::cpu() || stats().peak_bytes < most));
    }
    check_equal({table[102], counts[77]}, {fresh({100, 256})[99], tensor(77)});
  }

  TEST_CASE("an extreme that is not taken has no share in the gradient of an infinity") {
    const auto loss = [](T x) {
      return sum(where(number(0) > 0, scatter_reduce(x, 0, tensor({3}), ones({1}), Reduce::amax), x));
    };
    CHECK(grad(loss)(log(zeros({512}, f32)))[3].item<float>() == 1);
  }

  TEST_CASE("a part of a lookup is read before a cond or a loop writes over the lookup") {
    check_values([](Device device) {
      Tensors results;
      for (const bool loops : {false, true}) {
        Tensor rows = dynamic_slice(fresh({64, 32}, device), 0, number(2, device), 40);
        const Tensor before = rows[1] * 2;
        const auto raise = [](T x, T i) { return update_slice(x, 0, i, full({1, 32}, 9.F, f32)); };
        const Tensor i = number(1, device);
        const Tensor next = loops ? fold(raise, rows, arange(3))
                                  : cond(is_odd(i), [&] { return raise(rows, i); }, [&] { return rows; });
        results.push_back(before + next[1]);
      }
      return results;
    });
  }

  TEST_CASE("points of a transpose that is put back have a gradient") {
    const auto loss = [](T x) {
      const Tensor points = tensor({1, 2});
      return sum(transpose(transpose(x).at({points, points + 3}).set(x[{Range{0, 2}, 0}] * 3)));
    };
    const Tensor gradient = grad(loss)(fresh({40, 30}));
    CHECK(gradient[{4, 1}].item<float>() == 0);
    CHECK(gradient[{1, 4}].item<float>() == 1);
    CHECK(gradient[{1, 0}].item<float>() == 4);
  }

  TEST_CASE("a result that fails costs the others nothing") {
    for (const auto& [name, update] : spellings()) {
      CAPTURE(name);
      const auto step = transforms::jit([&](T x, T y, T i, T probe) {
        const Tensor next = update(x, i);
        return Tensors{next, add_to_row(y, i), sum(x, 0), dynamic_slice(next, 0, probe, 1)};
      });
      Tensors got = step(fresh({512, 64}), fresh({256, 64}), number(3), number(512));
      CHECK_THROWS_AS(eval(got), IndexError);
      CHECK_THROWS_AS(eval(got.back()), IndexError);
      got.pop_back();
      const Tensor x = fresh({512, 64}, Device::reference());
      check_equal(got, {update(x, tensor(3)), add_to_row(fresh({256, 64}, Device::reference()), tensor(3)),
                        sum(x, 0)});
    }
  }

  TEST_CASE("an update that fails leaves an earlier one to be done once") {
    const Tensor first = add_to_row(fresh({512, 64}), number(3));
    const Tensor second = scatter_add(fresh({4096}), 0, tensor({1, 4096}), ones({2}));
    CHECK_THROWS_AS(eval(first, second), IndexError);
    check_equal({first}, {add_to_row(fresh({512, 64}, Device::reference()), tensor(3))});
  }

  TEST_CASE("an evaluation that is cancelled after an update undoes it") {
    const Tensor table = add_to_row(fresh({512, 64}, Device::cpu()), tensor(3));
    const Tensor endless =
        while_loop([](T x) { return x > 0; }, [](T x) { return x + 1; }, abs(table[{3, 0}]) + 1);
    {
      std::stop_source stop;
      const Cancellable cancellable(stop.get_token());
      reset_stats();
      const std::jthread canceller([&] {
        while (stats().launches < 4) std::this_thread::yield();
        stop.request_stop();
      });
      CHECK_THROWS_AS(eval(table, endless), CancelledError);
    }
    CHECK(stats().copied_bytes == 0);
    check_equal({table}, {add_to_row(fresh({512, 64}, Device::reference()), tensor(3))});
  }

  TEST_CASE("a matrix that is multiplied and then updated is packed again") {
    const Tensor x = ones({8, 64});
    Tensor weights = tensor(std::vector<float>(64 * 64, 1), {64, 64});
    for (int i = 0; i < 3; ++i) {
      const Tensor total = sum(matmul(x, weights));
      weights = update_slice(weights, 0, number(i), zeros({1, 64}));
      eval(total, weights);
      CHECK(total.item<int>() == 8 * (64 - i) * 64);
    }
  }

  TEST_CASE("a stencil reads the old values") {
    check_values([](Device device) {
      const auto step = [](T u, T /*t*/) {
        const Tensor rows = slice(u, 0, 1, 39);
        const Tensor sums = slice(slice(u, 0, 0, 38), 1, 1, 49) - slice(rows, 1, 2, 50);
        return update_slice(u, 0, 1, update_slice(rows, 1, 1, sums));
      };
      return Tensors{fold(step, fresh({40, 50}, device), arange(5))};
    });
  }

  TEST_CASE("a bounded loop ends when its test fails, or at its bound") {
    const auto count = [](std::int64_t bound, Device device) {
      return while_loop([](T x) { return x < 3; }, [](T x) { return x + 1; }, number(0, device),
                        {.max_steps = bound});
    };
    for (const std::int64_t bound : {0, 2, 3, 4})
      CHECK(count(bound, default_device()).item<int>() == count(bound, Device::reference()).item<int>());
    for (const Device device : {default_device(), Device::reference()})
      CHECK(count(1'000'000'000'000'000, device).item<int>() == 3);
  }

  TEST_CASE("a gradient through updates saves their parts alone") {
    for (const auto& [name, update] : spellings()) {
      CAPTURE(name);
      check_values([&](Device device) {
        const auto loss = [&](T table) {
          const auto step = [&](const Two& s) {
            const Tensor next = update(s.second, s.first);
            const Tensor row = dynamic_slice(next, 0, s.first, 1);
            return Two{s.first + 1, update_slice(next, 0, s.first + 64, row * row)};
          };
          const auto goes_on = [](const Two& s) { return s.first < 30; };
          return sum(while_loop(goes_on, step, Two{number(1, device), table}, {.max_steps = 32}).second);
        };
        const Tensor gradient = grad(loss)(fresh({512, 64}, device));
        const Stats cost = cost_of(gradient);
        CHECK((device == Device::reference() || cost.peak_bytes < 512 * 64 * 4 * 3));
        return Tensors{gradient};
      });
    }
  }

  TEST_CASE("a gradient adds what a branch looks up to those elements alone") {
    const auto gradient = [](Device device) {
      const auto loss = [](T table) {
        const auto step = [&](T total, T i) {
          const auto look_up = [&] {
            return table[{i, 3}] * table[{i + 1, 5}] + sum(transpose(table, {1, 0})[i]);
          };
          return total + cond(is_odd(i), look_up, [&] { return total; });
        };
        return fold(step, zeros({}, f32), arange(9));
      };
      return Tensors{grad(loss)(fresh({40, 50}, device))};
    };
    check_values(gradient);
    const std::string graph = dump(gradient(Device::cpu()).front(), Stage::optimized);
    CHECK(occurrences(graph, "concatenate") == 0);
    CHECK(occurrences(graph, "full 0 : f32[2000]") == 0);
  }

  TEST_CASE("a gradient through two loops that fill a table saves no table") {
    check_values([](Device device) {
      const auto loss = [](T table) {
        const auto fill_row = [](T cells, T i) {
          const auto fill = [&](T x, T j) { return x.at({i, j}).set(x[{i - 1, j}] * x[{i + 40, j}]); };
          return fold(fill, cells, arange(24));
        };
        return sum(fold(fill_row, table, arange(8) + 1));
      };
      const Tensor gradient = grad(loss)(fresh({64, 64}, device));
      const Stats cost = cost_of(gradient);
      CHECK((device == Device::reference() || cost.peak_bytes < 64 * 64 * 4 * 4));
      return Tensors{gradient};
    });
  }

  TEST_CASE("random programs of updates agree with the interpreter") {
    for (unsigned seed = 0; seed < 30; ++seed) {
      CAPTURE(seed);
      check_values([&](Device device) {
        const auto step = [&](const Tensors& pool, T i) { return UpdateProgram(seed).extended(pool, i, 2); };
        const Tensors start{fresh({40, 30}, device), fresh({30, 40}, device)};
        Tensors pool{start[0] + 1, reshape(start[1], {40, 30}) + 2};
        eval(pool);
        return seed % 2 == 0 ? step(pool, number(seed, device)) : fold(step, pool, arange(3));
      });
    }
  }
}

}  // namespace
}  // namespace weft::planned
