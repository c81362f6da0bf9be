#include "runtime/executable.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/error.h"

namespace clpace {
namespace {

Stock& vacated(Stock& stock) {
  stock.user = nullptr;
  return stock;
}

void set_grid(cl::Launch& bound, const Launch& launch) {
  for (size_t axis = 0; axis < launch.groups.size(); ++axis) {
    bound.local[axis] = axis == 0 ? launch.group_size : 1;
    bound.global[axis] = launch.groups[axis].value() * bound.local[axis];
  }
}

}  // namespace

Executable::Executable(Backend& backend, const Program& program, std::shared_ptr<Stock> stock)
    : backend_(backend),
      stock_(std::move(stock)),
      memory_(backend.context(), program, vacated(*stock_)),
      weights_(program.weights.size()) {
  for (const std::string& source : program.kernels) {
    Stock::Kernel& kernel = *kernels_.emplace_back(&stock_->kernel(source));
    kernel.is_accepted = kernel.is_accepted || backend.vouches_for(source);
  }
  const auto is_accepted = [](const Stock::Kernel* kernel) { return kernel->is_accepted; };
  if (std::all_of(kernels_.begin(), kernels_.end(), is_accepted)) {
    // The weights go first, since precompiled kernels may still be loading.
    for (size_t i = 0; i < weights_.size(); ++i)
      weights_[i].constant = backend.upload(program.weights[i]);
    std::vector<size_t> uses(kernels_.size());
    for (const Launch& launch : program.launches)
      launches_.push_back(launch_of(program, launch, uses[launch.kernel]++));
  } else {
    try {
      backend.kernels().prepare(program.kernels);
    } catch (const Error& error) {
      backend.log()(LogLevel::kInfo, "building the kernels one by one, because ", error.what());
    }
    try_launches(program, false);
  }
  stock_->user = this;
}

void Executable::resume(const Program& program) {
  memory_.return_loans();
  if (stock_->user == this && !is_resized_) return;
  bool is_bound = std::exchange(stock_->user, nullptr) == this;
  if (is_resized_ && memory_.resize(program)) is_bound = false;
  if (!is_bound) {
    memory_.reclaim();
    for (size_t i = 0; i < launches_.size(); ++i)
      bind(program, program.launches[i], launches_[i].kernel.get());
    words_.clear();
  }
  if (is_resized_) follow_sizes(program, is_bound);
  is_resized_ = false;
  stock_->user = this;
}

// A buffer that looks like the last run's may be a new one, so all are set again.
void Executable::borrow(const Program& program, const void* const* inputs, void* const* outputs) {
  if (!memory_.can_borrow()) return;
  memory_.borrow(inputs, outputs);
  for (size_t i = 0; i < launches_.size(); ++i) {
    const std::vector<Binding>& bindings = program.launches[i].memory;
    for (size_t position = 0; position < bindings.size(); ++position) {
      const auto& [kind, index] = bindings[position];
      if (kind == Binding::Kind::kTensor && index < program.input_count + program.output_count)
        set_object(launches_[i].kernel.get(), position, memory_.object_of(index));
    }
  }
}

// Sets only the arguments that are known to differ, or that may.
void Executable::follow_sizes(const Program& program, bool may_be_stale) {
  size_t next = 0;
  for (size_t i = 0; i < launches_.size(); ++i) {
    const Launch& launch = program.launches[i];
    set_grid(launches_[i], launch);
    size_t position = launch.memory.size();
    for (size_t first = 0; first < launch.words.size(); first += Launch::kWordsPerArgument) {
      const Words words = words_at(launch, first);
      const bool is_listed = next < words_.size();
      if (is_listed ? words != words_[next] : may_be_stale)
        set_argument(launches_[i].kernel.get(), position, sizeof words, words.data());
      (is_listed ? words_[next] : words_.emplace_back()) = words;
      ++position;
      ++next;
    }
  }
}

void Executable::accept() {
  for (Stock::Kernel* kernel : kernels_) kernel->is_accepted = true;
}

std::vector<std::shared_ptr<const cl::Context::ConstantBuffer>> Executable::weights() const {
  std::vector<std::shared_ptr<const cl::Context::ConstantBuffer>> all;
  all.reserve(weights_.size());
  for (const UploadedWeights& uploaded : weights_) all.push_back(uploaded.constant);
  return all;
}

int64_t Executable::unshared_bytes() const {
  int64_t total = 0;
  for (const auto& [constant, image] : weights_) {
    if (constant.use_count() == 1) total += static_cast<int64_t>(constant->bytes);
  }
  return total;
}

void Executable::try_launches(const Program& program, bool waits_for_each) {
  const cl::Queue queue(backend_.context());
  launches_ = std::vector<cl::Launch>(program.launches.size());
  objections_.clear();
  // By kernel, so that the driver is asked about each only once.
  std::map<int, std::optional<Objection>> verdicts;
  std::vector<size_t> uses(kernels_.size());
  cl::Event last;
  for (size_t i = 0; i < launches_.size(); ++i) {
    const Launch& launch = program.launches[i];
    const size_t earlier_uses = uses[launch.kernel]++;
    if (kernels_[launch.kernel]->is_accepted) {
      launches_[i] = launch_of(program, launch, earlier_uses);
      continue;
    }
    const auto [entry, is_new] = verdicts.try_emplace(launch.kernel);
    std::optional<Objection>& verdict = entry->second;
    const auto runs = [&] { return !verdict || verdict->still_runs(); };
    try {
      if (runs()) launches_[i] = launch_of(program, launch, earlier_uses);
      if (is_new) verdict = examine(launches_[i]);
      if (runs()) last = queue.enqueue_with_event(launches_[i]);
      if (runs() && waits_for_each) queue.wait(last);
    } catch (const Error& error) {
      verdict = {Objection::Kind::kFails, 0, error.what()};
    }
    if (verdict) objections_.emplace_back(*verdict).launch = static_cast<int>(i);
  }
  try {
    if (last && !waits_for_each) queue.wait(last);
  } catch (const Error&) {
    // Some drivers refuse a launch only as it runs. Waiting for each one tells which.
    try_launches(program, true);
  }
}

std::optional<Objection> Executable::examine(const cl::Launch& launch) const {
  const cl::Device& device = backend_.device();
  const auto query = device.api->clGetKernelWorkGroupInfo;
  if (query == nullptr || !device.family.has(Family::kReportsKernelLimits)) return std::nullopt;
  size_t limit = SIZE_MAX;
  uint64_t private_bytes = 0;
  query(launch.kernel.get(), device.id, cl::kKernelGroupSize, sizeof limit, &limit, nullptr);
  query(launch.kernel.get(), device.id, cl::kKernelPrivateMemory, sizeof private_bytes,
        &private_bytes, nullptr);
  if (launch.local[0] > limit) {
    return Objection{Objection::Kind::kGroupTooLarge, 0,
                     cat("its registers allow groups of at most ", limit), static_cast<int>(limit)};
  }
  if (private_bytes == 0) return std::nullopt;
  return Objection{Objection::Kind::kSpills, 0,
                   cat("it keeps ", private_bytes, " bytes in private memory")};
}

cl::Launch Executable::launch_of(const Program& program, const Launch& launch,
                                 size_t earlier_uses) {
  auto& objects = kernels_[launch.kernel]->objects;
  while (objects.size() <= earlier_uses)
    objects.push_back(backend_.kernels().kernel(program.kernels[launch.kernel]));
  cl::Launch bound{objects[earlier_uses]};
  set_grid(bound, launch);
  bind(program, launch, bound.kernel.get());
  return bound;
}

void Executable::bind(const Program& program, const Launch& launch, cl::cl_kernel kernel) {
  size_t position = 0;
  for (const Binding& binding : launch.memory)
    set_object(kernel, position++, object_for(program, binding));
  for (size_t first = 0; first < launch.words.size(); first += Launch::kWordsPerArgument) {
    const Words words = words_at(launch, first);
    set_argument(kernel, position++, sizeof words, words.data());
  }
}

Executable::Words Executable::words_at(const Launch& launch, size_t first) {
  Words words{};
  std::copy_n(&launch.words[first], words.size(), words.begin());
  return words;
}

void Executable::set_argument(cl::cl_kernel kernel, size_t position, size_t bytes,
                              const void* value) const {
  cl::check(backend_.context().api().clSetKernelArg(kernel, position, bytes, value),
            "clSetKernelArg");
}

void Executable::set_object(cl::cl_kernel kernel, size_t position, cl::cl_mem object) const {
  set_argument(kernel, position, sizeof(void*), static_cast<const void*>(&object));
}

cl::cl_mem Executable::object_for(const Program& program, const Binding& binding) {
  if (binding.kind == Binding::Kind::kNothing) return nullptr;
  if (binding.kind == Binding::Kind::kTensor) return memory_.object_of(binding.index);
  const Weights& weights = program.weights[binding.index];
  auto& [constant, image] = weights_[binding.index];
  cl::Context& context = backend_.context();
  if (!constant) constant = backend_.upload(weights);
  if (weights.format.storage == Storage::kBuffer) return constant->buffer.get();
  if (!image) image = context.image_of(*constant, weights.format.type == DType::kF16);
  return image.get();
}

}  // namespace clpace
