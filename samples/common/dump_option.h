#pragma once

#include <weft/inspect.h>

#include <CLI/CLI.hpp>
#include <map>
#include <optional>
#include <string>

namespace common {

/// Adds --dump, which takes the name of a stage and sets `stage`.
inline CLI::Option* add_dump_option(CLI::App& app, std::optional<weft::Stage>& stage,
                                    const std::string& help) {
  using weft::Stage;
  static const std::map<std::string, Stage> stages{{"traced", Stage::traced}, {"optimized", Stage::optimized},
                                                   {"plan", Stage::plan},     {"kernels", Stage::kernels},
                                                   {"code", Stage::code},     {"assembly", Stage::assembly},
                                                   {"dot", Stage::dot}};
  const auto set = [&stage](const std::string& name) { stage = stages.at(name); };
  return app.add_option_function<std::string>("--dump", set, help)->check(CLI::IsMember(stages));
}

}  // namespace common
