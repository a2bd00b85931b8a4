#pragma once

#include "ir/size/assumptions.h"
#include "ir/text/scanner.h"
#include "ir/type.h"

namespace weft::ir {

/// Reads sizes, and the types and conditions that are made of them.
class SizeReader {
 public:
  /// Gives the symbol of a name that was found at a position, or throws.
  using FindSymbol = std::function<Symbol(const std::string& name, Scanner::Position where)>;

  /// `scanner` and `assumptions`, which learn that no divisor is 0, must outlive the reader.
  SizeReader(Scanner& scanner, Assumptions& assumptions, FindSymbol find)
      : scanner_(scanner), assumptions_(assumptions), find_(std::move(find)) {}

  Size size();            ///< Such as "2*max(n-1,0)".
  Type type();            ///< Such as "f32[n,4]".
  Condition condition();  ///< Such as "n % 2 == 0".

  /// Throws unless `type`, which belongs to the text at `where`, is within the limits.
  void check_limits(Scanner::Position where, const Type& type) const;

 private:
  Size term();
  Size factor();
  Size operand();
  [[nodiscard]] Size computed(Scanner::Position where, FunctionRef<Size()> compute) const;

  Scanner& scanner_;
  Assumptions& assumptions_;
  FindSymbol find_;
  int depth_ = 0;
};

}  // namespace weft::ir
