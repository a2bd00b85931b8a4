// What a Program shows of itself without being called. Its symbols have no values, so it makes some up.
#include <weft/create.h>
#include <weft/program.h>

#include <algorithm>

#include "ir/passes/passes.h"
#include "ir/text/names.h"
#include "ir/text/print.h"
#include "ir/verify.h"
#include "lazy/listing.h"
#include "lazy/pending/node.h"
#include "lazy/program/body.h"

namespace weft {
namespace {

// Finds values for a module's symbols that meet its requirements, by backtracking.
class SizeSearch {
 public:
  SizeSearch(const ir::Module& module, const Program::Sizes& given)
      : symbols_(module.graph.symbols), conditions_(module.requirements), values_(symbols_.size(), open) {
    for (const ir::Value input : module.graph.parameters) {
      for (const ir::Size& extent : module.graph.type(input).shape)
        conditions_.push_back({extent, ir::Condition::Relation::nonnegative});
    }
    for (const auto& [name, value] : given) fix(name, value);
  }

  // By slot.
  std::vector<std::int64_t> run() && {
    if (const ir::Condition* unmet = first_unmet())
      ir::fail<ShapeError>("the program requires {}, which these sizes do not meet", to_string(*unmet));
    if (!complete(0))
      ir::fail<ValueError>("found no sizes that the program allows; give one for each symbol");
    return std::move(values_);
  }

 private:
  static constexpr std::int64_t open = -1;
  static constexpr std::int64_t first_tried = 8;  // Not 0 or 1, which are special to many ops.
  static constexpr std::int64_t last_tried = 4096;
  static constexpr int most_tries = 1 << 20;

  void fix(const std::string& name, std::int64_t value) {
    const auto found = std::ranges::find(symbols_, name, &ir::SymbolInfo::name);
    if (found == symbols_.end()) {
      std::string known;
      for (const ir::Symbol& symbol : symbols_)
        known += (known.empty() ? "" : ", ") + ir::quote(symbol->name);
      ir::fail<ValueError>("the program has no symbol {}; it has {}", ir::quote(name),
                           known.empty() ? "none" : known);
    }
    if (value < 0) ir::fail<ValueError>("the size {} cannot be {}", ir::quote(name), value);
    values_[(*found)->slot] = value;
  }

  [[nodiscard]] const ir::Condition* first_unmet() const {
    for (const ir::Condition& condition : conditions_) {
      bool is_decided = true;
      ir::for_each_symbol(condition.size, [&](const ir::Symbol& symbol) {
        is_decided = is_decided && values_[symbol->slot] != open;
      });
      if (is_decided && !condition.holds(values_)) return &condition;
    }
    return nullptr;
  }

  bool complete(std::size_t slot) {
    while (slot < values_.size() && values_[slot] != open) ++slot;
    if (slot == values_.size()) return true;
    const auto works = [&](std::int64_t value) {
      if (tries_ == most_tries) return false;
      ++tries_;
      values_[slot] = value;
      return first_unmet() == nullptr && complete(slot + 1);
    };
    for (std::int64_t value = first_tried; value <= last_tried; ++value) {
      if (works(value)) return true;
    }
    for (std::int64_t value = first_tried - 1; value >= 0; --value) {
      if (works(value)) return true;
    }
    // It may have to equal a large one.
    for (const std::int64_t other : std::vector(values_)) {
      if (other > last_tried && works(other)) return true;
    }
    values_[slot] = open;
    return false;
  }

  const std::vector<ir::Symbol>& symbols_;
  std::vector<ir::Condition> conditions_;
  std::vector<std::int64_t> values_;
  int tries_ = 0;
};

// The module as a backend receives it, with `sizes` for its symbols.
jit::Computation instantiate(const ir::Module& module, const std::vector<ir::Size>& sizes) {
  const ir::Substitution bind = [&](const ir::Symbol& symbol) { return std::optional(sizes[symbol->slot]); };
  ir::Graph graph = ir::change_operations(module.graph, [&](ir::Operation& operation) {
    for (ir::Size& size : operation.sizes) size = ir::substitute(size, bind);
  });
  graph.symbols.clear();
  for (const ir::Value parameter : graph.parameters) {
    for (ir::Size& size : graph.definitions[parameter.id].type.shape) size = ir::substitute(size, bind);
  }
  jit::Computation program{.graph = {}, .slot_count = static_cast<int>(sizes.size()), .names = module.inputs};
  program.graph = ir::inline_calls(graph, program.guards);
  ir::verify(program.graph);
  for (int number = 0; program.names.size() < graph.parameters.size(); ++number) {
    const std::string name = fmt::format("constant{}", number);
    if (std::ranges::count(module.inputs, name) == 0) program.names.push_back(name);
  }
  program.names.insert(program.names.end(), module.outputs.begin(), module.outputs.end());
  return program;
}

}  // namespace

std::string Program::dump(Stage stage, const Sizes& fixed, SourceLine line) const {
  const ir::CallSite site("Program::dump", line);
  const ir::Module& module = source_->body().module();
  const std::vector<std::int64_t> values = SizeSearch(module, fixed).run();
  std::vector<ir::Size> sizes;
  for (const ir::Symbol& symbol : module.graph.symbols) {
    const ir::SymbolInfo valued{.name = symbol->name, .value = values[symbol->slot], .slot = symbol->slot};
    sizes.push_back(fixed.contains(symbol->name) ? ir::Size(valued.value) : ir::make_symbol(valued));
  }
  jit::Computation program = instantiate(module, sizes);
  if (const auto listing = lazy::listing_of(stage))
    return lazy::default_backend().list(std::move(program), *listing);
  return ir::to_string(program.graph, program.guards.open_conditions(), program.names);
}

Program::Sizes Program::example_sizes(const Sizes& given, SourceLine line) const {
  const ir::CallSite site("Program::example_sizes", line);
  const std::vector<std::int64_t> values = SizeSearch(source_->body().module(), given).run();
  Sizes sizes;
  for (const ir::Symbol& symbol : source_->body().module().graph.symbols)
    sizes[symbol->name] = values[symbol->slot];
  return sizes;
}

Program::Named Program::example_inputs(const Sizes& given, SourceLine line) const {
  const ir::CallSite site("Program::example_inputs", line);
  const ir::Module& module = source_->body().module();
  const std::vector<std::int64_t> values = SizeSearch(module, given).run();
  Named inputs;
  for (const std::string& name : module.inputs) {
    const ir::Type& type = module.graph.type(module.graph.parameters[inputs.size()]);
    std::vector<Dim> shape;
    for (const ir::Size& extent : type.shape) shape.emplace_back(extent.evaluate(values));
    inputs.emplace(name, zeros(Shape(shape), type.dtype));
  }
  return inputs;
}

}  // namespace weft
