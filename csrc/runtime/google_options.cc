#include "runtime/google_options.h"

#include "base/error.h"

namespace clpace {
namespace {

// The numbers of tensorflow/lite/delegates/gpu/delegate_options.h.
enum Priority { kAuto, kMaxPrecision, kMinLatency, kMinMemoryUsage };
constexpr int kLastPreference = 2;
constexpr int kAllFlags = 0b1111;
constexpr unsigned kOpenGlOnly = 0b0100;
constexpr int kLeftToPriorities = -1;

int number_within(int least, int most, const std::string& key, const std::string& value) {
  const std::optional<int64_t> number = parse_integer(value);
  if (!number || *number < least || *number > most) {
    fail("invalid ", key, " \"", value, "\". Valid values: a number from ", least, " to ", most);
  }
  return static_cast<int>(*number);
}

std::optional<bool> parse_loss_allowed(const std::string& key, const std::string& value) {
  const std::string word = lowercase(value);
  if (word == "true" || word == "false") return word == "true";
  const int number = number_within(kLeftToPriorities, 1, key, value);
  if (number == kLeftToPriorities) return std::nullopt;
  return number == 1;
}

}  // namespace

Options::Entries without_google_names(const Options::Entries& entries) {
  Options::Entries replacements;
  Options::Entries others;
  std::optional<bool> is_loss_allowed;
  bool is_precision_first = true;
  for (const auto& [key, value] : entries) {
    if (key == "is_precision_loss_allowed") {
      is_loss_allowed = parse_loss_allowed(key, value);
    } else if (key == "inference_priority1") {
      is_precision_first = number_within(kAuto, kMinMemoryUsage, key, value) <= kMaxPrecision;
    } else if (key == "inference_priority2" || key == "inference_priority3") {
      number_within(kAuto, kMinMemoryUsage, key, value);
    } else if (key == "inference_preference") {
      number_within(0, kLastPreference, key, value);
    } else if (key == "experimental_flags") {
      const unsigned flags = number_within(0, kAllFlags, key, value);
      if ((flags & kOpenGlOnly) != 0) {
        fail("invalid ", key, " \"", value, "\". It asks for OpenGL, and clpace uses only OpenCL");
      }
    } else if (key == "serialization_dir") {
      replacements.emplace_back("cache_dir", value);
    } else if (key != "model_token") {  // the cache knows a kernel by its source
      others.emplace_back(key, value);
    }
  }
  if (is_loss_allowed.value_or(!is_precision_first)) replacements.emplace_back("precision", "fp16");
  replacements.insert(replacements.end(), others.begin(), others.end());
  return replacements;
}

}  // namespace clpace
