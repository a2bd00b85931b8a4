// The command `weft`. docs/command.md describes it.
#include <weft/error.h>

#include <iostream>
#include <new>

#include "actions.h"
#include "terminal.h"

namespace command {
namespace {

template <class... Kinds>
bool is_any_of(const std::exception& error) {
  return ((dynamic_cast<const Kinds*>(&error) != nullptr) || ...);
}

Status report(const std::exception& error) {
  using namespace weft;
  print_error(is_any_of<std::bad_alloc, std::length_error>(error) ? "there is not enough memory"
                                                                  : error.what());
  if (is_any_of<CheckError>(error)) return Status::check_failed;
  return is_any_of<FormatError, ShapeError, TypeError, ValueError, IndexError>(error) ? Status::bad_input
                                                                                      : Status::cannot_run;
}

Status serve(int argc, const char* const* argv) {
  try {
    const std::variant<Options, Status> parsed = parse_options(argc, argv);
    if (const auto* status = std::get_if<Status>(&parsed)) return *status;
    perform(std::get<Options>(parsed));
    if (!std::cout.flush()) throw std::runtime_error("cannot write to the standard output");
    return Status::success;
  } catch (const std::exception& error) {
    return report(error);
  }
}

}  // namespace
}  // namespace command

int main(int argc, char** argv) { return static_cast<int>(command::serve(argc, argv)); }
