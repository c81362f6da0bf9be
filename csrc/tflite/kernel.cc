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
  discard_plan();
  Translation translation;
  plan_ = partition_->reshape([&] {
    translation = Translator(*model_, Forecast()).translate(subset_);
    variables_.connect(*model_, translation);
    return std::exchange(translation.graph, {});
  });
  translation_ = std::move(translation);
}

bool Kernel::is_current() const {
  return translation_ && std::all_of(translation_->assumed.begin(), translation_->assumed.end(),
                                     [&](const auto& it) {
                                       return has_shape(model_->tensor(it.first), it.second);
                                     });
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
