#pragma once

#include <optional>

#include "device/facts.h"
#include "opencl/api.h"

namespace clpace::cl {

// A device that is present: its facts, and the way to reach it.
struct Device : DeviceFacts {
  const Api* api = nullptr;
  cl_platform_id platform_id = nullptr;
  cl_device_id id = nullptr;
  int index = 0;
  // The loader or driver through which it was found.
  std::string library;
  // pip brought its driver, so it is the default only where the system has none.
  bool is_last_resort = false;

  // Nothing if the device cannot be used.
  static std::optional<Device> query(const Api& api, cl_platform_id platform, cl_device_id id);
  static bool is_too_old(const std::string& version);
};

}  // namespace clpace::cl
