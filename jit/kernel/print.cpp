#include "ir/text/print.h"

#include <fmt/format.h>

#include <utility>

#include "ir/text/names.h"
#include "jit/kernel/kernel.h"

namespace weft::jit::kernel {
namespace {

constexpr std::size_t source_column = 64;

class Printer {
 public:
  // A key has no source lines. It has numbers as bits, since text does not tell the NaNs apart.
  enum class Purpose : std::uint8_t { reading, key };

  Printer(const Kernel& kernel, ir::SymbolNamer namer, Purpose purpose)
      : kernel_(kernel), namer_(std::move(namer)), purpose_(purpose) {}

  std::string print(std::string_view name) {
    std::vector<std::string> parameters;
    for (int i = 0; i < std::ssize(kernel_.memories); ++i) {
      const Memory& memory = kernel_.memories[i];
      if (memory.kind != Memory::Kind::local)
        parameters.push_back(fmt::format("{}: {}[]", array(i), ir::name(memory.dtype)));
    }
    for (const ir::Symbol& symbol : kernel_.sizes) {
      parameters.push_back(fmt::format("{}: {}", namer_(symbol), symbol->nonnegative ? "size" : "number"));
    }
    line("kernel {}({}) {{", name, fmt::join(parameters, ", "));
    ++depth_;
    for (int i = 0; i < std::ssize(kernel_.memories); ++i) {
      if (kernel_.memories[i].uncached != 0)
        line("stream {} if {} > 0", array(i), size(kernel_.memories[i].uncached));
    }
    for (const GridAxis& axis : kernel_.grid) line("grid {} < {}", namer_(axis.index), size(axis.extent));
    --depth_;
    block(kernel_.body);
    line("}}");
    return std::move(text_);
  }

  void operator()(const Number& number) {
    const DType dtype = kernel_.dtype(number.result);
    const ir::Literal literal{ir::is_integral(dtype) ? i64 : f64, number.bits.constant()};
    const bool as_text = purpose_ == Purpose::reading && number.bits.is_constant();
    define(number.result, as_text ? to_string(literal.cast(dtype)) : size(number.bits));
  }
  void operator()(const Compute& compute) {
    define(compute.result, fmt::format("{} {}", ir::info(compute.op).name, list(compute.operands)));
  }
  void operator()(const Load& load) { define(load.result, element(load.memory, load.index)); }
  void operator()(const Store& store) {
    const std::string how = store.combine ? fmt::format("atomic {} ", ir::info(*store.combine).name) : "";
    line("{} = {}%{}", element(store.memory, store.index), how, store.value.id);
  }
  void operator()(const Prefetch& prefetch) { line("prefetch {}", element(prefetch.memory, prefetch.index)); }
  void operator()(const Copy& copy) {
    const std::string count = size(copy.elements);
    const std::string from = element(copy.from, copy.from_index);
    line("copy {} from {} to {}", count, from, element(copy.to, copy.to_index));
  }
  void operator()(const Call& call) {
    const std::string operands = list(call.operands);
    line("{} = call {} {}({}) scratch={}", list(call.results), call.callee, call.name, operands,
         array(call.scratch));
  }
  void operator()(const Declare& declare) {
    const Memory& memory = kernel_.memories[declare.memory];
    line("{}: {}[{}]", array(declare.memory), ir::name(memory.dtype), size(memory.elements));
  }
  void operator()(const Bind& bind) { line("let {} = %{}", namer_(bind.symbol), bind.value.id); }
  void operator()(const Fail& fail) {
    line("if %{} fail {}({})", fail.failed.id, fail.site, list(fail.details));
  }

  void operator()(const If& branch) {
    const bool yields = branch.result.id >= 0;
    const auto* flag = std::get_if<Reg>(&branch.condition);
    line("{}if {} {{", yields ? fmt::format("%{} = ", branch.result.id) : "",
         flag != nullptr ? list(std::vector{*flag}) : size(std::get<ir::Size>(branch.condition)) + " < 0");
    block(branch.yes, std::vector(yields ? 1 : 0, branch.yes_value));
    line("}} else {{");
    block(branch.no, std::vector(yields ? 1 : 0, branch.no_value));
    line("}}");
  }

  void operator()(const While& loop) {
    line("while {} {{", namer_(loop.index));
    block(loop.test, {loop.go});
    line("}} do {{");
    block(loop.body);
    line("}}");
  }

  void operator()(const Loop& loop) {
    std::string head =
        loop.lanes == 1 ? "serial " : fmt::format("lanes({}x{}) ", loop.interleave, loop.lanes);
    head += namer_(loop.index);
    head += " < " + size(loop.extent);
    if (loop.begin != 0) head += " from " + size(loop.begin);
    std::vector<Reg> results;
    std::vector<Reg> yields;
    for (const Accumulator& sum : loop.accumulators) {
      head += fmt::format(" {}(%{} = %{})", ir::info(sum.combine).name, sum.current.id, sum.initial.id);
      results.push_back(sum.result);
      yields.push_back(sum.next);
    }
    line("{}{}{} {{", list(results), results.empty() ? "" : " = ", head);
    block(loop.body, yields);
    line("}}");
  }

 private:
  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    const std::size_t start = text_.size();
    text_.append(2 * depth_, ' ').append(fmt::format(format, std::forward<Args>(args)...));
    if (const SourceLine source = std::exchange(source_, {}); source.file != nullptr) {
      text_.resize(std::max(text_.size(), start + source_column), ' ');
      text_.append("  // ").append(ir::spell_source(source));
    }
    text_.push_back('\n');
  }

  // Loops and numbers serve many ops, so they belong to the line of none.
  void visit(const Statement& statement) {
    const bool is_shared = std::holds_alternative<Loop>(statement.form) ||
                           std::holds_alternative<Number>(statement.form) ||
                           std::holds_alternative<Declare>(statement.form);
    if (purpose_ == Purpose::reading && !is_shared) source_ = statement.line;
    std::visit(*this, statement.form);
  }

  void block(const Block& statements, const std::vector<Reg>& yields = {}) {
    ++depth_;
    for (const Statement& statement : statements) visit(statement);
    if (!yields.empty()) line("yield {}", list(yields));
    --depth_;
  }

  void define(Reg result, const std::string& value) {
    line("%{} = {} : {}", result.id, value, ir::name(kernel_.dtype(result)));
  }
  std::string size(const ir::Size& size) { return to_string(size, namer_); }
  std::string element(int memory, const ir::Size& index) {
    return fmt::format("{}[{}]", array(memory), size(index));
  }

  [[nodiscard]] std::string array(int memory) const {
    const Memory::Kind kind = kernel_.memories[memory].kind;
    return fmt::format("{}{}",
                       kind == Memory::Kind::input    ? "in"
                       : kind == Memory::Kind::output ? "out"
                                                      : "local",
                       memory);
  }

  std::string list(const std::vector<Call::Tensor>& tensors) {
    std::string text;
    for (const Call::Tensor& tensor : tensors) {
      text += (text.empty() ? "" : ", ") + element(tensor.memory, tensor.offset);
      text += " as " + to_string(ir::Type{kernel_.memories[tensor.memory].dtype, tensor.shape}, namer_);
    }
    return text;
  }

  static std::string list(const std::vector<Reg>& registers) {
    std::string text;
    for (const Reg reg : registers) text += fmt::format("{}%{}", text.empty() ? "" : ", ", reg.id);
    return text;
  }

  const Kernel& kernel_;
  ir::SymbolNamer namer_;
  Purpose purpose_;
  SourceLine source_{};  // Of the next line.
  std::string text_;
  std::size_t depth_ = 0;
};

}  // namespace

std::string to_string(const Kernel& kernel, std::string_view name) {
  return Printer(kernel, ir::SymbolNames(), Printer::Purpose::reading).print(name);
}

std::string canonical_form(const Kernel& kernel) {
  std::map<ir::Symbol, std::size_t> numbers;
  std::vector<ir::Symbol> symbols;
  const ir::SymbolNamer by_appearance = [&](const ir::Symbol& symbol) {
    const auto [found, is_new] = numbers.try_emplace(symbol, symbols.size());
    if (is_new) symbols.push_back(symbol);
    return fmt::format("s{}", found->second);
  };
  std::string text = Printer(kernel, by_appearance, Printer::Purpose::key).print("");
  // A backend simplifies indices by what is known of their symbols. A bound may bring in further symbols.
  for (std::size_t i = 0; i < symbols.size(); ++i) {
    const ir::Symbol symbol = symbols[i];  // NOLINT(*-unnecessary-copy-*): the list may grow below.
    text += fmt::format("s{} in [{}, {})\n", i, symbol->nonnegative ? "0" : "",
                        symbol->bound ? to_string(*symbol->bound, by_appearance) : "");
    if (symbol->most) text += fmt::format("and from {} to {}\n", symbol->least, *symbol->most);
  }
  return text;
}

}  // namespace weft::jit::kernel
