#include "lazy/io/json.h"

#include <set>

#include "ir/diagnostics.h"
#include "jit/runtime/pool.h"
#include "lazy/io/stored.h"

namespace weft::lazy {
namespace {

constexpr int deepest_nesting = 16;            // The formats need 3. The rest is for unknown fields.
constexpr std::int64_t bytes_per_value = 200;  // At most, once parsed.

// Refuses bad syntax, and what a parsed document would hide or pay dearly for: repeated keys, deep
// nesting and countless values. A parser callback could do this in the same pass, but takes quadratic time.
class JsonChecker final : public nlohmann::json_sax<Json> {
 public:
  JsonChecker(const InputFile& file, std::string_view part) : file_(file), part_(part) {}

  [[nodiscard]] std::int64_t values() const { return values_; }

  bool null() override { return count(); }
  bool boolean(bool) override { return count(); }
  bool number_integer(number_integer_t) override { return count(); }
  bool number_unsigned(number_unsigned_t) override { return count(); }
  bool number_float(number_float_t, const string_t&) override { return count(); }
  bool string(string_t&) override { return count(); }
  bool binary(binary_t&) override { return count(); }
  bool start_object(std::size_t) override { return enter(); }
  bool end_object() override { return leave(); }
  bool start_array(std::size_t) override { return enter(); }
  bool end_array() override { return leave(); }

  bool key(string_t& name) override {
    if (!keys_.back().insert(name).second) {
      file_.fail(fmt::format("its {} repeats the key {}", part_, in_quotes(name)));
    }
    return true;
  }

  // The library's own message quotes the file's raw bytes, without limit.
  bool parse_error(std::size_t position, const std::string& token, const Json::exception&) override {
    file_.fail(fmt::format("its {} is not JSON in UTF-8: see byte {} of it, near \"{}\"", part_, position,
                           excerpt(token)));
  }

 private:
  bool count() {
    if (++values_ > most_json_values)
      ir::fail<LimitError>("the {} of {} holds more than the limit of {} values", part_, file_.name(),
                           most_json_values);
    return true;
  }

  bool enter() {
    if (std::ssize(keys_) == deepest_nesting) {
      file_.fail(fmt::format("its {} nests more than {} deep", part_, deepest_nesting));
    }
    keys_.emplace_back();
    return count();
  }

  bool leave() {
    keys_.pop_back();
    return true;
  }

  const InputFile& file_;
  std::string_view part_;
  std::int64_t values_ = 0;
  std::vector<std::set<std::string>> keys_;  // Those seen so far, for each open bracket.
};

}  // namespace

Json read_json_object(InputFile& file, std::int64_t bytes, std::string_view part) {
  const std::string text = file.read(bytes, fmt::format("the {}", part));
  // The parser would take one for the end of the text.
  if (text.find('\0') != std::string::npos)
    file.fail(fmt::format("its {} is not JSON: it holds a zero byte", part));
  JsonChecker checker(file, part);
  Json::sax_parse(text, &checker);
  // A document's destructor allocates, so running out of memory half way would end the process.
  jit::require_headroom(checker.values() * bytes_per_value + 2 * bytes, fmt::format("parsing the {}", part));
  Json document = Json::parse(text);
  if (!document.is_object()) file.fail(fmt::format("its {} is not a JSON object", part));
  return document;
}

std::string in_quotes(std::string_view text) {
  constexpr std::size_t longest = 200;
  const std::string start = fmt::format("{}{}", text.substr(0, longest), text.size() > longest ? "..." : "");
  return Json(start).dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace weft::lazy
