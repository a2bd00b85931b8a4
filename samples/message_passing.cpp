// PageRank and a graph network layer. The numbers of nodes and edges are symbols, so one compile serves all.

#include <fmt/core.h>
#include <weft/weft.h>

#include <CLI/CLI.hpp>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <stdexcept>
#include <string>

#include "common/device_option.h"

using namespace weft;

namespace {

constexpr double damping = 0.85;
constexpr double tolerance = 1e-9;
constexpr int width = 32;

// Edge `i` leads from node `from[i]` to node `to[i]`.
struct Network {
  Tensor from, to;
  Tensor features;  // [nodes, width]

  [[nodiscard]] Dim nodes() const { return features.shape(0); }
};

struct Layer {
  Tensor own, neighbours;  // [width, width] each
};

// Each node shares its rank among its edges or, if it has none, among all nodes.
Tensor page_rank(const Network& network) {
  const Dim nodes = network.nodes();
  const Tensor degree = segment_reduce(ones(network.from.shape(), f64), network.from, nodes, Reduce::sum);
  struct State {
    Tensor rank, change;
  };
  const auto step = [&](const State& state) {
    const Tensor sent = take(state.rank / maximum(degree, 1), network.from);
    const Tensor received = segment_reduce(sent, network.to, nodes, Reduce::sum);
    const Tensor stranded = sum(where(degree == 0, state.rank, 0));
    const Tensor rank = damping * received + (1 - damping + damping * stranded) / nodes;
    return State{rank, sum(abs(rank - state.rank))};
  };
  const State uniform{ones({nodes}, f64) / nodes, ones({}, f64)};
  return while_loop([](const State& state) { return state.change > tolerance; }, step, uniform).rank;
}

// A GraphSAGE layer. The rows that take() reads are never stored: each is added where its edge leads.
Tensor embed(const Layer& layer, const Network& network) {
  const Tensor heard =
      segment_reduce(take(network.features, network.from), network.to, network.nodes(), Reduce::mean);
  return relu(matmul(network.features, layer.own) + matmul(heard, layer.neighbours));
}

// Stands in for data and for trained weights.
Tensor waves(std::int64_t rows, double frequency) {
  return sin(reshape(arange(rows * width), {rows, width}).to(f64) * frequency).to(f32);
}

// `edges` is [count, 2].
Network network_of(const Tensor& edges, std::int64_t nodes) {
  const Tensor from = select(edges, 1, 0).to(i64);
  const Tensor to = select(edges, 1, 1).to(i64);
  const Tensor features = waves(nodes, 1);
  eval(from, to, features);
  return {dynamic(from, 0, "edges"), dynamic(to, 0, "edges"), dynamic(features, 0, "nodes")};
}

// Low numbers are the popular nodes.
Network random_network(std::int64_t nodes, std::int64_t edges) {
  const Tensor draws = rng::uniform(rng::key(nodes), {edges, 2}, f64);
  return network_of(floor(pow(draws, tensor({1.0, 2.0})) * nodes), nodes);
}

Network read_network(const std::filesystem::path& path) {
  const Tensor edges = load(path);
  const bool has_pairs = edges.rank() == 2 && edges.shape(0).value() > 0 && edges.shape(1).value() == 2;
  if (!has_pairs || (edges.dtype() != i32 && edges.dtype() != i64))
    throw std::invalid_argument(path.string() +
                                ": the edges must be i32 or i64 [count, 2], and at least one");
  if (min(edges).item<std::int64_t>() < 0)
    throw std::invalid_argument(path.string() + ": a node is negative");
  const auto last = max(edges).item<std::int64_t>();
  if (last > INT32_MAX)
    throw std::invalid_argument(fmt::format("{}: node {} is too large", path.string(), last));
  return network_of(edges, last + 1);
}

// Prints a line about `network`, and returns how many compiles that took.
std::int64_t report(const Layer& layer, const Network& network) {
  reset_stats();
  const auto start = std::chrono::steady_clock::now();
  const auto [rank, node] = topk(page_rank(network), 1);
  const Tensor activation = mean(embed(layer, network));
  eval(rank, node, activation);
  rank.device().wait();
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
  fmt::print("{} nodes, {} edges: node {} leads with {:.6f}, mean activation {:.4f}, {:.1f} ms\n",
             network.nodes().value(), network.from.shape(0).value(), node.item<std::int64_t>(),
             rank.item<double>(), activation.item<double>(), time.count());
  return stats().compiles;
}

}  // namespace

int main(int argc, char** argv) {
  std::string path;
  CLI::App app{"Ranks and embeds the nodes of directed graphs."};
  common::add_device_option(app);
  const auto* given =
      app.add_option("edges", path, "A .npy file of [count, 2] nodes (default: random graphs)");
  CLI11_PARSE(app, argc, argv);

  try {
    const Layer layer{waves(width, 2) / 4, waves(width, 3) / 4};
    eval(layer);
    std::int64_t compiles = 0;
    if (*given) {
      compiles = report(layer, read_network(path));
    } else {
      for (const std::int64_t nodes : {1'000, 30, 7'777, 50'000})
        compiles += report(layer, random_network(nodes, 10 * nodes + 1));
    }
    fmt::print("compiles: {}\n", compiles);
  } catch (const std::exception& error) {
    fmt::print(stderr, "message_passing: {}\n", error.what());
    return EXIT_FAILURE;
  }
}
