#include "common/checkpoint.h"

#include <fmt/core.h>
#include <weft/files.h>
#include <weft/from_host.h>

#include <sstream>
#include <utility>

#include "common/file.h"

namespace common {
namespace {

using namespace weft;

std::string text_of(const auto& printable) { return (std::ostringstream() << printable).str(); }

}  // namespace

// Mapped weights give up their pages once they are packed, which halves the memory that a model takes.
Checkpoint::Checkpoint(std::filesystem::path path)
    : path_(std::move(path)), tensors_(load_all(path_, Loading::map)) {}

bool Checkpoint::has_prefix(const std::string& prefix) const {
  const auto first = tensors_.lower_bound(prefix);
  return first != tensors_.end() && first->first.starts_with(prefix);
}

Tensor Checkpoint::at(const std::string& key, const Shape& shape) const {
  if (!tensors_.contains(key)) throw BadFile(path_, fmt::format("the tensor \"{}\" is missing", key));
  const Tensor& stored = tensors_.at(key);
  if (stored.shape() != shape) {
    throw BadFile(path_, fmt::format("\"{}\" has the shape {}, but the configuration calls for {}", key,
                                     text_of(stored.shape()), text_of(shape)));
  }
  switch (stored.dtype()) {
    case f32:
      return stored;
    case f16:
    case bf16:
    case f64:
      // Converted on the host, so that loading compiles nothing.
      return tensor(stored.to_vector<float>(), shape);
    default:
      throw BadFile(path_, fmt::format("\"{}\" holds {}, not floats", key, text_of(stored.dtype())));
  }
}

void Checkpoint::reject_more_layers(const std::string& name, int count) const {
  if (has_prefix(fmt::format("{}.{}.", name, count))) {
    throw BadFile(path_, fmt::format("it has more layers than the configuration's {}", count));
  }
}

}  // namespace common
