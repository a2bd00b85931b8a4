// Runs many models in one process, for runner.py. Each request is a line of quoted words, and gets a line
// back:
//   load MODEL            ok
//   run INPUTS OUTPUTS    ok COMPILES    between two .safetensors files
//   time INPUTS           ok SECONDS     of one call
// A request that fails is answered with "error MESSAGE".
#include <weft/weft.h>

#include <chrono>
#include <iomanip>
#include <iostream>
#include <sstream>

namespace {

using weft::Program;

class Server {
 public:
  double answer(const std::string& line) {
    std::string verb;
    std::string path;
    std::string outputs;
    std::istringstream(line) >> std::quoted(verb) >> std::quoted(path) >> std::quoted(outputs);
    if (verb == "load") return load(path);
    return verb == "run" ? run(path, outputs) : time(path);
  }

 private:
  double load(const std::string& path) {
    program_.reset();
    program_ = Program::load(path, weft::SourceLine{});
    return 0;
  }

  [[nodiscard]] Program::Named evaluate(const Program::Named& inputs) const {
    Program::Named outputs = program_.value()(inputs, {});
    weft::eval(outputs);
    weft::default_device().wait();
    return outputs;
  }

  [[nodiscard]] double run(const std::string& inputs, const std::string& outputs) const {
    weft::reset_stats();
    weft::save(outputs, evaluate(weft::load_all(inputs)));
    return static_cast<double>(weft::stats().compiles);
  }

  [[nodiscard]] double time(const std::string& path) const {
    const Program::Named inputs = weft::load_all(path);
    const auto start = std::chrono::steady_clock::now();
    const Program::Named outputs = evaluate(inputs);
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

  std::optional<Program> program_;
};

}  // namespace

int main() {
  Server server;
  for (std::string line; std::getline(std::cin, line); std::cout << '\n' << std::flush) {
    try {
      const double answer = server.answer(line);
      std::cout << "ok " << answer;
    } catch (const std::exception& error) {
      std::cout << "error " << error.what();
    }
  }
}
