#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <vector>

#include "opencl/device.h"
#include "opencl/handle.h"
#include "opencl/hints.h"

namespace clpace::cl {

// A device's OpenCL context, shared by everything in the process that uses the device with
// the same hints.
class Context {
 public:
  static std::shared_ptr<Context> of(const Device& device, const Hints& hints);
  Context(const Device& device, const Hints& hints);

  const Device& device() const { return device_; }
  const Hints& hints() const { return hints_; }
  const Api& api() const { return *device_.api; }
  cl_context get() const { return handle_.get(); }

  Buffer buffer(size_t bytes, uint64_t flags = kMemReadWrite, const void* content = nullptr) const;

  // Of texels of four floats or halves.
  Buffer image(size_t width, size_t height, bool half) const;

  struct ConstantBuffer {
    Buffer buffer;
    size_t bytes;
  };
  // A view of the constant as texels of four floats or halves.
  Buffer image_of(const ConstantBuffer& constant, bool half) const;
  // Read-only data, made and uploaded only if no live buffer has the same key.
  std::shared_ptr<const ConstantBuffer> constant(
      const std::string& key, const std::function<std::vector<std::byte>()>& content);

 private:
  Buffer image(const cl_image_desc& shape, uint64_t flags, bool half) const;

  const Device& device_;
  Hints hints_;
  Handle<cl_context> handle_;
  std::mutex mutex_;
  std::map<std::string, std::weak_ptr<const ConstantBuffer>> constants_;
  size_t next_sweep_ = 0;
};

}  // namespace clpace::cl
