#include "runtime/step.h"

#include <algorithm>

namespace clpace {
namespace {

void set_argument(const cl::Context& context, const Step& step, uint32_t position, size_t bytes,
                  const void* value) {
  cl::check(context.api().clSetKernelArg(step.launch.kernel.get(), position, bytes, value),
            "clSetKernelArg");
}

void set_buffer(const cl::Context& context, const Step& step, uint32_t position,
                cl::cl_mem buffer) {
  set_argument(context, step, position, sizeof(void*), static_cast<const void*>(&buffer));
}

void set_prefetch(const cl::Context& context, const Step& step, cl::cl_mem buffer, int64_t bytes) {
  if (!step.prefetch_arguments) return;
  const auto count = static_cast<int32_t>(std::min(bytes, context.device().prefetch_bytes));
  set_buffer(context, step, *step.prefetch_arguments, buffer);
  set_argument(context, step, *step.prefetch_arguments + 1, sizeof count, &count);
}

const cl::Context::ConstantBuffer& largest_constant(const Step& step) {
  return **std::max_element(step.constants.begin(), step.constants.end(),
                            [](const auto& a, const auto& b) { return a->bytes < b->bytes; });
}

}  // namespace

Step Step::bind(Backend& backend, const Memory& memory, const KernelCall& call) {
  const cl::Context& context = backend.context();
  Step step{{backend.programs().kernel(call.source),
             {call.groups[0] * call.group_size, call.groups[1], call.groups[2]},
             {call.group_size, 1, 1}}};
  uint32_t position = 0;
  for (const auto& source : call.buffers) {
    cl::cl_mem buffer = nullptr;
    if (const auto* upload = std::get_if<Upload>(&source)) {
      step.constants.push_back(backend.context().constant(upload->key, upload->content));
      buffer = step.constants.back()->buffer.get();
      if (upload->texel) {
        step.images.push_back(
            context.image_of(*step.constants.back(), upload->texel == DType::kF16));
        buffer = step.images.back().get();
      }
    } else {
      buffer = memory.buffer_of(std::get<int>(source));
    }
    set_buffer(context, step, position++, buffer);
  }
  for (size_t i = 0; i < call.words.size(); i += KernelCall::kWordsPerArgument) {
    set_argument(context, step, position++, KernelCall::kWordsPerArgument * sizeof(int32_t),
                 &call.words[i]);
  }
  if (call.prefetches) step.prefetch_arguments = position;
  set_prefetch(context, step, nullptr, 0);
  return step;
}

void link_prefetches(const cl::Context& context, const std::vector<Step>& steps) {
  std::vector<const Step*> ring;
  int64_t total = 0;
  for (const Step& step : steps) {
    if (!step.prefetch_arguments || step.constants.empty()) continue;
    ring.push_back(&step);
    total += static_cast<int64_t>(largest_constant(step).bytes);
  }
  // One more buffer makes a launch dearer, which only weights that leave the cache repay.
  constexpr size_t kLeastBytes = size_t{128} << 10U;
  if (total <= context.device().prefetch_bytes) return;
  for (size_t i = 0; i < ring.size(); ++i) {
    const auto& [buffer, bytes] = largest_constant(*ring[(i + 1) % ring.size()]);
    if (bytes >= kLeastBytes) set_prefetch(context, *ring[i], buffer.get(), bytes);
  }
}

}  // namespace clpace
