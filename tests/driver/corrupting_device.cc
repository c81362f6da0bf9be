// Makes the system's device miscompile the kernels whose source holds CLPACE_TEST_CORRUPT.
// CLPACE_TEST_DAMAGE says how: they store nothing, unless it is "crash" or "refuse".
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <string>

#include "opencl/api.h"
#include "weak_device.h"

namespace {

using namespace clpace::cl;

std::string setting(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// A program holds several kernels, each from one start marker to the next.
void corrupt(std::string& text) {
  const std::string mark = setting("CLPACE_TEST_CORRUPT");
  const std::string damage = setting("CLPACE_TEST_DAMAGE");
  const std::string store = "store_output(ARGS, epilogue(";
  for (size_t start = text.find("// ---- common.cl"); start != std::string::npos;) {
    const size_t end = text.find("// ---- common.cl", start + 1);
    if (!mark.empty() && text.find(mark, start) < end) {
      if (damage == "crash") std::raise(SIGKILL);
      // The indentation makes room, so that no position moves.
      text.replace(text.find(store, start) - 2, 2, damage == "refuse" ? "@@" : "//");
    }
    start = end;
  }
}

cl_program from_source(cl_context context, uint32_t count, const char** parts, const size_t* sizes,
                       int32_t* status) {
  std::string text;
  for (uint32_t i = 0; i < count; ++i) {
    text.append(parts[i], sizes != nullptr ? sizes[i] : std::strlen(parts[i]));
  }
  corrupt(text);
  const char* start = text.c_str();
  const auto create = reinterpret_cast<decltype(Api::clCreateProgramWithSource)>(
      system_function("clCreateProgramWithSource"));
  return create(context, 1, &start, nullptr, status);
}

}  // namespace

void* weak_function(const char* name) {
  const bool is_own = std::strcmp(name, "clCreateProgramWithSource") == 0;
  return is_own ? reinterpret_cast<void*>(from_source) : system_function(name);
}
