#include "base/cache_folder.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <mutex>
#include <set>
#include <system_error>

#include "base/descriptor.h"
#include "base/hash.h"
#include "base/held_files.h"
#include "base/text.h"

namespace clpace {
namespace {

namespace fs = std::filesystem;

// Parsed JSON takes many times the room of its text.
constexpr off_t kMaxTextBytes = 16U << 20U;
constexpr off_t kMaxCodeBytes = 256U << 20U;
constexpr uintmax_t kBlockBytes = 4096;
constexpr mode_t kWritableByOthers = 0022;

template <typename Accept>
std::optional<std::string> read_file(const std::string& path, Accept accept) {
  // Without O_NONBLOCK, a pipe in the file's place would hang the caller.
  const Descriptor file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  struct stat facts{};
  if (fstat(file.get(), &facts) != 0 || !S_ISREG(facts.st_mode) || !accept(facts)) {
    return std::nullopt;
  }
  std::string content(facts.st_size, '\0');
  if (!move_all(::read, file, content.data(), content.size())) return std::nullopt;
  return content;
}

void make_private_folders(const fs::path& folder) {
  fs::path partial;
  for (const fs::path& part : folder) {
    partial /= part;
    mkdir(partial.c_str(), S_IRWXU);
  }
}

// The user may have named a folder that holds other things too.
bool is_ours(std::string_view name) {
  if (starts_with(name, "k")) name.remove_prefix(1);
  return std::min(name.find_first_not_of("0123456789abcdef"), name.size()) == kDigestLength;
}

}  // namespace

std::string CacheFolder::default_path() {
  if (const auto root = environment("XDG_CACHE_HOME")) return *root + "/clpace";
  if (const auto home = environment("HOME")) return *home + "/.cache/clpace";
  return "";
}

CacheFolder CacheFolder::backed_by(std::shared_ptr<HeldFiles> held) const {
  CacheFolder backed = *this;
  backed.held_ = std::move(held);
  return backed;
}

bool CacheFolder::keeps_writes() const { return enabled() || (held_ && held_->gathers()); }

bool CacheFolder::is_shipped(const std::string& name) const {
  return held_ && held_->shipped(name);
}

std::optional<std::string> CacheFolder::read(const std::string& name) const {
  const auto is_small = [](const struct stat& facts) { return facts.st_size <= kMaxTextBytes; };
  std::optional<std::string> content =
      enabled() ? read_file(path_of(name), is_small) : std::nullopt;
  if (!held_) return content;
  if (!content) return held_->shipped(name);
  held_->gather(name, *content);
  return content;
}

std::optional<std::string> CacheFolder::read_code(const std::string& name) const {
  if (!enabled()) return std::nullopt;
  return read_file(path_of(name), [&](const struct stat& facts) {
    if (facts.st_uid != geteuid() && facts.st_uid != 0) {
      warn_once("its kernels belong to another user");
    } else if ((facts.st_mode & kWritableByOthers) != 0) {
      warn_once("other users may write to its kernels");
    } else {
      return facts.st_size <= kMaxCodeBytes;
    }
    return false;
  });
}

bool CacheFolder::write(const std::string& name, std::string_view content) const {
  if (held_) held_->gather(name, content);
  if (!enabled()) return false;
  const std::string path = path_of(name);
  make_private_folders(fs::path(path).parent_path());
  std::string draft = path + ".XXXXXX";
  const Descriptor file(mkostemp(draft.data(), O_CLOEXEC));
  const bool written = file.get() >= 0 && move_all(::write, file, content.data(), content.size()) &&
                       std::rename(draft.c_str(), path.c_str()) == 0;
  if (written) return true;
  warn_once(cat("it cannot be written (", std::generic_category().message(errno), ')'));
  if (file.get() >= 0) unlink(draft.c_str());
  return false;
}

std::vector<std::string> CacheFolder::list(const std::string& subfolder,
                                           std::string_view suffix) const {
  std::vector<std::string> names;
  if (!enabled()) return names;
  std::error_code error;
  for (fs::directory_iterator at(path_of(subfolder), error), end; at != end; at.increment(error)) {
    const std::string name = at->path().filename().native();
    if (is_ours(name) && name.substr(kDigestLength) == suffix) {
      names.push_back(cat(subfolder, '/', name));
    }
  }
  std::sort(names.begin(), names.end());
  return names;
}

void CacheFolder::trim(const std::string& subfolder, uintmax_t max_bytes) const {
  if (!enabled()) return;
  std::vector<std::tuple<fs::file_time_type, uintmax_t, std::string>> files;
  uintmax_t total = 0;
  std::error_code error;
  for (fs::directory_iterator at(path_of(subfolder), error), end; at != end; at.increment(error)) {
    const uintmax_t size = at->file_size(error);
    if (error || !is_ours(at->path().filename().native())) continue;
    const uintmax_t on_disk = (size / kBlockBytes + 1) * kBlockBytes;
    files.emplace_back(at->last_write_time(error), on_disk, at->path().string());
    total += on_disk;
  }
  std::sort(files.begin(), files.end());
  for (const auto& [time, size, path] : files) {
    if (total <= max_bytes) break;
    unlink(path.c_str());
    total -= size;
  }
}

void CacheFolder::warn_once(const std::string& problem) const {
  static std::mutex mutex;
  static auto& warned = *new std::set<std::string>();  // sessions may outlive static destructors
  const std::lock_guard lock(mutex);
  if (!warned.insert(path_).second) return;
  log_(LogLevel::kWarning, "the cache folder ", path_, " cannot serve, because ", problem,
       ", so work is done again. Set cache_dir to a folder of your own, or to \"\" for none");
}

}  // namespace clpace
