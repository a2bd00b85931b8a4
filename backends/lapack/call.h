#pragma once

#include <functional>
#include <string>

#include "backends/lapack/routine.h"
#include "ir/expr.h"
#include "jit/target/offer.h"

// A call of LAPACK for each matrix of a batch. All tensors are dense and row-major, so LAPACK sees
// transposes.
namespace weft::lapack {

using ir::formula::Expr;
using ir::formula::Exprs;

/// One matrix of each operand, and the room for its results. Any extent may be 0.
class Item {
 public:
  /// One of the operands.
  struct Matrix {
    const std::byte* first;
    std::int64_t rows;
    std::int64_t columns;
  };

  /// All three must outlive it.
  Item(const ir::Operation& operation, DType dtype, std::span<const Matrix> operands,
       std::span<std::byte* const> results, bool is_alone)
      : operation_(operation), dtype_(dtype), operands_(operands), results_(results), is_alone_(is_alone) {}

  [[nodiscard]] const ir::Operation& operation() const { return operation_; }  ///< The op that was offered.
  [[nodiscard]] DType dtype() const { return dtype_; }                         ///< That of the operands.
  [[nodiscard]] std::int64_t rows(int i) const { return operands_[i].rows; }   ///< Of an operand.
  [[nodiscard]] std::int64_t columns(int i) const { return operands_[i].columns; }  ///< Likewise.
  /// Whether its batch is too short to keep all threads busy, so that it should share its own work.
  [[nodiscard]] bool is_alone() const { return is_alone_; }

  /// The elements of an operand.
  template <class T>
  [[nodiscard]] const T* operand(int i) const {
    return reinterpret_cast<const T*>(operands_[i].first);
  }
  /// Those of a result.
  template <class T>
  [[nodiscard]] T* result(int i) const {
    return reinterpret_cast<T*>(results_[i]);
  }

 private:
  const ir::Operation& operation_;
  DType dtype_;
  std::span<const Matrix> operands_;
  std::span<std::byte* const> results_;
  bool is_alone_;
};

/// What to do for each item.
struct Call {
  /// Such as "getrf". Calls for one op with the same name, attributes and operands are merged.
  std::string name;
  /// For the first operand, roughly the flops over rows * columns * min(rows, columns); or with a second,
  /// over rows * columns * the columns of that.
  double flops_per_cube = 1;
  /// Fills the results, unless they are all empty. If it returns false, the inexact ones become NaN.
  bool (*run)(const Item&) = nullptr;
  /// The results in ordinary ops. If empty, that is the offered op. See ir::External.
  std::function<Exprs(const ir::Operation&, const Exprs&)> define{};
  bool needs_finite = false;  ///< An item with any other element counts as failed, and does not run.
  /// An item that is alone gets the library's own threads. The bits may then depend on their number.
  bool uses_library_threads = false;
};

/// Whether a call can take the place of `offer`. If not, the plan's dump gives the reason.
bool admits(const jit::Offer& offer);

/// Adds `call` on matrices of one type (f32, f64, c64 or c128), whose leading axes broadcast. Each result has
/// those axes. If the offer is not admitted it adds nothing, and there are no results.
Exprs add_call(const jit::Offer& offer, Call call, const Exprs& operands);

}  // namespace weft::lapack
