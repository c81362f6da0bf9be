#include "tuning/trial.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <random>

#include "base/error.h"
#include "tuning/table.h"

namespace clpace {
namespace {

// The number of elements from the start of the storage to the view's furthest.
int64_t reach_of(const View& view) {
  int64_t last = view.offset;
  for (size_t i = 0; i < view.shape.size(); ++i) {
    last += std::max<int64_t>(view.strides[i], 0) * (view.shape[i] - 1);
  }
  return last + 1;
}

// Integers are zero, which is a valid index.
Constant noise(DType type, int64_t count, float scale, std::minstd_rand& random) {
  std::vector<float> values(count);
  std::uniform_real_distribution<float> uniform(-scale, scale);
  if (is_float(type)) std::generate(values.begin(), values.end(), [&] { return uniform(random); });
  return Constant::of({count}, values, type);
}

bool agree(const std::vector<float>& result, const std::vector<float>& expected, double tolerance) {
  double error = 0;
  double size = 0;
  for (size_t i = 0; i < result.size(); ++i) {
    if (std::isfinite(expected[i])) {
      error += std::pow(result[i] - expected[i], 2);
      size += std::pow(expected[i], 2);
    } else if (std::isfinite(result[i])) {
      return false;
    }
  }
  return error <= tolerance * tolerance * size;
}

bool rounds_values(const Task& task) {
  if (!task.feeder.empty() && rounds_values(task.feeder[0])) return true;
  return std::any_of(task.tail.terms.begin(), task.tail.terms.end(), [](const Tail::Term& term) {
    return term.kind == Tail::Term::Kind::kApply &&
           (term.fn == Fn::kRoundHalfEven || term.fn == Fn::kRoundHalfAway || term.fn == Fn::kCast);
  });
}

}  // namespace

Task without_weights(Task task) {
  const auto own = [](Constant& constant) {
    constant = Constant::copy(constant.type, constant.view.shape, constant.bytes().data());
  };
  std::for_each(task.tail.scalars.begin(), task.tail.scalars.end(), own);
  for (Task& feeder : task.feeder) feeder = without_weights(std::move(feeder));
  for_each_read(task, [&](Operand& operand) {
    if (operand.constant && is_float(operand.type)) operand.constant->storage.reset();
    if (operand.constant && !is_float(operand.type)) own(*operand.constant);
  });
  return task;
}

Trial::Trial(Backend& backend, Task task)
    : backend_(backend), task_(std::move(task)), queue_(backend.context(), true) {
  std::minstd_rand random(1);  // NOLINT(bugprone-random-generator-seed): trials must repeat
  Lowered layout;
  std::vector<Constant> contents;
  const auto add_storage = [&](Operand& operand, Storage::Role role) {
    operand.storage = static_cast<int>(layout.storages.size());
    layout.storages.push_back(
        {role, reach_of(operand.view) * static_cast<int64_t>(size_of(operand.type)), 0, 0});
  };
  // Small enough that long sums stay within the range of activations and of halves.
  constexpr float kWeightScale = 0.1F;
  for_each_read(task_, [&](Operand& operand) {
    if (!operand.constant) {
      add_storage(operand, Storage::Role::kInput);
      contents.push_back(noise(operand.type, reach_of(operand.view), 1, random));
    } else if (!operand.constant->storage) {
      const int64_t count = reach_of(operand.constant->view);
      operand.constant->storage = noise(operand.type, count, kWeightScale, random).storage;
    }
  });
  add_storage(task_.output, Storage::Role::kOutput);
  output_ = task_.output;
  output_bytes_ = layout.storages.back().bytes;
  task_.fault.reset();

  memory_ = std::make_unique<Memory>(backend.context(), layout, contents.size(), 1);
  memory_->locate(task_);
  std::vector<const void*> inputs;
  inputs.reserve(contents.size());
  for (const Constant& content : contents) inputs.push_back(content.storage.get());
  memory_->upload(queue_, inputs.data());
  queue_.drain();
}

std::vector<float> Trial::result_of(const Step& step) {
  // All ones is NaN, so that an element that the kernel skips is noticed.
  std::vector<std::byte> bytes(output_bytes_, std::byte{0xff});
  void* const target = bytes.data();
  try {
    queue_.write(memory_->buffer_of(output_.storage), 0, bytes.size(), target);
    queue_.enqueue(step.launch);
    memory_->download(queue_, &target);
  } catch (const Error&) {
    queue_.drain();
    throw;
  }
  Constant result = Constant::borrow(output_.type, {}, target);
  result.view = output_.view;
  return result.floats();
}

// The steps take turns, so each finds caches as cold as it would in a network. A time is the
// first quartile of its rounds, since a disturbance only ever adds to it.
std::vector<double> Trial::typical_times(const std::vector<Step>& steps, int rounds) const {
  std::vector<cl::Event> events;
  for (int round = 0; round < rounds; ++round) {
    for (const Step& step : steps) events.push_back(queue_.enqueue_with_event(step.launch));
  }
  if (!events.empty()) queue_.wait(events.back());
  std::vector<double> typical;
  for (size_t i = 0; i < steps.size(); ++i) {
    std::vector<double> times;
    for (size_t at = i; at < events.size(); at += steps.size()) {
      const uint64_t start = queue_.timestamp(events[at], cl::kProfilingStart);
      const uint64_t end = queue_.timestamp(events[at], cl::kProfilingEnd);
      if (start > 0 && end > start + 1) {
        times.push_back(static_cast<double>(end - start) / 1e3);
      } else {  // the driver's timestamps are useless
        const auto before = std::chrono::steady_clock::now();
        queue_.wait(queue_.enqueue_with_event(steps[i].launch));
        times.push_back(
            std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - before)
                .count());
      }
    }
    std::sort(times.begin(), times.end());
    typical.push_back(times[times.size() / 4]);
  }
  return typical;
}

std::vector<std::string> Trial::sources(const std::vector<Choice>& choices) const {
  std::vector<std::string> all = {portable_kernel(task_, backend_.target()).second.source};
  for (const Choice& choice : choices) all.push_back(choice.write(task_, backend_.target()).source);
  return all;
}

Json Trial::measure(const std::vector<Choice>& choices, int rounds) {
  const Target target = backend_.target();
  const KernelCall portable = portable_kernel(task_, target).second;
  const std::vector<float> expected = result_of(Step::bind(backend_, *memory_, portable));
  const double tolerance = target.half || rounds_values(task_) ? 3e-3 : 2e-5;

  std::vector<Json> entries;
  std::vector<Step> steps;
  for (const Choice& choice : choices) {
    const KernelCall call = choice.write(task_, target);
    entries.push_back(
        Json::object({{"choice", choice.name()}, {"source", TuningTable::source_digest(call)}}));
    try {
      Step step = Step::bind(backend_, *memory_, call);
      if (!agree(result_of(step), expected, tolerance)) fail("wrong result");
      steps.push_back(std::move(step));
    } catch (const Error& error) {
      entries.back().set("error", error.what());
    }
  }
  link_prefetches(backend_.context(), steps);
  const std::vector<double> times = typical_times(steps, std::max(rounds, 1));
  auto time = times.begin();
  for (Json& entry : entries) {
    if (entry.find("error") == nullptr) entry.set("us", *time++);
  }
  return entries;
}

}  // namespace clpace
