#include "compiler/assemble.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "base/error.h"
#include "kernels/signature.h"
#include "kernels/watcher.h"

namespace clpace {
namespace {

// The item's position in `list`, which it joins unless its key has been seen.
template <typename Item>
int intern(std::unordered_map<std::string, int>& positions, std::string key,
           std::vector<Item>& list, Item item) {
  const auto [entry, is_new] = positions.try_emplace(std::move(key), list.size());
  if (is_new) list.push_back(std::move(item));
  return entry->second;
}

class Assembler {
 public:
  Assembler(const Lowered& lowered, const Target& target, bool separates_edges)
      : target_(target), last_writers_(lowered.tensors.size(), -1) {
    const DeviceFacts& device = target.device;
    program_.tensors = lowered.tensors;
    program_.input_count = lowered.input_count;
    program_.output_count = lowered.output_count;
    program_.fault_tensor = lowered.fault_tensor.value_or(-1);
    program_.memory = MemoryPlan::of(lowered.tensors, max_arena_bytes(), separates_edges);
    add_guard(lowered.tasks);
    Size total = 0;
    for (const auto& arena : program_.memory.arenas) total += arena.bytes;
    require(total <= device.memory_bytes, "the tensors need ", total, " bytes, and ", device.name,
            " has ", device.memory_bytes);
  }

  // Makes the offsets of the task's views count from the start of their buffers.
  void locate(Task& task) const {
    for_each_operand(task, [&](Operand& operand) {
      if (operand.constant) return;
      const Size bytes = program_.memory.place_of(operand.tensor).offset;
      operand.view.offset += bytes / operand.format.element_bytes();
    });
    if (most_watches(task) == 0) return;
    const MemoryPlan::Slot flags = program_.memory.place_of(program_.guard_tensor);
    const bool shares_buffer =
        gathers() && program_.memory.place_of(task.output.tensor).arena == flags.arena;
    task.watching.flags_tensor = shares_buffer ? task.output.tensor : program_.guard_tensor;
    task.watching.flags_offset = flags.offset + watch_count_ * sizeof(Watch::Flags);
  }

  void add(const Task& task, Selection selection) {
    KernelCall& call = selection.call;
    Launch launch;
    launch.kernel = intern(kernels_, call.source, program_.kernels, call.source);
    launch.memory = bind(call);
    launch.words = std::move(call.words);
    launch.group_size = call.group_size;
    launch.groups = call.groups;
    launch.after = writers_before(task);
    launch.work = work_of(task, target_);
    launch.variant = selection.choice.variant->name;
    launch.choice = selection.choice.name();
    launch.chosen_by = selection.chosen_by;
    launch.registers = selection.choice.footprint.registers;
    launch.values = task.values;
    launch.origins = task.origins;
    for (Watch& watch : call.watches) {
      watch.position += watch_count_;
      program_.watches.push_back(std::move(watch));
    }
    watch_count_ += most_watches(task);
    last_writers_[task.output.tensor] = launch_count();
    for (size_t i = 1; !task.cache_parts.empty() && i <= 2; ++i)
      last_writers_[task.inputs[i].tensor] = launch_count();
    if (task.kept) last_writers_[task.kept->tensor] = launch_count();
    program_.launches.push_back(std::move(launch));
  }

  Program finish() && {
    link_prefetches();
    return std::move(program_);
  }

 private:
  // A launch that can prefetch: where it takes the upcoming weights, and its own largest.
  struct Prefetcher {
    int launch;
    size_t binding;
    size_t bytes_word;
    int weights;
  };

  int launch_count() const { return static_cast<int>(program_.launches.size()); }

  int64_t max_arena_bytes() const {
    return std::min(target_.device.max_allocation_bytes, kMaxElements);
  }

  // On a discrete GPU, a further transfer or argument would be a good part of a small run's time.
  bool gathers() const { return !target_.device.shares_host_memory; }

  void add_guard(const std::vector<Task>& tasks) {
    int64_t bytes = 0;
    for (const Task& task : tasks) bytes += most_watches(task) * sizeof(Watch::Flags);
    if (bytes == 0) return;
    program_.guard_tensor = static_cast<int>(program_.tensors.size());
    program_.tensors.push_back({Tensor::Role::kOutput, bytes, -1, -1, {DType::kU8}});
    program_.memory.add_guard(bytes, max_arena_bytes());
    if (gathers()) program_.memory.gather_round_guard(max_arena_bytes());
  }

  std::vector<Binding> bind(KernelCall& call) {
    std::vector<Binding> bindings;
    std::optional<Prefetcher> prefetcher;
    int largest = -1;
    for (auto& source : call.memory) {
      if (const int* tensor = std::get_if<int>(&source)) {
        bindings.push_back({Binding::Kind::kTensor, *tensor});
      } else if (auto* weights = std::get_if<Weights>(&source)) {
        const std::string key = cat(weights->key, static_cast<int>(weights->format.storage));
        const int index = intern(weights_, key, program_.weights, std::move(*weights));
        if (largest < 0 || bytes_of(index) > bytes_of(largest)) largest = index;
        bindings.push_back({Binding::Kind::kWeights, index});
      } else {
        prefetcher = {launch_count(), bindings.size(),
                      std::get<KernelCall::Upcoming>(source).bytes_word};
        bindings.emplace_back();
      }
    }
    if (prefetcher && largest >= 0 &&
        program_.weights[largest].format.storage == Storage::kBuffer) {
      prefetcher->weights = largest;
      prefetchers_.push_back(*prefetcher);
    }
    return bindings;
  }

  int64_t bytes_of(int weights) const { return program_.weights[weights].bytes; }

  std::vector<int> writers_before(const Task& task) const {
    std::set<int> writers;
    for_each_operand(task, [&](const Operand& operand) {
      if (!operand.constant) writers.insert(last_writers_[operand.tensor]);
    });
    writers.erase(-1);
    return {writers.begin(), writers.end()};
  }

  // Each launch that can prefetch brings in the weights of the next such launch, in a ring. A
  // network whose weights outgrow the cache then never waits for memory.
  void link_prefetches() {
    // One more buffer makes a launch dearer, which only weights that leave the cache repay.
    constexpr int64_t kLeastBytes = uint64_t{128} << 10U;
    int64_t total = 0;
    for (const Prefetcher& prefetcher : prefetchers_) total += bytes_of(prefetcher.weights);
    if (total <= target_.device.prefetch_bytes) return;
    for (size_t i = 0; i < prefetchers_.size(); ++i) {
      const int upcoming = prefetchers_[(i + 1) % prefetchers_.size()].weights;
      if (bytes_of(upcoming) < kLeastBytes) continue;
      Launch& launch = program_.launches[prefetchers_[i].launch];
      launch.memory[prefetchers_[i].binding] = {Binding::Kind::kWeights, upcoming};
      launch.words[prefetchers_[i].bytes_word] =
          std::min(bytes_of(upcoming), target_.device.prefetch_bytes);
    }
  }

  const Target& target_;
  Program program_;
  std::unordered_map<std::string, int> kernels_;
  std::unordered_map<std::string, int> weights_;
  std::vector<int> last_writers_;
  std::vector<Prefetcher> prefetchers_;
  int watch_count_ = 0;
};

}  // namespace

Program assemble(Lowered lowered, const Target& target,
                 const std::function<Selection(const Task&)>& select, bool separates_edges) {
  Assembler assembler(lowered, target, separates_edges);
  for (Task& task : lowered.tasks) {
    assembler.locate(task);
    assembler.add(task, select(task));
  }
  return std::move(assembler).finish();
}

}  // namespace clpace
