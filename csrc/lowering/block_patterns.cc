#include "lowering/block_patterns.h"

#include <algorithm>
#include <utility>

#include "lowering/epilogue_fusion.h"

namespace clpace {
namespace {

using Kind = Epilogue::Term::Kind;
using Stages = std::vector<Task>;

bool has_whole_quads(const Operand& operand) { return channels_of(operand.view) % 4 == 0; }

// Blocks compute in floats, on tensors that have elements.
bool is_plain(const Task& task) {
  bool plain = !is_quantized(task) && !task.epilogue.result_scales &&
               is_float(task.epilogue.terms.back().type);
  for_each_operand(task, [&](const Operand& operand) {
    plain &= !operand.format.quantization && operand.coded_block == 0 &&
             element_count(operand.shape()) > 0;
  });
  return plain;
}

const op::Conv* flat_conv(const Task& task) {
  const auto* conv = task.as<op::Conv>();
  const bool is_flat = conv != nullptr && !conv->depth && conv->spread[0] * conv->spread[1] == 1;
  return is_flat && task.inputs[1].constant && is_plain(task) ? conv : nullptr;
}

bool is_expansion(const Task& task) {
  const op::Conv* conv = flat_conv(task);
  return conv != nullptr && conv->groups == 1 && conv->pad_value == 0 &&
         conv->pointwise_channels % 4 == 0 && has_whole_quads(task.output);
}

bool is_projection(const Task& task) {
  const op::Conv* conv = flat_conv(task);
  return conv != nullptr && conv->groups == 1 && is_pointwise(*conv);
}

// Of one matrix.
bool is_row_product(const Task& task) {
  if (!task.as<op::MatMul>()) return is_projection(task);
  const Shape& weights = task.inputs[1].shape();
  return task.inputs[1].constant && is_plain(task) &&
         element_count(weights) == weights.end()[-2] * weights.back();
}

bool is_window(const Task& task) {
  constexpr int64_t kMostTaps = 49;
  const auto* pool = task.as<op::Pool>();
  const bool is_known = pool != nullptr ? pool->kind == op::Pool::Kind::kMax && is_plain(task)
                                        : flat_conv(task) != nullptr && is_depthwise(task);
  return is_known && window_taps(task) <= kMostTaps && has_whole_quads(task.output);
}

bool is_mean_of_pixels(const Task& task) {
  if (task.inputs.size() != 1 || task.inputs[0].shape().size() != 4) return false;
  const Shape& image = task.inputs[0].shape();
  bool is_mean = false;
  if (const auto* reduce = task.as<op::Reduce>()) {
    is_mean = reduce->kind == op::Reduce::Kind::kMean && reduce->axes == Axes{1, 2};
  } else if (const auto* pool = task.as<op::Pool>()) {
    const auto covers = [](const op::Slide& slide, int64_t size) {
      return slide.size == size && slide.span() == size;
    };
    is_mean = pool->kind != op::Pool::Kind::kMax && !is_padded(pool->window) &&
              covers(pool->window[0], image[1]) && covers(pool->window[1], image[2]);
  }
  return is_mean && is_plain(task) && has_whole_quads(task.output);
}

bool is_same_view(const Operand& a, const Operand& b) {
  const View left = a.view.collapsed();
  const View right = b.view.collapsed();
  return a.tensor == b.tensor && a.shape() == b.shape() && left.offset == right.offset &&
         left.shape == right.shape && left.strides == right.strides;
}

Task as_stage(Task task, Stage stage) {
  task.stage = stage;
  return task;
}

Stages followed_by(Stages stages, const Task& task, Stage stage) {
  stages.push_back(as_stage(task, stage));
  return stages;
}

Task chained(Stages stages) {
  Task chain = std::move(stages[0]);
  for (size_t i = 1; i < stages.size(); ++i) {
    Task& next = stages[i];
    next.operations += chain.operations;
    next.values.insert(next.values.begin(), chain.values.begin(), chain.values.end());
    next.origins.insert(next.origins.begin(), chain.origins.begin(), chain.origins.end());
    next.prologue.push_back(std::move(chain));
    chain = std::move(next);
  }
  return chain;
}

// The input is in local memory anyway, so an addition of it at the end need not read it again.
void take_shortcut(Task& whole) {
  const Chain block = Chain::of(whole);
  if (!block.expand || !block.window || !is_projection(*block.expand)) return;
  for (const op::Slide& slide : window_of(*block.window)) {
    if (slide.stride != 1 || slide.pad_before >= slide.span()) return;
  }
  Epilogue& epilogue = whole.epilogue;
  const int count = static_cast<int>(epilogue.terms.size());
  if (count < 3 || !only_adds(epilogue)) return;
  const Epilogue::Term& addend = epilogue.terms[count - 2];
  const std::vector<int>& arguments = epilogue.terms.back().arguments;
  if (addend.kind != Kind::kOperand || std::min(arguments[0], arguments[1]) != count - 3 ||
      !is_same_view(epilogue.operands.back(), block.expand->inputs[0])) {
    return;
  }
  epilogue.terms.resize(count - 2);
  epilogue.operands.pop_back();
  whole.adds_input = true;
}

// Moves the task's epilogue to a gather of the planes that the task then stores.
Task gathering_of(Task& task) {
  Task gather;
  gather.op = op::Reduce{op::Reduce::Kind::kSum, {1}};
  gather.epilogue = std::exchange(task.epilogue, empty_epilogue());
  gather.output = task.output;
  task.output = {{DType::kF32}, View::dense(task.output.shape())};
  task.watching = {};
  return as_stage(std::move(gather), Stage::kGather);
}

class Matcher {
 public:
  Matcher(const Lowered& lowered, size_t last)
      : tasks_(lowered.tasks), tensors_(lowered.tensors), last_(static_cast<int>(last)) {}

  std::vector<Candidate> run() && {
    for (Stages& hidden : hidden_stages(last_)) {
      if (hidden[0].stage == Stage::kExpand) propose(hidden.size(), {chained(hidden)});
    }
    const bool projects = is_projection(tasks_[last_]) && feeds_image(last_ - 1);
    if (projects) {
      for (const Stages& hidden : hidden_stages(last_ - 1)) {
        Task block = chained(followed_by(hidden, tasks_[last_], Stage::kProject));
        take_shortcut(block);
        propose(hidden.size() + 1, {block});
      }
      match_gate(last_ - 1);
    }
    match_gate(last_);
    match_classifier();
    return std::move(candidates_);
  }

 private:
  void propose(size_t tasks, std::vector<Task> blocks) {
    // The stages' tensors are arguments, as an epilogue's are.
    for (const Task& block : blocks) {
      int tensors = 0;
      for_each_read(block, [&](const Operand& read) { tensors += read.constant ? 0 : 1; });
      if (tensors > kMaxEpilogueTensors) return;
    }
    candidates_.push_back({last_ + 1 - tasks, static_cast<size_t>(last_), std::move(blocks)});
  }

  // Whether a task's output exists only to be read so many times, by tasks up to `reader`.
  bool is_private(int writer, int reader, int times = 1) const {
    const int index = tasks_[writer].output.tensor;
    const Tensor& tensor = tensors_[index];
    if (tensor.role != Tensor::Role::kScratch || tensor.first_launch != writer ||
        tensor.last_launch != reader) {
      return false;
    }
    for (int i = writer + 1; i <= reader; ++i) {
      for_each_operand(tasks_[i], [&](const Operand& it) { times -= it.tensor == index ? 1 : 0; });
    }
    return times == 0;
  }

  bool feeds_rows(int writer) const {
    return writer >= 0 && !tasks_[writer + 1].inputs.empty() && is_private(writer, writer + 1) &&
           is_same_dense_tensor(tasks_[writer + 1].inputs[0], tasks_[writer].output);
  }

  bool feeds_image(int writer) const {
    return feeds_rows(writer) &&
           tasks_[writer + 1].inputs[0].shape() == tasks_[writer].output.shape();
  }

  // The ways to make hidden pixels that end with this task.
  std::vector<Stages> hidden_stages(int last) const {
    const Task& task = tasks_[last];
    if (is_expansion(task)) return {{as_stage(task, Stage::kExpand)}};
    if (!is_window(task)) return {};
    std::vector<Stages> all = {{as_stage(task, Stage::kWindow)}};
    if (feeds_image(last - 1) && is_expansion(tasks_[last - 1]))
      all.push_back({as_stage(tasks_[last - 1], Stage::kExpand), all[0][0]});
    return all;
  }

  void match_classifier() {
    const int mean = last_ - 1;
    if (!feeds_rows(mean) || !is_mean_of_pixels(tasks_[mean]) || !is_row_product(tasks_[last_]))
      return;
    const auto classifier_after = [&](Task gather) {
      return chained(followed_by({std::move(gather)}, tasks_[last_], Stage::kExpand));
    };
    const Operand& image = tasks_[mean].inputs[0];
    const Shape& shape = image.shape();
    if (const auto rows = image.view.reshaped({shape[0], shape[1] * shape[2], shape[3]})) {
      Task gather = as_stage(tasks_[mean], Stage::kGather);
      gather.op = op::Reduce{op::Reduce::Kind::kMean, {1}};
      gather.inputs = {image.viewed(*rows)};
      propose(2, {classifier_after(std::move(gather))});
    }
    if (!feeds_image(mean - 1)) return;
    for (const Stages& hidden : hidden_stages(mean - 1)) {
      Stages stages = followed_by(hidden, tasks_[mean], Stage::kMean);
      Task gather = gathering_of(stages.back());
      propose(stages.size() + 1, {chained(stages), classifier_after(std::move(gather))});
    }
  }

  // The task with the gate as its result, if it is elementwise work that applies that to pixels.
  std::optional<Task> scaling_by(const Task& gate, Task task) const {
    const Shape& shape = task.output.shape();
    if (task.op || shape.size() != 4 || !is_plain(task)) return std::nullopt;
    const std::optional<View> each = gate.output.view.reshaped({shape[0], 1, 1, shape[3]});
    std::vector<Operand>& operands = task.epilogue.operands;
    const auto found = std::find_if(operands.begin(), operands.end(), [&](const Operand& operand) {
      return each && is_same_view(operand, gate.output.viewed(each->broadcast_to(shape)));
    });
    if (found == operands.end()) return std::nullopt;
    const auto index = found - operands.begin();
    operands.erase(found);
    for (Epilogue::Term& term : task.epilogue.terms) {
      if (term.kind != Kind::kOperand) continue;
      if (term.arguments[0] == index) term.kind = Kind::kResult;
      if (term.arguments[0] > index) --term.arguments[0];
    }
    return as_stage(std::move(task), Stage::kScale);
  }

  // Squeeze-and-excite: a mean, two products and the scaling, and then perhaps a projection.
  void match_gate(int scale) {
    const int mean = scale - 3;
    if (mean < 0 || !is_mean_of_pixels(tasks_[mean]) || tasks_[mean].epilogue.terms.size() > 1)
      return;
    const Task& squeeze = tasks_[mean + 1];
    const Task& excite = tasks_[mean + 2];
    const Operand& image = tasks_[mean].inputs[0];
    if (!feeds_rows(mean) || !feeds_rows(mean + 1) || !is_private(mean + 2, scale) ||
        !is_row_product(squeeze) || !is_row_product(excite) ||
        tasks_[scale].output.shape() != image.shape() ||
        excite.output.shape().back() != image.shape()[3]) {
      return;
    }
    const std::optional<Task> scaling = scaling_by(excite, tasks_[scale]);
    if (!scaling) return;

    const auto propose_after = [&](const Stages& hidden) {
      Stages first = followed_by(hidden, tasks_[mean], Stage::kMean);
      first.push_back(as_stage(squeeze, Stage::kProject));
      Stages second = {gathering_of(first.back()), as_stage(excite, Stage::kExpand), *scaling};
      if (scale < last_) second.push_back(as_stage(tasks_[last_], Stage::kProject));
      std::vector<Task> blocks = {chained(first), chained(second)};
      if (!hidden.empty()) blocks[0].kept = hidden.back().output;
      propose(first.size() + second.size() - 1, std::move(blocks));
    };
    propose_after({});
    if (mean > 0 && is_private(mean - 1, scale, 2) && image.view.is_dense() &&
        is_same_view(image, tasks_[mean - 1].output)) {
      for (const Stages& hidden : hidden_stages(mean - 1)) propose_after(hidden);
    }
  }

  const std::vector<Task>& tasks_;
  const std::vector<Tensor>& tensors_;
  int last_;
  std::vector<Candidate> candidates_;
};

}  // namespace

std::vector<Candidate> candidates_ending_at(const Lowered& lowered, size_t last) {
  return Matcher(lowered, last).run();
}

bool is_same_dense_tensor(const Operand& read, const Operand& written) {
  return read.tensor == written.tensor && read.view.is_dense() && written.view.is_dense() &&
         read.view.offset == written.view.offset &&
         channels_of(read.view) == channels_of(written.view) &&
         element_count(read.shape()) == element_count(written.shape());
}

}  // namespace clpace
