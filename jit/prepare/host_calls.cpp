#include "ir/diagnostics.h"
#include "ir/host_call.h"
#include "ir/text/names.h"
#include "jit/prepare/passes.h"
#include "jit/runtime/host_function.h"

namespace weft::jit {
namespace {

// It never runs inside a kernel, through which an exception could not pass.
class HostCallOp final : public LibraryOp {
 public:
  HostCallOp(std::string_view label, std::vector<DType> dtypes, Target& target)
      : name_("host " + ir::quote(label)), dtypes_(std::move(dtypes)), target_(target) {}

  [[nodiscard]] std::string name() const override { return name_; }
  [[nodiscard]] bool needs_sound_operands() const override { return true; }

  void run(LibraryTensors operands, LibraryTensors results) const override {
    detail::SmallVector<HostTensor, 8> tensors;
    Buffers copies;
    for (const LibraryTensors group : {operands, results}) {
      for (const LibraryTensor& tensor : group) {
        const DType dtype = dtypes_[tensors.size()];
        // The plan has a complex tensor as pairs, along one more axis.
        const auto shape = tensor.shape.first(tensor.shape.size() - (ir::is_complex(dtype) ? 1 : 0));
        std::byte* first = tensor.first.buffer + tensor.first.offset;
        if (!target_.works_in_host_memory()) {
          std::int64_t bytes = ir::byte_width(dtype);
          for (const std::int64_t extent : shape) bytes *= extent;
          first = copies.emplace_back(allocate_host(bytes)).memory.get();
          if (tensors.size() < operands.size() && bytes > 0) target_.read(first, tensor.first, bytes);
        }
        tensors.push_back({dtype, shape, first});
      }
    }
    run_host_call(HostTensors(tensors).first(operands.size()), HostTensors(tensors).last(results.size()));
    for (std::size_t i = operands.size(); i < copies.size(); ++i)
      target_.copy(results[i - operands.size()].first, {target_.upload(copies[i]).memory.get()},
                   copies[i].bytes);
  }

 private:
  std::string name_;
  std::vector<DType> dtypes_;  // Of the operands, and then of the results.
  Target& target_;
};

}  // namespace

ir::Graph claim_host_calls(ir::Graph graph, ir::Guards& guards, Target& target, bool real_time) {
  bool has_any = false;
  ir::for_each_operation(
      graph, [&](const ir::Operation& operation) { has_any |= operation.op == ir::Op::host_call; });
  if (!has_any) return graph;
  const ir::Rule call = [&](const ir::Site& site) {
    if (site.operation.op != ir::Op::host_call) return site.keep();
    const ir::HostCallLayout layout = ir::HostCallLayout::of(site.operation);
    if (real_time)
      ir::fail<ValueError>("cannot bind a call of {}, which locks and may allocate", ir::quote(layout.name));
    std::vector<DType> dtypes;
    for (const ir::Value operand : site.operands) dtypes.push_back(site.builder.type(operand).dtype);
    for (const ir::Type& output : layout.outputs) dtypes.push_back(output.dtype);
    return Offer{site, Surroundings()}.call(
        std::make_shared<const HostCallOp>(layout.name, std::move(dtypes), target),
        {.is_ordered = layout.is_ordered}, site.operands,
        target.works_in_host_memory()
            ? "runs on the host, in the calling thread"
            : "runs on the host, which waits for its operands and copies them both ways");
  };
  return ir::rewrite(graph, guards, call);
}

}  // namespace weft::jit
