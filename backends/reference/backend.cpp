#include "backends/reference/backend.h"

#include <utility>

#include "backends/reference/interpreter.h"
#include "ir/text/print.h"
#include "jit/dump/picture.h"

namespace weft::reference {
namespace {

class Interpreted final : public jit::Executable {
 public:
  explicit Interpreted(ir::Graph graph) : graph_(std::move(graph)) {}

  [[nodiscard]] jit::Buffers run(std::span<jit::Buffer> inputs,
                                 std::span<const std::int64_t> /*slots*/) const override {
    Observer plain;
    plain.allows_effects = true;
    // A result may be a view, an argument or another result, so each gets memory of its own.
    jit::Buffers outputs;
    for (const Array& result : interpret(graph_, arguments_of(graph_, inputs), plain)) {
      outputs.push_back(result.copy().buffer());
    }
    return outputs;
  }

 private:
  ir::Graph graph_;
};

class ReferenceBackend final : public jit::Backend {
 public:
  [[nodiscard]] std::string name() const override { return "reference"; }
  [[nodiscard]] Properties properties() const override {
    return {{"purpose", "the plain interpreter that other devices are checked against"}};
  }
  [[nodiscard]] bool compiles() const override { return false; }

  [[nodiscard]] std::unique_ptr<jit::Executable> prepare(jit::Computation program) override {
    return std::make_unique<Interpreted>(std::move(program.graph));
  }

  [[nodiscard]] std::string list(jit::Computation program, jit::Listing listing) override {
    if (listing == jit::Listing::optimized) return ir::to_string(program.graph, {}, program.names);
    if (listing == jit::Listing::dot) return jit::to_dot(program);
    return "// The reference interpreter runs the graph itself: it has no plan, kernels or code.\n";
  }
};

}  // namespace

std::unique_ptr<jit::Backend> make_backend() { return std::make_unique<ReferenceBackend>(); }

}  // namespace weft::reference
