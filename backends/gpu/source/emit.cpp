// A point of the grid is a group of threads, and a loop in lanes is shared among them. All else runs alike in
// every thread, so any barrier there is reached by all, and only thread 0 stores.
//
// No path goes round a barrier, which PoCL would miscompile. So a branch that the group takes together runs
// both arms under a flag, its loops run at least once, and a thread that fails runs on without touching
// memory.
#include "backends/gpu/source/emit.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "backends/gpu/source/declarations.h"
#include "backends/gpu/source/expressions.h"
#include "backends/gpu/source/footprint.h"
#include "backends/gpu/source/group_fold.h"
#include "backends/gpu/source/wide.h"
#include "ir/diagnostics.h"
#include "ir/size/size.h"
#include "jit/runtime/overloaded.h"

namespace weft::gpu {
namespace {

using ir::Size;
using jit::kernel::Reg;

// A loop on data that an earlier failure left unwritten might never end, so it looks this often.
constexpr int steps_between_looks = 1024;
constexpr std::int64_t longest_unrolled_copy = 64;

class SourceEmitter {
 public:
  SourceEmitter(const jit::kernel::Kernel& kernel, const KernelLayout& layout, Functions& functions)
      : kernel_(kernel), layout_(layout), functions_(functions) {}

  std::string run(std::string_view name) && {
    const std::size_t first_size = KernelLayout::first_offset_number + layout_.arguments;
    for (std::size_t i = 0; i < kernel_.sizes.size(); ++i)
      symbols_[kernel_.sizes[i]] = launch_number(layout_, first_size + i);
    line("const i32 lane = lane_number();");
    if (layout_.has_record) line("bool {} = true;", flags_.sound = "sound");
    declare_memories(text_, kernel_, layout_, [this](const Size& bytes) { return size(bytes); });
    grid();
    return fmt::format("KERNEL({}) {}(\n    {}) {{\n{}}}\n", layout_.threads, name,
                       fmt::join(kernel_parameters(text_, kernel_, layout_), ",\n    "), text_.whole());
  }

  void operator()(const jit::kernel::Number& number) {
    const DType dtype = kernel_.dtype(number.result);
    const DType given = ir::is_integral(dtype) ? i64 : f64;
    if (number.bits.is_constant())
      return define(number.result, literal_text(ir::Literal{given, number.bits.constant()}.cast(dtype)));
    define(number.result,
           cast_text(functions_, fmt::format("{}({})", given == f64 ? "f64_of_bits" : "", size(number.bits)),
                     given, dtype));
  }

  void operator()(const jit::kernel::Compute& compute) {
    std::vector<std::string> operands(compute.operands.size());
    std::ranges::transform(compute.operands, operands.begin(), name_of);
    const DType dtype = kernel_.dtype(compute.operands.back());
    const DType result = kernel_.dtype(compute.result);
    if (compute.op == ir::Op::bitcast)
      return define(compute.result, bitcast_text(operands.front(), dtype, result));
    define(compute.result, compute.op == ir::Op::cast
                               ? cast_text(functions_, operands.front(), dtype, result)
                               : elementwise_text(functions_, compute.op, dtype, operands));
  }

  void operator()(const jit::kernel::Load& load) {
    if (std::ranges::count(wide_.loads, &load) > 0)
      return define(load.result, fmt::format("in{}.at[j]", load.result.id));
    const std::string source = element(load.memory, size(load.index));
    const std::string test = is_register(load.memory, load.index) ? "" : all_of({flags_.taken, flags_.sound});
    define(load.result, test.empty() ? source : fmt::format("{} ? {} : 0", test, source));
  }

  void operator()(const jit::kernel::Store& store) {
    const std::string value = name_of(store.value);
    if (std::ranges::count(wide_.stores, &store) > 0) return line("out{}.at[j] = {};", store.memory, value);
    const std::string target = element(store.memory, size(store.index));
    const std::string head = provided(
        {flags_.taken, is_register(store.memory, store.index) ? "" : flags_.sound, is_writer(store.memory)});
    if (!store.combine) return line("{}{} = {};", head, target, value);
    const DType dtype = kernel_.dtype(store.value);
    const std::string atomic = functions_.atomic(ir::info(*store.combine).name, dtype,
                                                 binary_text(functions_, *store.combine, dtype, "old", "x"));
    line("{}{}(&{}, {});", head, atomic, target, value);
  }

  // Its indices come from sizes and counters, so no failure makes them stray.
  void operator()(const jit::kernel::Copy& copy) {
    const std::string assignment = fmt::format("{} = {};", element(copy.to, size(copy.to_index) + " + j"),
                                               element(copy.from, size(copy.from_index) + " + j"));
    if (is_shared_out(copy, layout_))
      return line("{}for (i64 j = lane; j < {}; j += {}) {}", provided({flags_.taken}), size(copy.elements),
                  layout_.threads, assignment);
    const bool is_short = copy.elements.is_constant() && copy.elements.constant() <= longest_unrolled_copy;
    line("{}{{ {}for (i64 j = 0; j < {}; ++j) {} }}", provided({flags_.taken, is_writer(copy.to)}),
         is_short ? "UNROLL " : "", size(copy.elements), assignment);
  }

  // Other threads hide the wait for memory, and all arrays are declared at the top.
  void operator()(const jit::kernel::Prefetch& /*prefetch*/) {}
  void operator()(const jit::kernel::Call& /*call*/) { ir::internal_error("a GPU's kernel calls a library"); }
  void operator()(const jit::kernel::Declare& /*declare*/) {}

  void operator()(const jit::kernel::Bind& bind) { symbols_[bind.symbol] = name_of(bind.value); }

  void operator()(const jit::kernel::Fail& fail) {
    std::array<std::string, 3> details{"0", "0", "0"};
    std::ranges::transform(fail.details, details.begin(), name_of);
    scope(fmt::format("if ({})", all_of({flags_.taken, flags_.sound, name_of(fail.failed)})), [&] {
      line("{}(record, {} + {}, {});", functions_.name("fail", i64),
           launch_number(layout_, KernelLayout::site_number), fail.site, fmt::join(details, ", "));
      line("{} = false;", flags_.sound);
    });
  }

  void operator()(const jit::kernel::If& branch) {
    const auto* flag = std::get_if<Reg>(&branch.condition);
    const std::string test =
        flag != nullptr ? name_of(*flag) : size(std::get<Size>(branch.condition)) + " < 0";
    if (branch.result.id < 0) {
      run_if(test, branch.yes);
      return run_if(fmt::format("!({})", test), branch.no);
    }
    line("{} {};", register_type(kernel_.dtype(branch.result)), name_of(branch.result));
    const auto arm = [&](const std::string& head, const jit::kernel::Block& statements, Reg value) {
      scope(head, [&] {
        block(statements);
        line("{} = {};", name_of(branch.result), name_of(value));
      });
    };
    arm(fmt::format("if ({})", test), branch.yes, branch.yes_value);
    arm("else", branch.no, branch.no_value);
  }

  void operator()(const jit::kernel::Loop& loop) {
    if (loop.lanes > 1) return share_out(loop);
    for (const jit::kernel::Accumulator& sum : loop.accumulators)
      line("{} {} = {};", register_type(kernel_.dtype(sum.result)), name_of(sum.result),
           name_of(sum.initial));
    const std::string index = text_.fresh("index");
    const auto iteration = [&] { iterate(loop, index, [](Reg result) { return name_of(result); }); };
    if (is_alone())
      return scope(
          fmt::format("for (i64 {0} = {1}; {2}; ++{0})", index, size(loop.begin), goes_on(loop, index)),
          iteration);
    line("i64 {} = {};", index, size(loop.begin));
    const std::string outer = flags_.taken;
    if (!ir::provably_at_most(1, loop.extent)) take_only_if(goes_on(loop, index));
    repeat(footprint(loop.body), iteration, fmt::format("++{}, {}", index, goes_on(loop, index)));
    flags_.taken = outer;
  }

  void operator()(const jit::kernel::While& loop) {
    const std::string index = symbols_[loop.index] = text_.fresh("step");
    const std::string go = text_.fresh("go");
    line("i64 {} = -1;", index);
    line("bool {};", go);
    Footprint whole = footprint(loop.test);
    whole.add(footprint(loop.body));
    const auto iteration = [&] {
      line("++{};", index);
      look_for_failure(fmt::format("{} % {} == {}", index, steps_between_looks, steps_between_looks - 1));
      block(loop.test);
      line("{} = {};", go, all_of({flags_.taken, flags_.sound, name_of(loop.go)}));
      run_if(go, loop.body);
    };
    repeat(whole, iteration, go);
  }

 private:
  using Emit = std::function<void()>;

  // The variables that say whether the code at hand takes effect, where it may not.
  struct Flags {
    std::string taken{};  // Its arm of a branch is the one that the group takes.
    std::string sound{};  // No check before it has failed.
    bool in_lanes = false;
  };

  static std::string name_of(Reg reg) { return fmt::format("r{}", reg.id); }
  static std::string totals_of(Reg result) { return fmt::format("totals{}", result.id); }
  [[nodiscard]] bool is_alone() const { return flags_.in_lanes || layout_.threads == 1; }

  // Empty tests count as true.
  static std::string all_of(std::vector<std::string> tests) {
    std::erase(tests, "");
    return fmt::format("{}", fmt::join(tests, " && "));
  }

  static std::string provided(std::vector<std::string> tests) {
    const std::string all = all_of(std::move(tests));
    return all.empty() ? "" : fmt::format("if ({}) ", all);
  }

  std::string goes_on(const jit::kernel::Loop& loop, const std::string& index, const std::string& also = {}) {
    return all_of({flags_.taken, also, fmt::format("{} < {}", index, size(loop.begin + loop.extent))});
  }

  std::string size(const Size& size) {
    return size_text(functions_, size, [this](const ir::Symbol& symbol) { return symbols_.at(symbol); });
  }

  [[nodiscard]] std::string element(int memory, const std::string& index) const {
    if (layout_.spaces[memory] == Space::own_scratch)
      return fmt::format("m{}[({}) * {} + lane]", memory, index, layout_.threads);
    return fmt::format("m{}[{}]", memory, index);
  }

  [[nodiscard]] std::string is_writer(int memory) const {
    return is_alone() || layout_.spaces[memory] == Space::own ? "" : "lane == 0";
  }

  [[nodiscard]] bool is_register(int memory, const Size& index) const {
    return layout_.spaces[memory] == Space::own && index.is_constant() &&
           kernel_.memories[memory].elements != 0;
  }

  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    text_.line(format, std::forward<Args>(args)...);
  }

  void define(Reg reg, const std::string& value) {
    line("const {} {} = {};", register_type(kernel_.dtype(reg)), name_of(reg), value);
  }

  void scope(const std::string& head, const Emit& inside) {
    auto outside = symbols_;
    text_.scope(head, inside);
    symbols_ = std::move(outside);
  }

  // Inside lanes, each thread is on its own.
  [[nodiscard]] Footprint footprint(const auto& code) const {
    return flags_.in_lanes ? Footprint() : Footprint(code, layout_);
  }

  void settle_before(const Footprint& next) {
    if (flags_.in_lanes || !unsettled_.conflicts_with(next)) return;
    text_.barrier();
    unsettled_ = {};
  }

  static bool may_hold_barriers(const jit::kernel::Statement& statement) {
    return std::visit(
        jit::Overloaded{[](const jit::kernel::Loop& loop) { return loop.lanes == 1; },
                        [](const jit::kernel::If& branch) { return branch.result.id < 0; },
                        [](const jit::kernel::While&) { return true; }, [](const auto&) { return false; }},
        statement.form);
  }

  void take_only_if(const std::string& test) {
    line("const bool {} = {};", flags_.taken = text_.fresh("taken"), test);
  }

  void run_if(const std::string& test, const jit::kernel::Block& statements) {
    if (statements.empty()) return;
    if (is_alone()) return scope(fmt::format("if ({})", test), [&] { block(statements); });
    const std::string outer = flags_.taken;
    take_only_if(all_of({outer, test}));
    scope("", [&] { block(statements); });
    flags_.taken = outer;
  }

  void block(const jit::kernel::Block& statements) {
    for (const jit::kernel::Statement& statement : statements) {
      const Footprint own = may_hold_barriers(statement) ? Footprint() : footprint(statement);
      settle_before(own);
      unsettled_.add(own);
      std::visit(*this, statement.form);
    }
  }

  // Each iteration begins with nothing unsettled that it touches.
  void repeat(const Footprint& body, const Emit& iteration, const std::string& again) {
    settle_before(body);
    scope("do", [&] {
      iteration();
      settle_before(body);
    });
    line("while ({});", again);
  }

  void iterate(const jit::kernel::Loop& loop, const std::string& index,
               const std::function<std::string(Reg)>& total_of) {
    symbols_[loop.index] = index;
    for (const jit::kernel::Accumulator& sum : loop.accumulators) define(sum.current, total_of(sum.result));
    block(loop.body);
    for (const jit::kernel::Accumulator& sum : loop.accumulators)
      line("{}{} = {};", provided({flags_.taken}), total_of(sum.result), name_of(sum.next));
  }

  void share_out(const jit::kernel::Loop& loop) {
    const int each = loop.interleave;
    for (const jit::kernel::Accumulator& sum : loop.accumulators) {
      const DType dtype = kernel_.dtype(sum.result);
      line("{} {}[] = {{{}}};", register_type(dtype), totals_of(sum.result),
           fmt::join(std::vector(each, literal_text(ir::identity(sum.combine, dtype))), ", "));
    }
    const std::string index = text_.fresh("index");
    const std::string head =
        fmt::format("for (i64 {0} = {1} + lane * {2}; {3}; {0} += {4})", index, size(loop.begin), each,
                    goes_on(loop, index, flags_.sound), layout_.threads * each);
    const Flags outside = std::exchange(flags_, {.in_lanes = true});
    scope(head, [&] {
      if (may_stop(loop.body)) line("bool {} = true;", flags_.sound = "lane_sound");
      if (each == 1) return iterate(loop, index, [](Reg result) { return totals_of(result) + "[0]"; });
      line("const i64 left = {} - {};", size(loop.begin + loop.extent), index);
      iterate_neighbours(loop, index);
    });
    flags_ = outside;
    for (const jit::kernel::Accumulator& sum : loop.accumulators) fold_across(sum, each);
  }

  void iterate_neighbours(const jit::kernel::Loop& loop, const std::string& first) {
    line("const i32 count = left < {0} ? (i32)left : {0};", loop.interleave);
    wide_ = find_wide_accesses(kernel_, loop);
    symbols_[loop.index] = first;
    const auto function = [&](std::string_view generic, int memory) {
      return functions_.name(generic, kernel_.memories[memory].dtype);
    };
    for (const jit::kernel::Load* load : wide_.loads)
      line("const {} in{} = {}(&{}, count);", function("four", load->memory), load->result.id,
           function("load", load->memory), element(load->memory, size(load->index)));
    for (const jit::kernel::Store* store : wide_.stores)
      line("{} out{};", function("four", store->memory), store->memory);
    scope(fmt::format("UNROLL for (i32 j = 0; j < {}; ++j) if (j < count)", loop.interleave), [&] {
      iterate(loop, fmt::format("({} + j)", first), [](Reg result) { return totals_of(result) + "[j]"; });
    });
    for (const jit::kernel::Store* store : std::exchange(wide_, {}).stores)
      line("{}(&{}, out{}, count);", function("store", store->memory),
           element(store->memory, size(store->index)), store->memory);
  }

  void fold_across(const jit::kernel::Accumulator& sum, int each) {
    const DType dtype = kernel_.dtype(sum.result);
    const std::string all = fold_across_group(
        text_, functions_, {totals_of(sum.result), each, sum.combine, dtype}, layout_.threads);
    define(sum.result, binary_text(functions_, sum.combine, dtype, name_of(sum.initial), all));
    unsettled_ = {};
  }

  void look_for_failure(const std::string& is_time) {
    const std::string has_failed =
        fmt::format("{} && {}(record)", is_time, functions_.name("has_failed", i64));
    if (is_alone()) return line("if ({}) {} = false;", has_failed, flags_.sound);
    text_.share("i32 stop");
    text_.barrier();
    line("if (lane == 0) stop = {};", has_failed);
    text_.barrier();
    line("if (stop) {} = false;", flags_.sound);
    unsettled_ = {};
  }

  // A launch may have fewer groups than tiles. Tiles share no output, but reuse their group's arrays.
  void grid() {
    Footprint reused = footprint(kernel_.body);
    reused.keep_local_arrays(layout_);
    if (kernel_.grid.empty()) return block(kernel_.body);
    const auto iteration = [&] {
      const ir::Symbol tile = ir::make_symbol({});
      symbols_[tile] = "tile";
      Size rest = tile;
      for (std::size_t axis = kernel_.grid.size(); axis-- > 0;) {
        const auto& [symbol, extent] = kernel_.grid[axis];
        const std::string index = symbols_[symbol] = text_.fresh("g");
        line("const i64 {} = {};", index, size(axis == 0 ? rest : ir::floor_mod(rest, extent)));
        rest = ir::floor_div(rest, extent);
      }
      block(kernel_.body);
    };
    line("i64 tile = group_number();");
    repeat(reused, iteration,
           "(tile += group_count()) < " + launch_number(layout_, KernelLayout::tiles_number));
  }

  const jit::kernel::Kernel& kernel_;
  const KernelLayout& layout_;
  Functions& functions_;
  SourceText text_;
  std::map<ir::Symbol, std::string> symbols_;
  Footprint unsettled_;  // What has been touched since the last barrier.
  Flags flags_;
  WideAccesses wide_;
};

}  // namespace

std::string emit_source(const jit::kernel::Kernel& kernel, const KernelLayout& layout, std::string_view name,
                        Functions& functions) {
  return SourceEmitter(kernel, layout, functions).run(name);
}

}  // namespace weft::gpu
