#include "tuning/table.h"

#include "base/error.h"
#include "base/hash.h"
#include "kernels/signature.h"
#include "kernels/sources.h"

namespace clpace {
namespace {

constexpr int kFormatVersion = 1;

}  // namespace

TuningTable::TuningTable(const CacheFolder& cache, const cl::DeviceFacts& device, const Log& log) {
  const std::optional<std::string> text = cache.read(file_name(device));
  if (!text) return;
  try {
    const Json file = Json::parse(*text);
    if (file["format"].string() != "clpace-tuning") fail("it is not a tuning file");
    if (file["version"].integer() != kFormatVersion)
      fail("its format version is not ", kFormatVersion);
    if (file["device"].string() != device.name || file["driver"].string() != device.driver) {
      fail("it is for another device or driver");
    }
    const Json& entries = file["entries"];
    for (size_t i = 0; i < entries.keys().size(); ++i) {
      const Json& entry = entries.items()[i];
      entries_[entries.keys()[i]] = {entry["choice"].string(), entry["source"].string()};
    }
  } catch (const Error& error) {
    entries_.clear();
    log(LogLevel::kWarning, "ignoring ", cache.path_of(file_name(device)), ": ", error.what());
  }
}

std::string TuningTable::file_name(const cl::DeviceFacts& device) {
  return "tuning/" + digest(cat(device.name, '\n', device.driver)) + ".json";
}

std::string TuningTable::source_digest(const KernelCall& call) {
  return digest(cat(kernel_files().at("prelude.cl"), call.source));
}

const Choice* TuningTable::find(const Task& task, const Target& target,
                                const std::vector<Choice>& choices) const {
  const auto entry = entries_.find(signature_of(task, target));
  if (entry == entries_.end()) return nullptr;
  const Choice* choice = find_choice(choices, entry->second.choice);
  const bool fresh =
      choice != nullptr && source_digest(choice->write(task, target)) == entry->second.source;
  return fresh ? choice : nullptr;
}

}  // namespace clpace
