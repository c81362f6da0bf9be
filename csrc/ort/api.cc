#include "ort/api.h"

#include <cstring>
#include <mutex>

#include "base/error.h"

namespace clpace::ort {
namespace {

Api loaded;

template <typename Function>
void read_slot(const void* table, size_t slot, Function& function) {
  std::memcpy(static_cast<void*>(&function),
              static_cast<const std::byte*>(table) + slot * sizeof(void*), sizeof(void*));
}

void read_tables(const void* table, const std::string& version) {
  const std::vector<std::string> numbers = split(version, '.');
  loaded.loses_inputs_of_branches = numbers.at(0) == "1" && parse_integer(numbers.at(1)) < 27;
#define CLPACE_READ(slot, name, ...) read_slot(table, slot, loaded.name);
  CLPACE_ORT_API(CLPACE_READ)
  table = loaded.GetEpApi();
  CLPACE_ORT_PROVIDER_API(CLPACE_READ)
  table = loaded.GetModelEditorApi();
  if (table == nullptr) return;  // in a minimal build, which writes no EPContext model either
  CLPACE_ORT_EDITOR_API(CLPACE_READ)
#undef CLPACE_READ
}

}  // namespace

OrtStatus* load_api(const abi::ApiBase& base) {
  const void* table = base.GetApi(abi::kVersion);
  if (table == nullptr) {
    decltype(Api::CreateStatus) create_status = nullptr;
    read_slot(base.GetApi(1), 0, create_status);
    return create_status(abi::kFail, "clpace needs ONNX Runtime 1.24 or later");
  }
  static std::once_flag once;
  std::call_once(once, read_tables, table, base.GetVersionString());
  return nullptr;
}

const Api& api() { return loaded; }

ProfilingApi load_profiling_api() {
  ProfilingApi functions;
#define CLPACE_READ(slot, name, ...) read_slot(loaded.GetEpApi(), slot, functions.name);
  CLPACE_ORT_PROFILING_API(CLPACE_READ)
#undef CLPACE_READ
  return functions;
}

void check(OrtStatus* status) {
  const Owned<OrtStatus> owned(status, api().ReleaseStatus);
  if (owned) fail("ONNX Runtime: ", api().GetErrorMessage(status));
}

}  // namespace clpace::ort
