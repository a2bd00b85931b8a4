#include <utility>

#include "tests/jit/plan_support.h"
#include "tests/support/cpu_wrapper.h"

namespace weft::planned {
namespace {

// Its pass asks whether the first input has four elements or more.
class Presumptuous : public testing::CpuWrapper {
 public:
  [[nodiscard]] std::string name() const override { return "presumptuous"; }
  [[nodiscard]] std::vector<jit::Pass> passes() const override {
    return {{"ask_about_a_size", [](ir::Graph graph, ir::Guards& guards, const jit::Machine&) {
               guards.at_most(4, graph.type(graph.parameters.front()).shape.front());
               return graph;
             }}};
  }
};

}  // namespace

TEST_CASE("a plan serves only the sizes that its passes assumed") {
  const Device device = testing::CpuWrapper::make<Presumptuous>();
  reset_stats();
  for (const auto& [size, compiles] : {std::pair{5, 1}, {9, 1}, {3, 2}, {2, 2}, {7, 2}}) {
    const Tensor x = dynamic(tensor(std::vector<float>(size, 1)).to(device), 0, "n");
    CHECK((x + x).to_vector<float>() == std::vector<float>(size, 2));
    CHECK(std::cmp_equal(stats().compiles, compiles));
  }
}

}  // namespace weft::planned
