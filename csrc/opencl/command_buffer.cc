#include "opencl/command_buffer.h"

#include "base/error.h"

namespace clpace::cl {

CommandBuffer::CommandBuffer(const Context& context, const Queue& queue,
                             const std::vector<Launch>& launches) {
  if (!context.device().command_buffers) fail("the driver has no cl_khr_command_buffer");
  const auto bind = [&](auto& function, const char* name) {
    function = reinterpret_cast<std::decay_t<decltype(function)>>(
        context.api().clGetExtensionFunctionAddressForPlatform(context.device().platform_id, name));
    if (function == nullptr) fail("the driver has no ", name);
  };
  Object (*make)(uint32_t, const cl_command_queue*, const uint64_t*, int32_t*) = nullptr;
  int32_t (*release)(Object) = nullptr;
  int32_t (*finalize)(Object) = nullptr;
  int32_t (*record)(Object, cl_command_queue, const uint64_t*, cl_kernel, uint32_t, const size_t*,
                    const size_t*, const size_t*, uint32_t, const uint32_t*, uint32_t*, void*) =
      nullptr;
  bind(make, "clCreateCommandBufferKHR");
  bind(release, "clReleaseCommandBufferKHR");
  bind(finalize, "clFinalizeCommandBufferKHR");
  bind(record, "clCommandNDRangeKernelKHR");
  bind(enqueue_, "clEnqueueCommandBufferKHR");

  cl_command_queue raw_queue = queue.get();
  handle_ = create("clCreateCommandBufferKHR", make, release, 1U, &raw_queue, nullptr);
  // Each launch names the one before it: drafts of the extension differ on whether order is
  // implied.
  uint32_t previous = 0;
  for (size_t i = 0; i < launches.size(); ++i) {
    const Launch& launch = launches[i];
    uint32_t point = 0;
    check(record(handle_.get(), nullptr, nullptr, launch.kernel.get(), 3, nullptr,
                 launch.global.data(), launch.local.data(), i > 0 ? 1 : 0,
                 i > 0 ? &previous : nullptr, &point, nullptr),
          "clCommandNDRangeKernelKHR");
    previous = point;
  }
  check(finalize(handle_.get()), "clFinalizeCommandBufferKHR");
}

}  // namespace clpace::cl
