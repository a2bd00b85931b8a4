#include "jit/dump/folder.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "ir/diagnostics.h"
#include "ir/text/print.h"
#include "jit/dump/reproducer.h"
#include "jit/plan/contents.h"

namespace weft::jit {
namespace {

namespace fs = std::filesystem;

// A model's weights would otherwise be written again for each of its compiles.
constexpr std::int64_t most_dumped_input_bytes = std::int64_t{64} << 20;

[[noreturn]] void fail_to_dump(const fs::path& path, const std::error_code& error) {
  ir::fail<FormatError>("WEFT_DUMP: cannot write '{}': {}", path.string(), error.message());
}

// Making a folder is atomic, so no two threads or processes get the same one, even with equal process ids.
fs::path make_own_folder(const fs::path& root, const ir::Graph& graph) {
  static constinit std::atomic<int> compiles{0};
  std::vector<const ir::Node*> nodes;
  nodes.reserve(graph.nodes.size());
  for (const ir::Node& node : graph.nodes) nodes.push_back(&node);
  const std::string name = nodes.empty() ? "copy" : contents_of(nodes).name;
  std::error_code error;
  fs::create_directories(root, error);
  if (error) fail_to_dump(root, error);
  while (true) {
    fs::path folder = root / fmt::format("{}-{:04}-{}", getpid(), ++compiles, name);
    if (fs::create_directory(folder, error)) return folder;
    if (error) fail_to_dump(folder, error);
  }
}

void write_parts(const fs::path& path, std::span<const std::string_view> parts) {
  std::ofstream file(path, std::ios::binary);
  for (const std::string_view part : parts) file << part;
  file.close();
  if (!file) fail_to_dump(path, {errno, std::generic_category()});
}

void write_text(const fs::path& path, std::string_view text) { write_parts(path, {&text, 1}); }

// As .safetensors, which has all of weft's dtypes, and calls them by weft's names in capitals.
void write_inputs(const fs::path& path, const Reproducer& reproducer, Backend& backend,
                  std::span<const Buffer> inputs) {
  std::vector<std::string> entries;
  std::vector<Buffer> downloaded;
  std::vector<std::string_view> elements;
  std::int64_t offset = 0;
  for (const auto& [name, type, position] : reproducer.inputs) {
    std::string dtype(ir::name(type.dtype));
    for (char& c : dtype) c = c >= 'a' ? static_cast<char>(c - 'a' + 'A') : c;
    std::vector<std::int64_t> shape;
    for (const ir::Size& size : type.shape) shape.push_back(size.constant());
    const std::int64_t bytes = type.bytes().constant();
    entries.push_back(fmt::format(R"("{}":{{"dtype":"{}","shape":[{}],"data_offsets":[{},{}]}})", name, dtype,
                                  fmt::join(shape, ","), offset, offset + bytes));
    offset += bytes;
    if (bytes == 0) continue;
    const Buffer& host = downloaded.emplace_back(backend.download(inputs[position]));
    elements.emplace_back(reinterpret_cast<const char*>(host.memory.get()), bytes);
  }
  std::string header = fmt::format("{{{}}}", fmt::join(entries, ","));
  header.resize((header.size() + 7) / 8 * 8, ' ');
  const auto length = std::bit_cast<std::array<char, 8>>(std::uint64_t{header.size()});
  elements.insert(elements.begin(), {std::string_view(length.data(), length.size()), header});
  write_parts(path, elements);
}

void write_reproducer(const fs::path& folder, Backend& backend, const Computation& computation,
                      std::span<const Buffer> inputs) {
  Reproducer reproducer = make_reproducer(computation);
  std::int64_t bytes = 0;
  for (const Reproducer::Input& input : reproducer.inputs) bytes += input.type.bytes().constant();
  if (bytes > most_dumped_input_bytes) {
    reproducer.text += fmt::format("// The inputs were not saved: they take {} bytes, and the limit is {}.\n",
                                   bytes, most_dumped_input_bytes);
  }
  write_text(folder / "reproducer.weft", reproducer.text);
  if (bytes <= most_dumped_input_bytes)
    write_inputs(folder / "inputs.safetensors", reproducer, backend, inputs);
}

}  // namespace

// Each file is written before the next stage begins, so that a crash in one leaves all that led to it.
void dump_if_asked(Backend& backend, const Computation& computation, std::span<const Buffer> inputs) {
  const char* root = secure_getenv("WEFT_DUMP");
  if (root == nullptr || *root == '\0') return;
  const fs::path folder = make_own_folder(root, computation.graph);
  const std::vector<ir::Condition> conditions = computation.guards.open_conditions();
  write_text(folder / "traced.txt", ir::to_string(computation.graph, conditions));
  write_reproducer(folder, backend, computation, inputs);

  std::error_code error;
  fs::create_directory(folder / "passes", error);
  if (error) fail_to_dump(folder / "passes", error);
  Computation watched = computation;
  int passes = 0;
  watched.after_pass = [&](std::string_view pass, const ir::Graph& graph) {
    write_text(folder / "passes" / fmt::format("{:02}-{}.txt", ++passes, pass),
               ir::to_string(graph, conditions));
  };
  write_text(folder / "optimized.txt", backend.list(std::move(watched), Listing::optimized));

  static constexpr std::array<std::pair<Listing, std::string_view>, 5> later{
      {{Listing::plan, "plan.txt"},
       {Listing::dot, "plan.dot"},
       {Listing::kernels, "kernels.txt"},
       {Listing::code, "code.txt"},
       {Listing::assembly, "assembly.txt"}}};
  for (const auto& [listing, file] : later) write_text(folder / file, backend.list(computation, listing));
}

}  // namespace weft::jit
