// What the library offers to tools, as plain records and a table of functions. The JSON entry point
// and the Python module both sit on this. It includes no other header of the project, because a
// digest of this file is what tells the module that it has met the library of its own build.
#pragma once

#include <array>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

// Lists a record's fields once, for JSON and for Python.
#define CLPACE_VISIT(field) visit(#field, &Record::field);
#define CLPACE_FIELDS(Type, ...)                                         \
  using Record = Type;                                                   \
  template <typename Visit>                                              \
  static void for_each_field(const Visit& visit) {                       \
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(CLPACE_VISIT, __VA_ARGS__)) \
  }

namespace clpace::api {

using Settings = std::map<std::string, std::string>;
using Texts = std::vector<std::string>;

struct Device {
  int index, compute_units;
  std::string name, platform, driver;
  bool is_cpu;
  CLPACE_FIELDS(Device, index, compute_units, name, platform, driver, is_cpu)
};

// The work of a launch, or of one that the tuner may put in its place. See Work.
struct Layer {
  std::string signature;
  Texts parts;
  double operations, bytes;
  std::string operation;
  bool half;
  std::vector<int64_t> output_shape;
  std::vector<std::vector<int64_t>> input_shapes;
  std::pair<int64_t, int64_t> window = {1, 1}, stride = {1, 1};
  int epilogue_terms = 0;
  CLPACE_FIELDS(Layer, signature, parts, operations, bytes, operation, half, output_shape,
                input_shapes, window, stride, epilogue_terms)
};

// A way to run a layer. `choice` is its name, and `cost` an estimate that ranks it. `registers`
// and `sums` are its Footprint.
struct Offer {
  std::string choice, variant;
  double cost;
  std::map<std::string, int> parameters;
  int registers = 0, sums = 0;
  CLPACE_FIELDS(Offer, choice, variant, cost, parameters, registers, sums)
};

struct Grid {
  int64_t group_size;
  std::array<int64_t, 3> groups;
  CLPACE_FIELDS(Grid, group_size, groups)
};

// How a choice fared. It has a time unless it has an error. `source` is a digest of its kernel.
struct Measurement {
  std::string choice, source, error;
  double us;
  int64_t group_size;
  std::array<int64_t, 3> groups;
  int64_t local_bytes, private_bytes;
  CLPACE_FIELDS(Measurement, choice, source, error, us, group_size, groups, local_bytes,
                private_bytes)
};

// One inference. See RunTrace. `start_us` is on the monotonic clock.
struct Trace {
  double start_us, upload_us, download_us;
  std::vector<std::tuple<int, double, double>> batches;
  std::vector<std::tuple<double, double, double>> stamps;
  CLPACE_FIELDS(Trace, start_us, upload_us, download_us, batches, stamps)
};

// These three mirror program/program.h. Origins index the report's "nodes_taken".
struct Operation {
  int value;
  std::string name, attributes, type;
  std::vector<int64_t> shape;
  std::vector<int> operands, origins;
  bool is_output;
  CLPACE_FIELDS(Operation, value, name, attributes, type, shape, operands, origins, is_output)
};

struct Launch {
  int kernel;
  std::string signature, variant, choice, chosen_by;
  int64_t group_size;
  std::array<int64_t, 3> groups;
  std::vector<int> after, values, origins;
  CLPACE_FIELDS(Launch, kernel, signature, variant, choice, chosen_by, group_size, groups, after,
                values, origins)
};

struct Program {
  std::string text;
  Texts kernels;
  std::vector<Operation> graph;
  std::vector<Launch> launches;
  CLPACE_FIELDS(Program, text, kernels, graph, launches)
};

// Each function throws on failure. A `launch` is a position in the list that `layers` returns.
struct Interface {
  // Documents, whose keys docs/options.md lists. To keep the list linear, a report whose
  // "nodes_left" equal an earlier report's has that report's position in their place.
  nlohmann::json (*devices)();
  nlohmann::json (*reports)(std::optional<int> partition);

  void (*add_package_folder)(const std::filesystem::path& folder);
  Device (*select_device)(const Settings& options);
  // Checks every option, without a device.
  std::optional<std::filesystem::path> (*cache_folder)(const Settings& options);
  std::string (*tuning_file)(const Settings& options);
  // Builds them into the cache folder.
  void (*build_kernels)(const Settings& options, const Texts& sources);

  std::vector<int> (*partition_ids)();
  Program (*program)(int partition);
  // Returns the inferences logged so far, and goes on at a new detail (see TraceLog) or stops.
  std::vector<Trace> (*log_traces)(int partition, const std::optional<std::string>& detail);
  std::vector<Layer> (*layers)(int partition);
  std::vector<Offer> (*offers)(int partition, int launch);
  // How each choice would be launched. Nothing is built.
  std::vector<Grid> (*grids)(int partition, int launch, const Texts& choices);
  // For each choice, how much of each Term its cost is reckoned from; nothing if it is not so.
  std::vector<std::vector<double>> (*cost_terms)(int partition, int launch, const Texts& choices);
  // What `measure` would have to build.
  Texts (*trial_sources)(int partition, int launch, const Texts& choices);
  std::vector<Measurement> (*measure)(int partition, int launch, const Texts& choices, int rounds);
  // Writes what the partition's delegate or session has gathered under the option `recording`.
  void (*save_precompiled)(int partition, const std::filesystem::path& file);
};

// Hidden in the library. The request {"call": "interface"} gives its address.
const Interface& interface();

}  // namespace clpace::api
