#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

// The representation behind weft::Dim. Not part of the API; ir/size/size.h has the whole algebra.
namespace weft::ir {

struct Polynomial;
struct SymbolInfo;
struct Term;

/// An unknown integer. Two symbols are the same only if they are the same object.
using Symbol = std::shared_ptr<const SymbolInfo>;

/// An integer expression in canonical form: a constant plus a sum of products of atoms.
/// Immutable and cheap to copy; a constant allocates nothing. Overflow throws LimitError.
class Size {
 public:
  /// A constant.
  Size(std::int64_t constant = 0) noexcept : constant_(constant) {}
  /// A symbol alone.
  Size(Symbol symbol);
  /// For the algebra's own use: `polynomial` is canonical, and null for a constant.
  Size(std::int64_t constant, std::shared_ptr<const Polynomial> polynomial) noexcept
      : constant_(constant), polynomial_(std::move(polynomial)) {}

  /// Whether no symbol occurs.
  [[nodiscard]] bool is_constant() const noexcept { return !polynomial_; }
  /// The summand without symbols, which is all of a constant.
  [[nodiscard]] std::int64_t constant() const noexcept { return constant_; }
  /// The other summands, in canonical order.
  [[nodiscard]] std::span<const Term> terms() const noexcept;
  /// The symbol, if this is exactly one symbol, and otherwise null.
  [[nodiscard]] Symbol as_symbol() const;
  /// The number of atoms, nested ones included.
  [[nodiscard]] std::int64_t weight() const noexcept;
  /// How many copies of it there are, if it is no constant.
  [[nodiscard]] std::int64_t sharers() const noexcept { return polynomial_.use_count(); }

  /// The value with each symbol at its current value. Records no guard.
  [[nodiscard]] std::int64_t value() const { return polynomial_ ? symbolic_value() : constant_; }
  /// The value with each symbol read from its slot.
  [[nodiscard]] std::int64_t evaluate(std::span<const std::int64_t> slots) const {
    return polynomial_ ? evaluate_symbolic(slots) : constant_;
  }

  /// Compares the forms, not the values: equal forms have equal values for all symbols.
  friend bool operator==(const Size& a, const Size& b) noexcept {
    return a.constant_ == b.constant_ && (a.polynomial_ == b.polynomial_ || std::is_eq(compare(a, b)));
  }
  /// An arbitrary total order on forms.
  friend std::strong_ordering compare(const Size& a, const Size& b) noexcept;

 private:
  [[nodiscard]] std::int64_t symbolic_value() const;
  [[nodiscard]] std::int64_t evaluate_symbolic(std::span<const std::int64_t> slots) const;

  std::int64_t constant_ = 0;
  std::shared_ptr<const Polynomial> polynomial_;
};

}  // namespace weft::ir
