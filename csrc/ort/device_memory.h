#pragma once

#include <map>
#include <mutex>

#include "opencl/heap.h"
#include "ort/api.h"

namespace clpace::ort {

// Lets ONNX Runtime keep tensors on the OpenCL devices: an allocator for each, and the copies
// between them and the host. It must outlive the tensors.
class DeviceMemory : public abi::DataTransfer {
 public:
  DeviceMemory();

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
    std::unique_ptr<cl::Heap> heap_;
  };

  bool owns(const OrtMemoryDevice* memory) const;

  std::map<int, Allocator> allocators_;
};

}  // namespace clpace::ort
