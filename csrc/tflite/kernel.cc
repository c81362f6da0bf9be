#include "tflite/kernel.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "tflite/tensors.h"

namespace clpace::tflite {
namespace {

template <typename Pointer>
void collect_data(const Model& model, const std::vector<int>& tensors, std::vector<Pointer>& data) {
  data.clear();
  for (const int tensor : tensors) {
    data.push_back(tensor == abi::kAbsentTensor ? nullptr : memory_of(model, tensor));
  }
}

bool has_shapes(const Model& model, const std::map<int, Shape>& shapes) {
  return std::all_of(shapes.begin(), shapes.end(),
                     [&](const auto& it) { return has_shape(model.tensor(it.first), it.second); });
}

Shape declared_shape(const abi::Tensor& tensor) {
  const abi::IntArray* signature = tensor.dims_signature;
  const bool has_signature = signature != nullptr && signature->size > 0;
  return has_signature ? Shape(signature->begin(), signature->end()) : shape_of(tensor);
}

void open_changed_axes(Shape& pattern, const Shape& shape) {
  if (pattern.size() != shape.size()) pattern.assign(shape.size(), -1);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (pattern[axis] != shape[axis]) pattern[axis] = -1;
  }
}

}  // namespace

Kernel::Kernel(std::shared_ptr<const Model> model, Subset subset,
               std::unique_ptr<Partition> partition)
    : model_(std::move(model)), subset_(std::move(subset)), partition_(std::move(partition)) {}

// The old plan's device memory is given up before the new one's is taken.
void Kernel::discard_plan() {
  if (plan_ != nullptr) variables_.take_from(*plan_);
  translation_.reset();
  plan_.reset();
  partition_->report_on(nullptr);
}

void Kernel::plan(Translation translation) {
  discard_plan();
  if (!translation.outputs.empty()) plan_ = partition_->plan(translation.graph);
  variables_.connect(*model_, translation);
  translation_ = std::move(translation);
}

void Kernel::replan() {
  // Sizes that were set and never run, such as a model's placeholders, are not a change.
  if (!has_run_ && !partition_->options().expects_new_sizes)
    return plan(Translator(*model_, Forecast()).translate(subset_));
  const auto found =
      std::find_if(kept_.begin(), kept_.end(), [&](Kept& it) { return reshape(it); });
  if (found == kept_.end()) {
    if (!kept_.empty()) kept_.front().plan->log_refusal();
    return plan_open();
  }
  kept_.splice(kept_.begin(), kept_, found);
  translation_ = found->translation;
  plan_ = found->plan;
  partition_->report_on(plan_);
}

bool Kernel::reshape(Kept& kept) {
  std::vector<int64_t> sizes;
  for (const int tensor : kept.tensors) {
    const Shape shape = shape_of(model_->tensor(tensor));
    sizes.push_back(static_cast<int64_t>(shape.size()));
    sizes.insert(sizes.end(), shape.begin(), shape.end());
  }
  if (!kept.plan->reshape(sizes)) return false;
  for (auto* shapes : {&kept.translation.assumed, &kept.translation.inferred}) {
    for (auto& [tensor, shape] : *shapes) kept.plan->update(shape);
  }
  return has_shapes(*model_, kept.translation.assumed);
}

void Kernel::note_open_axes() {
  for (const int tensor : subset_.inputs) {
    if (tensor == abi::kAbsentTensor || is_constant(model_->tensor(tensor)) ||
        model_->is_folded(tensor))
      continue;
    patterns_.try_emplace(tensor, declared_shape(model_->tensor(tensor)));
  }
  if (translation_) {
    for (const auto& [tensor, before] : translation_->assumed) {
      if (!is_constant(model_->tensor(tensor)))
        open_changed_axes(
            patterns_.try_emplace(tensor, declared_shape(model_->tensor(tensor))).first->second,
            before);
    }
  }
  for (auto& [tensor, pattern] : patterns_)
    open_changed_axes(pattern, shape_of(model_->tensor(tensor)));
}

void Kernel::plan_open() {
  note_open_axes();
  discard_plan();
  Kept made;
  for (const auto& entry : patterns_) made.tensors.push_back(entry.first);
  plan_ = made.plan = partition_->plan_open([&](Formulas& formulas) {
    Forecast forecast;
    for (const auto& [tensor, pattern] : patterns_) {
      forecast.shapes[tensor] =
          formulas.given(shape_of(model_->tensor(tensor)), pattern, cat("tensor", tensor));
    }
    made.translation = Translator(*model_, forecast).translate(subset_);
    variables_.connect(*model_, made.translation);
    return std::exchange(made.translation.graph, {});
  });
  translation_ = made.translation;
  // A state must move from plan to plan.
  if (!made.translation.variables.empty()) return;
  kept_.push_front(std::move(made));
  if (kept_.size() > kMostKept) kept_.pop_back();
}

bool Kernel::is_current() const {
  return translation_ && has_shapes(*model_, translation_->assumed);
}

bool Kernel::reads_open_size() const {
  return std::any_of(subset_.inputs.begin(), subset_.inputs.end(), [&](int tensor) {
    return has_open_size(model_->tensor(tensor), /*is_unbatched=*/true);
  });
}

void Kernel::prepare(abi::Context& context) {
  if (partition_ == nullptr) return;
  try {
    if (!is_current()) replan();
  } catch (const Unsupported& reason) {
    translation_.reset();
    refusal_ = cat("cannot run the model with these input shapes: ", reason.what());
    // Applications often allocate once before they set the sizes that the model leaves open.
    if (!reads_open_size()) fail(refusal_);
  }
  if (!translation_) return;
  // Inner tensors too, since a SHAPE node elsewhere may read them.
  for (const auto& [index, shape] : translation_->inferred) {
    abi::Tensor& tensor = context.tensors[index];
    // A dynamic tensor gets its memory by being resized.
    const bool lacks_memory = tensor.allocation_type == abi::Allocation::kDynamic &&
                              tensor.data == nullptr && subset_.outputs.count(index) > 0;
    if (has_shape(tensor, shape) && !lacks_memory) continue;
    OwnedIntArray dims = make_int_array({shape.begin(), shape.end()});
    check(context.resize_tensor(&context, &tensor, dims.release()), "resize a result");
  }
}

void Kernel::invoke() {
  if (partition_ == nullptr) return;
  if (!translation_) fail(refusal_);
  if (!is_current()) fail("an input was resized: allocate tensors first");
  if (plan_ == nullptr) return;
  collect_data(*model_, translation_->inputs, inputs_);
  collect_data(*model_, translation_->outputs, outputs_);
  variables_.before_run(*model_, inputs_, outputs_);
  plan_->run(inputs_.data(), outputs_.data());
  variables_.after_run(*model_);
  has_run_ = true;
}

}  // namespace clpace::tflite
