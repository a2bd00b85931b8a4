#include "jit/kernel/relatives.h"

#include <algorithm>

namespace weft::jit::kernel {
namespace {

// A constant is sometimes faster, so a few compiles are worth it.
constexpr std::size_t relatives_with_constants = 3;
// Each takes a register.
constexpr std::size_t most_passed_constants = 16;

// An expression whose constant summand may be passed at run time.
struct Hole {
  ir::Size* size;
  bool is_index;
};

// Local arrays are left out, since they stay in registers only at constant indices.
void find_holes(const Kernel& kernel, Block& block, bool with_floats, std::vector<Hole>& holes) {
  const auto access = [&](int memory, ir::Size& index) {
    if (kernel.memories[memory].kind != Memory::Kind::local) holes.push_back({&index, true});
  };
  const auto enter = [&](Block& inner) { find_holes(kernel, inner, with_floats, holes); };
  for (Statement& statement : block) {
    std::visit(
        [&]<class Form>(Form& form) {
          if constexpr (std::same_as<Form, Number>) {
            if (with_floats || ir::is_integral(kernel.dtype(form.result)))
              holes.push_back({&form.bits, false});
          } else if constexpr (requires { form.memory, form.index; }) {
            access(form.memory, form.index);
          } else if constexpr (std::same_as<Form, Copy>) {
            access(form.to, form.to_index);
            access(form.from, form.from_index);
          } else if constexpr (std::same_as<Form, If>) {
            enter(form.yes);
            enter(form.no);
          } else if constexpr (requires { form.body; }) {
            enter(form.body);
          }
        },
        statement.form);
  }
}

void set_constant(ir::Size& size, const ir::Size& summand) {
  size = size.is_constant() ? summand : size - size.constant() + summand;
}

}  // namespace

bool Relatives::generalize(Kernel& kernel, std::vector<ir::Size>& passed) {
  Kernel general = kernel;
  std::vector<Hole> holes;
  find_holes(general, general.body, passes_floats_, holes);
  Constants own;
  for (const Hole& hole : holes) {
    own.push_back(hole.size->constant());
    set_constant(*hole.size, 0);
  }
  std::vector<Constants>& eldest = eldest_[canonical_form(general)];
  if (eldest.size() < relatives_with_constants) {
    eldest.push_back(std::move(own));
    return false;
  }

  // Holes that have moved together share a symbol, so that neighbouring accesses are still known as such.
  std::map<Constants, ir::Symbol> symbols;
  std::map<ir::Symbol, std::int64_t> values;
  for (std::size_t i = 0; i < holes.size(); ++i) {
    const std::int64_t origin = holes[i].is_index ? eldest.front()[i] : 0;
    Constants history{own[i] - origin};
    for (const Constants& relative : eldest) history.push_back(relative[i] - origin);
    if (std::ranges::count(history, history.front()) == std::ssize(history)) {
      set_constant(*holes[i].size, own[i]);
      continue;
    }
    ir::Symbol& symbol = symbols[history];
    if (!symbol) symbol = ir::make_symbol({.name = "passed", .nonnegative = false, .slot = 0});
    values[symbol] = history.front();
    set_constant(*holes[i].size, ir::Size(symbol) + origin);
  }
  if (symbols.size() > most_passed_constants) return false;
  general.sizes = verify(general);
  kernel = std::move(general);
  passed.clear();
  for (const ir::Symbol& symbol : kernel.sizes)
    passed.push_back(values.contains(symbol) ? ir::Size(values.at(symbol)) : symbol);
  return true;
}

}  // namespace weft::jit::kernel
