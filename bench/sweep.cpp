// Hunts for cliffs. It times each family of ops over sizes, ranks, layouts, types and marks, and lists the
// neighbours whose costs for each element differ by more than a factor.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <weft/weft.h>

#include <CLI/CLI.hpp>
#include <cmath>
#include <ctime>

namespace weft::bench {
namespace {

using T = const Tensor&;
using Extents = std::vector<std::int64_t>;
using Call = std::function<Tensor()>;

// Large enough to hide the cost of a call, and small enough for the last-level cache.
constexpr std::int64_t elements = 1 << 19;

Tensor ready(const Tensor& x) {
  eval(x);
  return x;
}

Tensor noise(const Shape& shape, DType dtype) { return ready(rng::uniform(rng::key(1), shape).to(dtype)); }

Tensor positions(const Dim& count, const Dim& bound) { return ready(remainder(arange(count) * 7919, bound)); }

// Some work along one axis of a tensor. `prepare` makes the other inputs, and is not timed.
struct Family {
  std::function<Call(T x, int axis)> prepare;
  /// The operations that an ideal algorithm does for each element, for an axis of this length.
  double (*weight)(double length) = [](double) { return 1.0; };
  std::int64_t longest = elements;
};

Family along(Tensor (*op)(T x, int axis)) {
  return {[op](T x, int axis) -> Call { return [=] { return op(x, axis); }; }};
}

Family weighted(Family family, double (*weight)(double), std::int64_t longest = elements) {
  return {std::move(family.prepare), weight, longest};
}

double logarithmic(double length) { return std::log2(2 * length); }
// Below some tens of multiplies for each element, moving the elements costs more.
double linear(double length) { return length + 32; }

// `x` as a matrix with `axis` last.
Tensor rows(T x, int axis) { return reshape(moveaxis(x, axis, -1), {-1, x.shape(axis)}); }
// `x` as square images with `axis` as their channels, less the pixels that are left over.
Tensor images(T x, int axis) {
  const Tensor all = rows(x, axis);
  const auto side = static_cast<std::int64_t>(std::sqrt(all.shape(0).value()));
  return ready(reshape(transpose(slice(all, 0, 0, side * side)), {1, x.shape(axis), side, side}));
}

std::map<std::string, Family> families() {
  return {
      {"add", along([](T x, int) { return x + 1; })},
      {"tanh", along([](T x, int) { return tanh(x); })},
      {"broadcast",
       {[](T x, int axis) -> Call { return [x, row = ready(max(x, axis, keepdims))] { return x * row; }; }}},
      {"transpose", along([](T x, int) { return transpose(x) + 1; })},
      {"difference", along([](T x, int axis) { return slice(x, axis, 1) - slice(x, axis, 0, -1); })},
      {"roll", along([](T x, int axis) { return roll(x, 1, axis); })},
      {"pad", along([](T x, int axis) { return pad(x, axis, 1, 1); })},
      {"concatenate", along([](T x, int axis) { return concatenate({x, x * 2}, axis); })},
      {"repeat", along([](T x, int axis) { return repeat(x, 2, axis); })},
      {"update", along([](T x, int axis) { return update_slice(x, axis, 1, slice(x, axis, 0, 1)); })},
      {"sum", along([](T x, int axis) { return sum(x, axis); })},
      {"max", along([](T x, int axis) { return max(x, axis); })},
      {"argmax", along([](T x, int axis) { return argmax(x, axis); })},
      {"var", along([](T x, int axis) { return var(x, axis); })},
      {"softmax", along([](T x, int axis) { return softmax(x, axis); })},
      {"softmax_gradient",
       along([](T x, int axis) { return grad([=](T y) { return sum(square(softmax(y, axis))); })(x); })},
      {"cumsum", along([](T x, int axis) { return cumsum(x, axis); })},
      {"scan", along([](T x, int axis) {
         const Tensor steps = moveaxis(x, axis, 0);
         return fold([](T mean, T next) { return mean * 0.5 + next; }, steps[0], steps);
       })},
      {"sort", weighted(along([](T x, int axis) { return sort(x, axis); }), logarithmic)},
      {"take", {[](T x, int axis) -> Call {
         return [=, index = positions(x.shape(axis), x.shape(axis))] { return take(x, index, axis); };
       }}},
      {"index_add", {[](T x, int axis) -> Call {
         return [=, index = positions(x.shape(axis), x.shape(axis))] {
           return index_reduce(x, axis, index, x, Reduce::sum);
         };
       }}},
      {"matmul",
       {[](T x, int axis) -> Call {
          return [=, weights = noise({x.shape(axis), x.shape(axis)}, x.dtype())] {
            return matmul(rows(x, axis), weights);
          };
        },
        linear, 1024}},
      {"gram", weighted(along([](T x, int axis) { return matmul(transpose(rows(x, axis)), rows(x, axis)); }),
                        linear, 1024)},
      {"matrix_vector", {[](T x, int axis) -> Call {
         return [=, vector = noise({x.shape(axis)}, x.dtype())] { return matmul(rows(x, axis), vector); };
       }}},
      {"conv",
       {[](T x, int axis) -> Call {
          return [input = images(x, axis), filters = noise({x.shape(axis), x.shape(axis), 3, 3}, x.dtype())] {
            return conv2d(input, filters, {.padding = 1});
          };
        },
        [](double channels) { return linear(9 * channels); }, 128}},
      {"pool",
       weighted(
           {[](T x, int axis) -> Call { return [input = images(x, axis)] { return max_pool2d(input, 2); }; }},
           [](double) { return 1.0; }, 32768)},
  };
}

// One input of a family. The axis that it works along has `length`, and is the first or the last.
struct Point {
  std::int64_t length = 0;
  bool is_leading = false;
  std::string variant = "plain";
};

Tensor make_input(const Point& point) {
  Extents shape{elements / point.length};
  if (point.variant == "rank 3") shape = {shape[0] / 2, 2};
  if (point.variant == "rank 5") shape = {2, shape[0] / 8, 2, 2};
  shape.insert(point.is_leading ? shape.begin() : shape.end(), point.length);
  const int axis = point.is_leading ? 0 : -1;
  const auto dense = [](const Extents& extents, DType dtype = f32) { return noise(Shape(extents), dtype); };
  if (point.variant == "f64") return dense(shape, f64);
  if (point.variant == "f16") return dense(shape, f16);
  if (point.variant == "flipped") return flip(dense(shape), axis);
  if (point.variant == "sliced") return slice(dense({shape[0], shape[1] + 1}), 1, 1);
  if (point.variant == "marked") return dynamic(dense(shape), axis, "length");
  if (point.variant == "marked across") return dynamic(dense(shape), point.is_leading ? 1 : 0, "count");
  return dense(shape);
}

// In nanoseconds of processor time for each element, the best of a few runs. An f64 counts as two.
double cost(const Family& family, const Point& point) {
  // Otherwise the sizes that differ from the last point's would become symbols.
  for (const int plans : {0, 64}) set_cache_limit(Cache::plans, plans);
  const Tensor x = make_input(point);
  const Call call = family.prepare(x, point.is_leading ? 0 : x.rank() - 1);
  double best = std::numeric_limits<double>::infinity();
  for (int run = 0; run < 4; ++run) {
    const std::clock_t start = std::clock();
    eval(call());
    best = std::min(best, static_cast<double>(std::clock() - start));
  }
  if (x.dtype() == f64) best /= 2;
  return best * 1e9 / CLOCKS_PER_SEC / static_cast<double>(x.size().value()) /
         family.weight(static_cast<double>(point.length));
}

// Returns the number of cliffs.
int sweep(const std::string& name, const Family& family, bool is_leading, double factor) {
  int cliffs = 0;
  const auto compare = [&](const Point& a, double a_cost, const Point& b, double b_cost) {
    const double jump = std::max(a_cost, b_cost) / std::min(a_cost, b_cost);
    cliffs += jump > factor ? 1 : 0;
    if (jump <= factor) return;
    fmt::print("{:17} {:5} {:6} {:13} {:7.3f} | {:6} {:13} {:7.3f} | {:5.1f}\n", name,
               is_leading ? "first" : "last", a.length, a.variant, a_cost, b.length, b.variant, b_cost, jump);
    std::fflush(stdout);
  };
  std::optional<std::pair<Point, double>> previous;
  for (const std::int64_t length :
       {2,   3,   4,    7,    8,    9,    16,    17,    33,    64,     65,     128,
        255, 512, 1000, 2048, 4096, 8191, 16384, 32768, 65536, 131072, 174762, 262144}) {
    if (length > family.longest) break;
    const Point plain{length, is_leading};
    const double plain_cost = cost(family, plain);
    if (previous) compare(previous->first, previous->second, plain, plain_cost);
    previous = {plain, plain_cost};
    if (length != 3 && length != 17 && length != 1000 && length != 65536) continue;
    for (const char* variant :
         {"marked", "marked across", "rank 3", "rank 5", "flipped", "sliced", "f64", "f16"}) {
      const Point twin{length, is_leading, variant};
      compare(plain, plain_cost, twin, cost(family, twin));
    }
  }
  return cliffs;
}

}  // namespace
}  // namespace weft::bench

int main(int argc, char** argv) {
  using namespace weft::bench;
  const std::map<std::string, Family> all = families();
  std::vector<std::string> names;
  double factor = 3;
  CLI::App app("Lists neighbouring programs whose costs for each element differ by more than a factor.");
  app.add_option("families", names, "The families of ops, or else all")->check(CLI::IsMember(all));
  app.add_option("--factor", factor, "The least jump that is listed")->check(CLI::PositiveNumber);
  CLI11_PARSE(app, argc, argv);

  weft::set_threads(1);
  fmt::print("{:17} {:5} {:>6} {:13} {:>7} | {:>6} {:13} {:>7} | {:>5}\n", "family", "axis", "length",
             "input", "ns", "length", "input", "ns", "jump");
  int cliffs = 0;
  for (const auto& [name, family] : all) {
    if (!names.empty() && std::ranges::count(names, name) == 0) continue;
    for (const bool is_leading : {false, true}) cliffs += sweep(name, family, is_leading, factor);
  }
  fmt::print("{} jumps of more than {} times\n", cliffs, factor);
}
