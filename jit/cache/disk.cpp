// An entry is a file that is named after a hash of its key, and holds a checksum, the key and the value. It
// is written as a draft and renamed. Nothing is flushed, since the checksum finds what a crash tore.
//
// The size of the cache is the length of one more file, the tally, which has a byte for each block. Appending
// is atomic, so it needs no lock, and it has no contents to go bad. The folder is read only when the tally is
// missing or over the limit.
#include "jit/cache/disk.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "jit/cache/build_id.h"
#include "jit/cache/disk_folder.h"

namespace weft::jit {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view entry_suffix = ".weft";
constexpr std::string_view draft_suffix = ".weft-draft";
constexpr const char* tally_name = "weft-tally";
constexpr std::size_t hash_digits = 16;

constexpr std::int64_t block_bytes = 4096;
constexpr std::int64_t most_entry_bytes = 256 << 20;
// Eviction frees this part of the limit, so that the next scan is many writes away.
constexpr std::int64_t evicted_part = 8;
// The writer of a draft this old has died.
constexpr std::chrono::hours longest_draft_life(1);

std::int64_t blocks_of(std::int64_t bytes) { return (bytes + block_bytes - 1) / block_bytes; }

std::string digits_of(std::uint64_t hash) { return fmt::format("{:0{}x}", hash, hash_digits); }

// It guards against accidents alone: permissions keep other users out, and whole keys are compared.
std::string digest(std::string_view text) { return digits_of(std::hash<std::string_view>()(text)); }

// No such heading starts with another, so an entry that starts with one has that very key.
std::string heading_of(std::string_view version, std::string_view key) {
  return fmt::format(" {} {}\n{}\n{}", version.size(), key.size(), version, key);
}

std::string entry_name(std::string_view heading) { return digest(heading).append(entry_suffix); }

// Should two writers ever draw one name, the second stores nothing.
std::string new_draft_name() {
  const auto now = std::chrono::steady_clock::now().time_since_epoch().count();
  return digest(fmt::format("{} {}", gettid(), now)).append(draft_suffix);
}

bool is_named(std::string_view name, std::string_view suffix) {
  return name.find_first_not_of("0123456789abcdef") == hash_digits && name.substr(hash_digits) == suffix;
}

// The blocks that the tally counts once it has `more`; or nothing if it is missing or of no use.
std::optional<std::int64_t> add_to_tally(const PrivateFile& folder, std::int64_t more) {
  const std::optional<PrivateFile> tally = folder.open(tally_name, O_WRONLY | O_APPEND);
  if (!tally || !tally->append(std::string(more, '\0'))) return std::nullopt;
  return tally->bytes();
}

// Removes dead drafts, and the oldest entries if there are over `most_blocks`. Returns the blocks left.
std::int64_t evict_files(const PrivateFile& folder, std::int64_t most_blocks) {
  const auto dead_before = std::chrono::system_clock::now() - longest_draft_life;
  std::vector<PrivateFile::Listed> ours;
  std::int64_t blocks = 0;
  for (PrivateFile::Listed& file : folder.list()) {
    const bool is_draft = is_named(file.name, draft_suffix);
    if (!is_draft && !is_named(file.name, entry_suffix)) continue;
    if (is_draft && file.modified < dead_before && folder.remove(file.name)) continue;
    blocks += blocks_of(file.bytes);
    ours.push_back(std::move(file));
  }
  if (blocks <= most_blocks) return blocks;

  std::ranges::sort(ours, {}, &PrivateFile::Listed::modified);
  for (const PrivateFile::Listed& file : ours) {
    if (blocks <= most_blocks - most_blocks / evicted_part) break;
    if (folder.remove(file.name)) blocks -= blocks_of(file.bytes);
  }
  return blocks;
}

// Empty if there is to be no cache. A program that runs with another user's rights sees no variables.
fs::path folder_from_environment() {
  const auto variable = [](const char* name) {
    const char* value = secure_getenv(name);
    return fs::path(value != nullptr ? value : "");
  };
  if (const char* chosen = secure_getenv("WEFT_CACHE_DIR")) {
    std::error_code failure;
    const std::string_view text = chosen;
    return text.empty() || text == "off" ? fs::path() : fs::absolute(text, failure);
  }
  if (const fs::path caches = variable("XDG_CACHE_HOME"); caches.is_absolute()) return caches / "weft";
  // Under sudo the home may be another user's, who would be locked out of the folders made in it.
  const fs::path home = variable("HOME");
  struct stat status{};
  const bool is_ours = home.is_absolute() && stat(home.c_str(), &status) == 0 && status.st_uid == geteuid();
  return is_ours ? home / ".cache" / "weft" : fs::path();
}

}  // namespace

DiskCache* DiskCache::of_user() {
  // Never freed, so that tensors work while statics are destroyed.
  static DiskCache* const cache = []() -> DiskCache* {
    fs::path folder = folder_from_environment();
    std::string build = build_id_at(tally_name);
    if (folder.empty() || build.empty()) return nullptr;
    budgets.disk_bytes.trim_with([] { of_user()->trim(); });
    return new DiskCache(std::move(folder), std::move(build), budgets.disk_bytes);
  }();
  return cache;
}

DiskCache::DiskCache(fs::path folder, std::string version, Budget& budget, uid_t owner)
    : folder_(std::move(folder)), version_(std::move(version)), budget_(budget), owner_(owner) {}

std::optional<std::string> DiskCache::find(std::string_view key) const {
  const std::optional<PrivateFile> folder = PrivateFile::folder(folder_, owner_, /*create=*/false);
  if (!folder) return std::nullopt;
  const std::string heading = heading_of(version_, key);
  const std::optional<PrivateFile> file = folder->open(entry_name(heading), O_RDONLY);
  if (!file) return std::nullopt;
  const std::optional<std::string> entry = file->read(most_entry_bytes);
  if (!entry || entry->size() < hash_digits) return std::nullopt;

  const std::string_view body = std::string_view(*entry).substr(hash_digits);
  if (!body.starts_with(heading) || !entry->starts_with(digest(body))) return std::nullopt;
  file->touch();
  return std::string(body.substr(heading.size()));
}

void DiskCache::store(std::string_view key, std::string_view value) {
  const std::string heading = heading_of(version_, key);
  std::string entry = heading + std::string(value);
  entry.insert(0, digest(entry));
  const std::int64_t most_blocks = budget_.limit() / block_bytes;
  const std::int64_t blocks = blocks_of(std::ssize(entry));
  if (blocks > most_blocks || std::ssize(entry) > most_entry_bytes) return;

  const std::optional<PrivateFile> folder = PrivateFile::folder(folder_, owner_, /*create=*/true);
  if (!folder) return;
  const std::string draft_name = new_draft_name();
  const std::optional<PrivateFile> draft = folder->open(draft_name, O_WRONLY | O_APPEND | O_CREAT | O_EXCL);
  if (!draft) return;
  if (!draft->append(entry) || !folder->rename(draft_name, entry_name(heading))) {
    folder->remove(draft_name);
    return;
  }
  const std::optional<std::int64_t> total = add_to_tally(*folder, blocks);
  total && *total <= most_blocks ? report(*total) : trim(*folder);
}

void DiskCache::trim() {
  const std::optional<PrivateFile> folder = PrivateFile::folder(folder_, owner_, /*create=*/false);
  folder ? trim(*folder) : report(0);
}

void DiskCache::recount() {
  const std::optional<PrivateFile> folder = PrivateFile::folder(folder_, owner_, /*create=*/false);
  if (!folder) return report(0);
  if (const std::optional<PrivateFile> tally = folder->open(tally_name, O_RDONLY)) report(tally->bytes());
}

void DiskCache::trim(const PrivateFile& folder) {
  const std::optional<PrivateFile> tally = folder.open(tally_name, O_WRONLY | O_CREAT);
  const std::int64_t before = tally ? tally->bytes() : 0;
  const std::int64_t blocks = evict_files(folder, budget_.limit() / block_bytes);
  // What others stored meanwhile may count twice, which only brings the next scan forward.
  if (tally) tally->resize(blocks + std::max<std::int64_t>(tally->bytes() - before, 0));
  report(blocks);
}

void DiskCache::report(std::int64_t blocks) {
  const std::lock_guard lock(reporting_);
  budget_.add(blocks * block_bytes - budget_.used());
}

Budget& disk_budget() {
  if (DiskCache* cache = DiskCache::of_user()) cache->recount();
  return budgets.disk_bytes;
}

}  // namespace weft::jit
