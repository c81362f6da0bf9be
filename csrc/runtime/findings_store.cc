#include "runtime/findings_store.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/json.h"

namespace clpace {
namespace {

constexpr const char* kSubfolder = "precision";
constexpr uintmax_t kMaxCacheBytes = uintmax_t{8} << 20U;
constexpr const char* kFormat = "clpace-precision";
constexpr int kFormatVersion = 1;
constexpr std::array kCauses = {"overflow", "underflow", "arithmetic", "amplified"};

std::string file_name(const std::string& key) { return cat(kSubfolder, '/', key, ".json"); }

Findings parse(std::string_view text) try {
  const Json file = parse_json(text);
  if (file.at("format") != kFormat) fail("it is not a precision file");
  if (file.at("version") != kFormatVersion) fail("its format version is not ", kFormatVersion);
  Findings findings{{}, file.at("all_in_fp32")};
  for (const Json& entry : file.at("findings")) {
    const std::string name = entry.at("cause");
    const auto* cause = std::find(kCauses.begin(), kCauses.end(), name);
    if (cause == kCauses.end()) fail("it has an unknown cause");
    findings.all.insert({entry.at("value"), static_cast<Finding::Cause>(cause - kCauses.begin())});
  }
  return findings;
} catch (const Json::exception& error) {
  fail(error.what());
}

std::string text_of(const Findings& findings) {
  Json entries = Json::array();
  for (const auto& [fingerprint, cause] : findings.all) {
    entries.push_back({{"value", fingerprint}, {"cause", kCauses[static_cast<size_t>(cause)]}});
  }
  return dump_json({{"format", kFormat},
                    {"version", kFormatVersion},
                    {"all_in_fp32", findings.rule_out_halves},
                    {"findings", entries}});
}

}  // namespace

Findings FindingsStore::recall(const std::string& key) {
  const std::lock_guard lock(mutex_);
  return refreshed(key);
}

bool FindingsStore::remember(const std::string& key, const Findings& findings) {
  const std::lock_guard lock(mutex_);
  Findings& known = refreshed(key);
  if (!known.add(findings)) return false;
  cache_.write(file_name(key), text_of(known));
  cache_.trim(kSubfolder, kMaxCacheBytes);
  return true;
}

// Another process may have added to the file.
Findings& FindingsStore::refreshed(const std::string& key) {
  Findings& known = known_[key];
  try {
    if (const auto text = cache_.read(file_name(key))) known.add(parse(*text));
  } catch (const Error& error) {
    log_(LogLevel::kInfo, "ignoring ", cache_.path_of(file_name(key)), ": ", error.what());
  }
  return known;
}

}  // namespace clpace
