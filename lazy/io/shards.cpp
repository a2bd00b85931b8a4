// A checkpoint in several files, as Hugging Face writes it. The index is
// {"metadata": {...}, "weight_map": {"tensor's name": "shard's file name", ...}}.
#include <algorithm>

#include "ir/diagnostics.h"
#include "lazy/io/formats.h"
#include "lazy/io/json.h"
#include "lazy/io/stored.h"

namespace weft::lazy {
namespace {

// The names of the tensors in each shard.
using Shards = std::map<std::string, std::vector<std::string>>;

// An index may come from anywhere, so it must not lead out of its own folder.
bool stays_inside(const std::string& name) {
  const std::filesystem::path path(name);
  return !name.empty() && name.find('\0') == std::string::npos && path.is_relative() &&
         std::find(path.begin(), path.end(), "..") == path.end();
}

Shards read_index(InputFile& file) {
  if (std::cmp_greater(file.left(), longest_json))
    ir::fail<LimitError>("{} has {} bytes, but the limit is {}", file.name(), file.left(), longest_json);
  const Json index = read_json_object(file, file.left(), "index");
  const auto places = index.find("weight_map");
  if (places == index.end() || !places->is_object())
    file.fail("it is no checkpoint's index: it has no weight_map");

  Shards shards;
  for (const auto& [tensor, place] : places->get_ref<const Json::object_t&>()) {
    const auto* shard = place.get_ptr<const std::string*>();
    if (shard == nullptr || !stays_inside(*shard))
      file.fail(fmt::format("the place of {} is not the name of a file in its folder", in_quotes(tensor)));
    shards[*shard].push_back(tensor);
  }
  return shards;
}

}  // namespace

NamedTensors read_shards(InputFile& index, const std::filesystem::path& folder, Loading loading) {
  const Shards shards = read_index(index);
  if (loading == Loading::copy) {
    std::int64_t bytes = 0;
    for (const auto& [shard, names] : shards) bytes += InputFile(folder / shard).left();
    require_room_for_copy(bytes, index);
  }
  NamedTensors tensors;
  for (const auto& [shard, names] : shards) {
    InputFile file(folder / shard);
    NamedTensors stored = read_safetensors(file, loading);
    for (const std::string& name : names) {
      if (!stored.contains(name))
        file.fail(fmt::format("it lacks {}, which the index places there", in_quotes(name)));
      tensors.insert(stored.extract(name));
    }
  }
  return tensors;
}

}  // namespace weft::lazy
