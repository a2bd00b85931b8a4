#pragma once

#include <functional>

#include "ir/graph.h"
#include "ir/size/guards.h"

// A whole program, and its text. docs/ir.md defines the format.
namespace weft::ir {

/// The number in a text's first line. Users store texts, so a later version must still read the earlier ones.
inline constexpr int format_version = 2;

/// What a text may hold. More is a LimitError.
namespace text_limits {
inline constexpr std::int64_t bytes = std::int64_t{1} << 30;
inline constexpr int rank = 32;
inline constexpr int region_depth = 32;
inline constexpr int size_depth = 64;              ///< Of parentheses and signs in a size.
inline constexpr std::int64_t size_weight = 1024;  ///< Atoms in a size, multiplied out.
inline constexpr std::int64_t shape_terms = 4096;  ///< Terms in the product of a shape, before any merge.
}  // namespace text_limits

/// All that a text holds of the function of an Op::host_call.
struct FunctionLabel {
  std::string text;     ///< The name of a user's op, or else the format of a debug_print.
  bool prints = false;  ///< Whether it is the latter.
};

/// A tensor that is part of a program.
struct Constant {
  std::shared_ptr<std::byte> elements;      ///< Dense, and never changed.
  std::string key{};                        ///< If not empty, the text has this in place of the elements.
  std::optional<FunctionLabel> function{};  ///< If it stands for a function, what the text has in its place.
};

/// A graph with what its callers need to know.
struct Module {
  /// Its parameters are the inputs and then the constants. If it was parsed, each of its symbols is the
  /// extent of some input's axis, has its own position as its slot, and has no current value.
  Graph graph;
  std::vector<std::string> inputs{};
  std::vector<std::string> outputs{};
  std::vector<Constant> constants{};
  std::vector<Condition> requirements{};  ///< The graph is well typed wherever these hold.
  /// The file that it was read from, if any. An op whose comment gives no source line has its line in there,
  /// which the module's text leaves out.
  const char* file = nullptr;
};

/// Gives the elements of the constant that is stored under a key, or throws unless it has that type.
using ConstantStore = std::function<std::shared_ptr<std::byte>(const std::string& key, const Type& type)>;

/// Gives the element that stands for a function and keeps it alive, or throws if there is no such function.
using FunctionStore = std::function<std::shared_ptr<std::byte>(const FunctionLabel& label)>;

/// Reads and verifies a program. A fault is a FormatError or a LimitError that gives the line and the column,
/// and the path of the `file` that the text came from, if that is not empty.
Module parse_module(std::string_view text, std::string_view file = {}, const ConstantStore& store = {},
                    const FunctionStore& functions = {});

/// The text that parse_module reads.
std::string to_string(const Module& module);

}  // namespace weft::ir
