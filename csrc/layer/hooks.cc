#include "layer/hooks.h"

#include "base/text.h"

namespace clpace::layer {
namespace {

// Null for a user event.
Queue queue_of(const Driver& driver, Event event) {
  Queue queue = nullptr;
  driver.clGetEventInfo(event, cl::kEventQueue, sizeof(Queue), static_cast<void*>(&queue), nullptr);
  return queue;
}

}  // namespace

int32_t launch(const Driver& driver, Queue queue, Pointer kernel, uint32_t rank, Pointer offset,
               const size_t* global, Pointer local, uint32_t count, const Event* after,
               Event* event) {
  Layer& layer = Layer::instance();
  const Follower::Launch step = layer.follow(
      queue, [&](Follower& one) { return one.before_launch(fingerprint_of(rank, global)); });
  if (step.flush_first) layer.flush(driver, queue);
  const int32_t status = driver.clEnqueueNDRangeKernel(queue, kernel, rank, offset, global, local,
                                                       count, after, event);
  if (status == 0 && event == nullptr && !step.is_last) return status;
  layer.follow(queue, [&](Follower& follower) {
    if (event != nullptr) follower.note_visible_command();
    if (step.is_last) follower.after_last_launch();
    if (status != 0) follower.abandon_pass();
  });
  return status;
}

int32_t own_flush(const Driver& driver, Queue queue) {
  Layer& layer = Layer::instance();
  const bool is_kept = layer.follow(queue, [&](Follower& follower) {
    if (layer.has_side_channel) follower.note_visible_command();
    return follower.before_own_flush();
  });
  return is_kept ? layer.flush(driver, queue) : 0;
}

// An older event may be done already, so this call cannot be trusted to flush.
int32_t wait_for_events(const Driver& driver, uint32_t count, const Event* events) {
  Layer& layer = Layer::instance();
  Queue queue = count > 0 && events != nullptr ? queue_of(driver, events[count - 1]) : nullptr;
  if (queue == nullptr) return driver.clWaitForEvents(count, events);
  if (layer.follow(queue, [](Follower& one) { return one.take_owed_flush(); })) {
    Layer::make_owed_flush(driver, queue);
  }
  const int32_t status = driver.clWaitForEvents(count, events);
  layer.after_wait(driver, queue);
  return status;
}

void note_extension(Pointer /*platform*/, const char* name) {
  if (name != nullptr && (starts_with(name, "clEnqueue") || starts_with(name, "clSetKernel"))) {
    Layer::instance().has_side_channel = true;
  }
}

}  // namespace clpace::layer
