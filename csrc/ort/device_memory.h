#pragma once

#include <map>
#include <mutex>

#include "opencl/heap.h"
#include "ort/api.h"

namespace clpace::ort {

// Lets ONNX Runtime keep tensors on the OpenCL devices: an allocator for each, and the copies
// between them and the host.
class DeviceMemory : public abi::DataTransfer {
 public:
  // Never destroyed: a tensor may outlive its session and the library's registration.
  static DeviceMemory& instance();

  // Makes the device's memory the place of a partition's inputs and outputs.
  void attach(OrtEpDevice* listed, const cl::Device& device);
  abi::Allocator* allocator_for(const OrtMemoryInfo* info);

  // ONNX Runtime tells memories apart by vendor and number. Python's IOBinding can name only the
  // vendor 0, whose first numbers are the WebGPU provider's.
  static int id_of(const cl::Device& device) { return 100 + device.index; }

 private:
  // Opens its device at the first allocation, since ONNX Runtime asks for every device's at once.
  class Allocator : public abi::Allocator {
   public:
    explicit Allocator(const cl::Device& device);

   private:
    cl::Heap& heap();

    const cl::Device& device_;
    Owned<OrtMemoryInfo> info_;
    std::once_flag opened_;
    cl::Heap* heap_ = nullptr;
  };

  DeviceMemory();
  bool owns(const OrtMemoryDevice* memory) const;

  std::map<int, Allocator> allocators_;
};

// ONNX Runtime hands on a tensor whose allocation has failed. Throws Error for such a one.
void require_memory(const OrtValue* tensor, const void* address);

}  // namespace clpace::ort
