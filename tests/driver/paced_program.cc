// An OpenCL program that knows nothing of clpace, for `clpace pace` to run.
// Usage: paced_program SCENARIO [PASSES [PERIOD [KERNELS [WORK]]]]
// Each pass enqueues a chain, with a flush every PERIOD kernels (0: never), and reads the result.
// It prints a checksum, and the median time in microseconds of the last third of the passes.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <string>
#include <thread>
#include <vector>

namespace {

constexpr size_t kItems = 256;
constexpr const char* kSource = R"(
kernel void stir(global uint* data, uint work, global volatile uint* progress, uint stamp) {
  uint value = data[get_global_id(0)];
  for (uint i = 0; i < work; ++i) value = (value ^ (value >> 7)) * 2654435761u + i + 1;
  data[get_global_id(0)] = value;
  if (get_global_id(0) == 0) *progress = stamp;
})";

void check(cl_int status) {
  if (status == CL_SUCCESS) return;
  std::fprintf(stderr, "OpenCL error %d\n", status);
  std::exit(1);
}

// Its objects last as long as the process.
struct Chain {
  explicit Chain(cl_uint work) {
    cl_platform_id platform = nullptr;
    cl_device_id device = nullptr;
    check(clGetPlatformIDs(1, &platform, nullptr));
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr));
    context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
    queue = clCreateCommandQueue(context, device, 0, nullptr);
    other_queue = clCreateCommandQueue(context, device, 0, nullptr);
    const char* source = kSource;
    cl_program program = clCreateProgramWithSource(context, 1, &source, nullptr, nullptr);
    check(clBuildProgram(program, 1, &device, "", nullptr, nullptr));
    kernel = clCreateKernel(program, "stir", nullptr);
    data = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, 4 * kItems, result.data(), nullptr);
    cl_mem shared = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, 4096, &progress, nullptr);
    check(clSetKernelArg(kernel, 0, sizeof(cl_mem), static_cast<void*>(&data)));
    check(clSetKernelArg(kernel, 1, sizeof work, &work));
    check(clSetKernelArg(kernel, 2, sizeof(cl_mem), static_cast<void*>(&shared)));
  }

  void launch(cl_event* event = nullptr, cl_event after = nullptr) {
    check(clSetKernelArg(kernel, 3, sizeof stamp, &++stamp));
    check(clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &kItems, nullptr, after ? 1 : 0,
                                 after ? &after : nullptr, event));
  }

  cl_event launch_and_flush(cl_event after = nullptr) {
    cl_event event = nullptr;
    launch(&event, after);
    check(clFlush(queue));
    return event;
  }

  void read(cl_command_queue from, cl_event after = nullptr) {
    check(clEnqueueReadBuffer(from, data, CL_TRUE, 0, 4 * kItems, result.data(), after ? 1 : 0,
                              after ? &after : nullptr, nullptr));
  }

  alignas(4096) std::atomic<cl_uint> progress = 0;
  alignas(4096) cl_uint stamp = 0;
  cl_context context;
  cl_command_queue queue;
  cl_command_queue other_queue;
  cl_kernel kernel;
  cl_mem data;
  std::vector<cl_uint> result = std::vector<cl_uint>(kItems, 1);
};

void spin_until(const std::function<bool()>& condition) {
  while (!condition()) std::this_thread::sleep_for(std::chrono::microseconds(50));
}

void poll(cl_event event) {
  spin_until([&] {
    cl_int state = CL_QUEUED;
    check(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, nullptr));
    return state == CL_COMPLETE;
  });
}

void raise_flag(void* flag) { *static_cast<std::atomic<bool>*>(flag) = true; }

// Each launches one kernel in the middle of a chain, and goes on only if its own flush is honoured.
std::map<std::string, void (*)(Chain&)> scenarios() {
  return {
      {"chain", [](Chain& chain) { chain.launch(); }},
      {"other_queue",
       [](Chain& chain) { chain.read(chain.other_queue, chain.launch_and_flush()); }},
      {"poll", [](Chain& chain) { poll(chain.launch_and_flush()); }},
      {"other_thread", [](Chain& chain) { std::thread(poll, chain.launch_and_flush()).join(); }},
      {"marker",
       [](Chain& chain) {
         cl_event marker = nullptr;
         chain.launch();
         check(clEnqueueMarkerWithWaitList(chain.queue, 0, nullptr, &marker));
         check(clFlush(chain.queue));
         poll(marker);
       }},
      {"callback",
       [](Chain& chain) {
         std::atomic<bool> is_done = false;
         const auto callback = [](cl_event, cl_int, void* flag) { raise_flag(flag); };
         check(clSetEventCallback(chain.launch_and_flush(), CL_COMPLETE, callback, &is_done));
         spin_until([&] { return is_done.load(); });
       }},
      {"user_event",
       [](Chain& chain) {
         cl_event gate = clCreateUserEvent(chain.context, nullptr);
         cl_event event = chain.launch_and_flush(gate);
         check(clSetUserEventStatus(gate, CL_COMPLETE));
         poll(event);
       }},
      {"destructor",
       [](Chain& chain) {
         std::atomic<bool> is_gone = false;
         cl_mem copy = clCreateBuffer(chain.context, 0, 4, nullptr, nullptr);
         const auto callback = [](cl_mem, void* flag) { raise_flag(flag); };
         check(clSetMemObjectDestructorCallback(copy, callback, &is_gone));
         chain.launch();
         check(clEnqueueCopyBuffer(chain.queue, chain.data, copy, 0, 0, 4, 0, nullptr, nullptr));
         check(clReleaseMemObject(copy));
         check(clFlush(chain.queue));
         spin_until([&] { return is_gone.load(); });
       }},
      // OpenCL does not allow this, but it works wherever the device shares the host's memory.
      {"shared_memory", [](Chain& chain) {
         chain.launch();
         check(clFlush(chain.queue));
         spin_until([&] { return chain.progress == chain.stamp; });
       }}};
}

}  // namespace

int main(int count, char** arguments) try {
  const std::vector<std::string> words(arguments, arguments + count);
  const auto number = [&](size_t i, int usual) {
    return i < words.size() ? stoi(words[i]) : usual;
  };
  const bool is_irregular = words.at(1) == "irregular";
  const auto middle = scenarios().at(is_irregular ? "chain" : words[1]);
  const int passes = number(2, 12);
  const int period = number(3, 1);
  Chain chain(number(5, 4));

  std::vector<double> times_us;
  for (int pass = 0; pass < passes; ++pass) {
    const auto start = std::chrono::steady_clock::now();
    const int kernels = number(4, 12) + (is_irregular ? pass : 0);
    for (int kernel = 1; kernel <= kernels; ++kernel) {
      kernel == kernels / 2 ? middle(chain) : chain.launch();
      if (period > 0 && kernel % period == 0 && kernel < kernels) check(clFlush(chain.queue));
    }
    chain.read(chain.queue);
    const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
    if (3 * (passes - pass - 1) < passes) times_us.push_back(time.count());
  }
  cl_uint checksum = 0;
  for (const cl_uint value : chain.result) checksum = 31 * checksum + value;
  std::sort(times_us.begin(), times_us.end());
  std::printf("%08x %.1f\n", checksum, times_us.at(times_us.size() / 2));
} catch (const std::exception& error) {
  std::fprintf(stderr, "bad arguments: %s\n", error.what());
  return 2;
}
