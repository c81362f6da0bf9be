#include "runtime/dispatcher.h"

namespace clpace {

Dispatcher::Dispatcher(Backend& backend, std::vector<const cl::Launch*> launches,
                       const std::string&)
    : launches_(std::move(launches)), policy_(backend.options().flush), queue_(backend.context()) {}

void Dispatcher::run(Memory& memory, const void* const* inputs, void* const* outputs) {
  try {
    memory.upload(queue_, inputs);
    for (size_t done = 1; done <= launches_.size(); ++done) {
      queue_.enqueue(*launches_[done - 1]);
      if (policy_.period > 0 && done % policy_.period == 0 && done < launches_.size())
        queue_.flush();
    }
    memory.download(queue_, outputs);
  } catch (...) {
    queue_.drain();
    throw;
  }
}

void Dispatcher::report(Json& report) const {
  report.set("schedule", Json::object({{"policy", policy_.name()},
                                       {"period", policy_.period > 0 ? policy_.period : Json()},
                                       {"flush_after", Json::array()},
                                       {"settled", true}}));
  report.set("costs", Json::object());
}

}  // namespace clpace
