#include "jit/runtime/executable.h"

#include <algorithm>

namespace weft::jit {
namespace {

class RunAndCopy final : public BoundRun {
 public:
  RunAndCopy(const Executable& executable, Buffers inputs, Buffers outputs)
      : executable_(executable), inputs_(std::move(inputs)), outputs_(std::move(outputs)) {}

  void run() override {
    const Buffers results = executable_.run(inputs_, {});
    for (std::size_t i = 0; i < results.size(); ++i)
      std::copy_n(results[i].memory.get(), results[i].bytes, outputs_[i].memory.get());
  }

 private:
  const Executable& executable_;
  Buffers inputs_;
  Buffers outputs_;
};

}  // namespace

std::unique_ptr<BoundRun> Executable::bind(Buffers inputs, Buffers outputs) const {
  return std::make_unique<RunAndCopy>(*this, std::move(inputs), std::move(outputs));
}

}  // namespace weft::jit
