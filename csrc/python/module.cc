// The module holds no state: it reaches the same shared library that the runtimes load.
#include <pybind11/pybind11.h>

#include <string>

#include "api/control.h"

PYBIND11_MODULE(_core, module) {
  module.def("control", [](const std::string& request) {
    const char* reply = nullptr;
    {
      const pybind11::gil_scoped_release unlocked;
      reply = clpace_control(request.c_str());
    }
    return pybind11::bytes(reply);
  });
}
