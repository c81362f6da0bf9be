#include "opencl/queue.h"

#include "opencl/library.h"

namespace clpace::cl {
namespace {

Handle<cl_command_queue> make_queue(const Context& context, uint64_t flags) {
  const Api& api = context.api();
  return create("clCreateCommandQueue", api.clCreateCommandQueue, api.clReleaseCommandQueue,
                context.get(), context.device().id, flags);
}

Handle<cl_command_queue> make_hinted_queue(const Context& context, uint64_t flags) {
  std::vector<uint64_t> properties = context.hints().queue_properties(context.device());
  if (properties.empty()) return make_queue(context, flags);
  constexpr uint64_t kQueueFlags = 0x1093;
  properties.insert(properties.end(), {kQueueFlags, flags, 0});
  constexpr const char* kName = "clCreateCommandQueueWithPropertiesKHR";
  cl_command_queue (*make)(cl_context, cl_device_id, const uint64_t*, int32_t*) = nullptr;
  bind_extension(context.device(), make, kName);
  return create(kName, make, context.api().clReleaseCommandQueue, context.get(),
                context.device().id, properties.data());
}

}  // namespace

Queue::Queue(const Context& context, bool profiling)
    : Queue(context.api(),
            make_hinted_queue(
                context, profiling && !context.device().profiling_hangs ? kQueueProfiling : 0)) {}

Queue Queue::recordable(const Context& context) {
  constexpr uint64_t kQueueRecordable = 1U << 30U;
  return {context.api(), make_queue(context, kQueueRecordable)};
}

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

void Queue::copy(Span from, Span to, size_t bytes) const {
  check(api_->clEnqueueCopyBuffer(get(), from.buffer, to.buffer, from.offset, to.offset, bytes, 0,
                                  nullptr, nullptr),
        "clEnqueueCopyBuffer");
}

void Queue::wait(const Event& event) const {
  cl_event raw = event.get();
  check(api_->clWaitForEvents(1, &raw), "clWaitForEvents");
}

bool Queue::has_begun(const Event& event) const {
  uint32_t state = 0;
  return api_->clGetEventInfo != nullptr &&
         api_->clGetEventInfo(event.get(), kEventStatus, sizeof state, &state, nullptr) == 0 &&
         state <= kEventRunning;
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
  if (is_forked) return;
  api_.clEnqueueUnmapMemObject(queue_.get(), buffer_.get(), data_, 0, nullptr, nullptr);
  queue_.drain();
}

}  // namespace clpace::cl
