// A model as a Program. It is traced once at load, at made-up sizes, and again for a call that the guards of
// no trace allow.
#include <fmt/format.h>
#include <weft/create.h>

#include <algorithm>
#include <cstring>
#include <list>

#include "importer/fold.h"
#include "importer/read/model_reader.h"
#include "importer/support.h"
#include "importer/translate.h"
#include "ir/text/names.h"
#include "jit/cache/miss.h"
#include "jit/runtime/budget.h"
#include "jit/runtime/stats.h"
#include "lazy/program/body.h"
#include "lazy/tracing/trace.h"

namespace weft::importer {
namespace {

using lazy::ProgramBody;
using Named = Program::Named;

// Gives a symbol its value, from the first axis that has it and the number of symbols before it.
using SizeChoice = std::function<std::int64_t(const Input& input, int axis, std::int64_t earlier)>;

// Inputs of the declared types, whose named sizes are symbols.
Named make_examples(const Model& model, const SizeChoice& choose) {
  std::map<std::string, Dim> symbols;
  Named examples;
  for (const Input& input : model.inputs) {
    std::vector<Dim> shape;
    for (const Input::Extent& extent : input.shape) {
      const auto* name = std::get_if<std::string>(&extent);
      if (name != nullptr && !symbols.contains(*name)) {
        const std::int64_t value = choose(input, static_cast<int>(shape.size()), std::ssize(symbols));
        symbols.emplace(*name, Dim(ir::make_symbol({.name = *name, .value = value})));
      }
      shape.push_back(name != nullptr ? symbols.at(*name) : Dim(std::get<std::int64_t>(extent)));
    }
    examples[input.name] = zeros(shape, input.dtype);
  }
  return examples;
}

// The sizes that are tried at load: `first` for the first symbol, and `step` more for each next one. Unequal
// ones come first, so that nothing is assumed equal by chance. Networks on images like multiples of 32.
struct Guess {
  std::int64_t first;
  std::int64_t step;
};
constexpr std::array guesses{Guess{32, 32}, Guess{3, 2}, Guess{32, 0}, Guess{224, 0}, Guess{1, 0}};

template <class... Kinds>
bool is_any_of(const Error& error) {
  return ((dynamic_cast<const Kinds*>(&error) != nullptr) || ...);
}

// Inside jit, reading the sizes guards them.
Data read_values(const Tensor& tensor) {
  const jit::Buffer host = lazy::host_buffer(tensor);
  Data data{lazy::type_of(tensor), jit::allocate_host(host.bytes)};
  for (ir::Size& size : data.type.shape) size = lazy::guards().pin(size);
  std::copy_n(host.memory.get(), host.bytes, data.elements.memory.get());
  return data;
}

// One trace, and the values of the inputs that it took as constants.
struct Variant {
  std::map<std::string, Data> fixed{};
  std::shared_ptr<const ProgramBody> body{};

  [[nodiscard]] Named without_fixed(Named inputs) const {
    for (const auto& [name, data] : fixed) inputs.erase(name);
    return inputs;
  }

  [[nodiscard]] bool serves(const Named& inputs) const {
    for (const auto& [name, data] : fixed) {
      const Data given = read_values(inputs.at(name));
      if (given.type != data.type ||
          std::memcmp(given.elements.memory.get(), data.elements.memory.get(), data.elements.bytes) != 0)
        return false;
    }
    return body->allows_sizes(without_fixed(inputs));
  }
};

class ImportedProgram final : public lazy::ProgramSource {
 public:
  explicit ImportedProgram(Model model) : model_(std::move(model)) {
    const lazy::Trace::Pause unrelated;
    try {
      signature_ =
          lazy::trace_program([](const Named& inputs) { return inputs; }, examples_at(guesses.front()));
    } catch (const Error& error) {
      ir::fail<FormatError>("the inputs of {} cannot have their shapes: {}", model_.file, error.what());
    }
    for (const Guess guess : guesses) {
      if (trace_at_load(examples_at(guess))) break;
    }
  }

  [[nodiscard]] const ProgramBody& body() const override {
    if (!general_)
      ir::fail<ValueError>("{} has no graph until it is specialized on example inputs: {}", model_.file,
                           why_not_general_);
    return *general_;
  }

  [[nodiscard]] std::shared_ptr<const ProgramBody> body_for(const Named& inputs) const override {
    return variant_for(inputs)->body;
  }

  [[nodiscard]] Named call(const Named& inputs) const override {
    if (general_ && general_->allows_sizes(inputs)) return general_->call(inputs);
    const std::shared_ptr<const Variant> variant = variant_for(inputs);
    return variant->body->call(variant->without_fixed(inputs));
  }

 private:
  [[nodiscard]] Named examples_at(Guess guess) const {
    return make_examples(
        model_, [&](const Input&, int, std::int64_t earlier) { return guess.first + earlier * guess.step; });
  }

  // Returns whether other sizes would change nothing.
  bool trace_at_load(const Named& examples) {
    try {
      Variant variant;
      const Texts needed = trace(variant, examples);
      general_ = variant.body;
      if (!general_)
        why_not_general_ = "its shapes depend on the values of the input " + ir::quote(needed.front());
      return true;
    } catch (const Error& error) {
      const bool blames_sizes = is_any_of<ShapeError, IndexError, ValueError>(error);
      if (!blames_sizes && !is_any_of<FormatError, TypeError>(error)) throw;
      if (!blames_sizes || signature_->module().graph.symbols.empty())
        ir::fail<FormatError>("{}", error.what());
      if (why_not_general_.empty())
        why_not_general_ = fmt::format("no made-up sizes suit it ({})", error.what());
      return false;
    }
  }

  // Gives `variant` its body, or else returns the inputs whose values that takes.
  Texts trace(Variant& variant, const Named& examples) const {
    const lazy::Trace::Pause unrelated;
    Named arguments;
    const auto record = [&](const Named& placeholders) {
      arguments = placeholders;
      for (const auto& [name, data] : variant.fixed) arguments[name] = to_tensor(data);
      return translate(model_, arguments);
    };
    try {
      variant.body = lazy::trace_program(record, variant.without_fixed(examples));
      return {};
    } catch (const UnknownElements& unknown) {
      Texts needed;
      for (const Tensor& placeholder : unknown.placeholders) {
        const auto input =
            std::ranges::find(arguments, lazy::Access::node(placeholder),
                              [](const auto& entry) { return lazy::Access::node(entry.second); });
        if (input == arguments.end()) throw;
        needed.push_back(input->first);
      }
      return needed;
    }
  }

  [[nodiscard]] std::shared_ptr<const Variant> variant_for(const Named& inputs) const {
    signature_->check(inputs);
    if (general_ && general_->allows_sizes(inputs))
      return std::make_shared<const Variant>(Variant{.body = general_});
    // Comparing may evaluate the inputs, so it holds no lock. Two threads may then both trace, which is
    // harmless.
    for (const std::shared_ptr<const Variant>& variant : kept_variants()) {
      if (variant->serves(inputs)) return keep(variant);
    }
    const jit::Miss miss("trace", model_.file,
                         "no trace so far suits these sizes, or the values that its shapes depend on");
    ++jit::counters().traces;
    const Named examples = make_examples(model_, [&](const Input& input, int axis, std::int64_t) {
      return lazy::type_of(inputs.at(input.name)).shape[axis].value();
    });
    Variant variant;
    while (!variant.body) {
      for (const std::string& name : trace(variant, examples))
        variant.fixed[name] = read_values(inputs.at(name));
    }
    miss.finish();
    return keep(std::make_shared<const Variant>(std::move(variant)));
  }

  [[nodiscard]] std::list<std::shared_ptr<const Variant>> kept_variants() const {
    const std::lock_guard lock(mutex_);
    return variants_;
  }

  std::shared_ptr<const Variant> keep(std::shared_ptr<const Variant> variant) const {
    const std::lock_guard lock(mutex_);
    variants_.remove(variant);
    variants_.push_front(variant);
    while (std::ssize(variants_) > jit::budgets.traces.limit()) variants_.pop_back();
    return variant;
  }

  Model model_;
  std::shared_ptr<const ProgramBody> signature_;  // Allows the inputs that the model declares.
  std::shared_ptr<const ProgramBody> general_;    // The trace from the load, which takes no values; or null.
  std::string why_not_general_;
  mutable std::mutex mutex_;                                    // For the next.
  mutable std::list<std::shared_ptr<const Variant>> variants_;  // The one used last comes first.
};

}  // namespace
}  // namespace weft::importer

std::shared_ptr<const weft::lazy::ProgramSource> weft::lazy::import_onnx(const std::filesystem::path& path) {
  importer::Model model = importer::read_model(path);
  if (const std::string lacking = list_unsupported(model); !lacking.empty())
    ir::fail<FormatError>("cannot import '{}': weft does not support {}", path.string(), lacking);
  return std::make_shared<const importer::ImportedProgram>(std::move(model));
}
