#include "runtime/manifest.h"

#include <nlohmann/json.hpp>

#include "base/error.h"

namespace clpace {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TuningTable::Entry, choice, source)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Restriction, group_size, registers, spill_steps, failed_variant,
                                   portable)

Manifest Manifest::of(const Target& target) {
  // As it will be read back, if the driver's names are not UTF-8.
  return {CLPACE_PACKING, parse_json(dump_json(target.device.identity())), target.precision};
}

Manifest Manifest::parse(std::string_view text) try {
  const Json file = parse_json(text);
  const std::string precision = file.at("precision");
  const auto* known = std::find(kPrecisionNames.begin(), kPrecisionNames.end(), precision);
  if (known == kPrecisionNames.end()) fail("its precision is unknown");
  Manifest manifest{file.at("clpace"), file.at("device"),
                    static_cast<Precision>(known - kPrecisionNames.begin())};
  // Only these three keys are the same in every version.
  if (manifest.version != CLPACE_PACKING) return manifest;
  file.at("models").get_to(manifest.models);
  file.at("open_sizes").get_to(manifest.expects_new_sizes);
  file.at("tuning").get_to(manifest.tuning.entries);
  file.at("estimates").get_to(manifest.tuning.estimates);
  file.at("avoided").get_to(manifest.avoided);
  file.at("restrictions").get_to(manifest.restrictions);
  file.at("accepted").get_to(manifest.accepted);
  file.at("binaries").get_to(manifest.binaries);
  return manifest;
} catch (const Json::exception& error) {
  fail(error.what());
}

std::string Manifest::to_text() const {
  return dump_json({{"clpace", version},
                    {"device", device},
                    {"precision", name_of(precision)},
                    {"models", models},
                    {"open_sizes", expects_new_sizes},
                    {"tuning", tuning.entries},
                    {"estimates", tuning.estimates},
                    {"avoided", avoided},
                    {"restrictions", restrictions},
                    {"accepted", accepted},
                    {"binaries", binaries}});
}

std::optional<std::string> Manifest::mismatch_with(const Target& target) const {
  const Manifest here = of(target);
  if (version != here.version) return cat("by clpace ", version, ", and this is ", here.version);
  if (device != here.device) {
    return cat("for another device or driver (", join(split(device, '\n'), ", "), ')');
  }
  if (precision != here.precision) return cat("for the precision ", name_of(precision));
  return std::nullopt;
}

}  // namespace clpace
