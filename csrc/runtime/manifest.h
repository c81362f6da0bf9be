#pragma once

#include "compiler/compile.h"

namespace clpace {

// What a precompiled file was made for, and the decisions from which `compile` makes its programs
// again. Each of them only chooses among right programs, so no damage here changes an answer.
struct Manifest {
  // The names of the archive's entries. All but the first are followed by a key.
  static constexpr const char* kEntry = "manifest";
  static constexpr const char* kBinaryPrefix = "binary/";
  static constexpr const char* kWeightsPrefix = "weights/";
  static constexpr const char* kCachePrefix = "cache/";

  // Of clpace, and of the way that it packs weights.
  std::string version;
  // See DeviceFacts::identity.
  std::string device;
  Precision precision = Precision::kFp32;
  // A digest of each graph that the runtime offered.
  std::set<std::string> models;

  bool expects_new_sizes = false;
  TuningTable tuning;
  decltype(CompileOptions::avoided) avoided;
  decltype(CompileOptions::restrictions) restrictions;
  // Digests of the sources that the driver has run without objection.
  std::set<std::string> accepted;
  // The kernels' names, by the key of the binary that has them.
  std::map<std::string, std::vector<std::string>> binaries;

  // Without any decision.
  static Manifest of(const Target& target);
  // Throws Error.
  static Manifest parse(std::string_view text);
  std::string to_text() const;

  // Such as "for the precision fp16", if it cannot serve the target.
  std::optional<std::string> mismatch_with(const Target& target) const;
};

}  // namespace clpace
