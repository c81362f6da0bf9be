// In the cache folder, programs/<digest>.bin holds a checksum and then the driver's binary, and
// programs/<kernel name> holds the digest of a program that has the kernel.
#include "opencl/programs.h"

#include "base/error.h"
#include "base/hash.h"

namespace clpace::cl {
namespace {

constexpr int kFormatVersion = 1;
constexpr size_t kDigestLength = 32;
constexpr uintmax_t kMaxCacheBytes = uintmax_t{256} << 20U;

std::string binary_path(const std::string& file) { return "programs/" + file + ".bin"; }

// Covers the name too, so that a file copied over another is not taken for it.
std::string checksum(const std::string& file, std::string_view binary) {
  return digest(file + digest(binary));
}

}  // namespace

Programs::Programs(const Context& context, CacheFolder cache, std::string prelude)
    : context_(context),
      cache_(std::move(cache)),
      prelude_(std::move(prelude)),
      flags_(context.device().exact_division ? "-w -cl-fp32-correctly-rounded-divide-sqrt" : "-w"),
      salt_(digest(cat(kFormatVersion, context.device().identity(), flags_, prelude_))) {}

std::string Programs::name_of(const std::string& source) const {
  return 'k' + digest(salt_ + source);
}

void Programs::prepare(const std::vector<std::string>& sources) {
  std::map<std::string, const std::string*> missing;
  {
    const std::lock_guard lock(mutex_);
    for (const std::string& source : sources) {
      const std::string name = name_of(source);
      if (missing.count(name) == 0 && !find(name)) missing[name] = &source;
    }
  }
  if (missing.empty()) return;

  std::string text = prelude_;
  for (const auto& [name, source] : missing) {
    text += cat("\n#define KERNEL_NAME ", name, '\n', *source, "\n#undef KERNEL_NAME\n");
  }
  const Shared program = compile(text);
  const std::string file = digest(text);
  if (cache_.enabled() && save(file, program.get())) {
    for (const auto& [name, source] : missing) cache_.write("programs/" + name, file);
    cache_.trim("programs", kMaxCacheBytes);
  }

  const std::lock_guard lock(mutex_);
  for (const auto& [name, source] : missing) by_kernel_[name] = program;
}

Handle<cl_kernel> Programs::kernel(const std::string& source) {
  const Api& api = context_.api();
  const std::string name = name_of(source);
  prepare({source});
  const std::lock_guard lock(mutex_);
  return create("clCreateKernel", api.clCreateKernel, api.clReleaseKernel, by_kernel_[name].get(),
                name.c_str());
}

Programs::Shared Programs::find(const std::string& name) {
  if (const auto known = by_kernel_.find(name); known != by_kernel_.end()) return known->second;
  const std::optional<std::string> file = cache_.read("programs/" + name);
  if (!file || file->size() != kDigestLength ||
      file->find_first_not_of("0123456789abcdef") != std::string::npos) {
    return nullptr;
  }
  try {
    Shared& program = by_file_[*file];
    if (!program) program = load(*file);
    const Api& api = context_.api();
    create("clCreateKernel", api.clCreateKernel, api.clReleaseKernel, program.get(), name.c_str());
    return by_kernel_[name] = program;
  } catch (const Error&) {
    return nullptr;  // whatever is wrong with the entry, building replaces it
  }
}

Programs::Shared Programs::load(const std::string& file) const {
  const std::string content = cache_.read_code(binary_path(file)).value_or("");
  const auto binary = std::string_view(content).substr(std::min(kDigestLength, content.size()));
  if (content.compare(0, kDigestLength, checksum(file, binary)) != 0) fail("missing or damaged");

  const Api& api = context_.api();
  const size_t size = binary.size();
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  Program program =
      create("clCreateProgramWithBinary", api.clCreateProgramWithBinary, api.clReleaseProgram,
             context_.get(), 1U, &context_.device().id, &size, &bytes, nullptr);
  check(build(program), "clBuildProgram");
  return program;
}

Program Programs::from_source(const char* text) const {
  const Api& api = context_.api();
  return create("clCreateProgramWithSource", api.clCreateProgramWithSource, api.clReleaseProgram,
                context_.get(), 1U, &text, nullptr);
}

// Drivers disagree on the status for a flag that they reject, so an empty kernel decides whether
// the flags are at fault.
int32_t Programs::build(const Program& program) const {
  const auto with = [&](const Program& subject, const char* flags) {
    return context_.api().clBuildProgram(subject.get(), 0, nullptr, flags, nullptr, nullptr);
  };
  const int32_t status = with(program, flags_.c_str());
  if (status == 0 || with(from_source("kernel void empty(void) {}"), flags_.c_str()) == 0) {
    return status;
  }
  return with(program, "");
}

Programs::Shared Programs::compile(const std::string& text) const {
  const Api& api = context_.api();
  Program program = from_source(text.c_str());
  const int32_t status = build(program);
  if (status != 0) {
    const std::string log = query_text(api.clGetProgramBuildInfo, program.get(),
                                       context_.device().id, kProgramBuildLog);
    fail("clBuildProgram failed with OpenCL error ", status, ": ", log.substr(0, 2000));
  }
  return program;
}

bool Programs::save(const std::string& file, cl_program program) const {
  const auto query = context_.api().clGetProgramInfo;
  size_t size = 0;
  if (query(program, kProgramBinarySizes, sizeof size, &size, nullptr) != 0 || size == 0)
    return false;
  std::string binary(size, '\0');
  char* target = binary.data();
  if (query(program, kProgramBinaries, sizeof target, static_cast<void*>(&target), nullptr) != 0) {
    return false;
  }
  return cache_.write(binary_path(file), checksum(file, binary) + binary);
}

}  // namespace clpace::cl
