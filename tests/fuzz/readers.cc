// Edited copies of valid options and files, given to their readers.
#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "compiler/tuning_table.h"
#include "flush/documents.h"
#include "opencl/kernel_cache.h"
#include "runtime/options.h"
#include "targets.h"

namespace clpace::fuzz {
namespace {

// Changes bytes, or the whole of a word or number.
std::string edited(std::string text, Dice& dice) {
  if (dice.one_in(16)) return std::string(dice.rest());
  for (size_t edits = dice.below(5); edits > 0; --edits) {
    const size_t at = (dice.below(256) * 256 + dice.below(256)) % (text.size() + 1);
    const size_t start = std::min(text.find_first_of("0123456789", at), text.size());
    const size_t length =
        std::min(text.find_first_not_of(".0123456789", start), text.size()) - start;
    const size_t kind = dice.below(8);
    if (kind == 0) {
      text.erase(at, dice.pick<size_t>({1, 4, 20, std::string::npos}));
    } else if (kind == 1) {
      text.replace(at, dice.below(2), 1, static_cast<char>(dice.below(256)));
    } else if (kind == 2) {
      text.insert(at, dice.pick({"\"", "\\", "\\u", "\\ud83d", "[[[[", "{", ",", "\xef\xbb\xbf"}));
    } else {
      text.replace(start, length,
                   dice.pick({"0", "0", "1", "3", "-1", "1e-320", "1e-9", "3.6e9", "1e308", "1e999",
                              "2147483647", "-2147483648", "99999999999999999999", "null", "[]"}));
    }
  }
  return text;
}

const CacheFolder& scratch_folder() {
  struct Scratch {
    std::string path = std::filesystem::temp_directory_path() / "clpace-fuzz-XXXXXX";
    CacheFolder folder{mkdtemp(path.data())};
    ~Scratch() { std::filesystem::remove_all(path); }
  };
  static const Scratch scratch;
  return scratch.folder;
}

void read_options(Dice& dice) {
  Options::Entries entries;
  const std::string line =
      "device=1 precision=fp16 flush=12 cache_dir=c max_delegated_partitions=3 log_level=info";
  for (const std::string& entry : split(edited(line, dice), ' ')) {
    const size_t sign = entry.find('=');
    entries.emplace_back(entry.substr(0, sign), entry.substr(sign + 1));
  }
  const Options options = Options::parse(entries);
  ensure(options.max_delegated_partitions >= 0, "the number of partitions is not negative");
  ensure(is_valid_schedule(Pacer(options.flush, 30).schedule(), 30), "the schedule is valid");
}

void read_json(Dice& dice) {
  const std::string text = R"({"a": [1, -2.5e3, true, null], "b\n\u00e9\ud83d\ude00": {"c": ""}})";
  const std::string dumped = dump_json(parse_json(edited(text, dice)));
  try {
    ensure(dump_json(parse_json(dumped)) == dumped, "what was dumped reads back the same");
  } catch (const Error&) {
    ensure(false, "what was dumped is JSON");
  }
}

void read_flush_state(Dice& dice) {
  constexpr int kKernels = 6;
  const std::string text = R"({"version": 1, "flush_after": [1, 3], "costs": {"defers": true,
    "upload_us": 9, "enqueue_us": 5, "open_batch_us": 1, "flush_us": 20, "flush_per_kernel_us": 1,
    "background_flush_us": 0, "background_per_kernel_us": 0, "submit_latency_us": 30,
    "open_run_us": 2, "contention": 0.5, "batch_us": 4, "download_us": 8, "kernel_us": [10, 40, 5, 5, 80, 7]}})";
  Pacer pacer(parse_flush_policy(dice.pick({"adaptive", "period"})), kKernels);
  const Lesson lesson = parse_lesson(edited(text, dice));
  if (dice.one_in(2)) {
    pacer.resume(lesson);
  } else {
    pacer.inherit(lesson);
  }
  for (int run = 0; run < 10; ++run) {
    pacer.wait_for_fit();
    Schedule ends = pacer.next();
    ensure(is_valid_schedule(ends, kKernels), "the schedule is valid");
    ends.push_back(kKernels);
    RunTrace trace{9, {}, 150};
    for (const int end : ends) trace.batches.push_back({end, 10, 20});
    pacer.record(trace);
  }
  schedule_report(pacer);
  costs_report(pacer);
}

void read_tuning(Dice& dice) {
  const std::string text = R"({"format": "clpace-tuning", "version": 1, "driver": "1",
    "device": "an imaginary GPU", "entries": {"map": {"choice": "map group=8", "source": "0"}}})";
  const TuningTable table = TuningTable::parse(edited(text, dice), imaginary_gpu());
  if (!table.has("map")) fail("the entry was dropped");
}

// A driver that does nothing, and knows only one binary.
struct Driver {
  static constexpr std::string_view kBinary = "the 1 and only binary";
  static inline int compilations = 0;

  static cl::Api api() {
    cl::Api api;
    const auto succeed = [](auto...) { return 0; };
    api.clReleaseContext = succeed;
    api.clReleaseProgram = succeed;
    api.clReleaseKernel = succeed;
    api.clBuildProgram = succeed;
    api.clCreateContext = [](auto...) { return object<cl::cl_context>(); };
    api.clCreateKernel = [](auto...) { return object<cl::cl_kernel>(); };
    api.clCreateProgramWithSource = [](auto...) {
      ++compilations;
      return object<cl::cl_program>();
    };
    api.clCreateProgramWithBinary = [](auto, auto, auto, const size_t* size,
                                       const unsigned char** bytes, auto, auto) {
      ensure(std::string(*bytes, *bytes + *size) == kBinary, "a driver sees no damaged binary");
      return object<cl::cl_program>();
    };
    api.clGetProgramInfo = [](auto, uint32_t key, auto, void* value, auto) {
      if (key == cl::kProgramBinarySizes) *static_cast<size_t*>(value) = kBinary.size();
      if (key == cl::kProgramBinaries) kBinary.copy(*static_cast<char**>(value), kBinary.size());
      return 0;
    };
    return api;
  }

  template <typename Object>
  static Object object() {
    return reinterpret_cast<Object>(&compilations);
  }
};

void read_programs(Dice& dice) {
  static const cl::Api api = Driver::api();
  const cl::Device device{imaginary_gpu(), &api};
  const cl::Context context(device, {});
  const auto compiles = [&] {
    const int before = Driver::compilations;
    cl::KernelCache(context, scratch_folder()).kernel("a kernel");
    return Driver::compilations > before;
  };
  compiles();
  const bool edits_binary = dice.one_in(2);
  for (const auto& file :
       std::filesystem::directory_iterator(scratch_folder().path_of("programs"))) {
    if (file.path().has_extension() != edits_binary) continue;
    const std::string name = "programs/" + file.path().filename().string();
    scratch_folder().write(name, edited(scratch_folder().read(name).value_or(""), dice));
    break;
  }
  compiles();
  ensure(!compiles(), "a damaged entry is replaced");
}

constexpr std::array<std::pair<const char*, void (*)(Dice&)>, 5> kReaders = {
    {{"options", read_options},
     {"json", read_json},
     {"flush state", read_flush_state},
     {"tuning", read_tuning},
     {"programs", read_programs}}};

void run(Dice& dice, Reached& reached) {
  const auto& [name, read] = kReaders[dice.below(kReaders.size())];
  read(dice);
  reached.insert(name);
}

Reached reachable() {
  Reached names;
  for (const auto& reader : kReaders) names.insert(reader.first);
  return names;
}

}  // namespace

Fuzzer reader_fuzzer() { return {"readers", run, reachable}; }

}  // namespace clpace::fuzz
