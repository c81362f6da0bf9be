#include "opencl/discovery.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <mutex>

#include "base/error.h"
#include "opencl/library.h"
#include "opencl/process.h"

namespace clpace::cl {
namespace {

// Boards and phones often have no loader, or one that lists nothing.
constexpr std::array kLoaders = {"libOpenCL.so.1", "libOpenCL.so"};
constexpr std::array kVendorLibraries = {
    "libnvidia-opencl.so.1", "libOpenCL-pixel.so", "libOpenCL-car.so", "libmali.so",
    "libmali.so.1",          "libGLES_mali.so",    "libPVROCL.so"};

// The names above, and then the places on Android that its linker may not search.
std::vector<std::string> vendor_libraries() {
  std::vector<std::string> names(kVendorLibraries.begin(), kVendorLibraries.end());
  for (const char* partition : {"/vendor", "/system/vendor", "/system"}) {
    for (const char* file : {"libOpenCL.so", "egl/libGLES_mali.so", "libPVROCL.so"}) {
      names.push_back(cat(partition, sizeof(void*) == 8 ? "/lib64/" : "/lib/", file));
    }
  }
  return names;
}

class Search {
 public:
  std::vector<Device> run() && {
    if (const auto named = environment("CLPACE_OPENCL_LIBRARY")) {
      const std::string problem = add_library(*named);
      if (found_.empty()) {
        fail("CLPACE_OPENCL_LIBRARY gives no OpenCL device (", problem,
             "). Point it at an OpenCL library, or unset it");
      }
      return std::move(found_);
    }
    for (const char* name : kLoaders) {
      if (found_.empty()) add_library(name);
    }
    for (const std::string& name : vendor_libraries()) {
      if (!has_gpu()) add_library(name);
    }
    const size_t systems_own = found_.size();
    for (const std::string& path : pip_drivers()) {
      if (!has_intels_cpu_driver()) add_library(path);
    }
    for (size_t i = systems_own; i < found_.size(); ++i) found_[i].is_last_resort = true;
    if (found_.empty() && !too_old_.empty()) fail("no usable OpenCL device was found: ", too_old_);
    if (found_.empty()) {
      fail(
          "no OpenCL device was found. Install your GPU's OpenCL driver, or name its library in "
          "CLPACE_OPENCL_LIBRARY. To try clpace on the CPU, run: pip install intel-opencl-rt "
          "intel-cmplr-lib-rt (x86-64), or: apt install pocl-opencl-icd");
    }
    return std::move(found_);
  }

  static std::vector<std::string>& package_folders() {
    static auto& folders = *new std::vector<std::string>();
    return folders;
  }

 private:
  static std::vector<std::string> pip_drivers() {
    std::vector<std::string> folders = package_folders();
    Dl_info self{};
    if (dladdr(reinterpret_cast<void*>(&pip_drivers), &self) != 0 && self.dli_fname != nullptr) {
      const std::string path = self.dli_fname;
      folders.push_back(path.substr(0, path.rfind('/') + 1) + "..");
    }
    // The driver is in PREFIX/lib, and packages are in PREFIX/lib/pythonX.Y/site-packages.
    for (std::string& folder : folders) folder += "/../../libintelocl.so";
    return folders;
  }

  bool has_gpu() const {
    return std::any_of(found_.begin(), found_.end(),
                       [](const Device& device) { return device.type == Device::Type::kGpu; });
  }

  // Two releases of it in one process would share their libraries.
  bool has_intels_cpu_driver() const {
    return std::any_of(found_.begin(), found_.end(), [](const Device& device) {
      return device.type == Device::Type::kCpu && starts_with(device.platform, "Intel");
    });
  }

  // Returns what to tell the user if the library adds nothing.
  std::string add_library(const std::string& name) {
    try {
      for (const PlatformEntry& platform : open_library(name)) add_platform(name, platform);
    } catch (const Error& error) {
      return error.what();
    }
    return too_old_.empty() ? name + " lists none" : too_old_;
  }

  void add_platform(const std::string& library, const PlatformEntry& platform) {
    const auto list = platform.api->clGetDeviceIDs;
    uint32_t count = 0;
    if (list(platform.id, kDeviceTypeAll, 0, nullptr, &count) != 0) return;
    std::vector<cl_device_id> ids(count);
    if (list(platform.id, kDeviceTypeAll, count, ids.data(), nullptr) != 0) return;
    for (cl_device_id id : ids) {
      // One driver can go by several names.
      const auto is_same = [&](const Device& device) { return device.id == id; };
      if (std::any_of(found_.begin(), found_.end(), is_same)) continue;
      note_if_too_old(*platform.api, id);
      std::optional<Device> device = Device::query(*platform.api, platform.id, id);
      if (!device) continue;
      device->library = library;
      device->index = static_cast<int>(found_.size());
      found_.push_back(std::move(*device));
    }
  }

  void note_if_too_old(const Api& api, cl_device_id id) {
    const std::string version = query_text(api.clGetDeviceInfo, id, kDeviceVersion);
    if (!Device::is_too_old(version)) return;
    too_old_ = cat(query_text(api.clGetDeviceInfo, id, kDeviceName), " has ", version,
                   ", and clpace needs OpenCL 1.2");
  }

  std::vector<Device> found_;
  std::string too_old_;  // what to tell the user of such a device
};

std::mutex search_mutex;

// Discrete GPUs first. Within a kind, the most compute units.
auto merit(const Device& device) {
  const bool gpu = device.type == Device::Type::kGpu;
  return std::tuple(!device.is_last_resort, gpu, gpu && !device.shares_host_memory,
                    device.compute_units);
}

}  // namespace

void add_package_folder(const std::string& folder) {
  const std::lock_guard lock(search_mutex);
  Search::package_folders().push_back(folder);
}

const std::vector<Device>& devices() {
  static auto& all = *new std::vector<Device>();  // sessions may outlive static destructors
  watch_for_forks();
  const ExitDelay delay;
  const std::lock_guard lock(search_mutex);
  if (all.empty()) all = Search().run();
  return all;
}

const Device& select_device(const std::string& selector) {
  const std::optional<int64_t> index = parse_integer(selector);
  const bool by_index = index && selector.size() <= 2;  // "4090" is part of a name
  const Device* best = nullptr;
  std::vector<std::string> listing;
  for (const Device& device : devices()) {
    const bool matches =
        by_index ? device.index == *index
                 : contains(lowercase(device.name + '\n' + device.platform), lowercase(selector));
    if (matches && (best == nullptr || merit(*best) < merit(device))) best = &device;
    listing.push_back(cat(device.index, ": ", device.name));
  }
  if (best == nullptr) {
    fail("no OpenCL device matches \"", selector,
         "\". Give an index or part of a name from: ", join(listing, "; "));
  }
  return *best;
}

}  // namespace clpace::cl
