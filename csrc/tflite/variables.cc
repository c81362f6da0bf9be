#include "tflite/variables.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace clpace::tflite {

void Variables::take_from(const Plan& plan) {
  if (entries_.empty()) return;
  State::Values values = plan.state();
  for (size_t i = 0; i < entries_.size(); ++i) {
    if (std::exchange(entries_[i].is_on_device, false)) entries_[i].bytes = std::move(values[i]);
  }
}

void Variables::connect(const Model& model, const Translation& translation) {
  const Graph& graph = translation.graph;
  std::vector<Entry> entries;
  for (const Variable& variable : translation.variables) {
    Entry& entry = entries.emplace_back(Entry{variable, graph.state_inputs[entries.size()]});
    if (entry.is_tensor()) {
      const Node& input = graph[graph.inputs[entry.input]];
      entry.bytes.resize(element_count(input.shape) * size_of(input.type));
      continue;
    }
    const auto earlier = std::find_if(entries_.begin(), entries_.end(), [&](const Entry& other) {
      return other.variable.resource == variable.resource;
    });
    entry.bytes = earlier != entries_.end()
                      ? earlier->bytes
                      : model.resources.first_values.at(variable.resource).bytes();
  }
  entries_ = std::move(entries);
}

void Variables::before_run(const Model& model, std::vector<const void*>& inputs,
                           std::vector<void*>& outputs) {
  size_t output = outputs.size() - entries_.size();
  for (Entry& entry : entries_) {
    if (entry.is_tensor()) {
      const void* data = memory_of(model, entry.variable.tensor);
      const bool is_unchanged =
          entry.is_on_device && std::memcmp(data, entry.bytes.data(), entry.bytes.size()) == 0;
      inputs[entry.input] = is_unchanged ? nullptr : data;
      outputs[output] = entry.bytes.data();
      // A run that fails may leave anything in the copy.
      entry.is_on_device = false;
    } else if (!entry.is_on_device) {
      inputs[entry.input] = entry.bytes.data();
    }
    ++output;
  }
}

void Variables::after_run(const Model& model) {
  for (Entry& entry : entries_) {
    entry.is_on_device = true;
    if (!entry.is_tensor()) continue;
    std::memcpy(memory_of(model, entry.variable.tensor), entry.bytes.data(), entry.bytes.size());
  }
}

}  // namespace clpace::tflite
