// In the cache folder, programs/<digest>.bin holds a checksum and then the driver's binary, and
// programs/<kernel name> holds the digest of a program that has the kernel.
#include "opencl/kernel_cache.h"

#include "base/error.h"
#include "base/hash.h"

namespace clpace::cl {
namespace {

constexpr int kFormatVersion = 1;
constexpr uintmax_t kMaxCacheBytes = uintmax_t{256} << 20U;

std::string binary_path(const std::string& file) { return "programs/" + file + ".bin"; }

// Covers the name too, so that a file copied over another is not taken for it.
std::string checksum(const std::string& file, std::string_view binary) {
  return digest(file + digest(binary));
}

// OpenCL C has no namespaces. For the sources to share a program, each renames its functions and
// types, and takes back its macros.
std::string in_own_scope(const std::string& kernel, const std::string& source) {
  std::string before = cat("#define run ", kernel, '\n');
  std::string after = "#undef run\n";
  for (const std::string& line : split(source, '\n')) {
    const bool is_macro = starts_with(line, "#define ");
    const bool ends_type = (starts_with(line, "typedef ") || line[0] == '}') && line.back() == ';';
    if (!is_macro && !ends_type && !starts_with(line, "INLINE ")) continue;
    const size_t end =
        is_macro ? line.find_first_of("( ", line.find(' ') + 1) : line.find_first_of("(;");
    const std::string head = line.substr(0, end);
    const std::string name = head.substr(head.rfind(' ') + 1);
    if (!is_macro) before += cat("#define ", name, ' ', name, '_', kernel, '\n');
    after += cat("#undef ", name, '\n');
  }
  return cat(before, source, '\n', after);
}

}  // namespace

KernelCache::KernelCache(const Context& context, CacheFolder cache, std::vector<Binary> shipped,
                         Log log)
    : context_(context),
      cache_(std::move(cache)),
      log_(std::move(log)),
      flags_(context.device().exact_division ? "-w -cl-fp32-correctly-rounded-divide-sqrt" : "-w"),
      salt_(digest(cat(kFormatVersion, context.device().identity(), flags_))),
      shipped_(std::move(shipped), [this](const Binary& binary) { return load(binary); }) {}

std::string KernelCache::name_of(const std::string& source) const {
  return 'k' + digest(salt_ + source);
}

std::map<std::string, const std::string*> KernelCache::missing(
    const std::vector<std::string>& sources) {
  const std::lock_guard lock(mutex_);
  std::map<std::string, const std::string*> all;
  for (const std::string& source : sources) {
    const std::string name = name_of(source);
    if (all.count(name) == 0 && !find(name)) all[name] = &source;
  }
  return all;
}

void KernelCache::prepare(const std::vector<std::string>& sources) {
  if (context_.device().builds_kernels_apart && sources.size() > 1) {
    for (const std::string& source : sources) prepare({source});
    return;
  }
  const auto missing = this->missing(sources);
  if (missing.empty()) return;
  built_from_source_ += static_cast<int>(missing.size());

  std::string text;
  for (const auto& [name, source] : missing) text += in_own_scope(name, *source);
  const Shared program = compile(text);
  const std::string file = digest(text);
  if (cache_.enabled() && save(file, program.get())) {
    for (const auto& [name, source] : missing) cache_.write("programs/" + name, file);
    cache_.trim("programs", kMaxCacheBytes);
  }

  const std::lock_guard lock(mutex_);
  for (const auto& [name, source] : missing) by_kernel_[name] = program;
}

Handle<cl_kernel> KernelCache::kernel(const std::string& source) {
  const Api& api = context_.api();
  const std::string name = name_of(source);
  prepare({source});
  const std::lock_guard lock(mutex_);
  return create("clCreateKernel", api.clCreateKernel, api.clReleaseKernel, by_kernel_[name].get(),
                name.c_str());
}

std::vector<Binary> KernelCache::binaries() {
  const std::lock_guard lock(mutex_);
  std::map<Shared, std::vector<std::string>> names;
  for (const auto& [name, program] : by_kernel_) names[program].push_back(name);
  std::vector<Binary> all;
  all.reserve(names.size());
  for (const auto& [program, kernels] : names) {
    all.push_back({kernels, [this, program = program] {
                     std::string binary = binary_of(program.get());
                     if (binary.empty()) fail("the driver gives no binary of its programs");
                     return binary;
                   }});
  }
  return all;
}

KernelCache::Shared KernelCache::find(const std::string& name) {
  if (const auto known = by_kernel_.find(name); known != by_kernel_.end()) return known->second;
  try {
    if (const Shared program = shipped_.with_kernel(name)) return by_kernel_[name] = program;
  } catch (const Error& error) {
    log_(LogLevel::kWarning, "a precompiled binary cannot be used: ", error.what());
  }
  const std::optional<std::string> file = cache_.read("programs/" + name);
  if (!file || file->size() != kDigestLength ||
      file->find_first_not_of("0123456789abcdef") != std::string::npos) {
    return nullptr;
  }
  try {
    Shared& program = by_file_[*file];
    if (!program) program = load(*file);
    require_kernel(program, name);
    return by_kernel_[name] = program;
  } catch (const Error&) {
    return nullptr;  // whatever is wrong with the entry, building replaces it
  }
}

KernelCache::Shared KernelCache::load(const Binary& shipped) const {
  Shared program = from_binary(shipped.content());
  for (const std::string& kernel : shipped.kernels) require_kernel(program, kernel);
  return program;
}

void KernelCache::require_kernel(const Shared& program, const std::string& name) const {
  const Api& api = context_.api();
  create("clCreateKernel", api.clCreateKernel, api.clReleaseKernel, program.get(), name.c_str());
}

KernelCache::Shared KernelCache::load(const std::string& file) const {
  const std::string content = cache_.read_code(binary_path(file)).value_or("");
  const auto binary = std::string_view(content).substr(std::min(kDigestLength, content.size()));
  if (content.compare(0, kDigestLength, checksum(file, binary)) != 0) fail("missing or damaged");
  return from_binary(binary);
}

KernelCache::Shared KernelCache::from_binary(std::string_view binary) const {
  const Api& api = context_.api();
  const size_t size = binary.size();
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  Handle<cl_program> program =
      create("clCreateProgramWithBinary", api.clCreateProgramWithBinary, api.clReleaseProgram,
             context_.get(), 1U, &context_.device().id, &size, &bytes, nullptr);
  check(build(program, flags_), "clBuildProgram");
  return program;
}

Handle<cl_program> KernelCache::from_source(const char* text) const {
  const Api& api = context_.api();
  return create("clCreateProgramWithSource", api.clCreateProgramWithSource, api.clReleaseProgram,
                context_.get(), 1U, &text, nullptr);
}

// Drivers disagree on the status for a flag that they reject, so an empty kernel decides whether
// the flags are at fault.
int32_t KernelCache::build(const Handle<cl_program>& program, const std::string& flags) const {
  const auto with = [&](const Handle<cl_program>& subject, const char* options) {
    return context_.api().clBuildProgram(subject.get(), 0, nullptr, options, nullptr, nullptr);
  };
  const int32_t status = with(program, flags.c_str());
  if (status == 0 || with(from_source("kernel void empty(void) {}"), flags.c_str()) == 0) {
    return status;
  }
  return with(program, "");
}

KernelCache::Shared KernelCache::compile(const std::string& text) const {
  const Api& api = context_.api();
  Handle<cl_program> program = from_source(text.c_str());
  // Everything else is OpenCL C 1.2, which drivers assume.
  const bool needs_3_0 = context_.device().dot_product == DeviceFacts::DotProduct::kKhronos &&
                         contains(text, "dot_4x8packed");
  const int32_t status = build(program, needs_3_0 ? flags_ + " -cl-std=CL3.0" : flags_);
  if (status != 0) {
    const std::string log = query_text(api.clGetProgramBuildInfo, program.get(),
                                       context_.device().id, kProgramBuildLog);
    fail("clBuildProgram failed with OpenCL error ", status, ": ", log.substr(0, 2000));
  }
  return program;
}

// Empty if the driver gives none.
std::string KernelCache::binary_of(cl_program program) const {
  const auto query = context_.api().clGetProgramInfo;
  size_t size = 0;
  if (query(program, kProgramBinarySizes, sizeof size, &size, nullptr) != 0 || size == 0) return "";
  std::string binary(size, '\0');
  char* target = binary.data();
  if (query(program, kProgramBinaries, sizeof target, static_cast<void*>(&target), nullptr) != 0) {
    return "";
  }
  return binary;
}

bool KernelCache::save(const std::string& file, cl_program program) const {
  const std::string binary = binary_of(program);
  return !binary.empty() && cache_.write(binary_path(file), checksum(file, binary) + binary);
}

}  // namespace clpace::cl
