#include <weft/files.h>

#include "ir/diagnostics.h"
#include "lazy/for_host.h"
#include "lazy/io/formats.h"

namespace weft {

Tensor load(const std::filesystem::path& path, SourceLine line) {
  const ir::CallSite site("load", line);
  lazy::InputFile file(path);
  if (lazy::is_zip(file)) file.fail("it is not a .npy file but a zip archive; load_all reads a .npz");
  return lazy::for_host([&] { return lazy::read_npy(file); });
}

std::map<std::string, Tensor> load_all(const std::filesystem::path& path, SourceLine line) {
  const ir::CallSite site("load_all", line);
  lazy::InputFile file(path);
  return lazy::for_host([&] {
    if (lazy::is_zip(file)) return lazy::read_npz(file);
    return path.extension() == ".json" ? lazy::read_shards(file, path.parent_path())
                                       : lazy::read_safetensors(file);
  });
}

void save(const std::filesystem::path& path, TensorRef x) {
  const ir::CallSite site("save", x.line);
  lazy::write_npy(path, x);
}

void save(const std::filesystem::path& path, const std::map<std::string, Tensor>& tensors, SourceLine line) {
  save(path, tensors, Compression::none, line);
}

void save(const std::filesystem::path& path, const std::map<std::string, Tensor>& tensors,
          Compression compression, SourceLine line) {
  const ir::CallSite site("save", line);
  if (path.extension() == ".npz") return lazy::write_npz(path, tensors, compression);
  if (path.extension() == ".npy")
    ir::fail<ValueError>(
        "named tensors are saved as .npz or .safetensors, but the name '{}' promises one array",
        path.string());
  if (path.extension() == ".json")
    ir::fail<ValueError>(
        "the name '{}' promises the index of a sharded checkpoint, which save does not write", path.string());
  if (compression != Compression::none)
    ir::fail<ValueError>("only a .npz file can be compressed, and '{}' is not named as one", path.string());
  lazy::write_safetensors(path, tensors);
}

}  // namespace weft
