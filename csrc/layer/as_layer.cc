// The entry points of cl_loader_layers, for a loader that reads OPENCL_LAYERS.
#include <cstring>

#include "layer/hooks.h"
#include "opencl/dispatch_slots.h"

namespace clpace::layer {
namespace {

constexpr int32_t kInvalidValue = -30;
constexpr int32_t kInvalidOperation = -59;

Driver below;
// Longer than any loader's table so far. The loader fills in what lies beyond a layer's.
std::array<void*, 256> table;

template <Role kRole, auto kNext, typename Result, typename... Arguments>
void install(size_t slot, Result (* /*type*/)(Arguments...)) {
  Result (*hooked)(Arguments...) = [](Arguments... arguments) {
    if (SeenCall::is_under_way()) return (below.*kNext)(arguments...);
    return hook<kRole>(below, below.*kNext, arguments...);
  };
  if (table[slot] == nullptr) return;
  below.*kNext = reinterpret_cast<decltype(hooked)>(table[slot]);
  table[slot] = reinterpret_cast<void*>(hooked);
}

}  // namespace

#pragma GCC visibility push(default)

extern "C" int32_t clGetLayerInfo(uint32_t name, size_t size, void* value, size_t* written) {
  constexpr uint32_t kApiVersionQuery = 0x4240;
  constexpr uint32_t kApiVersion = 100;
  if (name != kApiVersionQuery || (value != nullptr && size < sizeof kApiVersion)) {
    return kInvalidValue;
  }
  if (value != nullptr) std::memcpy(value, &kApiVersion, sizeof kApiVersion);
  if (written != nullptr) *written = sizeof kApiVersion;
  return 0;
}

extern "C" int32_t clInitLayer(uint32_t entries, void* const* next, uint32_t* own_entries,
                               void* const** own_table) {
  if (below.clFlush != nullptr) return kInvalidOperation;  // One table cannot serve two loaders.
  *own_entries = std::min<uint32_t>(entries, table.size());
  *own_table = table.data();
  std::copy_n(next, *own_entries, table.begin());
  below.clGetEventInfo =
      reinterpret_cast<decltype(below.clGetEventInfo)>(table[cl::dispatch_slot("clGetEventInfo")]);
#define CLPACE_INSTALL(name, slot, role, ...) install<Role::role, &Driver::name>(slot, below.name);
  CLPACE_LAYER_FUNCTIONS(CLPACE_INSTALL)
#undef CLPACE_INSTALL
  return 0;
}

// Newer loaders reject a layer without these two. The library stays loaded, and has nothing to
// undo.
extern "C" int32_t clInitLayerWithProperties(uint32_t entries, void* const* next,
                                             uint32_t* own_entries, void* const** own_table,
                                             Pointer /*properties*/) {
  return clInitLayer(entries, next, own_entries, own_table);
}

extern "C" int32_t clDeinitLayer() { return 0; }

#pragma GCC visibility pop

}  // namespace clpace::layer
