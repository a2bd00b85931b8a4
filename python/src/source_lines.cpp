#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>

#include <algorithm>
#include <string>
#include <unordered_set>
#include <utility>
#include <vector>

#include "python/src/bindings.h"
#include "python/src/calls.h"

namespace weft::python {
namespace {

// Guarded by the GIL, and never destroyed, since a SourceLine's file has static lifetime.
struct SourceFiles {
  std::unordered_set<std::string> paths;
  std::vector<std::string> skipped_folders;
  nb::dict
      seen;  // From a code object's file to a capsule of its entry in `paths`, or to None if it is skipped.
};
SourceFiles* source_files = nullptr;

constinit thread_local SourceLine given_line{};

std::string path_of(nb::handle text) {
  return nb::cast<nb::bytes>(text.attr("encode")("utf-8", "backslashreplace")).c_str();
}

const char* keep_path(const std::string& path) { return source_files->paths.insert(path).first->c_str(); }

// Null for a file whose frames are skipped.
const char* users_file(nb::handle name) {
  nb::handle entry = PyDict_GetItem(source_files->seen.ptr(), name.ptr());
  if (entry.is_valid())
    return entry.is_none() ? nullptr : static_cast<const char*>(nb::borrow<nb::capsule>(entry).data());
  const std::string path = path_of(name);
  const bool is_skipped = std::ranges::any_of(
      source_files->skipped_folders, [&](const std::string& folder) { return path.starts_with(folder); });
  source_files->seen[name] = is_skipped ? nb::none() : nb::object(nb::capsule(keep_path(path)));
  return users_file(name);
}

void skip_frames_in(const nb::str& folder) {
  std::string path = path_of(folder);
  if (!path.ends_with('/')) path += '/';
  source_files->skipped_folders.push_back(std::move(path));
  source_files->seen.clear();
}

std::pair<std::optional<std::string>, int> set_source_line(const std::optional<nb::str>& file, int line) {
  const SourceLine previous = std::exchange(given_line, {file ? keep_path(path_of(*file)) : nullptr, line});
  if (previous.file == nullptr) return {};
  return {previous.file, previous.line};
}

}  // namespace

SourceLine caller_line() {
  if (given_line.file != nullptr) return given_line;
  nb::object held = nb::borrow(reinterpret_cast<PyObject*>(PyEval_GetFrame()));
  while (held.is_valid()) {
    auto* frame = reinterpret_cast<PyFrameObject*>(held.ptr());
    PyCodeObject* code = PyFrame_GetCode(frame);
    const nb::object held_code = nb::steal(reinterpret_cast<PyObject*>(code));
    if (const char* file = users_file(code->co_filename)) return {file, PyFrame_GetLineNumber(frame)};
    held = nb::steal(reinterpret_cast<PyObject*>(PyFrame_GetBack(frame)));
  }
  return {};
}

void bind_source_lines(nb::module_& core) {
  using namespace nb::literals;
  source_files = new SourceFiles;
  for (const nb::handle folder : nb::module_::import_("weft").attr("__path__"))
    skip_frames_in(nb::str(folder));
  core.def("skip_frames_in", skip_frames_in, "folder"_a,
           "Errors and dumps name no line of a file under `folder`.");
  core.def("set_source_line", set_source_line, "file"_a, "line"_a = 0,
           "Makes this thread's errors and dumps name that line, until `file` is None. Returns the previous "
           "pair.");
}

}  // namespace weft::python
