// The store by itself. disk_process_test.cpp has what a program sees of it.
#include "jit/cache/disk.h"

#include <doctest/doctest.h>

#include "jit/cache/build_id.h"
#include "jit/runtime/stats.h"
#include "tests/jit/cache/folder.h"
#include "tests/support/process.h"

namespace weft::testing {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr std::int64_t block = 4096;

struct Store {
  ScratchFolder scratch;
  fs::path folder = scratch / "cache";
  jit::Budget budget{16 * block};
  jit::DiskCache cache{folder, "version", budget};

  // Since a file's clock may tick only once a second.
  void let_pass(std::chrono::minutes time) const {
    for (const fs::path& file : fs::directory_iterator(folder))
      fs::last_write_time(file, fs::last_write_time(file) - time);
  }

  void fill(int first, int count) {
    for (int i = first; i < first + count; ++i) {
      cache.store(std::to_string(i), "value");
      let_pass(1min);
    }
  }
};

}  // namespace

TEST_SUITE("disk cache") {
  TEST_CASE_FIXTURE(Store, "it gives back the last bytes stored for a key") {
    CHECK(!cache.find("key"));
    CHECK(!fs::exists(folder));
    const std::string bytes("\0\n\xff", 3);
    cache.store("key", "earlier");
    cache.store("key", bytes);
    cache.store("", "");
    CHECK(cache.find("key") == bytes);
    CHECK(cache.find("") == "");
    CHECK(!cache.find("ke"));
  }

  TEST_CASE_FIXTURE(Store, "every cut and every flipped bit of an entry is a miss") {
    cache.store("key", "value");
    const fs::path entry = entries_in(folder).at(0);
    const std::string whole = contents_of(entry);
    const auto is_found_as = [&](const std::string& contents) {
      overwrite(entry, contents);
      return cache.find("key").has_value();
    };
    for (std::size_t i = 0; i < whole.size(); ++i) {
      CHECK(!is_found_as(whole.substr(0, i)));
      for (int bit = 0; bit < 8; ++bit) {
        std::string flipped = whole;
        flipped[i] = static_cast<char>(flipped[i] ^ (1 << bit));
        CHECK(!is_found_as(flipped));
      }
    }
    CHECK(!is_found_as(whole + '\0'));
    CHECK(is_found_as(whole));
  }

  TEST_CASE_FIXTURE(Store, "an entry of another key or version is a miss even under the right name") {
    cache.store("key", "value");
    const fs::path entry = entries_in(folder).at(0);
    jit::DiskCache stale(folder, "older", budget);
    CHECK(!stale.find("key"));
    SUBCASE("version") { stale.store("key", "value"); }
    SUBCASE("key") { cache.store("key and more", "value"); }
    fs::remove(entry);
    fs::rename(entries_in(folder).at(0), entry);
    CHECK(!cache.find("key"));
  }

  TEST_CASE_FIXTURE(Store, "what belongs to another user is neither read nor changed") {
    cache.store("key", "value");
    jit::Budget nothing(0);
    jit::DiskCache(folder, "version", nothing, geteuid() + 1).trim();
    jit::DiskCache other(folder, "version", budget, geteuid() + 1);
    CHECK(!other.find("key"));
    other.store("key", "other");
    CHECK(cache.find("key") == "value");
  }

  TEST_CASE_FIXTURE(Store, "the least recently used entries go") {
    fill(0, 16);
    CHECK(budget.used() == 16 * block);
    CHECK(cache.find("0"));
    fill(16, 1);
    CHECK(budget.used() == 14 * block);
    for (int i = 0; i <= 16; ++i) CHECK(cache.find(std::to_string(i)).has_value() == (i == 0 || i > 3));

    cache.store("too large", std::string(16 * block, 'x'));
    CHECK(entries_in(folder).size() == 14);
  }

  TEST_CASE_FIXTURE(Store, "the limit holds whatever becomes of the tally") {
    fill(0, 16);
    const fs::path tally = folder / "weft-tally";
    REQUIRE(fs::remove(tally));
    SUBCASE("missing") {}
    SUBCASE("too long") { overwrite(tally, std::string(1000, 'x')); }
    SUBCASE("a folder") { fs::create_directory(tally); }
    fill(16, 1);
    CHECK(entries_in(folder).size() == 14);
    CHECK(budget.used() == 14 * block);
  }

  TEST_CASE_FIXTURE(Store, "a scan is rare and removes only entries and dead drafts") {
    fill(0, 1);
    const std::string hash(16, 'a');
    const std::vector<std::string> others{"notes.weft", hash, hash + ".weft.bak", hash + "a.weft"};
    for (const std::string& name : others) overwrite(folder / name, "the user's");
    fs::create_symlink(hash, folder / (hash + ".weft"));
    const fs::path dead = folder / (hash + ".weft-draft");
    const fs::path live = folder / (std::string(16, 'b') + ".weft-draft");
    overwrite(dead, "torn");
    let_pass(61min);
    overwrite(live, "torn");

    fill(1, 10);
    CHECK(fs::exists(dead));
    cache.trim();
    CHECK(!fs::exists(dead));
    CHECK(fs::exists(live));

    budget.set_limit(0);
    cache.trim();
    CHECK(budget.used() == 0);
    CHECK(!cache.find("5"));
    for (const std::string& name : others) CHECK(contents_of(folder / name) == "the user's");
    CHECK(fs::is_symlink(folder / (hash + ".weft")));
  }

  TEST_CASE("the library has a build ID of its own") {
    const int on_stack = 0;
    const std::string id = jit::build_id_at(&jit::counters());
    CHECK(id.size() == 40);
    CHECK(id != jit::build_id_at("in this program"));
    CHECK(jit::build_id_at(&on_stack).empty());
  }
}

}  // namespace weft::testing
