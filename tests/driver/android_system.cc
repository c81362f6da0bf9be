// Stand-ins for Android's libraries. A test builds this once, and links each name to it.
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <string>

namespace {

void* enabled_driver = nullptr;

std::string setting(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

// libvndksupport.so. The namespace searches the vendor's folder, and the phone's root is a folder.
void* android_load_sphal_library(const char* name, int flags) {
  const std::string folder = name[0] == '/' ? "" : "/vendor/lib64/";
  return dlopen((setting("CLPACE_TEST_PHONE_ROOT") + folder + name).c_str(), flags);
}

// libOpenCL-pixel.so and libOpenCL-car.so, which export no OpenCL function.
void enableOpenCL() { enabled_driver = dlopen(setting("CLPACE_TEST_DRIVER").c_str(), RTLD_NOW); }

void* loadOpenCLPointer(const char* name) {
  return enabled_driver != nullptr ? dlsym(enabled_driver, name) : nullptr;
}

// liblog.so
// NOLINTNEXTLINE(bugprone-reserved-identifier): it is Android's name
int __android_log_write(int priority, const char* tag, const char* text) {
  return std::fprintf(stderr, "logcat %c/%s: %s\n", "??VDIWEF"[priority], tag, text);
}
}
#pragma GCC visibility pop
