#include "device/families.h"

#include <algorithm>
#include <climits>

#include "base/text.h"
#include "device/facts.h"

namespace clpace {
namespace {

constexpr auto kAsReported = Family::LocalMemory::kAsReported;
constexpr auto kOnChip = Family::LocalMemory::kOnChip;
constexpr auto kCached = Family::LocalMemory::kCached;
constexpr int kAny = INT_MAX;
constexpr unsigned kLimits = Family::kReportsKernelLimits;
constexpr unsigned kAdreno = kLimits | Family::kPrefersImages | Family::kCostlyBarriers;

struct Row {
  // A GPU belongs to the first row that has its PCI vendor, or a part of its description. A
  // part starts a word, and $ stands for the end of the model's number.
  uint32_t vendor_id;
  std::string_view parts;
  Family family;
};

// clang-format off
constexpr Row kRows[] = {
    //                                                  registers, sums, group, wave, fill
    {0, "mali-t6",                        {"Mali Midgard",     48,   16,    64,    1,   64, kCached, kLimits | Family::kProfilingHangs}},
    {0, "mali-t7,mali-t8",                {"Mali Midgard",     48,   16,    64,    1,   64, kCached, kLimits}},
    {0, "mali-g31$,mali-g51$,mali-g71$,mali-g72$",
                                          {"Mali Bifrost",     64,   32,   128,    4,  192, kCached, kLimits}},
    {0, "mali-g52$,mali-g76$",            {"Mali Bifrost",     64,   32,   128,    8,  384, kCached, kLimits}},
    {0, "mali,immortalis",                {"Mali Valhall",     64,   32,   128,   16,  512, kCached, kLimits}},
    {0, "adreno 7,adreno 8,adreno x,fd7,fd8",
                                          {"Adreno 7xx",       96,   32,   256,   64,  512, kOnChip, kAdreno}},
    {0, "adreno,qualcomm",                {"Adreno 6xx",       96,   32,   256,   64,  512, kOnChip, kAdreno | Family::kOneKernelPerProgram}},
    {0, "powervr,imagination",            {"PowerVR",          64,   32,   128,   32,  512, kOnChip, kLimits}},
    // Its compute unit is a single execution unit.
    {0x8086, "intel",                     {"Intel",            96,   32,   256,    8,   56, kOnChip, kLimits}},
    {0x1002, "advanced micro,radeon",     {"AMD",             256,   64,   256,   64,  512, kOnChip, kLimits}},
    {0x10de, "nvidia",                    {"NVIDIA",         kAny, kAny,  kAny,   32,  512, kOnChip, Family::kPtx}},
};
constexpr Family kCpu =                   {"CPU",            kAny, kAny,  kAny,    1,    1, kAsReported};
// clang-format on

// Drivers write "Adreno(TM) 740", "Adreno (TM) 740" or "FD740", and some only in their version.
std::string description_of(const DeviceFacts& device) {
  std::string text = lowercase(cat(' ', device.name, ' ', device.version, ' ', device.vendor, ' '));
  for (const std::string_view mark : {" (tm)", "(tm)"}) {
    while (contains(text, mark)) text.erase(text.find(mark), mark.size());
  }
  std::replace(text.begin(), text.end(), '(', ' ');
  return text;
}

bool mentions(const std::string& description, std::string part) {
  if (part.back() != '$') return contains(description, part);
  part.pop_back();
  const size_t at = description.find(part);
  return at != std::string::npos && std::isdigit(description[at + part.size()]) == 0;
}

}  // namespace

Family Family::of(const DeviceFacts& device) {
  if (device.type == DeviceFacts::Type::kCpu) return kCpu;
  const std::string description = description_of(device);
  for (const auto& [vendor_id, parts, family] : kRows) {
    const std::vector<std::string> names = split(parts, ',');
    const auto is_mentioned = [&](const std::string& part) {
      return mentions(description, ' ' + part);
    };
    if ((vendor_id != 0 && vendor_id == device.vendor_id) ||
        std::any_of(names.begin(), names.end(), is_mentioned)) {
      return family;
    }
  }
  return {};
}

}  // namespace clpace
