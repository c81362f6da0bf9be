#pragma once

#include <map>
#include <string>

#include "kernels/variant.h"

namespace clpace {

// What `clpace tune` found for one device and driver. docs/tuning.md describes the file.
struct TuningTable {
  struct Entry {
    std::string choice;
    // A digest of the kernel that was measured, to notice when that changes.
    std::string source;
  };

  // By signature.
  std::map<std::string, Entry> entries;
  // From a precompiled file, by signature: what the estimates chose, so that they need not be made
  // again. Empty where they chose more than one.
  std::map<std::string, std::string> estimates;

  // The file's name in the cache folder.
  static std::string file_name(const DeviceFacts& device);
  // Throws Error if the text is not a tuning file for this device.
  static TuningTable parse(std::string_view text, const DeviceFacts& device);

  bool has(const std::string& signature) const { return entries.count(signature) > 0; }
};

}  // namespace clpace
