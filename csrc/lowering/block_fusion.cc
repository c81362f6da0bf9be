#include "lowering/block_fusion.h"

#include <algorithm>
#include <utility>

namespace clpace {
namespace {

constexpr int64_t kFloatBytes = sizeof(float);

int add_floats(Lowered& lowered, const View& view) {
  lowered.tensors.push_back({Tensor::Role::kScratch, element_count(view.shape) * kFloatBytes});
  return static_cast<int>(lowered.tensors.size()) - 1;
}

// Makes the blocks read `floats` wherever they read the tensor.
void redirect(std::vector<Task>& blocks, int tensor, const Operand& floats) {
  for (Task& block : blocks) {
    for_each_read(block, [&](Operand& read) {
      if (read.tensor == tensor) read = floats.viewed(read.view);
    });
  }
}

void place_between(Lowered& lowered, std::vector<Task>& pair) {
  pair[0].output.tensor = add_floats(lowered, pair[0].output.view);
  connect_by_planes(pair[0], pair[1]);
  // The guard watches only a block's output, so what else it stores is not rounded.
  if (std::optional<Operand>& kept = pair[0].kept) {
    const Operand floats{{DType::kF32}, kept->view, add_floats(lowered, kept->view)};
    redirect(pair, kept->tensor, floats);
    kept = floats;
  }
}

// Makes the projection store planes. Returns the elementwise task that finishes its work.
Task leave_planes(Lowered& lowered, Task& block) {
  const Operand whole = block.output;
  Shape stacked = whole.shape();
  stacked[0] *= block.cut.slices;
  block.output = {{DType::kF32}, View::dense(stacked)};
  block.output.tensor = add_floats(lowered, block.output.view);

  Operand planes = block.output.viewed(View::dense(whole.shape()));
  planes.addends = {block.cut.slices, element_count(whole.shape())};
  Task sum = copy_task(planes, whole);
  sum.values = {block.values.back()};
  sum.origins = {block.origins.end() - (block.origins.empty() ? 0 : 1), block.origins.end()};
  sum.watching.stored = std::exchange(block.watching.stored, std::nullopt);
  if (only_adds(block.epilogue)) return sum;

  sum.epilogue = std::exchange(block.epilogue, empty_epilogue());
  for (Epilogue::Term& term : sum.epilogue.terms) {
    if (term.kind != Epilogue::Term::Kind::kResult) continue;
    term.kind = Epilogue::Term::Kind::kOperand;
    term.arguments = {static_cast<int>(sum.epilogue.operands.size())};
  }
  sum.epilogue.operands.push_back(planes);
  return sum;
}

bool is_copy(const Task& sum) {
  return sum.epilogue.terms.size() == 1 && !sum.epilogue.terms[0].limit;
}

void absorb(std::vector<Task>& blocks, Task sum) {
  if (is_copy(sum)) return redirect(blocks, sum.output.tensor, sum.epilogue.operands[0]);
  Task* first = blocks.data();
  while (!first->prologue.empty()) first = first->prologue.data();
  sum.stage = Stage::kInput;
  sum.watching = {};
  first->prologue.push_back(std::move(sum));
}

}  // namespace

bool can_add_planes(const Lowered& lowered, const Candidate& candidate) {
  if (candidate.first == 0) return false;
  const Task& writer = lowered.tasks[candidate.first - 1];
  const Operand& written = writer.output;
  const Tensor& tensor = lowered.tensors[written.tensor];
  const Chain block = Chain::of(candidate.blocks[0]);
  if (tensor.role != Tensor::Role::kScratch || block.gather != nullptr ||
      tensor.first_launch + 1 != static_cast<int>(candidate.first) ||
      tensor.last_launch > static_cast<int>(candidate.last) || written.view.offset != 0 ||
      !is_same_dense_tensor(block.first->inputs[0], written) ||
      channels_of(written.view) % 4 != 0) {
    return false;
  }
  int reads = 0;
  bool stays_inside = true;
  for (size_t i = candidate.first; i <= candidate.last; ++i) {
    if (lowered.tasks[i].output.tensor == written.tensor) return false;
    for_each_read(lowered.tasks[i], [&](const Operand& read) {
      if (read.tensor != written.tensor) return;
      ++reads;
      // A padding reads on past the last pixel.
      stays_inside &= read.view.extent().second < element_count(written.shape());
    });
  }
  // Any other epilogue becomes the input stage, whose results only the next stage sees.
  return stays_inside && (only_adds(writer.epilogue) || reads == 1);
}

void fuse_blocks(Lowered& lowered, std::vector<Fusion> fusions) {
  std::vector<Task> tasks;
  size_t next = 0;
  std::optional<Task> sum;
  const auto keep_until = [&](size_t end) {
    if (sum) tasks.push_back(*std::exchange(sum, std::nullopt));
    while (next < end) tasks.push_back(lowered.tasks[next++]);
  };
  for (auto& [candidate, leaves_planes] : fusions) {
    std::vector<Task>& blocks = candidate.blocks;
    if (sum && candidate.first == next && can_add_planes(lowered, candidate)) {
      absorb(blocks, std::move(*sum));
      sum.reset();
    }
    keep_until(candidate.first);
    if (blocks.size() == 2) place_between(lowered, blocks);
    if (leaves_planes) sum = leave_planes(lowered, blocks.back());
    std::move(blocks.begin(), blocks.end(), std::back_inserter(tasks));
    next = candidate.last + 1;
  }
  keep_until(lowered.tasks.size());
  lowered.tasks = std::move(tasks);
  lowered.mark_lifetimes();
}

}  // namespace clpace
