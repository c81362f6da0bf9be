#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/log.h"

namespace clpace {

class HeldFiles;

// Files that save time but are never needed, so nothing here fails: what cannot be read is
// missing, and what cannot be written is dropped. Names come from digests, never from a model.
class CacheFolder {
 public:
  // An empty path keeps nothing. The log hears, once a process, of a folder that cannot serve.
  explicit CacheFolder(std::string path, Log log = Log(LogLevel::kError))
      : path_(std::move(path)), log_(std::move(log)) {}

  // The user's cache folder for clpace, or empty if the user has no home.
  static std::string default_path();

  // The same folder, with shipped files behind it that `read` finds if the folder has none. If
  // `held` gathers, it gets a copy of all that `read` and `write` see.
  CacheFolder backed_by(std::shared_ptr<HeldFiles> held) const;
  bool is_shipped(const std::string& name) const;

  bool enabled() const { return !path_.empty(); }
  bool keeps_writes() const;
  std::string path_of(const std::string& name) const { return path_ + '/' + name; }

  std::optional<std::string> read(const std::string& name) const;
  // For what a driver will run: a file that another user could have written counts as missing.
  std::optional<std::string> read_code(const std::string& name) const;
  // Readers see the old content or the new, even if this process is killed. Returns whether the
  // content was kept.
  bool write(const std::string& name, std::string_view content) const;
  // The names, for `read`, of the subfolder's files that are a digest and this suffix.
  std::vector<std::string> list(const std::string& subfolder, std::string_view suffix) const;
  // Removes the subfolder's oldest files, of those named after a digest, until they are within
  // the size.
  void trim(const std::string& subfolder, uintmax_t max_bytes) const;

 private:
  void warn_once(const std::string& problem) const;

  std::string path_;
  Log log_;
  std::shared_ptr<HeldFiles> held_;
};

}  // namespace clpace
