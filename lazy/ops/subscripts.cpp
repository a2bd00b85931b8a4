#include "lazy/ops/subscripts.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <optional>

#include "lazy/ops/arguments.h"

namespace weft::lazy {
namespace {

// The subscripts of one operand, or of the output.
struct SubscriptTerm {
  Labels letters;
  std::optional<std::size_t> ellipsis;  // How many letters come before it.

  [[nodiscard]] Labels with_ellipsis_of(int rank) const {
    Labels labels = letters;
    for (int from_end = 1; from_end <= rank; ++from_end)
      labels.insert(labels.begin() + static_cast<std::ptrdiff_t>(ellipsis.value_or(0)), -from_end);
    return labels;
  }
};

SubscriptTerm parse_term(std::string_view text, std::string_view whole) {
  constexpr std::string_view dots = "...";
  SubscriptTerm term;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char next = text[at];
    if ((next >= 'a' && next <= 'z') || (next >= 'A' && next <= 'Z')) {
      term.letters.push_back(next);
    } else if (text.substr(at).starts_with(dots) && !term.ellipsis) {
      term.ellipsis = term.letters.size();
      at += dots.size() - 1;
    } else if (next != ' ') {
      ir::fail<ValueError>(R"("{}" in "{}" must be letters, with one "..." at most)", text, whole);
    }
  }
  return term;
}

std::vector<SubscriptTerm> parse_terms(std::string_view text, std::string_view whole) {
  std::vector<SubscriptTerm> terms;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(',', start), text.size());
    terms.push_back(parse_term(text.substr(start, end - start), whole));
    start = end + 1;
  }
  return terms;
}

}  // namespace

Equation parse_subscripts(std::string_view subscripts, std::span<const Tensor> operands) {
  const std::size_t arrow = subscripts.find("->");
  const std::vector<SubscriptTerm> terms = parse_terms(subscripts.substr(0, arrow), subscripts);
  if (terms.size() != operands.size())
    ir::fail<ValueError>("\"{}\" is for {} operands, but got {}", subscripts, terms.size(), operands.size());

  Equation equation;
  std::map<Label, int> occurrences;
  int ellipsis_rank = 0;
  for (std::size_t i = 0; i < terms.size(); ++i) {
    const int unnamed = operands[i].rank() - static_cast<int>(terms[i].letters.size());
    if (unnamed < 0 || (unnamed > 0 && !terms[i].ellipsis)) {
      ir::fail<ShapeError>("\"{}\" names {} axes of operand {}, which is {}", subscripts,
                           terms[i].letters.size(), i, describe(operands[i]));
    }
    equation.operands.push_back(terms[i].with_ellipsis_of(unnamed));
    ellipsis_rank = std::max(ellipsis_rank, unnamed);
    for (const Label letter : terms[i].letters) ++occurrences[letter];
  }

  SubscriptTerm output{.letters = {}, .ellipsis = 0};
  if (arrow != std::string_view::npos) {
    output = parse_term(subscripts.substr(arrow + 2), subscripts);
  } else {
    for (const auto& [letter, count] : occurrences) {
      if (count == 1) output.letters.push_back(letter);
    }
  }
  for (const Label letter : output.letters) {
    if (!occurrences.contains(letter))
      ir::fail<ValueError>("the output of \"{}\" has {}, which no operand has", subscripts,
                           describe_label(letter));
    if (std::ranges::count(output.letters, letter) > 1)
      ir::fail<ValueError>("the output of \"{}\" has {} twice", subscripts, describe_label(letter));
  }
  if (ellipsis_rank > 0 && !output.ellipsis)
    ir::fail<ValueError>(R"(the output of "{}" needs a "..." for the axes that have no letter)", subscripts);
  equation.output = output.with_ellipsis_of(ellipsis_rank);
  return equation;
}

std::string describe_label(Label label) {
  return label < 0 ? "an axis of the ellipsis" : fmt::format("'{}'", static_cast<char>(label));
}

}  // namespace weft::lazy
