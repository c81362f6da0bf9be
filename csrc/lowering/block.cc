#include "lowering/block.h"

#include <algorithm>

namespace clpace {

Chain Chain::of(const Task& task) {
  Chain block;
  block.last = &task;
  const std::array stages = {&block.input, &block.gather, &block.expand, &block.window,
                             &block.scale, &block.mean,   &block.project};
  for (const Task* stage = &task;; stage = stage->prologue.data()) {
    *stages.at(static_cast<size_t>(stage->stage) - 1) = stage;
    if (stage->stage != Stage::kInput) block.first = stage;
    if (stage->prologue.empty()) return block;
  }
}

Shape Chain::tiled_shape() const {
  if (mean != nullptr) return mean->inputs[0].shape();
  if (project != nullptr) return project->inputs[0].shape();
  if (gather == nullptr || scale != nullptr) return last->output.shape();
  return {gather->inputs[0].shape()[0], 1, 1, last->output.shape().back()};
}

int Chain::input_addends() const {
  int most = 1;
  for_each_read(*last, [&](const Operand& read) { most = std::max(most, read.addends.count); });
  return most;
}

void connect_by_planes(Task& averaging, Task& gathering) {
  const Chain block = Chain::of(averaging);
  const Cut& cut = averaging.cut;
  const Shape pixels = block.tiled_shape();
  const int64_t tiles = ceil_div(pixels[1], cut.tile_height) * ceil_div(pixels[2], cut.tile_width);
  averaging.output.view = View::dense({pixels[0], block.project ? tiles * cut.slices : tiles,
                                       round_up(averaging.output.shape().back(), 4)});
  Task* gather = &gathering;
  while (gather->stage != Stage::kGather) gather = gather->prologue.data();
  gather->inputs = {averaging.output};
}

bool only_adds(const Epilogue& epilogue) {
  using Kind = Epilogue::Term::Kind;
  std::vector<bool> has_result;
  for (const Epilogue::Term& term : epilogue.terms) {
    const auto count = term.kind != Kind::kApply
                           ? 0
                           : std::count_if(term.arguments.begin(), term.arguments.end(),
                                           [&](int argument) { return has_result[argument]; });
    has_result.push_back(term.kind == Kind::kResult || count > 0);
    // The guard would see only a share of the value.
    if (has_result.back() && term.limit) return false;
    if (count > 1 || (count == 1 && term.fn != Fn::kAdd)) return false;
  }
  return has_result.back();
}

Epilogue empty_epilogue() { return {{{Epilogue::Term::Kind::kResult, DType::kF32}}}; }

}  // namespace clpace
