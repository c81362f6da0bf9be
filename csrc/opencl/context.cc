#include "opencl/context.h"

#include <tuple>

#include "base/error.h"

namespace clpace::cl {

std::shared_ptr<Context> Context::of(const Device& device, const Hints& hints) {
  const std::tuple key(device.index, hints.performance, hints.priority);
  static std::mutex mutex;
  static auto& live = *new std::map<decltype(key), std::weak_ptr<Context>>();
  const std::lock_guard lock(mutex);
  std::shared_ptr<Context> context = live[key].lock();
  if (!context) live[key] = context = std::make_shared<Context>(device, hints);
  return context;
}

Context::Context(const Device& device, const Hints& hints) : device_(device), hints_(hints) {
  std::vector<intptr_t> properties = hints.context_properties(device);
  properties.insert(properties.end(),
                    {kContextPlatform, reinterpret_cast<intptr_t>(device.platform_id), 0});
  handle_ = create("clCreateContext", api().clCreateContext, api().clReleaseContext,
                   properties.data(), 1U, &device.id, nullptr, nullptr);
}

Buffer Context::buffer(size_t bytes, uint64_t flags, const void* content) const {
  require(static_cast<int64_t>(bytes) <= device_.max_allocation_bytes, "a buffer of ", bytes,
          " bytes is more than ", device_.name, " can allocate (", device_.max_allocation_bytes,
          ")");
  if (content != nullptr) flags |= kMemCopyHostPointer;
  return create("clCreateBuffer", api().clCreateBuffer, api().clReleaseMemObject, get(), flags,
                bytes, const_cast<void*>(content));
}

Buffer Context::image(const cl_image_desc& shape, uint64_t flags, bool half) const {
  const cl_image_format format{kTexelOfFour, half ? kTexelHalf : kTexelFloat};
  return create("clCreateImage", api().clCreateImage, api().clReleaseMemObject, get(), flags,
                &format, &shape, nullptr);
}

Buffer Context::image(size_t width, size_t height, bool half) const {
  return image({kImage2d, width, height}, kMemReadWrite, half);
}

Buffer Context::image_of(const ConstantBuffer& constant, bool half) const {
  cl_image_desc shape{kImageOverBuffer, constant.bytes / (half ? 8 : 16)};
  shape.buffer = constant.buffer.get();
  return image(shape, kMemReadOnly, half);
}

std::shared_ptr<const Context::ConstantBuffer> Context::constant(
    const std::string& key, const std::function<std::vector<std::byte>()>& content) {
  const std::lock_guard lock(mutex_);
  if (constants_.size() >= next_sweep_) {
    for (auto entry = constants_.begin(); entry != constants_.end();) {
      entry = entry->second.expired() ? constants_.erase(entry) : std::next(entry);
    }
    next_sweep_ = 2 * constants_.size() + 64;
  }
  std::shared_ptr<const ConstantBuffer> shared = constants_[key].lock();
  if (!shared) {
    const std::vector<std::byte> bytes = content();
    constants_[key] = shared = std::make_shared<ConstantBuffer>(
        ConstantBuffer{buffer(bytes.size(), kMemReadOnly, bytes.data()), bytes.size()});
  }
  return shared;
}

}  // namespace clpace::cl
