#include "runtime/precompiled.h"

#include "base/error.h"

namespace clpace {

Precompiled::Precompiled(Archive archive) : archive_(std::move(archive)) {
  const std::string text = archive_.read(Manifest::kEntry);
  try {
    manifest_ = Manifest::parse(text);
  } catch (const Error&) {
    // The parser quotes the bytes, and Python drops a message that is not UTF-8.
    fail(archive_.title(), " is refused: its manifest is damaged");
  }
}

bool Precompiled::serves(const Target& target, const Log& log) const {
  const std::optional<std::string> mismatch = manifest_.mismatch_with(target);
  if (!mismatch) return true;
  warn_once(log, cat("building from source, because ", archive_.title(), " was made ", *mismatch));
  return false;
}

std::vector<cl::Binary> Precompiled::binaries() const {
  std::vector<cl::Binary> all;
  all.reserve(manifest_.binaries.size());
  for (const auto& [key, kernels] : manifest_.binaries) {
    const std::string name = Manifest::kBinaryPrefix + key;
    all.push_back({kernels, [this, name] { return archive_.read(name); }});
  }
  return all;
}

HeldFiles::Contents Precompiled::cache_files() const {
  constexpr std::string_view kPrefix = Manifest::kCachePrefix;
  HeldFiles::Contents files;
  for (const std::string& name : archive_.names()) {
    if (starts_with(name, kPrefix)) files[name.substr(kPrefix.size())] = archive_.read(name);
  }
  return files;
}

std::vector<std::byte> Precompiled::content_of(const Weights& weights, const Log& log) const {
  const std::string name = Manifest::kWeightsPrefix + weights.key;
  try {
    if (archive_.has(name)) {
      auto content = archive_.read<std::vector<std::byte>>(name);
      if (static_cast<int64_t>(content.size()) == weights.bytes) return content;
    }
  } catch (const Error& error) {
    warn_once(log, cat("packing the model's own weights, because ", error.what()));
  }
  return weights.content();
}

void Precompiled::warn_once(const Log& log, const std::string& message) const {
  if (!log.shows(LogLevel::kWarning)) return;
  static std::mutex mutex;
  static auto& said = *new std::set<std::string>();  // sessions may outlive static destructors
  const std::lock_guard lock(mutex);
  if (said.insert(archive_.checksum() + message).second) log(LogLevel::kWarning, message);
}

}  // namespace clpace
