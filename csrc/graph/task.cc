#include "graph/task.h"

namespace clpace {

bool is_depthwise(const Task& task) {
  const auto* conv = task.as<op::Conv>();
  return conv != nullptr && conv->groups == task.inputs[0].shape()[3] &&
         conv->groups == task.output.shape()[3] && conv->spread[0] == 1 && conv->spread[1] == 1;
}

int64_t window_taps(const Task& task) {
  const auto* pool = task.as<op::Pool>();
  const op::Window& window = pool != nullptr ? pool->window : task.as<op::Conv>()->window;
  return int64_t{window[0].size} * window[1].size;
}

bool reads_one_pixel(const op::Conv& conv) {
  const auto plain = [&](size_t axis) {
    const op::Slide& slide = conv.window[axis];
    return slide.size == 1 && slide.pad_before == 0 && slide.pad_after == 0 &&
           conv.spread[axis] == 1;
  };
  return plain(0) && plain(1);
}

void Lowered::mark_lifetimes() {
  for (Storage& storage : storages) storage.first_task = storage.last_task = -1;
  for (size_t index = 0; index < tasks.size(); ++index) {
    const auto touch = [&](const Operand& operand) {
      if (operand.constant) return;
      Storage& storage = storages[operand.storage];
      storage.last_task = static_cast<int>(index);
      if (storage.first_task < 0) storage.first_task = storage.last_task;
    };
    for_each_read(tasks[index], touch);
    touch(tasks[index].output);
  }
}

}  // namespace clpace
