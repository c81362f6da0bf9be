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

// Small enough that long sums stay within the range of activations and of halves. A quantized
// tensor gets a few steps around its zero, and other integers are zero, which is a valid index.
Constant noise(const Operand& operand, int64_t count, std::minstd_rand& random) {
  const auto& [stored, storage, quantization] = operand.format;
  const DType type = operand.constant ? operand.constant->type : stored;
  const float scale = quantization ? 4 : operand.constant ? 0.1F : 1;
  std::uniform_real_distribution<float> uniform(-scale, scale);
  std::vector<float> values(count);
  for (float& value : values) {
    if (quantization) {
      const float level = std::clamp<float>(std::rint(uniform(random)) + quantization->zero_point,
                                            INT8_MIN, INT8_MAX);
      value = operand.constant ? level - quantization->zero_point : level;
    } else if (is_float(type)) {
      value = uniform(random);
    }
  }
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

std::vector<float> result_of(const std::vector<const cl::Launch*>& launches, const Operand& output,
                             int64_t output_bytes, Memory& memory, const cl::Queue& queue) {
  // All ones is NaN, so that an element that the kernel skips is noticed.
  std::vector<std::byte> bytes(output_bytes, std::byte{0xff});
  void* const target = bytes.data();
  try {
    queue.write(memory.object_of(output.tensor), 0, bytes.size(), target);
    for (const cl::Launch* launch : launches) queue.enqueue(*launch);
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

int64_t bytes_taken(const cl::Launch& launch, const cl::Device& device, uint32_t key) {
  uint64_t bytes = 0;
  if (const auto query = device.api->clGetKernelWorkGroupInfo; query != nullptr)
    query(launch.kernel.get(), device.id, key, sizeof bytes, &bytes, nullptr);
  return static_cast<int64_t>(bytes);
}

// A GPU's timestamps put microseconds more or less on a kernel, according to whether it had to wait
// in the queue. This launch keeps the GPU busy while the host enqueues that many, so that all wait.
std::optional<cl::Launch> delay_for(size_t launches, Backend& backend) {
  constexpr size_t kStepsPerLaunch = 8000;
  constexpr const char* kSource = R"(
kernel void run(global float* nowhere, int steps) {
  float x = 1.0f / steps;
  for (int i = 0; i < steps; ++i) x = x * x * 0.25f + 0.5f;
  if (x < 0) *nowhere = x;
})";
  if (backend.device().type == DeviceFacts::Type::kCpu) return std::nullopt;
  cl::Launch delay{backend.kernels().kernel(kSource), {1, 1, 1}, {1, 1, 1}};
  const auto set = backend.context().api().clSetKernelArg;
  const auto steps = static_cast<int32_t>(kStepsPerLaunch * (launches + 1));
  cl::check(set(delay.kernel.get(), 0, sizeof(void*), nullptr), "clSetKernelArg");
  cl::check(set(delay.kernel.get(), 1, sizeof steps, &steps), "clSetKernelArg");
  return delay;
}

// The launches take turns, so each finds caches as cold as it would in a network. A time is the
// first quartile of its rounds, since a disturbance only ever adds to it.
std::vector<double> typical_times(const std::vector<const cl::Launch*>& launches, int rounds,
                                  const std::optional<cl::Launch>& delay, const cl::Queue& queue) {
  std::vector<cl::Event> events;
  for (int round = 0; round < rounds; ++round) {
    if (delay && !launches.empty()) queue.enqueue(*delay);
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
  std::minstd_rand random(1);  // NOLINT(bugprone-random-generator-seed): trials must repeat
  const auto reach = [](const View& view) { return round_up(view.extent().second + 1, 4); };
  const auto extent = [&](const Operand& operand) {
    return reach(operand.view) + std::max(operand.addends.count - 1, 0) * operand.addends.stride;
  };
  const auto add_tensor = [&](const Operand& operand, Tensor::Role role, Storage storage) {
    Operand whole{operand.format, View::dense({extent(operand)}),
                  static_cast<int>(tensors_.size())};
    whole.format.storage = storage;
    tensors_.push_back({role, whole.shape()[0] * whole.format.element_bytes(), 0, 0, whole.format});
    return whole;
  };

  std::vector<std::pair<Operand*, Operand>> edges;
  for_each_read(task_, [&](Operand& operand) {
    if (!operand.constant) {
      edges.emplace_back(&operand, add_tensor(operand, Tensor::Role::kInput, Storage::kBuffer));
      inputs_.push_back(noise(operand, extent(operand), random));
    } else if (Constant& constant = *operand.constant; !constant.storage) {
      constant.storage = noise(operand, reach(constant.view), random).storage;
    }
  });
  edges.emplace_back(&task_.output,
                     add_tensor(task_.output, Tensor::Role::kOutput, Storage::kBuffer));
  output_ = edges.back().second.viewed(task_.output.view);
  task_.fault.reset();
  if (auto& kept = task_.kept)
    kept->tensor = add_tensor(*kept, Tensor::Role::kScratch, Storage::kBuffer).tensor;

  // The host reaches an image through a buffer.
  for (const auto& [operand, buffer] : edges) {
    operand->tensor = buffer.tensor;
    if (operand->format.storage == Storage::kBuffer) continue;
    const Operand image = add_tensor(*operand, Tensor::Role::kScratch, Storage::kImage);
    operand->tensor = image.tensor;
    copies_.push_back(copy_task(buffer, image));
    if (operand == &task_.output) copies_.push_back(copy_task(image, buffer));
  }
}

Program Trial::program_for(const std::vector<Choice>& choices) const {
  const Target target = backend_.target();
  Lowered lowered{std::vector(choices.size() + 1, task_), tensors_,
                  static_cast<int>(inputs_.size()), 1};
  lowered.tasks.insert(lowered.tasks.end(), copies_.begin(), copies_.end());
  size_t next = 0;
  return assemble(std::move(lowered), target, [&](const Task& task) -> Selection {
    const size_t launch = next++;
    if (launch == 0 || launch > choices.size()) return portable_selection(task, target);
    const Choice& choice = choices[launch - 1];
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
  const std::vector<cl::Launch>& launches = executable.launches();
  std::vector<Measurement> all(choices.size() + 1);
  for (size_t i = 0; i < all.size(); ++i) {
    all[i] = {program.launches[i], digest(program.kernels[program.launches[i].kernel])};
  }
  for (const Objection& objection : executable.objections()) {
    if (objection.still_runs()) continue;
    if (program.launches[objection.launch].chosen_by == Launch::ChosenBy::kFallback)
      fail(objection.reason);
    all[objection.launch].error = objection.reason;
  }

  const cl::Queue queue(backend_.context(), /*profiling=*/true);
  std::vector<const void*> inputs;
  inputs.reserve(inputs_.size());
  for (const Constant& input : inputs_) inputs.push_back(input.storage.get());
  executable.memory().upload(queue, inputs.data());
  const auto result = [&](size_t subject) {
    std::vector<const cl::Launch*> order;
    for (size_t copy = all.size(); copy < launches.size(); ++copy) order.push_back(&launches[copy]);
    order.insert(order.end() - (task_.output.format.storage == Storage::kImage ? 1 : 0),
                 &launches[subject]);
    return result_of(order, output_, tensors_[output_.tensor].bytes, executable.memory(), queue);
  };

  const std::vector<float> expected = result(0);
  const Precision precision = backend_.target().precision;
  const double tolerance = precision == Precision::kFp16Fast                       ? 3e-2
                           : precision == Precision::kFp16 || rounds_values(task_) ? 3e-3
                                                                                   : 2e-5;
  std::vector<const cl::Launch*> right;
  for (size_t i = 1; i < all.size(); ++i) {
    if (!all[i].error.empty()) continue;
    try {
      if (!agree(result(i), expected, tolerance)) fail("wrong result");
      right.push_back(&launches[i]);
      all[i].local_bytes = bytes_taken(launches[i], backend_.device(), cl::kKernelLocalMemory);
      all[i].private_bytes = bytes_taken(launches[i], backend_.device(), cl::kKernelPrivateMemory);
    } catch (const Error& error) {
      all[i].error = error.what();
    }
  }

  all.erase(all.begin());
  const std::vector<double> times =
      typical_times(right, std::max(rounds, 1), delay_for(right.size(), backend_), queue);
  auto time = times.begin();
  for (Measurement& measurement : all) {
    if (measurement.error.empty()) measurement.us = *time++;
  }
  return all;
}

}  // namespace clpace
