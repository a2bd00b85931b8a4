#include <weft/files.h>

#include "ir/diagnostics.h"
#include "lazy/for_host.h"
#include "lazy/io/formats.h"
#include "lazy/io/safetensors_header.h"

namespace weft {
namespace {

void save_named(const std::filesystem::path& path, const lazy::NamedTensors& tensors, Compression compression,
                const Metadata& metadata) {
  const std::string extension = lazy::extension_of(path);
  if (extension == ".npy")
    ir::fail<ValueError>(
        "named tensors are saved as .npz or .safetensors, but the name '{}' promises one array",
        path.string());
  if (extension == ".json")
    ir::fail<ValueError>(
        "the name '{}' promises the index of a sharded checkpoint, which save does not write", path.string());
  if (extension == ".npz") {
    if (!metadata.empty())
      ir::fail<ValueError>("only a .safetensors file has metadata, and '{}' is named as a .npz",
                           path.string());
    return lazy::write_npz(path, tensors, compression);
  }
  if (compression != Compression::none)
    ir::fail<ValueError>("only a .npz file can be compressed, and '{}' is not named as one", path.string());
  lazy::write_safetensors(path, tensors, metadata);
}

}  // namespace

Tensor load(const std::filesystem::path& path, SourceLine line) {
  const ir::CallSite site("load", line);
  lazy::InputFile file(path);
  if (lazy::is_zip(file)) file.fail("it is not a .npy file but a zip archive; load_all reads a .npz");
  return lazy::for_host([&] { return lazy::read_npy(file); });
}

std::map<std::string, Tensor> load_all(const std::filesystem::path& path, SourceLine line) {
  return load_all(path, Loading::copy, line);
}

std::map<std::string, Tensor> load_all(const std::filesystem::path& path, Loading loading, SourceLine line) {
  const ir::CallSite site("load_all", line);
  lazy::InputFile file(path);
  return lazy::for_host([&] {
    if (lazy::is_zip(file)) return lazy::read_npz(file);
    return lazy::extension_of(path) == ".json" ? lazy::read_shards(file, path.parent_path(), loading)
                                               : lazy::read_safetensors(file, loading);
  });
}

Metadata load_metadata(const std::filesystem::path& path, SourceLine line) {
  const ir::CallSite site("load_metadata", line);
  lazy::InputFile file(path);
  if (lazy::is_zip(file) || lazy::extension_of(path) == ".json")
    file.fail("only a .safetensors file has metadata");
  return lazy::for_host([&] { return lazy::read_safetensors_header(file).metadata; });
}

void save(const std::filesystem::path& path, TensorRef x) {
  const ir::CallSite site("save", x.line);
  if (const std::string extension = lazy::extension_of(path);
      extension == ".npz" || extension == ".safetensors") {
    ir::fail<ValueError>(R"(the name '{}' promises named tensors; write save(path, {{{{"name", x}}}}))",
                         path.string());
  }
  lazy::write_npy(path, x);
}

void save(const std::filesystem::path& path, const std::map<std::string, Tensor>& tensors, SourceLine line) {
  save(path, tensors, Compression::none, line);
}

void save(const std::filesystem::path& path, const std::map<std::string, Tensor>& tensors,
          Compression compression, SourceLine line) {
  const ir::CallSite site("save", line);
  save_named(path, tensors, compression, {});
}

void save(const std::filesystem::path& path, const std::map<std::string, Tensor>& tensors,
          const Metadata& metadata, SourceLine line) {
  const ir::CallSite site("save", line);
  save_named(path, tensors, Compression::none, metadata);
}

}  // namespace weft
