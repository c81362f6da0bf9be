#include "runtime/options.h"

#include <algorithm>

#include "base/cache_folder.h"
#include "base/error.h"
#include "runtime/google_options.h"

namespace clpace {
namespace {

template <typename Enum>
Enum one_of(const std::vector<std::string>& names, const std::string& key,
            const std::string& value) {
  const auto match = std::find(names.begin(), names.end(), value);
  if (match == names.end()) {
    fail("invalid ", key, " \"", value, "\". Valid values: ", join(names, ", "));
  }
  return static_cast<Enum>(match - names.begin());
}

std::optional<Storage> parse_storage(const std::string& key, const std::string& value) {
  const auto storage = one_of<Storage>({"buffer", "image", "auto"}, key, value);
  return value == "auto" ? std::nullopt : std::optional(storage);
}

// No shell expands a tilde in a program's source, after an equals sign or in a service's file.
std::string parse_path(std::string_view key, const std::string& path, std::string_view advice) {
  // The stock `load_delegate` turns any Python value into text.
  if (path == "True" || path == "False" || path == "None" || starts_with(path, "b'")) {
    fail("invalid ", key, " \"", path, "\". ", advice);
  }
  if (!starts_with(path, "~")) return path;
  const std::optional<std::string> home = environment("HOME");
  if (!home || (path.size() > 1 && path[1] != '/')) {
    fail("invalid ", key, " \"", path, "\". Only \"~/\" is expanded, and only if HOME is set");
  }
  return *home + path.substr(1);
}

}  // namespace

Options Options::parse(const Entries& entries) {
  Options options;
  options.device = environment("CLPACE_DEVICE").value_or("");
  options.cache_dir = environment("CLPACE_CACHE_DIR").value_or(CacheFolder::default_path());
  options.compiler.forced = split(environment("CLPACE_FORCE_VARIANT").value_or(""), ',');
  options.compiler.storage =
      parse_storage("CLPACE_STORAGE", environment("CLPACE_STORAGE").value_or("auto"));
  for (const auto& [key, value] : without_google_names(entries)) {
    if (key == "device") {
      options.device = value;
    } else if (key == "precision") {
      options.compiler.precision =
          one_of<Precision>({kPrecisionNames.begin(), kPrecisionNames.end()}, key, value);
      options.names_precision = true;
    } else if (key == "storage") {
      options.compiler.storage = parse_storage(key, value);
    } else if (key == "flush") {
      options.flush = parse_flush_policy(value);
    } else if (key == "cache_dir") {
      options.cache_dir = value;
    } else if (key == "precompiled") {
      options.precompiled = parse_path(key, value, "Give a file as text");
    } else if (key == "recording") {
      options.recording = one_of<int>({"off", "on"}, key, value) != 0;
    } else if (key == "sizes") {
      options.expects_new_sizes = one_of<int>({"auto", "open"}, key, value) != 0;
    } else if (key == "start") {
      options.starts_quickly = one_of<int>({"full", "quick"}, key, value) != 0;
    } else if (key == "max_delegated_partitions") {
      const int64_t count = parse_integer(value).value_or(-1);
      if (count < 0) fail("invalid ", key, " \"", value, "\". Valid values: a number, 0 or more");
      options.max_delegated_partitions = static_cast<int>(std::min<int64_t>(count, INT_MAX));
    } else if (key == "log_level") {
      options.log = Log(one_of<LogLevel>({"error", "warning", "info", "debug"}, key, value));
    } else if (key == "performance_hint") {
      options.hints.performance = one_of<cl::Hints::Level>({"high", "normal", "low"}, key, value);
    } else if (key == "priority_hint") {
      options.hints.priority = one_of<cl::Hints::Level>({"high", "normal", "low"}, key, value);
    } else {
      fail("unknown option \"", key, "\". Valid options: device, precision, flush, cache_dir, ",
           "max_delegated_partitions, log_level, storage, performance_hint, priority_hint, ",
           "sizes, start, precompiled, recording; ",
           "and those of Google's GPU delegate: ", kGoogleOptionNames);
    }
  }
  options.cache_dir =
      parse_path("cache_dir", options.cache_dir, "Give a folder as text, or \"\" to keep nothing");
  return options;
}

}  // namespace clpace
