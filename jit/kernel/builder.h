#pragma once

#include <functional>
#include <utility>

#include "ir/graph.h"
#include "jit/kernel/kernel.h"
#include "jit/runtime/device.h"

namespace weft::jit::kernel {

struct Prologue;

/// Appends statements to a kernel.
class Builder {
 public:
  /// While one lives, what is appended comes from the line of `node`.
  class Attribution {
   public:
    Attribution(Builder& builder, const ir::Node& node)
        : builder_(builder), outer_(std::exchange(builder.line_, node.operation.origin.line)) {}
    ~Attribution() { builder_.line_ = outer_; }
    Attribution(const Attribution&) = delete;
    Attribution& operator=(const Attribution&) = delete;

   private:
    Builder& builder_;
    SourceLine outer_;
  };

  /// Adds an argument, and returns its number. See Memory::uncached.
  int argument(Memory::Kind kind, DType dtype, const ir::Size& uncached = 0);
  /// Declares a local array here, and returns its number.
  int local(DType dtype, const ir::Size& elements);
  /// What `argument` or `local` added.
  [[nodiscard]] const Memory& memory(int number) const { return kernel_.memories[number]; }
  /// Adds what a Call calls, and returns its number.
  int callee(std::shared_ptr<const LibraryOp> op);
  /// Adds an axis to the grid.
  void grid(ir::Symbol index, const ir::Size& extent);

  /// Starts a kernel that is launched before this one, and may read the arguments so far.
  Builder& add_prologue(const ir::Size& tile_cost);
  /// Adds an argument that the prologue writes and this kernel reads, before either has a local array.
  int hand_over(ir::Type type);
  /// Null if there is none.
  [[nodiscard]] const Prologue* prologue() const { return prologue_.get(); }

  /// A register that the caller will define.
  Reg fresh(DType dtype);
  /// The type of `reg`.
  [[nodiscard]] DType dtype(Reg reg) const { return kernel_.dtype(reg); }

  /// Appends any statement.
  void add(Statement statement) { current_.push_back({std::move(statement.form), line_}); }
  /// Appends a Number.
  Reg number(const ir::Size& bits, DType dtype = i64);
  /// Appends a Compute for any op but cast and bitcast.
  Reg compute(ir::Op op, std::vector<Reg> operands);
  /// `value` as `dtype`; appends nothing if it is that already.
  Reg cast(Reg value, DType dtype);
  /// The bits of `value` as `dtype`, which is as wide.
  Reg bitcast(Reg value, DType dtype);
  /// Appends a Load.
  Reg load(int memory, const ir::Size& index);
  /// Appends a Store.
  void store(int memory, const ir::Size& index, Reg value);
  /// Appends a Fail that blames `operation`.
  void fail_if(Reg failed, const ir::Operation& operation, std::vector<Reg> details = {});
  /// Collects what `fill` appends into a block of its own.
  Block block(const std::function<void()>& fill);

  /// By Fail::site.
  [[nodiscard]] const std::vector<FailSite>& fail_sites() const { return fail_sites_; }
  /// By Call::callee.
  [[nodiscard]] const std::vector<std::shared_ptr<const LibraryOp>>& callees() const { return callees_; }
  /// The finished and verified kernel.
  Kernel finish() &&;

 private:
  Kernel kernel_;
  Block current_;
  SourceLine line_{};
  std::vector<FailSite> fail_sites_;
  std::vector<std::shared_ptr<const LibraryOp>> callees_;
  std::shared_ptr<Prologue> prologue_;
};

/// Work that all the tasks of a kernel must wait for.
struct Prologue {
  Builder builder;
  ir::Size tile_cost;
  std::vector<ir::Type> results{};  ///< The last arguments of both kernels, which the plan allocates.
};

}  // namespace weft::jit::kernel
