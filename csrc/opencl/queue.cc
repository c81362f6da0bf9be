#include "opencl/queue.h"

namespace clpace::cl {

Queue::Queue(const Context& context, bool profiling)
    : api_(&context.api()),
      handle_(create("clCreateCommandQueue", api_->clCreateCommandQueue,
                     api_->clReleaseCommandQueue, context.get(), context.device().id,
                     profiling ? kQueueProfiling : 0)) {}

void Queue::enqueue(const Launch& launch, cl_event* event) const {
  check(api_->clEnqueueNDRangeKernel(get(), launch.kernel.get(), 3, nullptr, launch.global.data(),
                                     launch.local.data(), 0, nullptr, event),
        "clEnqueueNDRangeKernel");
}

Event Queue::enqueue_with_event(const Launch& launch) const {
  cl_event event = nullptr;
  enqueue(launch, &event);
  return Event(event, {api_->clReleaseEvent});
}

void Queue::write(cl_mem buffer, size_t offset, size_t bytes, const void* data) const {
  check(api_->clEnqueueWriteBuffer(get(), buffer, 0, offset, bytes, data, 0, nullptr, nullptr),
        "clEnqueueWriteBuffer");
}

void Queue::read(cl_mem buffer, size_t offset, size_t bytes, void* data, bool blocking) const {
  check(api_->clEnqueueReadBuffer(get(), buffer, blocking ? 1 : 0, offset, bytes, data, 0, nullptr,
                                  nullptr),
        "clEnqueueReadBuffer");
}

void Queue::wait(const Event& event) const {
  cl_event raw = event.get();
  check(api_->clWaitForEvents(1, &raw), "clWaitForEvents");
}

uint64_t Queue::timestamp(const Event& event, uint32_t which) const {
  uint64_t time = 0;
  const int32_t status =
      api_->clGetEventProfilingInfo(event.get(), which, sizeof time, &time, nullptr);
  return status == 0 ? time : 0;
}

PinnedMemory::PinnedMemory(const Context& context, size_t bytes)
    : api_(context.api()),
      queue_(context),
      buffer_(context.buffer(bytes, kMemReadWrite | kMemAllocHostPointer)) {
  int32_t status = 0;
  data_ = static_cast<std::byte*>(api_.clEnqueueMapBuffer(queue_.get(), buffer_.get(), 1,
                                                          kMapRead | kMapWrite, 0, bytes, 0,
                                                          nullptr, nullptr, &status));
  check(status, "clEnqueueMapBuffer");
}

PinnedMemory::~PinnedMemory() {
  api_.clEnqueueUnmapMemObject(queue_.get(), buffer_.get(), data_, 0, nullptr, nullptr);
  queue_.drain();
}

}  // namespace clpace::cl
