#include "ir/text/print.h"

#include <fmt/format.h>

#include <array>

#include "ir/text/names.h"
#include "jit/plan/planner.h"

namespace weft::jit {
namespace {

class Printer {
 public:
  Printer(const Plan& plan, std::span<const std::string> names) : plan_(plan), names_(names) {}

  std::string print() {
    text_ = "plan {\n";
    for (std::size_t i = 0; i < plan_.buffers.size(); ++i) {
      const PlanBuffer& buffer = plan_.buffers[i];
      constexpr std::array roles{"input", "output", "temporary in cell ", "packed once"};
      std::string role = roles.at(static_cast<std::size_t>(buffer.role)) +
                         (buffer.cell < 0 ? "" : std::to_string(buffer.cell));
      if (i < names_.size()) role += " " + ir::spell_value(names_[i]);
      if (buffer.inherits >= 0)
        role +=
            fmt::format(", which may {} b{}", buffer.overwrites ? "overwrite" : "extend", buffer.inherits);
      line(fmt::format("b{}: {} {}", i, to_string(buffer.type, namer_), role));
    }
    for (const Step& step : plan_.steps) std::visit(*this, step.action);
    return text_ + "}\n";
  }

  void operator()(const Launch& launch) {
    std::vector<std::string> reads;
    std::vector<std::string> writes;
    for (std::size_t i = 0; i < launch.arguments.size(); ++i)
      (launch.written[i] ? writes : reads).push_back(place(launch.arguments[i]));
    line(fmt::format("{} = launch kernel{}({}) tiles={}  // {}", fmt::join(writes, ", "), launch.kernel,
                     fmt::join(reads, ", "), size(launch.tiles), launch.info->contents.name));
    explain(launch.info->contents);
  }

  void operator()(const LibraryCall& call) {
    std::vector<std::string> operands;
    for (const LibraryCall::Tensor& operand : std::span(call.tensors).first(call.operands)) {
      operands.push_back(fmt::format("{} shape={} strides={}", place(operand.first), sizes(operand.shape),
                                     sizes(operand.strides)));
    }
    std::vector<std::string> results;
    for (const LibraryCall::Tensor& result : std::span(call.tensors).subspan(call.operands))
      results.push_back(place(result.first));
    line(fmt::format("{} = {}({})", fmt::join(results, ", "), call.op->name(), fmt::join(operands, ", ")));
    explain(call.info->contents);
  }

  void operator()(const CopyTensor& copy) {
    line(fmt::format("{} = copy({}) elements={}", place(copy.to), place(copy.from), size(copy.elements)));
  }

  void operator()(const Journal& journal) {
    line(fmt::format("journal({}, {}, {}) runs={}", place(journal.tensor), place(journal.positions),
                     place(journal.elements), size(journal.count)));
  }

  void operator()(const Repeat& repeat) {
    line(fmt::format("repeat {} while {} {{  // {}", namer_(repeat.counter), test(repeat.go), repeat.note));
    block(repeat.body);
    line("}");
  }

  void operator()(const Branch& branch) {
    line(fmt::format("if {} {{  // {}", test(branch.test), branch.note));
    block(branch.yes);
    line("} else {");
    block(branch.no);
    line("}");
  }

 private:
  void explain(const Contents& contents) {
    for (const std::string& source : describe(contents.sources)) line("    | " + source);
    for (const std::string& note : contents.notes) line("    > " + note);
  }

  void block(const std::vector<Step>& steps) {
    ++depth_;
    for (const Step& step : steps) std::visit(*this, step.action);
    --depth_;
  }

  std::string test(const Test& test) {
    const auto* flag = std::get_if<Location>(&test);
    return flag != nullptr ? place(*flag) : size(std::get<ir::Size>(test)) + " > 0";
  }

  void line(const std::string& text) { text_.append(2 * depth_, ' ').append(text).push_back('\n'); }
  std::string size(const ir::Size& size) { return to_string(size, namer_); }

  std::string sizes(const std::vector<ir::Size>& list) {
    std::string text;
    for (const ir::Size& item : list) text += (text.empty() ? "" : ",") + size(item);
    return "[" + text + "]";
  }

  std::string place(const Location& place) {
    return place.offset == 0 ? fmt::format("b{}", place.memory)
                             : fmt::format("b{}[{}:]", place.memory, size(place.offset));
  }

  const Plan& plan_;
  std::span<const std::string> names_;
  ir::SymbolNamer namer_ = ir::SymbolNames();
  std::string text_;
  std::size_t depth_ = 1;
};

void add_headers(const std::vector<Step>& steps, std::string_view mark, std::vector<std::string>& headers) {
  for (const Step& step : steps) {
    if (const auto* repeat = std::get_if<Repeat>(&step.action)) {
      add_headers(repeat->body, mark, headers);
    } else if (const auto* branch = std::get_if<Branch>(&step.action)) {
      add_headers(branch->yes, mark, headers);
      add_headers(branch->no, mark, headers);
    } else if (const auto* launch = std::get_if<Launch>(&step.action)) {
      std::string entry =
          fmt::format("{} kernel{} runs {}\n", mark, launch->kernel, launch->info->contents.name);
      for (const std::string& source : describe(launch->info->contents.sources))
        entry += fmt::format("{}   {}\n", mark, source);
      // Equal layers have equal lines too.
      if (headers[launch->kernel].find(entry) == std::string::npos) headers[launch->kernel] += entry;
    }
  }
}

}  // namespace

std::string name_of(const Step& step) {
  if (const auto* call = std::get_if<LibraryCall>(&step.action)) return call->op->name();
  const auto* launch = std::get_if<Launch>(&step.action);
  return launch != nullptr ? launch->info->contents.name : "copy";
}

std::string to_string(const Plan& plan, std::span<const std::string> names) {
  return Printer(plan, names).print();
}

std::vector<std::string> kernel_headers(const PlanWithKernels& planned, std::string_view comment_mark) {
  std::vector<std::string> headers(planned.kernels.size());
  add_headers(planned.plan.steps, comment_mark, headers);
  return headers;
}

}  // namespace weft::jit
