#include "opencl/command_buffer.h"

#include <algorithm>

#include "base/error.h"
#include "opencl/library.h"

namespace clpace::cl {
namespace {

class KhronosCommandBuffer : public CommandBuffer {
 public:
  KhronosCommandBuffer(const Context& context, const Queue& queue,
                       const std::vector<Launch>& launches)
      : launch_count_(launches.size()) {
    Object (*make)(uint32_t, const cl_command_queue*, const uint64_t*, int32_t*) = nullptr;
    int32_t (*release)(Object) = nullptr;
    int32_t (*finalize)(Object) = nullptr;
    int32_t (*add)(Object, cl_command_queue, const uint64_t*, cl_kernel, uint32_t, const size_t*,
                   const size_t*, const size_t*, uint32_t, const uint32_t*, uint32_t*, void*) =
        nullptr;
    const Device& device = context.device();
    bind_extension(device, make, "clCreateCommandBufferKHR");
    bind_extension(device, release, "clReleaseCommandBufferKHR");
    bind_extension(device, finalize, "clFinalizeCommandBufferKHR");
    bind_extension(device, add, "clCommandNDRangeKernelKHR");
    bind_extension(device, enqueue_, "clEnqueueCommandBufferKHR");

    cl_command_queue raw_queue = queue.get();
    handle_ = create("clCreateCommandBufferKHR", make, release, 1U, &raw_queue, nullptr);
    // Each launch names the one before it: drafts of the extension differ on whether order is
    // implied.
    uint32_t previous = 0;
    for (size_t i = 0; i < launches.size(); ++i) {
      const Launch& launch = launches[i];
      uint32_t point = 0;
      check(add(handle_.get(), nullptr, nullptr, launch.kernel.get(), 3, nullptr,
                launch.global.data(), launch.local.data(), i > 0 ? 1 : 0,
                i > 0 ? &previous : nullptr, &point, nullptr),
            "clCommandNDRangeKernelKHR");
      previous = point;
    }
    check(finalize(handle_.get()), "clFinalizeCommandBufferKHR");
  }

  size_t enqueue() const override {
    return enqueue_(0, nullptr, handle_.get(), 0, nullptr, nullptr) == 0 ? launch_count_ : 0;
  }

 private:
  using Object = struct CommandBufferObject*;

  size_t launch_count_;
  Handle<Object> handle_;
  int32_t (*enqueue_)(uint32_t, cl_command_queue*, Object, uint32_t, const cl_event*,
                      cl_event*) = nullptr;
};

// cl_qcom_recordable_queues. A special queue records launches in place of running them, and an
// ordinary one replays them. A recording holds a limited number, so a model may take several.
class QualcommRecordings : public CommandBuffer {
 public:
  QualcommRecordings(const Context& context, const Queue& queue,
                     const std::vector<Launch>& launches)
      : queue_(queue.get()), recorder_(Queue::recordable(context)), launch_count_(launches.size()) {
    Object (*begin)(cl_command_queue, int32_t*) = nullptr;
    int32_t (*end)(Object) = nullptr;
    int32_t (*release)(Object) = nullptr;
    const Device& device = context.device();
    bind_extension(device, begin, "clNewRecordingQCOM");
    bind_extension(device, end, "clEndRecordingQCOM");
    bind_extension(device, release, "clReleaseRecordingQCOM");
    bind_extension(device, enqueue_, "clEnqueueRecordingQCOM");

    constexpr uint32_t kDeviceMaxRecordingSize = 0x41de;
    check(context.api().clGetDeviceInfo(device.id, kDeviceMaxRecordingSize, sizeof capacity_,
                                        &capacity_, nullptr),
          "clGetDeviceInfo");
    if (capacity_ == 0) fail("the driver's recordings hold no launch");
    for (size_t next = 0; next < launch_count_;) {
      recordings_.push_back(create("clNewRecordingQCOM", begin, release, recorder_.get()));
      const size_t stop = next + std::min<size_t>(capacity_, launch_count_ - next);
      for (; next < stop; ++next) recorder_.enqueue(launches[next]);
      check(end(recordings_.back().get()), "clEndRecordingQCOM");
    }
  }

  size_t enqueue() const override {
    for (size_t i = 0; i < recordings_.size(); ++i) {
      if (enqueue_(queue_, recordings_[i].get(), 0, nullptr, 0, nullptr, 0, nullptr, 0, nullptr, 0,
                   nullptr, nullptr) != 0) {
        return i * capacity_;
      }
    }
    return launch_count_;
  }

 private:
  using Object = struct RecordingObject*;

  cl_command_queue queue_;
  Queue recorder_;
  size_t launch_count_;
  uint32_t capacity_ = 0;
  std::vector<Handle<Object>> recordings_;
  // The four lists change arguments, offsets, grids and groups.
  int32_t (*enqueue_)(cl_command_queue, Object, size_t, const void*, size_t, const void*, size_t,
                      const void*, size_t, const void*, uint32_t, const cl_event*,
                      cl_event*) = nullptr;
};

}  // namespace

std::unique_ptr<CommandBuffer> CommandBuffer::record(const Context& context, const Queue& queue,
                                                     const std::vector<Launch>& launches) {
  if (!context.device().command_buffers) fail("the driver has no cl_khr_command_buffer");
  if (context.device().has("cl_qcom_recordable_queues")) {
    return std::make_unique<QualcommRecordings>(context, queue, launches);
  }
  return std::make_unique<KhronosCommandBuffer>(context, queue, launches);
}

}  // namespace clpace::cl
