#include "common/settings.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "common/file.h"

namespace common {
namespace {

using nlohmann::json;

// Printing recurses, so nested values, whose depth has no bound, are only named.
std::string describe(const json& value) {
  return std::ranges::any_of(value, &json::is_structured) ? fmt::format("a nested {}", value.type_name())
                                                          : value.dump();
}

}  // namespace

Settings::Settings(std::filesystem::path path) : path_(std::move(path)) {
  try {
    object_ = json::parse(read_file(path_));
  } catch (const json::exception& error) {
    throw BadFile(path_, fmt::format("this is not JSON: {}", error.what()));
  }
  if (!object_.is_object()) throw BadFile(path_, "this is JSON, but not an object");
}

std::vector<std::string> Settings::keys() const {
  std::vector<std::string> keys;
  for (const auto& item : object_.items()) keys.push_back(item.key());
  return keys;
}

bool Settings::has(const std::string& key) const { return object_.contains(key) && !at(key).is_null(); }

int Settings::integer(const std::string& key, int least, int most) const {
  const json& value = at(key);
  if (!value.is_number_integer() || value < least || value > most) {
    reject(key, fmt::format("an integer from {} to {}", least, most));
  }
  return value.get<int>();
}

double Settings::positive(const std::string& key) const {
  if (!at(key).is_number() || at(key) <= 0) reject(key, "a number above 0");
  return at(key).get<double>();
}

bool Settings::flag(const std::string& key, bool if_absent) const {
  if (!object_.contains(key)) return if_absent;
  if (!at(key).is_boolean()) reject(key, "true or false");
  return at(key).get<bool>();
}

std::array<float, 3> Settings::per_channel(const std::string& key) const {
  const json& value = at(key);
  if (!value.is_array() || value.size() != 3 || !std::ranges::all_of(value, &json::is_number)) {
    reject(key, "a list of 3 numbers");
  }
  return value.get<std::array<float, 3>>();
}

std::vector<std::string> Settings::names(const std::string& key) const {
  const json& value = at(key);
  std::vector<std::string> names(std::max<std::size_t>(value.size(), 1));
  for (std::size_t i = 0; i < names.size(); ++i) {
    const auto name = value.find(std::to_string(i));
    if (name == value.end() || !name->is_string()) {
      throw BadFile(path_, fmt::format("\"{}\" has no name for \"{}\"", key, i));
    }
    names[i] = name->get<std::string>();
  }
  return names;
}

void Settings::expect(const std::string& key, const json& only) const {
  if (object_.contains(key) && at(key) != only) reject(key, only.dump());
}

void Settings::reject(const std::string& key, const std::string& wanted) const {
  throw BadFile(path_, fmt::format("\"{}\" must be {}, but is {}", key, wanted, describe(at(key))));
}

const json& Settings::at(const std::string& key) const {
  if (!object_.contains(key)) throw BadFile(path_, fmt::format("the key \"{}\" is missing", key));
  return object_.at(key);
}

}  // namespace common
