#include "ort/device_memory.h"

#include "base/error.h"
#include "base/log.h"

namespace clpace::ort {
namespace {

Owned<OrtMemoryInfo> memory_info_of(const cl::Device& device) {
  OrtMemoryInfo* info = nullptr;
  check(api().CreateMemoryInfo_V2("clpace", abi::kGpuMemory, /*vendor=*/0,
                                  DeviceMemory::id_of(device), abi::kDefaultMemory,
                                  /*alignment=*/0, abi::kDeviceAllocator, &info));
  return {info, api().ReleaseMemoryInfo};
}

bool is_host(const OrtMemoryDevice* memory) {
  return api().MemoryDevice_GetDeviceType(memory) == abi::kCpuMemory;
}

}  // namespace

DeviceMemory::Allocator::Allocator(const cl::Device& device)
    : device_(device), info_(memory_info_of(device)) {
  Alloc = [](abi::Allocator* self, size_t bytes) -> void* {
    try {
      return static_cast<Allocator*>(self)->heap().allocate(bytes);
    } catch (...) {
      const Log log(LogLevel::kError);
      log(LogLevel::kError, caught_message());
      return nullptr;
    }
  };
  Free = [](abi::Allocator* self, void* address) {
    if (address != nullptr) static_cast<Allocator*>(self)->heap().free(address);
  };
  Info = [](const abi::Allocator* self) -> const OrtMemoryInfo* {
    return static_cast<const Allocator*>(self)->info_.get();
  };
}

cl::Heap& DeviceMemory::Allocator::heap() {
  std::call_once(opened_, [&] { heap_ = new cl::Heap(cl::Context::of(device_, {})); });
  return *heap_;
}

DeviceMemory& DeviceMemory::instance() {
  static auto& memory = *new DeviceMemory();
  return memory;
}

DeviceMemory::DeviceMemory() {
  Release = [](DataTransfer*) {};
  CanCopy = [](const DataTransfer* base, const OrtMemoryDevice* from, const OrtMemoryDevice* to) {
    const auto& self = *static_cast<const DeviceMemory*>(base);
    return self.owns(from) ? self.owns(to) || is_host(to) : is_host(from) && self.owns(to);
  };
  CopyTensors = [](DataTransfer*, const OrtValue** from, OrtValue** to, OrtSyncStream**,
                   size_t count) {
    return guarded([&] {
      for (size_t i = 0; i < count; ++i) {
        void* target = nullptr;
        check(api().GetTensorMutableData(to[i], &target));
        const void* source = get(api().GetTensorData, from[i]);
        require_memory(from[i], source);
        require_memory(to[i], target);
        cl::Heap::copy(source, target, get(api().GetTensorSizeInBytes, from[i]));
      }
    });
  };
}

void DeviceMemory::attach(OrtEpDevice* listed, const cl::Device& device) {
  const Allocator& allocator = allocators_.try_emplace(id_of(device), device).first->second;
  check(api().EpDevice_AddAllocatorInfo(listed, allocator.Info(&allocator)));
}

abi::Allocator* DeviceMemory::allocator_for(const OrtMemoryInfo* info) {
  return &allocators_.at(get(api().MemoryInfoGetId, info));
}

bool DeviceMemory::owns(const OrtMemoryDevice* memory) const {
  return api().MemoryDevice_GetDeviceType(memory) == abi::kGpuMemory &&
         api().MemoryDevice_GetVendorId(memory) == 0 &&
         allocators_.count(static_cast<int>(api().MemoryDevice_GetDeviceId(memory))) > 0;
}

void require_memory(const OrtValue* tensor, const void* address) {
  const size_t bytes = address == nullptr ? get(api().GetTensorSizeInBytes, tensor) : 0;
  if (bytes > 0) fail("clpace: the device had no memory for a tensor of ", bytes, " bytes");
}

}  // namespace clpace::ort
