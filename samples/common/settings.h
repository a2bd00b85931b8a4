#pragma once

#include <array>
#include <filesystem>
#include <limits>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

namespace common {

/// The object in a JSON file. Each getter checks its value, and a BadFile names the file and the key.
class Settings {
 public:
  /// Reads the file.
  explicit Settings(std::filesystem::path path);

  /// All the keys, in order.
  [[nodiscard]] std::vector<std::string> keys() const;
  /// Whether `key` is there, and not null.
  [[nodiscard]] bool has(const std::string& key) const;

  /// An integer from `least` to `most`.
  [[nodiscard]] int integer(const std::string& key, int least, int most) const;
  /// An integer from 1 up.
  [[nodiscard]] int size(const std::string& key) const {
    return integer(key, 1, std::numeric_limits<int>::max());
  }
  /// A number above 0.
  [[nodiscard]] double positive(const std::string& key) const;
  /// True or false.
  [[nodiscard]] bool flag(const std::string& key, bool if_absent) const;
  /// A number each for red, green and blue.
  [[nodiscard]] std::array<float, 3> per_channel(const std::string& key) const;
  /// The strings of an object whose keys count up from "0".
  [[nodiscard]] std::vector<std::string> names(const std::string& key) const;

  /// For a choice of which only one answer is built here. That answer is also transformers' default.
  void expect(const std::string& key, const nlohmann::json& only) const;
  /// Throws, saying that the value of `key` must be `wanted`.
  [[noreturn]] void reject(const std::string& key, const std::string& wanted) const;

 private:
  [[nodiscard]] const nlohmann::json& at(const std::string& key) const;

  std::filesystem::path path_;
  nlohmann::json object_;
};

}  // namespace common
