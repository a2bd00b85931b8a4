#pragma once

#include <weft/detail/size.h>

#include <functional>
#include <string>
#include <vector>

// One algebra types the graph, indexes kernels and sizes buffers.
//
// Beside symbols it has two atoms, floor(a / b) and max(a, 0). Modulo, min and max are written with
// those, so that `b * (a / b) + a % b` is `a` and `n - min(n, 1)` is `max(n - 1, 0)` by cancellation
// alone. Rewrites take a divisor to be non-zero; evaluating a division by zero gives 0.
namespace weft::ir {

/// What cost models take a symbol for, until an arm of its plan (jit/cache/arms.h) knows its range.
inline constexpr std::int64_t usual_extent = 512;

/// What is known about a symbol.
struct SymbolInfo {
  std::string name{};                   ///< A label for dumps and errors; it need not be unique.
  std::int64_t value = 0;               ///< The value in the call that made the symbol.
  bool nonnegative = true;              ///< True of extents and indices, false of numbers passed at run time.
  std::optional<Size> bound{};          ///< An exclusive upper bound: for a loop index, the loop's extent.
  int slot = -1;                        ///< Where Size::evaluate finds the value.
  std::int64_t typical = usual_extent;  ///< Stands for the range that it is being planned for.
  std::int64_t least = 0;               ///< The start of that range, if the plan serves no other.
  std::optional<std::int64_t> most{};   ///< Its last value, likewise. Proofs may rely on both.
  std::uint64_t serial = 0;             ///< Set by make_symbol; orders symbols by age.
};

/// A new symbol, distinct from all others.
Symbol make_symbol(SymbolInfo info);
/// Gives `symbol` another current value, and returns the old one. No other thread may read it meanwhile.
std::int64_t exchange_value(const Symbol& symbol, std::int64_t value);
/// A new symbol that ranges over [0, extent).
Symbol make_index(std::string name, const Size& extent);

/// A factor that the algebra cannot multiply out.
struct Atom {
  /// The forms of an atom.
  enum class Kind : std::uint8_t { symbol, floor_div, positive_part };
  Kind kind = Kind::symbol;
  Symbol symbol{};  ///< For Kind::symbol.
  Size argument{};  ///< The dividend, or the `a` of max(a, 0).
  Size divisor{};   ///< For Kind::floor_div.

  friend bool operator==(const Atom&, const Atom&) = default;
};

/// A coefficient times a sorted, non-empty product of atoms.
struct Term {
  std::int64_t coefficient = 1;
  std::vector<Atom> factors;
};

/// The symbolic part of a Size.
struct Polynomial {
  std::vector<Term> terms;
  std::int64_t weight = 0;
  const SymbolInfo* lone = nullptr;  ///< The symbol, if it is all there is. Most sizes of a call are such.
};

/// Sorted containers order sizes, and lists of them, by form.
struct SizeOrder {
  bool operator()(const Size& a, const Size& b) const noexcept { return std::is_lt(compare(a, b)); }
  bool operator()(std::span<const Size> a, std::span<const Size> b) const noexcept;
};

/// The expression that is `atom` alone.
Size to_size(const Atom& atom);

Size operator+(const Size& a, const Size& b);  ///< The sum.
Size operator-(const Size& a, const Size& b);  ///< The difference.
Size operator-(const Size& a);                 ///< The negation.
Size operator*(const Size& a, const Size& b);  ///< The product, multiplied out.
Size floor_div(const Size& a, const Size& b);  ///< Rounds toward minus infinity.
Size ceil_div(const Size& a, const Size& b);   ///< Rounds up; `b` is positive.
Size floor_mod(const Size& a, const Size& b);  ///< Has the sign of `b`.
Size max(const Size& a, const Size& b);        ///< The larger.
Size min(const Size& a, const Size& b);        ///< The smaller.
Size product(std::span<const Size> sizes);     ///< 1 for none.

/// `a / b` if `b` is a single term that divides every term of `a`.
std::optional<Size> exact_div(const Size& a, const Size& b);

/// True only if `size >= 0` for all values of its symbols. False means unknown.
bool provably_nonnegative(const Size& size);
/// True only if `a <= b` for all values of their symbols.
inline bool provably_at_most(const Size& a, const Size& b) { return provably_nonnegative(b - a); }

/// Gives a symbol's replacement, or nothing to keep it.
using Substitution = std::function<std::optional<Size>(const Symbol&)>;
/// Replaces symbols, all at once, and simplifies.
Size substitute(const Size& size, const Substitution& replacement);
/// Replaces one symbol.
Size substitute(const Size& size, const Symbol& symbol, const Size& replacement);

/// Calls `visit` for each occurrence of a symbol, at any depth.
void for_each_symbol(const Size& size, const std::function<void(const Symbol&)>& visit);
/// Whether `symbol` occurs at any depth.
bool depends_on(const Size& size, const Symbol& symbol);
/// The `c` for which `size` is `c * symbol` plus something free of `symbol`, if there is one.
std::optional<Size> linear_coefficient(const Size& size, const Symbol& symbol);

/// For questions of speed: `size` with each symbol at its typical value, and each loop index at 0. It reads
/// no current value, so code does not depend on which call came first.
double nominal(const Size& size);
/// For questions that no range can settle: `size` with each symbol far above any constant extent. Such
/// values compare by degree, and then by coefficient.
double asymptotic(const Size& size);
/// For questions of memory: the power of the symbols that `size` grows with. It is 2 for n*m, 1 for n/8 and 0
/// for min(n, 96).
int degree(const Size& size);

/// Chooses how a symbol is printed.
using SymbolNamer = std::function<std::string(const Symbol&)>;
/// The expression as text, such as "2*batch+1". Without a namer, symbols show their own names.
std::string to_string(const Size& size, const SymbolNamer& namer = {});

}  // namespace weft::ir
