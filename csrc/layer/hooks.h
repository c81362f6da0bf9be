// What the layer does around each call, by the call's role.
#pragma once

#include "layer/layer.h"

namespace clpace::layer {

inline bool gives_event(Event* event) { return event != nullptr; }
inline bool blocks(Blocking blocking) { return blocking != Blocking::kNo; }
template <typename Other>
bool gives_event(Other /*argument*/) {
  return false;
}
template <typename Other>
bool blocks(Other /*argument*/) {
  return false;
}

int32_t launch(const Driver& driver, Queue queue, Pointer kernel, uint32_t rank, Pointer offset,
               const size_t* global, Pointer local, uint32_t count, const Event* after,
               Event* event);
int32_t own_flush(const Driver& driver, Queue queue);
int32_t wait_for_events(const Driver& driver, uint32_t count, const Event* events);
void note_extension(Pointer platform, const char* name);

template <Role kRole, typename Function, typename... Rest>
auto command(const Driver& driver, Function next, Queue queue, Rest... rest) {
  Layer& layer = Layer::instance();
  const bool waits = kRole == Role::kFinish || (blocks(rest) || ...);
  if (kRole == Role::kFinish) {
    layer.before_last_use(queue);
  } else if (waits) {
    layer.follow(queue, [](Follower& follower) { follower.before_implicit_flush(); });
  }
  const auto result = next(queue, rest...);
  if (waits) {
    layer.after_wait(driver, queue);
  } else if (kRole == Role::kVisibleCommand || (gives_event(rest) || ...)) {
    layer.follow(queue, [](Follower& follower) { follower.note_visible_command(); });
  }
  return result;
}

// Passes a call on to `next`, which is one of the driver's functions.
template <Role kRole, typename Function, typename... Arguments>
auto hook(const Driver& driver, Function next, Arguments... arguments) {
  if constexpr (kRole == Role::kLaunch) {
    return launch(driver, arguments...);
  } else if constexpr (kRole == Role::kFlush) {
    return own_flush(driver, arguments...);
  } else if constexpr (kRole == Role::kWaitForEvents) {
    return wait_for_events(driver, arguments...);
  } else if constexpr (kRole == Role::kRelease) {
    Layer::instance().before_last_use(arguments...);
    return next(arguments...);
  } else if constexpr (kRole == Role::kSideChannel) {
    Layer::instance().has_side_channel = true;
    return next(arguments...);
  } else if constexpr (kRole == Role::kExtension) {
    note_extension(arguments...);
    return next(arguments...);
  } else {
    return command<kRole>(driver, next, arguments...);
  }
}

}  // namespace clpace::layer
