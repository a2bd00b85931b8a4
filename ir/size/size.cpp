// The canonical form of sizes, and the arithmetic that keeps it.
#include "ir/size/size.h"

#include <algorithm>
#include <atomic>
#include <numeric>

#include "ir/diagnostics.h"

namespace weft::ir {
namespace {

std::int64_t checked_add(std::int64_t a, std::int64_t b) {
  std::int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) fail<LimitError>("the size {} + {} does not fit in 64 bits", a, b);
  return sum;
}

std::int64_t checked_mul(std::int64_t a, std::int64_t b) {
  std::int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product))
    fail<LimitError>("the size {} * {} does not fit in 64 bits", a, b);
  return product;
}

std::int64_t floor_quotient(std::int64_t a, std::int64_t b) {
  if (b == 0) return 0;
  if (b == -1) return checked_mul(a, -1);
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

std::strong_ordering compare(const Atom& a, const Atom& b) {
  if (a.kind != b.kind) return a.kind <=> b.kind;
  if (a.kind == Atom::Kind::symbol) return a.symbol->serial <=> b.symbol->serial;
  const auto order = compare(a.argument, b.argument);
  return std::is_neq(order) ? order : compare(a.divisor, b.divisor);
}

bool atom_before(const Atom& a, const Atom& b) { return std::is_lt(compare(a, b)); }

// Higher degrees come first. The order survives multiplying both sides, which long division needs.
std::strong_ordering compare_factors(const Term& a, const Term& b) {
  if (a.factors.size() != b.factors.size()) return b.factors.size() <=> a.factors.size();
  return std::lexicographical_compare_three_way(a.factors.begin(), a.factors.end(), b.factors.begin(),
                                                b.factors.end(),
                                                [](const Atom& x, const Atom& y) { return compare(x, y); });
}

// Sorts and merges `terms`. One without factors joins the constant.
Size collect(std::int64_t constant, std::vector<Term> terms) {
  std::ranges::sort(terms, [](const Term& a, const Term& b) { return std::is_lt(compare_factors(a, b)); });
  Polynomial sum;
  for (Term& term : terms) {
    if (term.factors.empty()) {
      constant = checked_add(constant, term.coefficient);
    } else if (!sum.terms.empty() && sum.terms.back().factors == term.factors) {
      sum.terms.back().coefficient = checked_add(sum.terms.back().coefficient, term.coefficient);
    } else {
      sum.terms.push_back(std::move(term));
    }
  }
  std::erase_if(sum.terms, [](const Term& term) { return term.coefficient == 0; });
  if (sum.terms.empty()) return constant;
  for (const Term& term : sum.terms) {
    for (const Atom& atom : term.factors) sum.weight += 1 + atom.argument.weight() + atom.divisor.weight();
  }
  if (sum.weight == 1 && sum.terms.front().coefficient == 1)
    sum.lone = sum.terms.front().factors.front().symbol.get();
  return {constant, std::make_shared<const Polynomial>(std::move(sum))};
}

// All summands, with a non-zero constant as a last term without factors.
std::vector<Term> summands(const Size& size) {
  std::vector<Term> terms(size.terms().begin(), size.terms().end());
  if (size.constant() != 0) terms.push_back({size.constant(), {}});
  return terms;
}

std::optional<Term> divide_term(const Term& a, const Term& b) {
  const std::int64_t coefficient = floor_quotient(a.coefficient, b.coefficient);
  if (checked_mul(coefficient, b.coefficient) != a.coefficient) return std::nullopt;
  if (!std::ranges::includes(a.factors, b.factors, atom_before)) return std::nullopt;
  Term quotient{coefficient, {}};
  std::ranges::set_difference(a.factors, b.factors, std::back_inserter(quotient.factors), atom_before);
  return quotient;
}

// The sum of the terms of `a` that `b` divides, divided by it.
Size divisible_part(const Size& a, const Term& b) {
  std::vector<Term> quotients;
  for (const Term& term : summands(a)) {
    if (auto quotient = divide_term(term, b)) quotients.push_back(std::move(*quotient));
  }
  return collect(0, std::move(quotients));
}

// The atom of kind `kind`, if `size` is that atom plus a constant.
const Atom* lone_atom(const Size& size, Atom::Kind kind) {
  if (size.terms().size() != 1) return nullptr;
  const Term& term = size.terms().front();
  const bool lone = term.coefficient == 1 && term.factors.size() == 1 && term.factors.front().kind == kind;
  return lone ? term.factors.data() : nullptr;
}

bool provably_within(const Size& size, const Size& bound) {
  return provably_nonnegative(size) && provably_nonnegative(bound - 1 - size);
}

// floor(a / b) once no multiple of `b` is left in `a`.
Size divide_remainder(const Size& a, const Size& b) {
  if (a == 0 || provably_within(a, b)) return 0;
  if (b.is_constant()) {
    // (4*i + j) / 8 is i / 2 where 0 <= j < 4.
    for (const Term& term : a.terms()) {
      const std::int64_t common = std::gcd(term.coefficient, b.constant());
      if (common == 1) continue;
      const Size coarse = divisible_part(a, {common, {}});
      if (provably_within(a - coarse * common, common)) return floor_div(coarse, b.constant() / common);
    }
  }
  const Atom* inner = lone_atom(a, Atom::Kind::floor_div);
  if (inner != nullptr && provably_nonnegative(b) && provably_nonnegative(inner->divisor)) {
    return floor_div(inner->argument + inner->divisor * a.constant(), inner->divisor * b);
  }
  return to_size({.kind = Atom::Kind::floor_div, .argument = a, .divisor = b});
}

// max(a, 0). The atom's argument has no common factor and a positive leading coefficient.
Size positive_part(const Size& a) {
  if (a.is_constant()) return std::max<std::int64_t>(a.constant(), 0);
  if (provably_nonnegative(a)) return a;
  if (provably_nonnegative(-a)) return 0;
  if (a.terms().front().coefficient < 0) return a + positive_part(-a);
  std::int64_t common = a.constant();
  for (const Term& term : a.terms()) common = std::gcd(common, term.coefficient);
  if (common > 1) return positive_part(divisible_part(a, {common, {}})) * common;
  if (const Atom* inner = lone_atom(a, Atom::Kind::positive_part)) {
    return positive_part(inner->argument + a.constant());  // The constant is negative, or `a` were proved.
  }
  return to_size({.kind = Atom::Kind::positive_part, .argument = a});
}

// `read` gives the value of a symbol, and `evaluate` that of a part of an atom.
[[gnu::noinline]] std::int64_t evaluate_with(const Size& size, const auto& read, const auto& evaluate) {
  std::int64_t sum = size.constant();
  for (const Term& term : size.terms()) {
    std::int64_t value = term.coefficient;
    for (const Atom& atom : term.factors) {
      if (atom.kind == Atom::Kind::symbol) {
        value = checked_mul(value, read(*atom.symbol));
      } else if (atom.kind == Atom::Kind::floor_div) {
        value = checked_mul(value, floor_quotient(evaluate(atom.argument), evaluate(atom.divisor)));
      } else {
        value = checked_mul(value, std::max<std::int64_t>(evaluate(atom.argument), 0));
      }
    }
    sum = checked_add(sum, value);
  }
  return sum;
}

// The atom with its symbols replaced, or nothing if none of them was.
std::optional<Size> substitute_atom(const Atom& atom, const Substitution& replacement) {
  if (atom.kind == Atom::Kind::symbol) return replacement(atom.symbol);
  const Size argument = substitute(atom.argument, replacement);
  const Size divisor = substitute(atom.divisor, replacement);
  if (argument == atom.argument && divisor == atom.divisor) return std::nullopt;
  return atom.kind == Atom::Kind::floor_div ? floor_div(argument, divisor) : positive_part(argument);
}

}  // namespace

Symbol make_symbol(SymbolInfo info) {
  static std::atomic<std::uint64_t> made{0};
  info.serial = ++made;
  return std::make_shared<SymbolInfo>(std::move(info));
}

std::int64_t exchange_value(const Symbol& symbol, std::int64_t value) {
  return std::exchange(const_cast<SymbolInfo&>(*symbol).value, value);  // NOLINT(*-const-cast)
}

Symbol make_index(std::string name, const Size& extent) {
  return make_symbol({.name = std::move(name), .bound = extent});
}

Size::Size(Symbol symbol) : Size(to_size({.symbol = std::move(symbol)})) {}

std::span<const Term> Size::terms() const noexcept {
  return polynomial_ ? std::span<const Term>(polynomial_->terms) : std::span<const Term>();
}

Symbol Size::as_symbol() const {
  const bool is_lone = constant_ == 0 && polynomial_ && polynomial_->lone != nullptr;
  return is_lone ? polynomial_->terms.front().factors.front().symbol : nullptr;
}

std::int64_t Size::weight() const noexcept { return polynomial_ ? polynomial_->weight : 0; }

std::int64_t Size::symbolic_value() const {
  if (polynomial_->lone != nullptr && constant_ == 0) return polynomial_->lone->value;
  return evaluate_with(
      *this, [](const SymbolInfo& symbol) { return symbol.value; },
      [](const Size& part) { return part.value(); });
}

std::int64_t Size::evaluate_symbolic(std::span<const std::int64_t> slots) const {
  const auto read = [slots](const SymbolInfo& symbol) {
    ensure(static_cast<std::size_t>(symbol.slot) < slots.size(), "a symbol has no slot");
    return slots[symbol.slot];
  };
  if (polynomial_->lone != nullptr) return checked_add(constant_, read(*polynomial_->lone));
  return evaluate_with(*this, read, [slots](const Size& part) { return part.evaluate(slots); });
}

std::strong_ordering compare(const Size& a, const Size& b) noexcept {
  if (a.constant_ != b.constant_ || a.polynomial_ == b.polynomial_) return a.constant_ <=> b.constant_;
  return std::lexicographical_compare_three_way(
      a.terms().begin(), a.terms().end(), b.terms().begin(), b.terms().end(),
      [](const Term& x, const Term& y) {
        return x.coefficient != y.coefficient ? x.coefficient <=> y.coefficient : compare_factors(x, y);
      });
}

bool SizeOrder::operator()(std::span<const Size> a, std::span<const Size> b) const noexcept {
  return std::ranges::lexicographical_compare(a, b, *this);
}

Size to_size(const Atom& atom) { return collect(0, {Term{1, {atom}}}); }

Size operator+(const Size& a, const Size& b) {
  const std::int64_t constant = checked_add(a.constant(), b.constant());
  if (a.is_constant() && b.is_constant()) return constant;
  if (a == 0) return b;
  if (b == 0) return a;
  std::vector<Term> terms(a.terms().begin(), a.terms().end());
  terms.insert(terms.end(), b.terms().begin(), b.terms().end());
  return collect(constant, std::move(terms));
}

Size operator-(const Size& a, const Size& b) { return a + -b; }

Size operator-(const Size& a) { return a * -1; }

Size operator*(const Size& a, const Size& b) {
  if (a.is_constant() && b.is_constant()) return checked_mul(a.constant(), b.constant());
  if (a == 1) return b;
  if (b == 1) return a;
  std::vector<Term> terms;
  const std::vector<Term> right = summands(b);
  for (const Term& x : summands(a)) {
    for (const Term& y : right) {
      Term& term = terms.emplace_back(Term{checked_mul(x.coefficient, y.coefficient), {}});
      std::ranges::merge(x.factors, y.factors, std::back_inserter(term.factors), atom_before);
    }
  }
  return collect(0, std::move(terms));
}

std::optional<Size> exact_div(const Size& a, const Size& b) {
  const std::vector<Term> divisor = summands(b);
  if (divisor.size() != 1) return std::nullopt;
  Size quotient = divisible_part(a, divisor.front());
  if (quotient * b != a) return std::nullopt;
  return quotient;
}

Size floor_div(const Size& a, const Size& b) {
  if (b == 0) return 0;
  if (b.is_constant()) {
    if (a.is_constant()) return floor_quotient(a.constant(), b.constant());
    if (b.constant() < 0) return floor_div(-a, -b);
    const Size whole =
        divisible_part(a - a.constant(), {b.constant(), {}}) + floor_quotient(a.constant(), b.constant());
    return whole + divide_remainder(a - whole * b, b);
  }
  // One step of long division, kept only if it leaves less to divide.
  const Size whole = divisible_part(a, b.terms().front());
  const Size remainder = a - whole * b;
  return remainder.weight() < a.weight() ? whole + floor_div(remainder, b) : divide_remainder(a, b);
}

Size ceil_div(const Size& a, const Size& b) { return floor_div(a + b - 1, b); }

Size floor_mod(const Size& a, const Size& b) { return a - floor_div(a, b) * b; }

Size max(const Size& a, const Size& b) {
  if (a.is_constant() && b.is_constant()) return std::max(a.constant(), b.constant());
  return b + positive_part(a - b);
}

Size min(const Size& a, const Size& b) {
  if (a.is_constant() && b.is_constant()) return std::min(a.constant(), b.constant());
  return a - positive_part(a - b);
}

Size product(std::span<const Size> sizes) {
  // An empty tensor is small, however large its other extents.
  if (std::ranges::find(sizes, Size(0)) != sizes.end()) return 0;
  return std::accumulate(sizes.begin(), sizes.end(), Size(1), std::multiplies<>());
}

Size substitute(const Size& size, const Substitution& replacement) {
  if (size.is_constant()) return size;
  if (const Symbol symbol = size.as_symbol()) return replacement(symbol).value_or(size);
  std::vector<Term> kept;
  Size replaced = 0;
  for (const Term& term : size.terms()) {
    Term untouched{term.coefficient, {}};
    Size touched = 1;
    for (const Atom& atom : term.factors) {
      if (const auto factor = substitute_atom(atom, replacement)) {
        touched = touched * *factor;
      } else {
        untouched.factors.push_back(atom);
      }
    }
    if (untouched.factors.size() == term.factors.size()) {
      kept.push_back(std::move(untouched));
    } else {
      replaced = replaced + touched * collect(0, {std::move(untouched)});
    }
  }
  return kept.size() == size.terms().size() ? size : collect(size.constant(), std::move(kept)) + replaced;
}

Size substitute(const Size& size, const Symbol& symbol, const Size& replacement) {
  return substitute(
      size, [&](const Symbol& found) { return found == symbol ? std::optional(replacement) : std::nullopt; });
}

void for_each_symbol(const Size& size, const std::function<void(const Symbol&)>& visit) {
  for (const Term& term : size.terms()) {
    for (const Atom& atom : term.factors) {
      if (atom.symbol) visit(atom.symbol);
      for_each_symbol(atom.argument, visit);
      for_each_symbol(atom.divisor, visit);
    }
  }
}

bool depends_on(const Size& size, const Symbol& symbol) {
  bool found = false;
  for_each_symbol(size, [&](const Symbol& other) { found = found || other == symbol; });
  return found;
}

std::optional<Size> linear_coefficient(const Size& size, const Symbol& symbol) {
  Size coefficient = divisible_part(size, {1, {Atom{.symbol = symbol}}});
  if (depends_on(coefficient, symbol) || depends_on(size - coefficient * symbol, symbol)) return std::nullopt;
  return coefficient;
}

}  // namespace weft::ir
