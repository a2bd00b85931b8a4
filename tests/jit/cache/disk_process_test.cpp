// The disk cache as programs meet it, each in a process of its own.
#include <doctest/doctest.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <future>
#include <sstream>

#include "tests/jit/cache/folder.h"
#include "tests/support/process.h"

namespace weft::testing {
namespace {

using std::filesystem::path;
using std::filesystem::perm_options;
using std::filesystem::perms;
using Words = std::vector<std::string>;

struct CacheUse {
  int first = 0;
  int count = 1;
  std::int64_t limit = 1 << 20;
  Words before{};  // Variables, and then any program that starts the user of the cache.
};

struct CacheCost {
  int built = -1;
  std::int64_t used = -1;
};

struct Programs {
  ScratchFolder scratch;
  path home = scratch / "";
  path folder = scratch / "cache";

  // Runs tests/programs/cache_user.cpp, with no way to the real user's cache, and checks its results.
  [[nodiscard]] CacheCost run_anywhere(const CacheUse& use) const {
    Words command{"env", "-C", home, "-u", "WEFT_CACHE_DIR", "-u", "XDG_CACHE_HOME", "HOME=" + home.string()};
    command.insert(command.end(), use.before.begin(), use.before.end());
    command.insert(command.end(), {CACHE_USER, std::to_string(use.first), std::to_string(use.count),
                                   std::to_string(use.limit)});
    const Outcome outcome = run_program(command);

    std::string results;
    for (int i = 0; i < use.count; ++i) results += fmt::format("{:.9f} ", use.first + i + 1 / 20'000.0);
    results += "\nbuilt ";
    expect_outcome(outcome, 0, results);
    CHECK(outcome.output.starts_with(results));
    CacheCost cost;
    std::string word;
    std::istringstream(outcome.output.substr(results.size())) >> cost.built >> word >> cost.used;
    return cost;
  }

  [[nodiscard]] CacheCost run(CacheUse use = {}) const {
    use.before.insert(use.before.begin(), "WEFT_CACHE_DIR=" + folder.string());
    return run_anywhere(use);
  }
};

}  // namespace

TEST_SUITE("disk cache") {
  TEST_CASE_FIXTURE(Programs, "a second process builds no kernel") {
    const CacheCost cold = run({.count = 2});
    CHECK(cold.built == 2);
    CHECK(cold.used >= 2 * 4096);
    const CacheCost warm = run({.count = 2});
    CHECK(warm.built == 0);
    CHECK(warm.used == cold.used);
    CHECK(run({.first = 1, .count = 2}).built == 1);  // What a process did earlier is in no key.
  }

  TEST_CASE_FIXTURE(Programs, "another vector width has kernels of its own") {
    const int built = run({.before = {"WEFT_VECTOR_BITS=128"}}).built + run().built;
    CHECK(built == std::ssize(entries_in(folder)));
    CHECK(run({.before = {"WEFT_VECTOR_BITS=128"}}).built == 0);
    CHECK(run().built == 0);
  }

  TEST_CASE_FIXTURE(Programs, "the environment says where the cache is") {
    const auto writes_to = [&](const Words& variables, const path& where) {
      CHECK(run_anywhere({.before = variables}).built == 1);
      CHECK(entries_in(home / where).size() == 1);
      remove_all(home / *where.begin());
      CHECK(is_empty(home));
    };
    writes_to({}, ".cache/weft");
    writes_to({"XDG_CACHE_HOME=relative"}, ".cache/weft");
    writes_to({"XDG_CACHE_HOME=" + folder.string()}, "cache/weft");
    writes_to({"XDG_CACHE_HOME=" + folder.string(), "WEFT_CACHE_DIR=some/where"}, "some/where");
    for (const char* nowhere : {"WEFT_CACHE_DIR=off", "WEFT_CACHE_DIR=", "HOME="}) {
      CHECK(run_anywhere({.before = {nowhere}}).used == 0);
      CHECK(is_empty(home));
    }
  }

  TEST_CASE_FIXTURE(Programs, "the cache is private whatever the umask") {
    folder /= "deeper";
    CHECK(run({.before = {"sh", "-c", R"(umask 0; exec "$0" "$@")"}}).built == 1);
    for (const path& made : std::filesystem::recursive_directory_iterator(home)) {
      CHECK(status(made).permissions() ==
            (is_directory(made) ? perms::owner_all : perms::owner_read | perms::owner_write));
    }
  }

  TEST_CASE_FIXTURE(Programs, "a bad entry is built again and replaced") {
    CHECK(run().built == 1);
    const path entry = entries_in(folder).at(0);
    std::string contents = contents_of(entry);
    SUBCASE("empty") { overwrite(entry, ""); }
    SUBCASE("cut short") { resize_file(entry, contents.size() - 100); }
    SUBCASE("torn") { overwrite(entry, contents.replace(contents.size() - 1000, 512, 512, '\0')); }
    SUBCASE("a flipped bit") {
      contents.back() ^= 1;
      overwrite(entry, contents);
    }
    SUBCASE("huge") { resize_file(entry, std::uintmax_t{1} << 30); }
    SUBCASE("unreadable") { permissions(entry, perms::none); }
    SUBCASE("writable by the group") { permissions(entry, perms::group_write, perm_options::add); }
    SUBCASE("writable by others") { permissions(entry, perms::others_write, perm_options::add); }
    SUBCASE("a link") {
      rename(entry, home / "target");
      create_symlink(home / "target", entry);
    }
    SUBCASE("a FIFO") {
      for (const path& file : {entry, folder / "weft-tally"}) {
        remove(file);
        REQUIRE(mkfifo(file.c_str(), S_IRUSR | S_IWUSR) == 0);
      }
    }
    CHECK(run().built == 1);
    CHECK(run().built == 0);
  }

  TEST_CASE_FIXTURE(Programs, "a cache of no use costs a compile each time") {
    CHECK(run().built == 1);
    const path entry = entries_in(folder).at(0);
    SUBCASE("writable by others") { permissions(folder, perms::others_write, perm_options::add); }
    SUBCASE("a folder for an entry") {
      remove(entry);
      create_directory(entry);
    }
    SUBCASE("a file for the folder") {
      remove_all(folder);
      overwrite(folder, "the user's");
    }
    SUBCASE("below a file") { folder = entry / "below"; }
    SUBCASE("a name that is too long") { folder /= std::string(5000, 'x'); }
    CHECK(run().built == 1);
    CHECK(run().built == 1);
  }

  TEST_CASE_FIXTURE(Programs, "a read-only cache is still read") {
    CHECK(run().built == 1);
    permissions(folder, perms::owner_read | perms::owner_exec);
    permissions(entries_in(folder).at(0), perms::owner_read);
    CHECK(run({.count = 2}).built == 1);
    CHECK(entries_in(folder).size() == 1);
    permissions(folder, perms::owner_all);
  }

  TEST_CASE_FIXTURE(Programs, "an entry for which there is no room leaves nothing behind") {
    // TSan would crash on a temporary file of its own, if it had a folder for one.
    CHECK(run({.before = {"TMPDIR=/dev/null", "sh", "-c", R"(ulimit -f 1; exec "$0" "$@")"}}).built == 1);
    CHECK(is_empty(folder));
  }

  TEST_CASE_FIXTURE(Programs, "a lower limit evicts at once") {
    const std::int64_t used = run({.count = 3}).used;
    CHECK(run({.count = 0, .limit = used - 1}).used < used);
    CHECK(entries_in(folder).size() == 2);
    CHECK(run({.limit = 0}).used == 0);
    CHECK(entries_in(folder).empty());
  }

  TEST_CASE_FIXTURE(Programs, "processes may write and evict at once") {
    const auto run_together = [&](std::int64_t limit) {
      std::vector<std::future<CacheCost>> runs(4);
      for (auto& one : runs)
        one = std::async(std::launch::async, [&] { return run({.count = 4, .limit = limit}); });
      for (auto& one : runs) CHECK(one.get().built <= 4);
    };
    constexpr std::int64_t tight = 24 << 10;
    run_together(tight);
    std::uintmax_t bytes = 0;
    for (const path& entry : entries_in(folder)) bytes += file_size(entry);
    CHECK(bytes <= tight);

    run_together(CacheUse().limit);
    CHECK(run({.count = 4}).built == 0);
  }
}

}  // namespace weft::testing
