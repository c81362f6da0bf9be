#include "base/cache_folder.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <memory>

#include "base/text.h"

namespace clpace {
namespace {

namespace fs = std::filesystem;

constexpr uintmax_t kMaxFileBytes = uintmax_t{1} << 28U;

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, CloseFile>;

// Private, because drivers run the binaries that they are handed from here.
void make_private_folders(const fs::path& folder) {
  fs::path partial;
  for (const fs::path& part : folder) {
    partial /= part;
    mkdir(partial.c_str(), S_IRWXU);
  }
}

}  // namespace

std::string CacheFolder::default_path() {
  if (const auto root = environment("XDG_CACHE_HOME")) return *root + "/clpace";
  if (const auto home = environment("HOME")) return *home + "/.cache/clpace";
  return "";
}

std::optional<std::string> CacheFolder::read(const std::string& name) const {
  if (!enabled()) return std::nullopt;
  std::error_code error;
  const uintmax_t size = fs::file_size(path_of(name), error);
  if (error || size > kMaxFileBytes) return std::nullopt;
  const File file(std::fopen(path_of(name).c_str(), "rb"));
  std::string content(size, '\0');
  if (!file || std::fread(content.data(), 1, size, file.get()) != size) return std::nullopt;
  return content;
}

void CacheFolder::write(const std::string& name, std::string_view content) const {
  if (!enabled()) return;
  const std::string path = path_of(name);
  make_private_folders(fs::path(path).parent_path());
  std::string draft = path + ".XXXXXX";
  const int descriptor = mkstemp(draft.data());
  if (descriptor < 0) return;
  const File file(fdopen(descriptor, "wb"));
  if (!file) close(descriptor);
  const bool whole = file &&
                     std::fwrite(content.data(), 1, content.size(), file.get()) == content.size() &&
                     std::fflush(file.get()) == 0;
  if (!whole || std::rename(draft.c_str(), path.c_str()) != 0) unlink(draft.c_str());
}

void CacheFolder::trim(const std::string& subfolder, uintmax_t max_bytes) const {
  if (!enabled()) return;
  std::vector<std::tuple<fs::file_time_type, uintmax_t, std::string>> files;
  uintmax_t total = 0;
  std::error_code error;
  for (fs::directory_iterator at(path_of(subfolder), error), end; at != end; at.increment(error)) {
    const uintmax_t size = at->file_size(error);
    if (error) continue;
    files.emplace_back(at->last_write_time(error), size, at->path().string());
    total += size;
  }
  std::sort(files.begin(), files.end());
  for (const auto& [time, size, path] : files) {
    if (total <= max_bytes) break;
    unlink(path.c_str());
    total -= size;
  }
}

}  // namespace clpace
