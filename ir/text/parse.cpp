// Recursive descent that types each op as it goes, so that every error has a place in the text.
#include <algorithm>
#include <limits>
#include <set>

#include "ir/axes.h"
#include "ir/diagnostics.h"
#include "ir/float_mode.h"
#include "ir/host_call.h"
#include "ir/text/attributes.h"
#include "ir/text/data.h"
#include "ir/text/module.h"
#include "ir/text/names.h"
#include "ir/text/scope.h"
#include "ir/verify.h"

namespace weft::ir {
namespace {

using Position = Scanner::Position;

struct Name {
  Position where;
  std::string text;
};

// `name: type`, in the signature.
struct Declaration {
  Name name;
  Type type;
};

// One op while it is being read.
struct Statement {
  Position where;  // Of the op's name.
  Operation operation;
  Values operands{};
  std::vector<Type> stated{};  // Empty if the text leaves the types out.
};

std::vector<const Type*> types_in(const Graph& graph, const Values& values) {
  std::vector<const Type*> types;
  for (const Value value : values) types.push_back(&graph.type(value));
  return types;
}

std::vector<Declaration> read_declarations(Scanner& scanner, SizeReader& sizes) {
  std::vector<Declaration> declarations;
  std::set<std::string> taken;
  scanner.list("(", ")", [&] {
    Name name{scanner.position(), scanner.value_name("a name")};
    if (!taken.insert(name.text).second)
      scanner.reject(name.where, spell_value(name.text) + " is declared twice");
    scanner.expect(":");
    declarations.push_back({std::move(name), sizes.type()});
  });
  return declarations;
}

// Looks ahead through the inputs for the symbols that stand alone on an axis, since an earlier input may use
// them. Their order then depends on no expression's form, and so neither does the order of terms in print.
std::vector<Symbol> find_symbols(Scanner scanner) {
  std::map<std::string, Symbol> seen;
  Assumptions unused;
  SizeReader sizes(scanner, unused, [&](const std::string& name, Position) {
    return seen.try_emplace(name, make_symbol({.name = name})).first->second;
  });
  const std::vector<Declaration> inputs = read_declarations(scanner, sizes);
  std::vector<Symbol> symbols;
  for (const Declaration& input : inputs) {
    for (const Size& extent : input.type.shape) {
      const Symbol alone = extent.as_symbol();
      if (alone && seen.erase(alone->name) > 0)
        symbols.push_back(make_symbol({.name = alone->name, .slot = static_cast<int>(symbols.size())}));
    }
  }
  return symbols;
}

class Parser {
 public:
  Parser(std::string_view text, std::string_view file, const ConstantStore& store,
         const FunctionStore& functions)
      : scanner_(text, file), store_(store), functions_(functions) {
    // With a folder, so that it differs from every file in a comment, which has none.
    if (!file.empty()) module_.file = intern_file(fmt::format("./{}", file));
  }

  Module program() && {
    version();
    Scope scope;
    scanner_.expect("program");
    scope.graph().symbols = find_symbols(scanner_);
    for (const Symbol& symbol : scope.graph().symbols) symbols_.emplace(symbol->name, symbol);
    for (Declaration& input : read_declarations(scanner_, sizes_)) {
      define(scope, input.name, scope.graph().add_parameter(std::move(input.type)));
      module_.inputs.push_back(std::move(input.name.text));
    }
    scanner_.expect("->");
    std::vector<Type> promised;
    for (Declaration& output : read_declarations(scanner_, sizes_)) {
      module_.outputs.push_back(std::move(output.name.text));
      promised.push_back(std::move(output.type));
    }
    open_block();
    const Position returned = block(scope, "return");
    scanner_.blame(returned, "return", [&] { match(scope.graph().types(scope.graph().results), promised); });
    scanner_.end_line();
    if (!scanner_.at_end()) scanner_.expected("the end of the text");

    module_.graph = std::move(scope.graph());
    module_.requirements = assumptions_.conditions();
    return std::move(module_);
  }

 private:
  void version() {
    if (!scanner_.accept("weft"))
      scanner_.expected(fmt::format("the format version, 'weft {}'", format_version));
    const Position where = scanner_.position();
    if (const auto number = scanner_.integer(1, std::numeric_limits<int>::max()); number > format_version) {
      scanner_.reject(
          where, fmt::format("the text has format version {}, but this weft reads up to version {}", number,
                             format_version));
    }
    scanner_.end_line();
  }

  [[nodiscard]] Symbol symbol(const std::string& name, Position where) const {
    const auto found = symbols_.find(name);
    if (found != symbols_.end()) return found->second;
    scanner_.reject(where,
                    fmt::format("the symbol {} has no value, since it stands alone on no axis of an input",
                                spell_symbol(name)));
  }

  // ---- Values ----

  Name new_name(std::string_view what) { return {scanner_.position(), scanner_.value_name(what)}; }

  void define(Scope& scope, const Name& name, Value value) const {
    if (!scope.define(name.text, value))
      scanner_.reject(name.where, spell_value(name.text) + " is already defined");
  }

  Value use(Scope& scope) {
    const Name name = new_name("a value");
    const std::optional<Value> value = scope.find(name.text);
    if (!value) scanner_.reject(name.where, spell_value(name.text) + " is not defined");
    return *value;
  }

  Values uses(Scope& scope) {
    Values values{use(scope)};
    while (scanner_.accept(",")) values.push_back(use(scope));
    return values;
  }

  void match(const std::vector<Type>& given, const std::vector<Type>& stated) {
    if (given.size() != stated.size())
      fail<ValueError>("the number of values is {}, but that of the stated types is {}", given.size(),
                       stated.size());
    const auto can_be_equal = [&](const Size& a, const Size& b) { return assumptions_.equal(a, b); };
    for (std::size_t i = 0; i < given.size(); ++i) {
      if (given[i].dtype != stated[i].dtype ||
          !std::ranges::equal(given[i].shape, stated[i].shape, can_be_equal))
        fail<TypeError>("gives {}, but the stated type is {}", to_string(given[i]), to_string(stated[i]));
    }
  }

  // ---- Statements ----

  SourceLine open_block() {
    scanner_.expect("{");
    return scanner_.end_line();
  }

  // Reads up to the closing brace, and returns where the terminator is.
  Position block(Scope& scope, std::string_view terminator) {
    while (!scanner_.at(terminator)) {
      if (scanner_.at("}") || scanner_.at("yield") || scanner_.at("return"))
        scanner_.expected(fmt::format("'{}'", terminator));
      if (scanner_.accept("require")) {
        requirement();
      } else {
        definition(scope, terminator);
      }
    }
    const Position where = scanner_.position();
    scanner_.expect(terminator);
    if (!scanner_.at_line_end()) scope.graph().results = uses(scope);
    scanner_.end_line();
    scanner_.expect("}");
    return where;
  }

  void requirement() {
    const Position where = scanner_.position();
    const Condition condition = sizes_.condition();
    scanner_.blame(where, "require", [&] {
      if (!assumptions_.assume(condition)) fail<ValueError>("this can never hold");
    });
    scanner_.end_line();
  }

  void definition(Scope& scope, std::string_view terminator) {
    std::vector<Name> names{new_name(fmt::format("a definition or '{}'", terminator))};
    while (scanner_.accept(",")) names.push_back(new_name("a name"));
    scanner_.expect("=");
    const Values values = scanner_.at("constant") ? Values{constant(scope)} : node(scope);
    if (values.size() != names.size()) {
      scanner_.reject(names.front().where,
                      fmt::format("expected a name for each of the results, which number {}, but found {}",
                                  values.size(), names.size()));
    }
    for (std::size_t i = 0; i < names.size(); ++i) define(scope, names[i], values[i]);
  }

  Op op() {
    const auto row = std::ranges::find(op_table, scanner_.next_word(), &OpInfo::name);
    const auto found = static_cast<Op>(row - op_table.begin());
    if (row == op_table.end() || found == Op::call) scanner_.expected("an op");
    if (is_planner_only(found))
      scanner_.reject(scanner_.position(), fmt::format("only the planner makes {}", row->name));
    scanner_.expect(row->name);
    return found;
  }

  Values node(Scope& scope) {
    const SourceLine own_line{module_.file, scanner_.line()};
    Statement statement{scanner_.position(), {.op = op()}};
    Operation& operation = statement.operation;
    const OpInfo& row = info(operation.op);
    if (operation.op == Op::host_call) {
      host_call(scope, statement);
    } else if (row.kind == OpKind::control) {
      control(scope, statement);
      stated_types(statement);
      scanner_.end_line();
    } else {
      if (operation.op == Op::full) {
        operation = read_full(scanner_, sizes_);
      } else {
        if (row.operands != 0) statement.operands = uses(scope);
        read_attributes(operation, scanner_, sizes_);
        stated_types(statement);
        take_attributes_from_type(statement);
      }
      operation.origin.line = scanner_.end_line();
      verify_head(scope, statement);
    }
    operation.origin.call = row.name;
    if (operation.origin.line.file == nullptr && own_line.file != nullptr) operation.origin.line = own_line;

    std::vector<Type> types;
    scanner_.blame(statement.where, row.name, [&] {
      types = infer(operation, types_in(scope.graph(), statement.operands), assumptions_);
      if (statement.stated.empty()) return;
      match(types, statement.stated);
      types = std::move(statement.stated);
    });
    for (const Type& type : types) sizes_.check_limits(statement.where, type);
    return scope.graph().add_node(std::move(operation), std::move(statement.operands), std::move(types));
  }

  void host_call(Scope& scope, Statement& statement) {
    statement.operands = uses(scope);
    if (std::ssize(statement.operands) < HostCallLayout::first_input)
      scanner_.expected("',' and the mask of items");
    HostCallLayout layout{scanner_.name("the function's name"), {}, scanner_.accept("ordered")};
    stated_types(statement);
    if (statement.stated.empty()) scanner_.expected("':' and the types of the results");
    const int items = scope.graph().type(statement.operands[1]).rank();
    layout.outputs = statement.stated;
    for (Type& output : layout.outputs)
      output.shape.erase(output.shape.begin(), output.shape.begin() + std::min(items, output.rank()));
    statement.operation = layout.operation();
    statement.operation.origin.line = scanner_.end_line();
  }

  void verify_head(Scope& scope, const Statement& statement) {
    scanner_.blame(statement.where, info(statement.operation.op).name, [&] {
      verify_operands(statement.operation, types_in(scope.graph(), statement.operands), assumptions_);
    });
  }

  void stated_types(Statement& statement) {
    if (scanner_.at_line_end()) return;
    if (!scanner_.accept(":")) scanner_.expected("':' or the end of the line");
    statement.stated.push_back(sizes_.type());
    while (scanner_.accept(",")) statement.stated.push_back(sizes_.type());
  }

  void take_attributes_from_type(Statement& statement) const {
    Operation& operation = statement.operation;
    const bool takes_dtype = names_dtype(operation.op);
    const bool takes_shape = takes(operation.op, Attr::shape);
    if (!takes_dtype && !takes_shape) return;
    if (statement.stated.empty()) scanner_.expected("':' and the type of the result");
    if (takes_dtype) operation.dtype = statement.stated.front().dtype;
    if (takes_shape) operation.sizes = statement.stated.front().shape;
  }

  Value constant(Scope& scope) {
    if (scope.depth() > 0) scanner_.reject(scanner_.position(), "a constant belongs outside all regions");
    auto [data, type] = read_constant(scanner_, sizes_, store_, functions_);
    scanner_.end_line();
    module_.constants.push_back(std::move(data));
    return scope.graph().add_parameter(std::move(type));
  }

  // ---- Regions ----

  void control(Scope& scope, Statement& statement) {
    scanner_.limit(statement.where, "the nesting of regions", scope.depth() + 1, text_limits::region_depth);
    if (statement.operation.op == Op::cond) {
      branches(scope, statement);
      return;
    }
    Operation& operation = statement.operation;
    read_attributes(operation, scanner_, sizes_);
    const std::vector<Name> names = is_loop(operation.op)      ? loop_head(scope, statement)
                                    : holds_rule(operation.op) ? rule_head(scope, statement)
                                                               : combine_head(scope, statement);
    operation.origin.line = open_block();
    verify_head(scope, statement);

    Scope body(&scope);
    std::vector<Type> types = body_parameters(operation, types_in(scope.graph(), statement.operands));
    for (std::size_t i = 0; i < names.size(); ++i)
      define(body, names[i], body.graph().add_parameter(std::move(types[i])));
    block(body, "yield");
    statement.operands.insert(statement.operands.end(), body.captures().begin(), body.captures().end());
    operation.regions.push_back(std::make_shared<const Graph>(std::move(body.graph())));
  }

  // Reads `label(%inner = outer, ...)` if that comes next, and returns how many it binds.
  int bindings(std::string_view label, Scope& scope, std::vector<Name>& names, Values& operands) {
    if (!scanner_.accept(label)) return 0;
    int count = 0;
    scanner_.list("(", ")", [&] {
      names.push_back(new_name("a name"));
      scanner_.expect("=");
      operands.push_back(use(scope));
      ++count;
    });
    return count;
  }

  std::vector<Name> loop_head(Scope& scope, Statement& statement) {
    Operation& loop = statement.operation;
    if (loop.op == Op::scan && scanner_.accept("steps")) {
      scanner_.expect("(");
      loop.sizes.push_back(sizes_.size());
      scanner_.expect(")");
    }
    std::vector<Name> names;
    const int carries = bindings("carry", scope, names, statement.operands);
    const int sequences = loop.op == Op::scan ? bindings("over", scope, names, statement.operands) : 0;
    loop.ints.resize(4);  // A scan's flags have been read, and a while_loop has none.
    loop.set(Attr::carries, carries);
    loop.set(Attr::sequences, sequences);
    if (!loop.has(Attr::steps) && sequences > 0) {
      const Shape& first = scope.graph().type(statement.operands[carries]).shape;
      if (!first.empty()) loop.sizes.push_back(first.front());
    }
    return names;
  }

  std::vector<Name> combine_head(Scope& scope, Statement& statement) {
    std::vector<Name> names;
    if (!scanner_.at("left")) scanner_.expected("'left'");
    bindings("left", scope, names, statement.operands);
    const Position where = scanner_.position();
    Values again;
    bindings("right", scope, names, again);
    if (again != statement.operands)
      scanner_.reject(where, "expected right(...) with the values of left(...)");
    return names;
  }

  std::vector<Name> rule_head(Scope& scope, Statement& statement) {
    std::vector<Name> names;
    const std::vector<RuleGroup> groups = rule_groups(statement.operation.op);
    Values before;
    for (std::size_t i = 0; i < groups.size(); ++i) {
      const Position where = scanner_.position();
      Values own;
      const int count = bindings(groups[i].label, scope, names, own);
      if (i == 0 || groups[i].count != groups[i - 1].count) {
        statement.operation.ints.push_back(count);
      } else if (own != before) {
        scanner_.reject(where, fmt::format("expected {}(...) with the values of {}(...)", groups[i].label,
                                           groups[i - 1].label));
      }
      statement.operands.insert(statement.operands.end(), own.begin(), own.end());
      before = std::move(own);
    }
    return names;
  }

  // Both branches take the predicate and then all that either captures.
  void branches(Scope& scope, Statement& statement) {
    Scope yes(&scope);
    yes.capture(use(scope));
    if (scanner_.accept("checkpoint")) statement.operation.ints = {1};
    statement.operation.origin.line = open_block();
    block(yes, "yield");
    scanner_.expect("else");
    open_block();
    Scope no(&scope);
    for (const Value outside : yes.captures()) no.capture(outside);
    block(no, "yield");
    for (const Value outside : no.captures()) yes.capture(outside);
    statement.operands = no.captures();
    for (Scope* branch : {&yes, &no})
      statement.operation.regions.push_back(std::make_shared<const Graph>(std::move(branch->graph())));
  }

  Scanner scanner_;
  const ConstantStore& store_;
  const FunctionStore& functions_;
  Assumptions assumptions_;
  std::map<std::string, Symbol> symbols_;
  SizeReader sizes_{scanner_, assumptions_,
                    [this](const std::string& name, Position where) { return symbol(name, where); }};
  Module module_;
};

}  // namespace

Module parse_module(std::string_view text, std::string_view file, const ConstantStore& store,
                    const FunctionStore& functions) {
  if (std::ssize(text) > text_limits::bytes)
    fail<LimitError>("the text has {} bytes, but the limit is {}", text.size(), text_limits::bytes);
  const DefaultFloatMode ieee;
  return Parser(text, file, store, functions).program();
}

}  // namespace weft::ir
