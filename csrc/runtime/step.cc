#include "runtime/step.h"

namespace clpace {

Step Step::bind(Backend& backend, const Memory& memory, const KernelCall& call) {
  Step step{{backend.programs().kernel(call.source),
             {call.groups[0] * call.group_size, call.groups[1], call.groups[2]},
             {call.group_size, 1, 1}}};
  uint32_t position = 0;
  const auto set = [&](size_t bytes, const void* value) {
    cl::check(
        backend.context().api().clSetKernelArg(step.launch.kernel.get(), position++, bytes, value),
        "clSetKernelArg");
  };
  for (const auto& source : call.buffers) {
    cl::cl_mem buffer = nullptr;
    if (const auto* upload = std::get_if<Upload>(&source)) {
      step.constants.push_back(backend.context().constant(upload->key, upload->content));
      buffer = step.constants.back()->buffer.get();
      if (upload->texel) {
        step.images.push_back(
            backend.context().image_of(*step.constants.back(), upload->texel == DType::kF16));
        buffer = step.images.back().get();
      }
    } else {
      buffer = memory.buffer_of(std::get<int>(source));
    }
    set(sizeof(void*), static_cast<const void*>(&buffer));
  }
  for (size_t i = 0; i < call.words.size(); i += 4) set(4 * sizeof(int32_t), &call.words[i]);
  return step;
}

}  // namespace clpace
