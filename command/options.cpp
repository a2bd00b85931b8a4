#include "options.h"

#include <fmt/format.h>
#include <strings.h>

#include <CLI/CLI.hpp>
#include <charconv>
#include <cmath>
#include <limits>

#include "terminal.h"

namespace command {
namespace {

constexpr const char* exit_codes = R"(Exit codes:
  0  success
  1  a check found a NaN or a wrong result
  2  a bad command line
  3  a program, a file, a size or an input that cannot be used
  4  a missing device, too little memory, or any other failure)";

// CLI11's own conversion takes -1 for an unsigned number, and 010 for 8.
template <class Number>
Number parse_number(const std::string& option, std::string_view text, std::string_view wanted,
                    Number least = std::numeric_limits<Number>::lowest()) {
  Number number{};
  const char* const first = text.data();
  const auto [end, error] = std::from_chars(first, first + text.size(), number);
  if (error != std::errc() || end != first + text.size() || !std::isfinite(number) || number < least)
    throw CLI::ValidationError(option, fmt::format(R"("{}" is not {})", text, wanted));
  return number;
}

class Parser {
 public:
  Parser() {
    app_.require_subcommand(0, 1);
    app_.footer(exit_codes);
    app_.set_version_flag("--version", "weft " WEFT_VERSION);
    add_run();
    add_show();
    add_random_inputs(add_with_program("check", Action::check,
                                       "Verify a program, and run it against the interpreter and for NaNs"));
    add_profile();
    add_action(app_, "info", Action::info, "List the devices, and the versions of the libraries");
    CLI::App& cache =
        *app_.add_subcommand("cache", "Show or clear the kernels on disk")->require_subcommand(0, 1);
    cache.preparse_callback([this](std::size_t) { options_.action = Action::cache_size; });
    add_action(cache, "size", Action::cache_size, "Show the folder and its size (the default)");
    add_action(cache, "clear", Action::cache_clear, "Remove every kernel");
  }

  std::variant<Options, Status> parse(int argc, const char* const* argv) {
    try {
      app_.parse(argc, argv);
      if (app_.get_subcommands().empty()) throw CLI::RequiredError("A subcommand");
    } catch (const CLI::Success& request) {
      app_.exit(request);
      return Status::success;
    } catch (const CLI::ParseError& error) {
      print_error(fmt::format("{}; see weft --help", error.what()));
      return Status::bad_usage;
    }
    return options_;
  }

 private:
  CLI::App& add_action(CLI::App& parent, const std::string& name, Action action, const std::string& help) {
    return *parent.add_subcommand(name, help)->callback([this, action] { options_.action = action; });
  }

  CLI::App& add_with_program(const std::string& name, Action action, const std::string& help) {
    CLI::App& app = add_action(app_, name, action, help);
    app.add_option("PROGRAM", options_.program, "A .weft or .onnx file")->required()->type_name("");
    const auto set_device = [this](const std::string& device) { options_.device = device; };
    add_text(app, "--device", "NAME", "One that weft info lists; by default WEFT_DEVICE, or else cpu",
             set_device);
    return app;
  }

  static CLI::Option* add_text(CLI::App& app, const std::string& option, const std::string& form,
                               const std::string& help, const std::function<void(const std::string&)>& set) {
    return app.add_option_function<std::string>(option, set, help)->type_name(form);
  }

  static CLI::Option* add_arrays(CLI::App& app, const std::string& option, const std::string& help,
                                 std::optional<std::filesystem::path>& file) {
    return add_text(app, option, "FILE", help, [option, &file](const std::filesystem::path& path) {
      if (const std::filesystem::path extension = path.extension();
          strcasecmp(extension.c_str(), ".npz") != 0 && strcasecmp(extension.c_str(), ".safetensors") != 0)
        throw CLI::ValidationError(option,
                                   fmt::format("'{}' must end in .npz or .safetensors", path.string()));
      file = path;
    });
  }

  CLI::Option* add_inputs(CLI::App& app) {
    return add_arrays(app, "--inputs", "A .npz or .safetensors file with an array for each input, by name",
                      options_.inputs);
  }

  CLI::Option* add_sizes(CLI::App& app, const std::string& help) {
    const auto set = [this](const std::vector<std::string>& assignments) {
      for (const std::string& text : assignments) {
        const std::size_t equals = text.rfind('=');
        if (equals == std::string::npos)
          throw CLI::ValidationError("--size", fmt::format(R"("{}" is not NAME=NUMBER)", text));
        const auto size =
            parse_number<std::int64_t>("--size", text.substr(equals + 1), "a whole number of at least 0", 0);
        if (!options_.sizes.emplace(text.substr(0, equals), size).second)
          throw CLI::ValidationError("--size", text.substr(0, equals) + " is given twice");
      }
    };
    return app.add_option_function<std::vector<std::string>>("--size", set, help)
        ->type_name("NAME=NUMBER")
        ->delimiter(',')
        ->allow_extra_args(false);
  }

  void add_random_inputs(CLI::App& app) {
    const auto set_seed = [this](const std::string& text) {
      options_.seed = parse_number<std::uint64_t>("--seed", text, "a whole number of at least 0");
    };
    const auto set_range = [this](const std::string& text) {
      const std::size_t comma = text.find(',');
      if (comma == std::string::npos)
        throw CLI::ValidationError("--range", fmt::format(R"("{}" is not LOW,HIGH)", text));
      const auto low = parse_number<double>("--range", text.substr(0, comma), "a finite number");
      options_.range = {
          low, parse_number("--range", text.substr(comma + 1), "a finite number of at least LOW", low)};
    };
    CLI::Option* const given = add_inputs(app);
    add_sizes(app, "A size of the random inputs; the others are 8, or what the program allows")
        ->excludes(given);
    add_text(app, "--seed", "NUMBER", "Of the random inputs; 0 by default", set_seed)->excludes(given);
    add_text(app, "--range", "LOW,HIGH", "Of their elements; 0,1 by default", set_range)->excludes(given);
  }

  void add_run() {
    CLI::App& run = add_with_program("run", Action::run, "Run a program on the arrays in a file");
    add_inputs(run);
    add_arrays(run, "--output", "A .npz or .safetensors file to write; without it, they are printed",
               options_.output);
  }

  void add_show() {
    using enum weft::Stage;
    static const std::vector<std::pair<std::string, weft::Stage>> stages{
        {"traced", traced}, {"optimized", optimized}, {"plan", plan}, {"kernels", kernels},
        {"code", code},     {"assembly", assembly},   {"dot", dot}};
    const auto set_stage = [this](const std::string& name) {
      options_.stage =
          std::ranges::find_if(stages, [&](const auto& stage) { return stage.first == name; })->second;
    };
    CLI::App& show = add_with_program("show", Action::show, "Print a program at one stage of the compiler");
    add_text(show, "--stage", "STAGE", "traced by default; dot is a picture for Graphviz", set_stage)
        ->check(CLI::IsMember(stages));
    add_sizes(show, "Compile as if a symbol were this constant, which no call does");
    add_arrays(show, "--inputs", "Show what a call with the arrays in this .npz or .safetensors file runs",
               options_.inputs);
  }

  void add_profile() {
    CLI::App& profile = add_with_program("profile", Action::profile, "Time each kernel of a program");
    add_random_inputs(profile);
    add_text(profile, "--runs", "NUMBER", "Timed runs, after one that compiles; 10 by default",
             [this](const std::string& text) {
               options_.runs = parse_number("--runs", text, "a whole number of at least 1", 1);
             });
    add_text(profile, "--trace", "FILE", "A Chrome trace to write, for Perfetto",
             [this](const std::string& path) { options_.trace = path; });
  }

  Options options_;
  CLI::App app_{"Runs, shows, checks and profiles the programs that weft saves, and ONNX models.", "weft"};
};

}  // namespace

std::variant<Options, Status> parse_options(int argc, const char* const* argv) {
  return Parser().parse(argc, argv);
}

}  // namespace command
