#include "runtime/memory.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"

namespace clpace {

Memory::Memory(const cl::Context& context, const Program& program)
    : layout_(program.memory),
      output_count_(program.output_count),
      staged_(!context.device().shares_host_memory) {
  for (const auto& [role, bytes, format] : layout_.arenas) {
    const int64_t lines = ceil_div(bytes, image_line_bytes(format.type));
    Arena& arena = arenas_.emplace_back(
        Arena{format.storage == Storage::kImage
                  ? context.image(kImageWidth, lines, format.type == DType::kF16)
                  : context.buffer(bytes)});
    if (staged_ && (role == Tensor::Role::kInput || role == Tensor::Role::kOutput)) {
      arena.staging = std::make_unique<cl::PinnedMemory>(context, bytes);
    }
  }
  const auto add_port = [&](std::vector<Port>& ports, size_t index, size_t tensor) {
    const auto bytes = static_cast<size_t>(program.tensors[tensor].bytes);
    if (State::holds(program.tensors[tensor])) return;
    if (layout_.slots[tensor].arena >= 0) ports.push_back({index, layout_.slots[tensor], bytes});
  };
  for (int i = 0; i < program.input_count; ++i) add_port(inputs_, i, i);
  for (int i = 0; i < program.output_count; ++i) add_port(outputs_, i, program.input_count + i);
  state_ = State(context, program, [&](int arena) { return arenas_[arena].buffer.get(); });
  if (program.fault_tensor >= 0) {
    add_port(outputs_, output_count_, program.fault_tensor);
    fault_ = 1;  // so that the first upload clears it
  }
}

void Memory::upload(const cl::Queue& queue, const void* const* inputs) {
  state_.begin_run(queue, inputs);
  if (fault_ != 0) {
    static constexpr int32_t kClear = 0;
    const MemoryPlan::Slot& slot = outputs_.back().slot;
    queue.write(arenas_[slot.arena].buffer.get(), slot.offset, sizeof kClear, &kClear);
  }
  for (const auto& [index, slot, bytes] : inputs_) {
    const Arena& arena = arenas_[slot.arena];
    if (staged_) {
      std::memcpy(arena.staging->data() + slot.offset, inputs[index], bytes);
    } else {
      queue.write(arena.buffer.get(), slot.offset, bytes, inputs[index]);
    }
  }
  for (size_t i = 0; staged_ && i < arenas_.size(); ++i) {
    if (layout_.arenas[i].role != Tensor::Role::kInput) continue;
    queue.write(arenas_[i].buffer.get(), 0, layout_.arenas[i].bytes, arenas_[i].staging->data());
  }
}

void Memory::download(const cl::Queue& queue, void* const* outputs) {
  state_.download(queue, outputs);
  if (!staged_) {
    for (const Port& port : outputs_) {
      queue.read(arenas_[port.slot.arena].buffer.get(), port.slot.offset, port.bytes,
                 destination(port, outputs), &port == &outputs_.back());
    }
    return;
  }
  const auto is_output = [](const auto& arena) { return arena.role == Tensor::Role::kOutput; };
  auto left = std::count_if(layout_.arenas.begin(), layout_.arenas.end(), is_output);
  for (size_t i = 0; i < arenas_.size(); ++i) {
    if (!is_output(layout_.arenas[i])) continue;
    queue.read(arenas_[i].buffer.get(), 0, layout_.arenas[i].bytes, arenas_[i].staging->data(),
               --left == 0);
  }
}

void Memory::deliver(void* const* outputs) {
  if (staged_) {
    for (const Port& port : outputs_) {
      const std::byte* staged = arenas_[port.slot.arena].staging->data() + port.slot.offset;
      std::memcpy(destination(port, outputs), staged, port.bytes);
    }
  }
  if (fault_ != 0) fail("a scatter or gather index is out of range");
  state_.commit(outputs);
}

}  // namespace clpace
