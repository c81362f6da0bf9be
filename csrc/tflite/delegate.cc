#include <map>
#include <mutex>
#include <set>

#include "base/caught.h"
#include "base/error.h"
#include "tflite/bodies.h"
#include "tflite/resources.h"
#include "tflite/selection.h"
#include "tflite/tensors.h"

// The external delegate: its entry points, and the callbacks that the runtime drives it with.
namespace clpace::tflite {
namespace {

template <typename Action>
abi::Status guarded(abi::Context* context, const Action& action) noexcept {
  try {
    action();
    return abi::Status::kOk;
  } catch (...) {
    context->report_error(context, "clpace: %s", caught_message());
    return abi::Status::kError;
  }
}

Kernel& kernel_of(abi::Node* node) {
  if (node->user_data == nullptr) fail("the runtime grouped the nodes otherwise than it announced");
  return *static_cast<Kernel*>(node->user_data);
}

// Kernels own what they need, since the runtime may destroy the delegate before them.
class Delegate {
 public:
  explicit Delegate(const Options& options) : backend_(Backend::open(options)) {
    handle_.data = this;
    // Without this the runtime prepares every node on the CPU first, and refuses any model with a
    // dynamic tensor or a custom operator that only the delegate knows.
    handle_.flags = abi::Delegate::kAllowDynamicTensors;
    handle_.prepare = [](abi::Context* context, abi::Delegate* handle) {
      return guarded(context, [&] { of(handle)->apply(*context); });
    };
  }
  Delegate(const Delegate&) = delete;
  Delegate& operator=(const Delegate&) = delete;

  abi::Delegate* handle() { return &handle_; }
  static Delegate* of(abi::Delegate* handle) { return static_cast<Delegate*>(handle->data); }

 private:
  static abi::Registration registration() {
    abi::Registration callbacks{};
    callbacks.init = [](abi::Context*, const char* buffer, size_t) -> void* {
      const auto& params = *reinterpret_cast<const abi::DelegateParams*>(buffer);
      return of(params.delegate)->claim_kernel(*params.nodes).release();
    };
    callbacks.free = [](abi::Context*, void* kernel) { delete static_cast<Kernel*>(kernel); };
    callbacks.prepare = [](abi::Context* context, abi::Node* node) {
      return guarded(context, [&] { kernel_of(node).prepare(*context); });
    };
    callbacks.invoke = [](abi::Context* context, abi::Node* node) {
      return guarded(context, [&] { kernel_of(node).invoke(); });
    };
    callbacks.builtin_code = kDelegateCode;
    callbacks.custom_name = "Clpace";
    callbacks.version = 1;
    return callbacks;
  }

  // Called for each subgraph of a model, the main one first.
  void apply(abi::Context& context) {
    const std::lock_guard lock(mutex_);
    const auto noted = bodies_.extract(&context);
    const auto model = std::make_shared<Model>(context);
    model->is_nested = !noted.empty();
    if (model->is_nested && !noted.mapped()) return note_bodies(context, *model, {});
    if (!model->is_nested) backend_->admit_model([&] { return model->digest(); });
    read_bodies(context, *model);
    model->resources = find_resources(context, *model);

    Selection selection = select_nodes(model, backend_);
    const frontend::Members all = identity_order(model->nodes.size());
    std::set<int> left(all.begin(), all.end());
    for (const auto& kernel : selection.kernels) {
      for (const int position : kernel->subset().nodes) left.erase(position);
    }
    note_bodies(context, *model, left);
    empty_reports_[&context] = std::move(selection.empty_report);
    unclaimed_.clear();
    std::vector<int> taken;
    for (std::unique_ptr<Kernel>& kernel : selection.kernels) {
      const std::vector<int> indices = model->runtime_indices(kernel->subset().nodes);
      taken.insert(taken.end(), indices.begin(), indices.end());
      unclaimed_[{indices.begin(), indices.end()}] = std::move(kernel);
    }
    if (taken.empty()) return;
    check(context.replace_nodes(&context, registration(), make_int_array(taken).get(), &handle_),
          "hand over the nodes");
  }

  // The runtime runs only the nodes that are `left`.
  void note_bodies(abi::Context& context, const Model& model, const std::set<int>& left) {
    for (const int position : identity_order(model.nodes.size())) {
      for (const int subgraph : subgraphs_called_by(model.nodes[position])) {
        const AcquiredSubgraph body(context, subgraph);
        if (body.get() == nullptr || body.get() == &context) continue;
        bodies_[body.get()] |= left.count(position) > 0;
      }
    }
  }

  std::unique_ptr<Kernel> claim_kernel(const abi::IntArray& nodes) noexcept {
    try {
      return std::move(unclaimed_.at({nodes.begin(), nodes.end()}));
    } catch (...) {
      return nullptr;  // `init` cannot fail, so `prepare` does.
    }
  }

  abi::Delegate handle_{};
  std::shared_ptr<Backend> backend_;
  std::mutex mutex_;
  // Subgraphs still to come that a node calls, and whether the runtime will ever run them.
  std::map<const abi::Context*, bool> bodies_;
  std::map<const abi::Context*, std::unique_ptr<Partition>> empty_reports_;
  // Planned kernels with the runtime's numbers for their nodes, until the runtime asks for them.
  std::map<std::set<int>, std::unique_ptr<Kernel>> unclaimed_;
};

}  // namespace

extern "C" __attribute__((visibility("default"))) abi::Delegate* tflite_plugin_create_delegate(
    const char* const* keys, const char* const* values, size_t count,
    void (*report_error)(const char*)) {
  try {
    Options::Entries entries;
    for (size_t i = 0; i < count; ++i) {
      if (keys[i] == nullptr || values[i] == nullptr) fail("option ", i, " is a null pointer");
      entries.emplace_back(keys[i], values[i]);
    }
    return std::make_unique<Delegate>(Options::parse(entries)).release()->handle();
  } catch (...) {
    if (report_error != nullptr) {
      report_error(caught_message());
    } else {
      const Log log(LogLevel::kError);
      log(LogLevel::kError, caught_message());
    }
    return nullptr;
  }
}

extern "C" __attribute__((visibility("default"))) void tflite_plugin_destroy_delegate(
    abi::Delegate* handle) {
  if (handle != nullptr) delete Delegate::of(handle);
}

}  // namespace clpace::tflite
