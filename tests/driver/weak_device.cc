// Makes the system's device pose as a weak one, and refuses whatever that one could not do.
// CLPACE_TEST_WEAKNESSES is a comma-separated list of the names in kNames.
#include "weak_device.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <sstream>
#include <string>

#include "opencl/api.h"

WeakCounts weak_counts;

namespace {

using namespace clpace::cl;

enum Weakness {
  kOpenCl12,
  kNoImages,
  kNoHalf,
  kGroupsOf12,
  kLittleLocalMemory,
  kSmallAllocations,
  kNoBinaries,
  kNoFlags,
  kNoExtensionSymbols,
  kNoBuilds,
  kNoLaunches,
  kGpu,           // a discrete one, so that plans want large groups, local memory and staging
  kSecretive,     // it reports none of its weaknesses, and claims half arithmetic
  kLateRefusals,  // a refused launch seems to succeed, and the next wait fails
  kOtherDriver,
  kClaimsHalf,  // for NVIDIA's driver, which compiles half types without listing them
  kMali,
  kAdreno650,         // as Qualcomm's driver names it; a program may hold one kernel only
  kKernelGroupsOf32,  // as only CL_KERNEL_WORK_GROUP_SIZE tells
  kSpillsOver8Sums,
  kParameters1024,
  kParameters256,
  kInexactDivision,
  kNoDotProduct,
  kArmDot,
  kArmAccumulatingDot,
  kQualcommDot,
};
constexpr std::array kNames = {"opencl_1_2",
                               "no_images",
                               "no_half",
                               "groups_of_12",
                               "little_local_memory",
                               "small_allocations",
                               "no_binaries",
                               "no_flags",
                               "no_extension_symbols",
                               "no_builds",
                               "no_launches",
                               "gpu",
                               "secretive",
                               "late_refusals",
                               "other_driver",
                               "claims_half",
                               "mali",
                               "adreno_650",
                               "kernel_groups_of_32",
                               "spills_over_8_sums",
                               "parameters_1024",
                               "parameters_256",
                               "inexact_division",
                               "no_dot_product",
                               "arm_dot",
                               "arm_dot_acc",
                               "qcom_dot8_acc"};

// An extension, and its function as its specification defines it.
struct DotProduct {
  Weakness weakness;
  const char* extension;
  const char* definition;
};
constexpr std::array kDotProducts = {
    DotProduct{kArmDot, "cl_arm_integer_dot_product_int8",
               "#define arm_dot(a, b) signed_dot(a, b)"},
    DotProduct{kArmAccumulatingDot, "cl_arm_integer_dot_product_accumulate_int8",
               "#define arm_dot_acc(a, b, sum) (signed_dot(a, b) + (sum))"},
    DotProduct{kQualcommDot, "cl_qcom_dot_product8",
               "#define qcom_dot8_acc(a, b, sum) add_sat(mixed_dot(a, b), sum)"}};
constexpr const char* kDotFunctions = R"(
int sum_of_lanes(int4 v) { return v.x + v.y + v.z + v.w; }
int signed_dot(char4 a, char4 b) { return sum_of_lanes(convert_int4(a) * convert_int4(b)); }
int mixed_dot(uint a, uint b) {
  return sum_of_lanes(convert_int4(as_char4(a)) * convert_int4(as_uchar4(b)));
}
)";

constexpr size_t kGroupItems = 12;
constexpr size_t kKernelGroupItems = 32;
constexpr uint64_t kLocalBytes = 1024;
constexpr uint64_t kAllocationBytes = 1U << 16U;

constexpr int32_t kOutOfResources = -5;
constexpr int32_t kBuildFailure = -11;
constexpr int32_t kEarlierFailure = -14;
constexpr int32_t kInvalidBinary = -42;
constexpr int32_t kInvalidArgumentSize = -51;
constexpr int32_t kInvalidOperation = -59;
constexpr int32_t kInvalidBufferSize = -61;

bool has(Weakness weakness) {
  static const auto chosen = [] {
    std::array<bool, kNames.size()> flags{};
    const char* text = std::getenv("CLPACE_TEST_WEAKNESSES");
    std::istringstream names(text != nullptr ? text : "");
    for (std::string name; std::getline(names, name, ',');) {
      flags.at(std::find(kNames.begin(), kNames.end(), name) - kNames.begin()) = true;
    }
    return flags;
  }();
  return chosen[weakness];
}

bool admits(Weakness weakness) { return has(weakness) && !has(kSecretive); }

#define SYSTEM(name) reinterpret_cast<decltype(Api::name)>(system_function(#name))

int32_t refuse(int32_t status) {
  ++weak_counts.refusals;
  return status;
}

std::nullptr_t refuse(int32_t status, int32_t* result) {
  *result = refuse(status);
  return nullptr;
}

const DotProduct* dot_product() {
  for (const DotProduct& product : kDotProducts) {
    if (has(product.weakness)) return &product;
  }
  return nullptr;
}

size_t parameter_limit() { return has(kParameters256) ? 256 : has(kParameters1024) ? 1024 : 0; }

bool hides(const std::string& extension) {
  if (extension == "cl_khr_fp16") return has(kNoHalf);
  return extension == "cl_khr_integer_dot_product" &&
         (has(kNoDotProduct) || dot_product() != nullptr);
}

std::string extensions_of(cl_device_id device) {
  std::string listed;
  if (!has(kOpenCl12)) {
    std::istringstream names(query_text(SYSTEM(clGetDeviceInfo), device, kDeviceExtensions));
    for (std::string name; names >> name;) {
      if (!hides(name)) listed += name + ' ';
    }
  }
  if (has(kClaimsHalf) || (has(kNoHalf) && has(kSecretive))) listed += "cl_khr_fp16 ";
  if (const DotProduct* product = dot_product()) listed += product->extension + std::string(" ");
  if (has(kNoExtensionSymbols)) listed += "cl_khr_command_buffer";
  return listed;
}

int32_t device_info(cl_device_id device, uint32_t key, size_t room, void* value, size_t* written) {
  const auto bytes = [&](const void* data, size_t size) {
    if (written != nullptr) *written = size;
    if (value != nullptr) std::memcpy(value, data, std::min(size, room));
    return 0;
  };
  const auto number = [&](auto answer) { return bytes(&answer, sizeof answer); };
  const auto text = [&](const std::string& answer) {
    return bytes(answer.c_str(), answer.size() + 1);
  };
  if (key == kDeviceExtensions) return text(extensions_of(device));
  if (key == kDeviceVersion && has(kOpenCl12)) return text("OpenCL 1.2");
  if (key == kDeviceName && has(kMali)) return text("Mali-G76 r0p0");
  if (key == kDeviceName && has(kAdreno650)) return text("QUALCOMM Adreno(TM)");
  if (key == kDeviceVersion && has(kAdreno650)) return text("OpenCL 2.0 Adreno(TM) 650");
  if (key == kDeviceMaxParameterSize && parameter_limit() > 0) return number(parameter_limit());
  if (key == kDeviceSingleFpConfig && has(kInexactDivision)) return number(uint64_t{0});
  if (key == kDriverVersion && has(kOtherDriver)) return text("another");
  if (key == kDeviceImageSupport && admits(kNoImages)) return number(0U);
  if (key == kDeviceMaxGroupSize && admits(kGroupsOf12)) return number(kGroupItems);
  if (key == kDeviceLocalMemorySize && admits(kLittleLocalMemory)) return number(kLocalBytes);
  if (key == kDeviceMaxAllocation && admits(kSmallAllocations)) return number(kAllocationBytes);
  if (key == kDeviceType && has(kGpu)) return number(uint64_t{kDeviceTypeGpu});
  if (key == kDeviceHostUnifiedMemory && has(kGpu)) return number(0U);
  if (key == kDeviceLocalMemoryType && has(kGpu)) return number(kDedicatedLocalMemory);
  return SYSTEM(clGetDeviceInfo)(device, key, room, value, written);
}

cl_mem create_buffer(cl_context context, uint64_t flags, size_t bytes, void* data,
                     int32_t* status) {
  if (has(kSmallAllocations) && bytes > kAllocationBytes) return refuse(kInvalidBufferSize, status);
  return SYSTEM(clCreateBuffer)(context, flags, bytes, data, status);
}

cl_mem create_image(cl_context context, uint64_t flags, const cl_image_format* format,
                    const cl_image_desc* shape, void* data, int32_t* status) {
  if (has(kNoImages)) return refuse(kInvalidOperation, status);
  return SYSTEM(clCreateImage)(context, flags, format, shape, data, status);
}

void replace_all(std::string& text, const std::string& part, const std::string& replacement) {
  for (size_t at = 0; (at = text.find(part, at)) != std::string::npos; at += replacement.size()) {
    text.replace(at, part.size(), replacement);
  }
}

// The sums in a work item's tile, by the name of each kernel that came from source.
class TileSizes {
 public:
  // Returns how many kernels the program has.
  int read(const std::string& program) {
    const std::lock_guard lock(mutex_);
    int count = 0;
    std::string kernel;
    std::istringstream lines(program);
    for (std::string line; std::getline(lines, line);) {
      std::string directive;
      std::string macro;
      std::string value;
      std::istringstream(line) >> directive >> macro >> value;
      if (directive != "#define") continue;
      if (macro == "run") {
        sums_[kernel = value] = 1;
        ++count;
      } else if (macro == "TILE_ROWS" || macro == "TILE_COLUMNS") {
        sums_[kernel] *= std::stoi(value);
      }
    }
    return count;
  }

  int sums_of(cl_kernel kernel) {
    constexpr uint32_t kKernelFunctionName = 0x1190;
    using Query = int32_t (*)(cl_kernel, uint32_t, size_t, void*, size_t*);
    const auto query = reinterpret_cast<Query>(system_function("clGetKernelInfo"));
    const std::lock_guard lock(mutex_);
    return sums_[query_text(query, kernel, kKernelFunctionName)];
  }

 private:
  std::mutex mutex_;
  std::map<std::string, int> sums_;
};

TileSizes& tile_sizes() {
  static TileSizes sizes;
  return sizes;
}

// NVIDIA's compiler has half types and their arithmetic, but not the functions that take them.
std::string half_functions() {
  std::string text;
  const auto define = [&](const std::string& name, const std::string& rest) {
    text += "#undef " + name + "\n#define " + name + rest + '\n';
  };
  for (const std::string lanes : {"4", "8", "16"}) {
    define("convert_half" + lanes, "(x) __builtin_convertvector(x, half" + lanes + ')');
    define("convert_float" + lanes, "(x) __builtin_convertvector(x, float" + lanes + ')');
    define("as_half" + lanes, "(x) __builtin_astype(x, half" + lanes + ')');
  }
  define("read_imageh", "(...) convert_half4(read_imagef(__VA_ARGS__))");
  define("write_imageh", "(image, at, x) write_imagef(image, at, convert_float4(x))");
  return text;
}

cl_program from_source(cl_context context, uint32_t count, const char** parts, const size_t* sizes,
                       int32_t* status) {
  ++weak_counts.source_programs;
  std::string text;
  for (uint32_t i = 0; i < count; ++i) {
    text.append(parts[i], sizes != nullptr ? sizes[i] : std::strlen(parts[i]));
  }
  const std::string pragma = "#pragma OPENCL EXTENSION ";
  if (tile_sizes().read(text) > 1 && has(kAdreno650)) text = "#error more than one kernel";
  if (has(kNoHalf)) replace_all(text, pragma + "cl_khr_fp16", "#error no half arithmetic");
  if (has(kClaimsHalf)) text.insert(0, half_functions());
  if (has(kInexactDivision)) {
    replace_all(text, "dividend / divisor", "nextafter(nextafter(dividend / divisor, 0.0f), 0.0f)");
  }
  if (const DotProduct* product = dot_product()) {
    replace_all(text, pragma + product->extension + " : enable", product->definition);
    text.insert(0, kDotFunctions);
  }
  const char* start = text.c_str();
  return SYSTEM(clCreateProgramWithSource)(context, 1, &start, nullptr, status);
}

cl_program from_binary(cl_context context, uint32_t count, const cl_device_id* devices,
                       const size_t* sizes, const unsigned char** binaries, int32_t* statuses,
                       int32_t* status) {
  ++weak_counts.binary_programs;
  if (has(kNoBinaries)) return refuse(kInvalidBinary, status);
  return SYSTEM(clCreateProgramWithBinary)(context, count, devices, sizes, binaries, statuses,
                                           status);
}

int32_t build(cl_program program, uint32_t count, const cl_device_id* devices, const char* flags,
              void (*notify)(cl_program, void*), void* argument) {
  std::string all = flags != nullptr ? flags : "";
  // A rejected flag has a status of its own, which not every driver uses.
  if (has(kNoBuilds) || (has(kNoFlags) && !all.empty())) return refuse(kBuildFailure);
  if (has(kOpenCl12)) all += " -cl-std=CL1.2";
  const int32_t status =
      SYSTEM(clBuildProgram)(program, count, devices, all.c_str(), notify, argument);
  return status == 0 ? 0 : refuse(status);
}

int32_t program_info(cl_program program, uint32_t key, size_t room, void* value, size_t* written) {
  if (has(kNoBinaries) && key == kProgramBinaries) return refuse(kInvalidOperation);
  if (has(kNoBinaries) && key == kProgramBinarySizes) {
    std::memset(value, 0, room);
    return 0;
  }
  return SYSTEM(clGetProgramInfo)(program, key, room, value, written);
}

uint64_t local_bytes_of(cl_kernel kernel) {
  using Query = int32_t (*)(cl_kernel, cl_device_id, uint32_t, size_t, void*, size_t*);
  uint64_t bytes = 0;
  reinterpret_cast<Query>(system_function("clGetKernelWorkGroupInfo"))(
      kernel, nullptr, kKernelLocalMemory, sizeof bytes, &bytes, nullptr);
  return bytes;
}

// A CPU driver's own answers would mean nothing for the GPU that it poses as.
int32_t kernel_info(cl_kernel kernel, cl_device_id device, uint32_t key, size_t room, void* value,
                    size_t* written) {
  if (key == kKernelGroupSize && has(kKernelGroupsOf32)) {
    *static_cast<size_t*>(value) = kKernelGroupItems;
  } else if (key == kKernelPrivateMemory && has(kGpu)) {
    const bool spills = has(kSpillsOver8Sums) && tile_sizes().sums_of(kernel) > 8;
    *static_cast<uint64_t*>(value) = spills ? 64 : 0;
  } else {
    return SYSTEM(clGetKernelWorkGroupInfo)(kernel, device, key, room, value, written);
  }
  return 0;
}

// A kernel's arguments are set in order, and each is aligned to its size.
int32_t set_argument(cl_kernel kernel, uint32_t index, size_t bytes, const void* value) {
  thread_local size_t end = 0;
  end = (index == 0 ? 0 : (end + bytes - 1) / bytes * bytes) + bytes;
  if (parameter_limit() > 0 && end > parameter_limit()) return refuse(kInvalidArgumentSize);
  return SYSTEM(clSetKernelArg)(kernel, index, bytes, value);
}

thread_local bool failure_pending = false;

int32_t launch(cl_command_queue queue, cl_kernel kernel, uint32_t rank, const size_t* offset,
               const size_t* global, const size_t* local, uint32_t count, const cl_event* after,
               cl_event* event) {
  size_t items = 1;
  for (uint32_t axis = 0; axis < rank; ++axis) items *= local[axis];
  if (has(kNoLaunches) || (has(kGroupsOf12) && items > kGroupItems) ||
      (has(kKernelGroupsOf32) && items > kKernelGroupItems) ||
      (has(kLittleLocalMemory) && local_bytes_of(kernel) > kLocalBytes)) {
    if (!has(kLateRefusals)) return refuse(kOutOfResources);
    failure_pending = true;
    using Mark = int32_t (*)(cl_command_queue, uint32_t, const cl_event*, cl_event*);
    return reinterpret_cast<Mark>(system_function("clEnqueueMarkerWithWaitList"))(queue, count,
                                                                                  after, event);
  }
  return SYSTEM(clEnqueueNDRangeKernel)(queue, kernel, rank, offset, global, local, count, after,
                                        event);
}

int32_t wait(uint32_t count, const cl_event* events) {
  const int32_t status = SYSTEM(clWaitForEvents)(count, events);
  if (!failure_pending) return status;
  failure_pending = false;
  return refuse(kEarlierFailure);
}

template <typename Data, typename... Rest>
int32_t transfer(cl_command_queue queue, cl_mem buffer, uint32_t blocks, size_t offset,
                 size_t bytes, Data* data, Rest... rest) {
  weak_counts.bytes_moved += static_cast<int64_t>(bytes);
  if constexpr (std::is_const_v<Data>) {
    return SYSTEM(clEnqueueWriteBuffer)(queue, buffer, blocks, offset, bytes, data, rest...);
  } else {
    return SYSTEM(clEnqueueReadBuffer)(queue, buffer, blocks, offset, bytes, data, rest...);
  }
}

template <typename... Rest>
int32_t copy(cl_command_queue queue, cl_mem from, cl_mem to, Rest... rest) {
  ++weak_counts.copies;
  return SYSTEM(clEnqueueCopyBuffer)(queue, from, to, rest...);
}

void* extension_function(cl_platform_id platform, const char* name) {
  if (has(kNoExtensionSymbols)) return nullptr;
  return SYSTEM(clGetExtensionFunctionAddressForPlatform)(platform, name);
}

}  // namespace

void* weak_function(const char* name) {
// The cast checks the function's type.
#define OWN(name, function)                                                    \
  {                                                                            \
    #name, reinterpret_cast<void*>(static_cast<decltype(Api::name)>(function)) \
  }
  static const std::map<std::string, void*> own = {
      OWN(clGetDeviceInfo, device_info),
      OWN(clCreateBuffer, create_buffer),
      OWN(clCreateImage, create_image),
      OWN(clCreateProgramWithSource, from_source),
      OWN(clCreateProgramWithBinary, from_binary),
      OWN(clBuildProgram, build),
      OWN(clGetProgramInfo, program_info),
      OWN(clGetKernelWorkGroupInfo, kernel_info),
      OWN(clSetKernelArg, set_argument),
      OWN(clEnqueueNDRangeKernel, launch),
      OWN(clEnqueueReadBuffer, transfer),
      OWN(clEnqueueWriteBuffer, transfer),
      OWN(clEnqueueCopyBuffer, copy),
      OWN(clWaitForEvents, wait),
      OWN(clGetExtensionFunctionAddressForPlatform, extension_function)};
  if (system_function(name) == nullptr) return nullptr;
  if (has(kNoExtensionSymbols) && std::strcmp(name, "clCreateImage") == 0) return nullptr;
  const auto found = own.find(name);
  return found != own.end() ? found->second : system_function(name);
}
