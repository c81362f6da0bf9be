#include "tuner/trial.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "base/error.h"
#include "base/hash.h"
#include "base/stopwatch.h"
#include "compiler/selector.h"
#include "runtime/executable.h"

namespace clpace {
namespace {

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
  if (!task.prologue.empty() && rounds_values(task.prologue[0])) return true;
  return std::any_of(task.epilogue.terms.begin(), task.epilogue.terms.end(),
                     [](const Epilogue::Term& term) {
                       return term.kind == Epilogue::Term::Kind::kApply &&
                              (term.fn == Fn::kRoundHalfEven || term.fn == Fn::kRoundHalfAway ||
                               term.fn == Fn::kCast);
                     });
}

std::vector<float> result_of(const cl::Launch& launch, const Operand& output, int64_t output_bytes,
                             Memory& memory, const cl::Queue& queue) {
  // All ones is NaN, so that an element that the kernel skips is noticed.
  std::vector<std::byte> bytes(output_bytes, std::byte{0xff});
  void* const target = bytes.data();
  try {
    queue.write(memory.object_of(output.tensor), 0, bytes.size(), target);
    queue.enqueue(launch);
    memory.download(queue, &target);
    memory.deliver(&target);
  } catch (const Error&) {
    queue.drain();
    throw;
  }
  Constant result = Constant::borrow(output.format.type, {}, target);
  result.view = output.view;
  return result.floats();
}

// The launches take turns, so each finds caches as cold as it would in a network. A time is the
// first quartile of its rounds, since a disturbance only ever adds to it.
std::vector<double> typical_times(const std::vector<const cl::Launch*>& launches, int rounds,
                                  const cl::Queue& queue) {
  std::vector<cl::Event> events;
  for (int round = 0; round < rounds; ++round) {
    for (const cl::Launch* launch : launches) events.push_back(queue.enqueue_with_event(*launch));
  }
  if (!events.empty()) queue.wait(events.back());

  std::vector<double> typical;
  for (size_t i = 0; i < launches.size(); ++i) {
    std::vector<double> times;
    for (size_t at = i; at < events.size(); at += launches.size()) {
      const uint64_t start = queue.timestamp(events[at], cl::kProfilingStart);
      const uint64_t end = queue.timestamp(events[at], cl::kProfilingEnd);
      if (start > 0 && end > start + 1) {
        times.push_back(static_cast<double>(end - start) / 1e3);
      } else {  // the driver's timestamps are useless
        Stopwatch watch;
        queue.wait(queue.enqueue_with_event(*launches[i]));
        times.push_back(watch.lap_us());
      }
    }
    std::sort(times.begin(), times.end());
    typical.push_back(times[times.size() / 4]);
  }
  return typical;
}

}  // namespace

Trial::Trial(Backend& backend, Task task) : backend_(backend), task_(std::move(task)) {
  // Small enough that long sums stay within the range of activations and of halves.
  constexpr float kWeightScale = 0.1F;
  std::minstd_rand random(1);  // NOLINT(bugprone-random-generator-seed): trials must repeat
  const auto reach = [](const View& view) { return view.extent().second + 1; };
  const auto add_tensor = [&](Operand& operand, Tensor::Role role) {
    operand.tensor = static_cast<int>(tensors_.size());
    const int64_t bytes = reach(operand.view) * operand.format.element_bytes();
    tensors_.push_back({role, bytes, 0, 0, operand.format});
  };
  for_each_read(task_, [&](Operand& operand) {
    if (!operand.constant) {
      add_tensor(operand, Tensor::Role::kInput);
      inputs_.push_back(noise(operand.format.type, reach(operand.view), 1, random));
    } else if (Constant& constant = *operand.constant; !constant.storage) {
      constant.storage = noise(constant.type, reach(constant.view), kWeightScale, random).storage;
    }
  });
  add_tensor(task_.output, Tensor::Role::kOutput);
  task_.fault.reset();
}

Program Trial::program_for(const std::vector<Choice>& choices) const {
  const Target target = backend_.target();
  const auto inputs = static_cast<int>(inputs_.size());
  size_t selected = 0;
  return assemble({std::vector(choices.size() + 1, task_), tensors_, inputs, 1}, target,
                  [&](const Task& task) -> Selection {
                    if (selected++ == 0) return portable_selection(task, target);
                    const Choice& choice = choices[selected - 2];
                    return {choice, Launch::ChosenBy::kForce, choice.write(task, target)};
                  });
}

std::vector<std::string> Trial::sources(const std::vector<Choice>& choices) const {
  const Program program = program_for(choices);
  std::vector<std::string> all;
  all.reserve(program.launches.size());
  for (const Launch& launch : program.launches) all.push_back(program.kernels[launch.kernel]);
  return all;
}

std::vector<Measurement> Trial::measure(const std::vector<Choice>& choices, int rounds) const {
  const Program program = program_for(choices);
  Executable executable(backend_, program);
  std::vector<Measurement> all;
  all.reserve(program.launches.size());
  for (const Launch& launch : program.launches) {
    all.push_back({launch, digest(program.kernels[launch.kernel])});
  }
  for (const Refusal& refusal : executable.refusals()) all[refusal.launch].error = refusal.reason;
  if (!all[0].error.empty()) fail(all[0].error);

  const cl::Queue queue(backend_.context(), /*profiling=*/true);
  std::vector<const void*> inputs;
  inputs.reserve(inputs_.size());
  for (const Constant& input : inputs_) inputs.push_back(input.storage.get());
  executable.memory().upload(queue, inputs.data());
  const auto result = [&](size_t launch) {
    return result_of(executable.launches()[launch], task_.output, tensors_.back().bytes,
                     executable.memory(), queue);
  };

  const std::vector<float> expected = result(0);
  const double tolerance = backend_.target().half || rounds_values(task_) ? 3e-3 : 2e-5;
  std::vector<const cl::Launch*> right;
  for (size_t i = 1; i < all.size(); ++i) {
    if (!all[i].error.empty()) continue;
    try {
      if (!agree(result(i), expected, tolerance)) fail("wrong result");
      right.push_back(&executable.launches()[i]);
    } catch (const Error& error) {
      all[i].error = error.what();
    }
  }

  all.erase(all.begin());
  const std::vector<double> times = typical_times(right, std::max(rounds, 1), queue);
  auto time = times.begin();
  for (Measurement& measurement : all) {
    if (measurement.error.empty()) measurement.us = *time++;
  }
  return all;
}

}  // namespace clpace
