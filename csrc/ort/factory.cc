// The library's entry points for ONNX Runtime: its devices, and a provider for each session.
#include <algorithm>

#include "base/error.h"
#include "opencl/discovery.h"
#include "ort/device_memory.h"
#include "ort/logger.h"
#include "ort/profiler.h"
#include "ort/provider.h"

namespace clpace::ort {
namespace {

constexpr const char* kDeviceKey = "opencl_device";
// The library is registered under this name, too, to list its devices with their memory. Were that
// the default, every plain run would pay for a further copy and wait at each input and output.
constexpr std::string_view kNameWithDeviceTensors = "clpace.device_tensors";

Options::Entries entries_of(const OrtKeyValuePairs* pairs) {
  const char* const* keys = nullptr;
  const char* const* values = nullptr;
  size_t count = 0;
  api().GetKeyValuePairs(pairs, &keys, &values, &count);
  Options::Entries entries;
  for (size_t i = 0; i < count; ++i) entries.emplace_back(keys[i], values[i]);
  return entries;
}

Owned<OrtKeyValuePairs> pairs_of(const Options::Entries& entries) {
  OrtKeyValuePairs* pairs = nullptr;
  api().CreateKeyValuePairs(&pairs);
  Owned<OrtKeyValuePairs> owned(pairs, api().ReleaseKeyValuePairs);
  for (const auto& [key, value] : entries) api().AddKeyValuePair(pairs, key.c_str(), value.c_str());
  return owned;
}

Owned<OrtKeyValuePairs> metadata_of(const cl::Device& device, bool holds_tensors) {
  Options::Entries entries = {{kDeviceKey, cat(device.index)},
                              {"opencl_name", device.name},
                              {"opencl_platform", device.platform}};
  if (holds_tensors) entries.emplace_back("tensor_device_id", cat(DeviceMemory::id_of(device)));
  return pairs_of(entries);
}

// ONNX Runtime finds no GPU on many boards, and OpenCL does not say which of those it finds is
// which.
Owned<OrtHardwareDevice> hardware_for(const cl::Device& gpu) {
  const auto metadata = pairs_of({{"Discrete", gpu.shares_host_memory ? "0" : "1"}});
  OrtHardwareDevice* hardware = nullptr;
  check(api().CreateHardwareDevice(abi::kGpuHardware, gpu.vendor_id, gpu.index, gpu.vendor.c_str(),
                                   metadata.get(), &hardware));
  return {hardware, api().ReleaseHardwareDevice};
}

int default_device() {
  try {
    return cl::select_device(Options::parse({}).device).index;
  } catch (const Error&) {
    return 0;  // Creating a session reports what is wrong.
  }
}

class Factory : public abi::Factory {
 public:
  explicit Factory(bool has_device_tensors)
      : memory_(has_device_tensors ? &DeviceMemory::instance() : nullptr) {
    GetName = [](const abi::Factory*) { return kProviderName; };
    GetVendor = [](const abi::Factory*) { return "clpace"; };
    GetVendorId = [](const abi::Factory*) { return uint32_t{0}; };
    GetVersion = [](const abi::Factory*) { return CLPACE_VERSION; };
    GetSupportedDevices = [](abi::Factory* self, const OrtHardwareDevice* const* hardware,
                             size_t hardware_count, OrtEpDevice** results, size_t room,
                             size_t* count) {
      return guarded([&] {
        *count = static_cast<Factory*>(self)->list_devices({hardware, hardware + hardware_count},
                                                           results, room);
      });
    };
    CreateEp = [](abi::Factory* self, const OrtHardwareDevice* const*,
                  const OrtKeyValuePairs* const* metadata, size_t, const OrtSessionOptions* session,
                  const OrtLogger* logger, abi::Provider** result) {
      return guarded([&] {
        *result = static_cast<Factory*>(self)->provide(metadata[0], session, logger).release();
      });
    };
    ReleaseEp = [](abi::Factory*, abi::Provider* provider) {
      delete static_cast<Provider*>(provider);
    };

    CreateAllocator = [](abi::Factory* self, const OrtMemoryInfo* info, const OrtKeyValuePairs*,
                         abi::Allocator** allocator) {
      DeviceMemory* memory = static_cast<Factory*>(self)->memory_;
      return guarded([&] { *allocator = memory ? memory->allocator_for(info) : nullptr; });
    };
    ReleaseAllocator = [](abi::Factory*, abi::Allocator*) {};
    CreateDataTransfer = [](abi::Factory* self, abi::DataTransfer** transfer) -> OrtStatus* {
      *transfer = static_cast<Factory*>(self)->memory_;
      return nullptr;
    };
    IsStreamAware = [](const abi::Factory*) { return false; };
  }

 private:
  // The default device comes first, because a provider named without a device gets the first.
  size_t list_devices(const std::vector<const OrtHardwareDevice*>& hardware, OrtEpDevice** results,
                      size_t room) {
    const auto cpu = std::find_if(hardware.begin(), hardware.end(), [](const auto* device) {
      return api().HardwareDevice_Type(device) == abi::kCpuHardware;
    });
    if (cpu == hardware.end()) fail("clpace: ONNX Runtime lists no CPU to attach devices to");

    std::vector<cl::Device> devices = cl::devices();
    first_device_ = default_device();
    std::stable_partition(devices.begin(), devices.end(),
                          [&](const auto& device) { return device.index == first_device_; });
    const size_t count = std::min(devices.size(), room);
    for (size_t i = 0; i < count; ++i) {
      const OrtHardwareDevice* seat = devices[i].type == DeviceFacts::Type::kGpu
                                          ? gpus_.emplace_back(hardware_for(devices[i])).get()
                                          : *cpu;
      check(api().CreateEpDevice(this, seat, metadata_of(devices[i], memory_ != nullptr).get(),
                                 nullptr, &results[i]));
      if (memory_) memory_->attach(results[i], cl::devices()[devices[i].index]);
    }
    return count;
  }

  std::unique_ptr<Provider> provide(const OrtKeyValuePairs* device,
                                    const OrtSessionOptions* session,
                                    const OrtLogger* logger) const {
    const Owned<OrtKeyValuePairs> config(get(api().GetSessionOptionsConfigEntries, session),
                                         api().ReleaseKeyValuePairs);
    const std::string prefix = cat("ep.", lowercase(kProviderName), '.');
    Options::Entries entries;
    bool names_device = false;
    bool names_log_level = false;
    bool cpu_fallback = true;
    ContextSettings context;
    for (const auto& [key, value] : entries_of(config.get())) {
      if (starts_with(key, prefix)) entries.emplace_back(key.substr(prefix.size()), value);
      if (key == prefix + "device") names_device = true;
      if (key == prefix + "log_level") names_log_level = true;
      if (key == "session.disable_cpu_ep_fallback") cpu_fallback = value != "1";
      context.read(key, value);
    }
    const char* index = api().GetKeyValue(device, kDeviceKey);
    if (!names_device && index && index != cat(first_device_))
      entries.emplace_back("device", index);
    Options options = Options::parse(entries);
    options.compiler.separates_edges = memory_ != nullptr;
    if (!names_log_level) options.log = log_through(logger);
    auto provider = std::make_unique<Provider>(options, cpu_fallback, context);
    offer_profiler(*provider);
    return provider;
  }

  DeviceMemory* memory_;  // null without device tensors
  int first_device_ = 0;
  std::vector<Owned<OrtHardwareDevice>> gpus_;
};

}  // namespace
}  // namespace clpace::ort

namespace ort = clpace::ort;

extern "C" __attribute__((visibility("default"))) OrtStatus* CreateEpFactories(
    const char* registered_name, const ort::abi::ApiBase* base, const OrtLogger* /*logger*/,
    ort::abi::Factory** factories, size_t room, size_t* count) {
  if (OrtStatus* too_old = ort::load_api(*base)) return too_old;
  return ort::guarded([&] {
    if (room == 0) clpace::fail("clpace: ONNX Runtime has no room for a provider");
    factories[0] = new ort::Factory(registered_name == ort::kNameWithDeviceTensors);
    *count = 1;
  });
}

// The factory stays: sessions and tensors that outlive the registration are released through it.
extern "C" __attribute__((visibility("default"))) OrtStatus* ReleaseEpFactory(
    ort::abi::Factory* /*factory*/) {
  return nullptr;
}
