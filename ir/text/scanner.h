#pragma once

#include <weft/error.h>

#include <string>
#include <string_view>

#include "ir/function_ref.h"

namespace weft::ir {

/// Reads a text piece by piece, past blanks and comments. A line end counts, except in a list. A copy
/// remembers a place to come back to.
class Scanner {
 public:
  /// A place in the text.
  using Position = std::size_t;

  /// Starts at the first line that holds anything. Errors name `file`. Both must outlive the scanner.
  Scanner(std::string_view text, std::string_view file);

  /// Where the next piece begins.
  [[nodiscard]] Position position() const { return position_; }
  /// The line that it is on, counted from 1.
  [[nodiscard]] std::int32_t line() const { return line_; }
  /// Whether nothing is left.
  [[nodiscard]] bool at_end() const { return rest().empty(); }
  /// Whether nothing is left on this line.
  [[nodiscard]] bool at_line_end() const;
  /// Whether `piece`, which is punctuation or a whole word, comes next.
  [[nodiscard]] bool at(std::string_view piece) const;
  /// The word or the unsigned number that comes next, if any.
  [[nodiscard]] std::string_view next_word() const;

  /// Takes `piece` if it comes next.
  bool accept(std::string_view piece);
  /// Takes `piece`, which must come next.
  void expect(std::string_view piece);
  /// Takes a word or a quoted text, which an error calls `what`.
  std::string name(std::string_view what);
  /// The same, or a % with a word or a number.
  std::string value_name(std::string_view what);
  /// Takes an integer from `least`, which is not negative, to `most`.
  std::int64_t integer(std::int64_t least, std::int64_t most);
  /// Takes what may spell an element, such as -1.5e-3 or true. Empty if there is nothing like one.
  std::string_view element();
  /// Takes a list in brackets, with `item` for each item. It may span lines, and end in a comma.
  void list(std::string_view open, std::string_view close, FunctionRef<void()> item);
  /// Takes the end of a line, and any empty lines. Returns the source line that its comment gives.
  SourceLine end_line();

  /// Throws the FormatError that says `what` should have come next.
  [[noreturn]] void expected(std::string_view what) const;
  /// Throws a FormatError about the text at `where`.
  [[noreturn]] void reject(Position where, std::string_view cause) const;
  /// Throws a LimitError unless `count`, of `what`, is within `limit`.
  void limit(Position where, std::string_view what, std::int64_t count, std::int64_t limit) const;
  /// Runs `action`, which reads no text, and turns its errors into ones about `subject` at `where`.
  void blame(Position where, std::string_view subject, FunctionRef<void()> action) const;

 private:
  [[nodiscard]] std::string_view rest() const { return text_.substr(position_); }
  [[nodiscard]] std::string place(Position where) const;
  std::string_view take(std::size_t count);
  void skip(bool across_lines);

  std::string_view text_;
  std::string_view file_;
  Position position_ = 0;
  std::int32_t line_ = 1;
  int open_lists_ = 0;
};

}  // namespace weft::ir
