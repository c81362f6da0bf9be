// The module holds no state: it reaches the same shared library that the runtimes load.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>
#include <unistd.h>

#include "api/control.h"
#include "api/interface.h"
#include "base/caught.h"

namespace clpace::api {
namespace {

namespace py = pybind11;

// Text from models and drivers need not be valid UTF-8.
py::object to_python(const std::string& text) {
  return py::bytes(text).attr("decode")("utf-8", "replace");
}

py::object to_python(const nlohmann::json& document) {
  const std::string text = document.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  return py::module_::import("json").attr("loads")(text);
}

template <typename Value>
py::object to_python(const Value& value) {
  return py::cast(value, py::return_value_policy::copy);
}

template <typename Record>
void bind_record(py::module_& module, const char* name) {
  py::class_<Record> type(module, name, py::is_final());
  Record::for_each_field([&](const char* key, auto field) {
    type.def_property_readonly(key,
                               [field](const Record& record) { return to_python(record.*field); });
  });
}

// Other threads run while one lives.
class Unlock {
 public:
  Unlock() = default;
  Unlock(const Unlock&) = delete;
  Unlock& operator=(const Unlock&) = delete;

  // Python unwinds a daemon thread that comes back during its exit. Through pybind11 that aborts
  // the process, so the thread waits for the end here.
  ~Unlock() {
    try {
      PyEval_RestoreThread(thread_);
    } catch (...) {
      while (true) pause();
    }
  }

 private:
  PyThreadState* thread_ = PyEval_SaveThread();
};

template <typename Result, typename... Arguments>
auto unlocked(Result (*function)(Arguments...)) {
  return [function](Arguments... arguments) {
    const auto call = [&] {
      const Unlock unlock;
      return function(arguments...);
    };
    if constexpr (std::is_void_v<Result>) {
      call();
    } else {
      return to_python(call());
    }
  };
}

std::string control(const std::string& request) { return clpace_control(request.c_str()); }

// The library exports no symbol for this, so that it shows as little as it can to other programs.
const Interface& fetch_interface() {
  const std::string reply = control(R"({"call": "interface", "build": ")" CLPACE_BUILD "\"}");
  const py::dict answer = py::module_::import("json").attr("loads")(reply);
  if (answer.contains("error")) throw py::import_error(py::str(answer["error"]));
  return *static_cast<const Interface*>(PyLong_AsVoidPtr(answer["result"].ptr()));
}

// A model's reports share one list of the nodes left.
py::list with_nodes_left(py::list reports) {
  for (const py::handle report : reports) {
    const py::object left = report["nodes_left"];
    if (py::isinstance<py::int_>(left)) report["nodes_left"] = reports[left]["nodes_left"];
  }
  return reports;
}

void raise_error(std::exception_ptr exception) {
  try {
    std::rethrow_exception(std::move(exception));
  } catch (const py::builtin_exception&) {
    throw;
  } catch (...) {
    py::set_error(py::module_::import("clpace.library").attr("Error"),
                  to_python(std::string(caught_message())));
  }
}

}  // namespace

PYBIND11_MODULE(_core, module) {
  const Interface& library = fetch_interface();
  py::register_local_exception_translator(raise_error);
  bind_record<Device>(module, "Device");
  bind_record<Layer>(module, "Layer");
  bind_record<Offer>(module, "Offer");
  bind_record<Grid>(module, "Grid");
  bind_record<Measurement>(module, "Measurement");
  bind_record<Trace>(module, "Trace");
  bind_record<Operation>(module, "Operation");
  bind_record<Launch>(module, "Launch");
  bind_record<Program>(module, "Program");

  module.def("control", unlocked(control))
      .def("devices", unlocked(library.devices))
      .def("reports",
           [fetch = unlocked(library.reports)](std::optional<int> partition) {
             return with_nodes_left(fetch(partition));
           })
      .def("add_package_folder", unlocked(library.add_package_folder))
      .def("select_device", unlocked(library.select_device))
      .def("cache_folder", unlocked(library.cache_folder))
      .def("tuning_file", unlocked(library.tuning_file))
      .def("build_kernels", unlocked(library.build_kernels))
      .def("partition_ids", unlocked(library.partition_ids))
      .def("program", unlocked(library.program))
      .def("log_traces", unlocked(library.log_traces))
      .def("layers", unlocked(library.layers))
      .def("offers", unlocked(library.offers))
      .def("grids", unlocked(library.grids))
      .def("cost_terms", unlocked(library.cost_terms))
      .def("trial_sources", unlocked(library.trial_sources))
      .def("measure", unlocked(library.measure))
      .def("save_precompiled", unlocked(library.save_precompiled));
}

}  // namespace clpace::api
