// Runs an ONNX model on OpenCL through ONNX Runtime's C++ API, with no Python, and compares the
// answer with the CPU's. The model's inputs and outputs must be float tensors.
#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <random>
#include <stdexcept>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace {

constexpr float kTolerance = 1e-4F;  // of the largest output

// Everything that an application needs to add for clpace.
Ort::Session open_on_opencl(Ort::Env& env, const char* library, const char* model) {
  env.RegisterExecutionProviderLibrary("clpace", library);
  for (const Ort::ConstEpDevice& device : env.GetEpDevices()) {
    if (device.EpName() != std::string_view("ClpaceExecutionProvider")) continue;
    std::cout << "Device: " << device.EpMetadata().GetValue("opencl_name") << '\n';
    Ort::SessionOptions options;
    const std::unordered_map<std::string, std::string> clpace_options = {{"precision", "fp32"}};
    options.AppendExecutionProvider_V2(env, {device}, clpace_options);
    // Without this line, the nodes that clpace does not support run on the CPU.
    options.AddConfigEntry("session.disable_cpu_ep_fallback", "1");
    return {env, model, options};
  }
  throw std::runtime_error("the library offers no OpenCL device");
}

size_t float_count(const Ort::Value& tensor) {
  const auto info = tensor.GetTensorTypeAndShapeInfo();
  if (info.GetElementType() != ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT) {
    throw std::runtime_error("this example handles float tensors only");
  }
  return info.GetElementCount();
}

// Sizes that the model leaves open become 1.
std::vector<Ort::Value> random_inputs(const Ort::Session& session) {
  std::mt19937 random(std::random_device{}());
  std::uniform_real_distribution<float> uniform(0, 1);
  const Ort::AllocatorWithDefaultOptions allocator;
  std::vector<Ort::Value> inputs;
  for (size_t i = 0; i < session.GetInputCount(); ++i) {
    auto shape = session.GetInputTypeInfo(i).GetTensorTypeAndShapeInfo().GetShape();
    std::replace(shape.begin(), shape.end(), int64_t{-1}, int64_t{1});
    Ort::Value& input =
        inputs.emplace_back(Ort::Value::CreateTensor<float>(allocator, shape.data(), shape.size()));
    std::generate_n(input.GetTensorMutableData<float>(), float_count(input),
                    [&] { return uniform(random); });
  }
  return inputs;
}

std::vector<const char*> c_strings(const std::vector<std::string>& names) {
  std::vector<const char*> pointers;
  pointers.reserve(names.size());
  for (const std::string& name : names) pointers.push_back(name.c_str());
  return pointers;
}

std::vector<Ort::Value> run(Ort::Session& session, const std::vector<Ort::Value>& inputs) {
  const auto input_names = session.GetInputNames();
  const auto output_names = session.GetOutputNames();
  return session.Run(Ort::RunOptions(), c_strings(input_names).data(), inputs.data(), inputs.size(),
                     c_strings(output_names).data(), output_names.size());
}

bool agrees(const Ort::Value& actual, const Ort::Value& expected) {
  const size_t count = float_count(expected);
  const float* ours = actual.GetTensorData<float>();
  const float* theirs = expected.GetTensorData<float>();
  float largest = 0;
  for (size_t i = 0; i < count; ++i) largest = std::max(largest, std::abs(theirs[i]));
  return std::equal(ours, ours + float_count(actual), theirs, theirs + count,
                    [&](float a, float b) { return std::abs(a - b) <= kTolerance * largest; });
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 3) {
    std::cerr << "usage: run_onnx PATH/TO/libclpace.so MODEL.onnx\n";
    return 2;
  }
  try {
    Ort::Env env;
    Ort::Session opencl = open_on_opencl(env, arguments[1], arguments[2]);
    Ort::Session cpu(env, arguments[2], Ort::SessionOptions());
    const std::vector<Ort::Value> inputs = random_inputs(cpu);
    const std::vector<Ort::Value> actual = run(opencl, inputs);
    const std::vector<Ort::Value> expected = run(cpu, inputs);
    const bool same = std::equal(actual.begin(), actual.end(), expected.begin(), agrees);
    std::cout << "The outputs " << (same ? "agree with" : "differ from") << " the CPU's.\n";
    return same ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
}
