// Compiles only if csrc/ort/abi.h agrees with ONNX Runtime's own headers.

#include <onnxruntime_c_api.h>

#include <type_traits>

#include "ort/abi.h"

namespace {

namespace ours = clpace::ort::abi;

// One of ONNX Runtime's types, as abi.h spells it.
template <typename Type, typename = void>
struct Spelling {
  using type = Type;
};
template <typename Type>
using Spelled = typename Spelling<Type>::type;

template <typename Enum>
struct Spelling<Enum, std::enable_if_t<std::is_enum_v<Enum> && !std::is_const_v<Enum>>> {
  static_assert(sizeof(Enum) == sizeof(int));
  using type = int;
};
template <typename Type>
struct Spelling<Type*> {
  using type = Spelled<Type>*;
};
template <typename Type>
struct Spelling<const Type> {
  using type = const Spelled<Type>;
};
template <typename Result, typename... Arguments, bool kNoexcept>
struct Spelling<Result(Arguments...) noexcept(kNoexcept)> {
  using type = Spelled<Result>(Spelled<Arguments>...);
};

#define SPELL(Theirs, Ours) \
  template <>               \
  struct Spelling<Theirs> { \
    using type = Ours;      \
  }
SPELL(OrtApi, void);
SPELL(OrtEpApi, void);
SPELL(OrtModelEditorApi, void);
SPELL(OrtEp, ours::Provider);
SPELL(OrtEpFactory, ours::Factory);
SPELL(OrtNodeComputeInfo, ours::ComputeInfo);
SPELL(OrtNodeFusionOptions, ours::FusionOptions);
SPELL(OrtAllocator, ours::Allocator);
SPELL(OrtDataTransferImpl, ours::DataTransfer);
SPELL(OrtApiBase, ours::ApiBase);

#define CHECK_SLOT(Table, slot, name, ...)                        \
  static_assert(offsetof(Table, name) == (slot) * sizeof(void*)); \
  static_assert(std::is_same_v<Spelled<decltype(Table::name)>, std::add_pointer_t<__VA_ARGS__>>);
#define CHECK_API(...) CHECK_SLOT(OrtApi, __VA_ARGS__)
#define CHECK_PROVIDER_API(...) CHECK_SLOT(OrtEpApi, __VA_ARGS__)
#define CHECK_EDITOR_API(...) CHECK_SLOT(OrtModelEditorApi, __VA_ARGS__)
using ours::Factory;
using ours::FusionOptions;
CLPACE_ORT_API(CHECK_API)
CLPACE_ORT_PROVIDER_API(CHECK_PROVIDER_API)
CLPACE_ORT_EDITOR_API(CHECK_EDITOR_API)

#define CHECK_FIELD(Theirs, name)                                           \
  static_assert(sizeof(Spelled<Theirs>) >= sizeof(Theirs));                 \
  static_assert(offsetof(Theirs, name) == offsetof(Spelled<Theirs>, name)); \
  static_assert(std::is_same_v<Spelled<decltype(Theirs::name)>, decltype(Spelled<Theirs>::name)>)
CHECK_FIELD(OrtApiBase, GetApi);
CHECK_FIELD(OrtApiBase, GetVersionString);
CHECK_FIELD(OrtNodeFusionOptions, ort_version_supported);
CHECK_FIELD(OrtNodeFusionOptions, drop_constant_initializers);
CHECK_FIELD(OrtNodeComputeInfo, ort_version_supported);
CHECK_FIELD(OrtNodeComputeInfo, CreateState);
CHECK_FIELD(OrtNodeComputeInfo, Compute);
CHECK_FIELD(OrtNodeComputeInfo, ReleaseState);
CHECK_FIELD(OrtAllocator, version);
CHECK_FIELD(OrtAllocator, Alloc);
CHECK_FIELD(OrtAllocator, Free);
CHECK_FIELD(OrtAllocator, Info);
CHECK_FIELD(OrtDataTransferImpl, ort_version_supported);
CHECK_FIELD(OrtDataTransferImpl, Release);
CHECK_FIELD(OrtDataTransferImpl, CanCopy);
CHECK_FIELD(OrtDataTransferImpl, CopyTensors);
CHECK_FIELD(OrtEp, ort_version_supported);
CHECK_FIELD(OrtEp, GetName);
CHECK_FIELD(OrtEp, GetCapability);
CHECK_FIELD(OrtEp, Compile);
CHECK_FIELD(OrtEp, ReleaseNodeComputeInfos);
CHECK_FIELD(OrtEp, GetPreferredDataLayout);
CHECK_FIELD(OrtEp, OnRunStart);
CHECK_FIELD(OrtEpFactory, ort_version_supported);
CHECK_FIELD(OrtEpFactory, GetName);
CHECK_FIELD(OrtEpFactory, GetVendor);
CHECK_FIELD(OrtEpFactory, GetSupportedDevices);
CHECK_FIELD(OrtEpFactory, CreateEp);
CHECK_FIELD(OrtEpFactory, ReleaseEp);
CHECK_FIELD(OrtEpFactory, GetVendorId);
CHECK_FIELD(OrtEpFactory, GetVersion);
CHECK_FIELD(OrtEpFactory, CreateAllocator);
CHECK_FIELD(OrtEpFactory, ReleaseAllocator);
CHECK_FIELD(OrtEpFactory, CreateDataTransfer);
CHECK_FIELD(OrtEpFactory, IsStreamAware);

#define CHECK_VALUE(name, theirs) static_assert(int{ours::name} == int{theirs})
CHECK_VALUE(kVersion, ORT_API_VERSION);
CHECK_VALUE(kFail, ORT_FAIL);
CHECK_VALUE(kCpuHardware, OrtHardwareDeviceType_CPU);
CHECK_VALUE(kGpuHardware, OrtHardwareDeviceType_GPU);
CHECK_VALUE(kCpuMemory, OrtMemoryInfoDeviceType_CPU);
CHECK_VALUE(kGpuMemory, OrtMemoryInfoDeviceType_GPU);
CHECK_VALUE(kDefaultMemory, OrtDeviceMemoryType_DEFAULT);
CHECK_VALUE(kDeviceAllocator, OrtDeviceAllocator);
CHECK_VALUE(kLogError, ORT_LOGGING_LEVEL_ERROR);
CHECK_VALUE(kChannelsFirst, OrtEpDataLayout_NCHW);
CHECK_VALUE(kTensorValue, ONNX_TYPE_TENSOR);
CHECK_VALUE(kInt, ORT_OP_ATTR_INT);
CHECK_VALUE(kInts, ORT_OP_ATTR_INTS);
CHECK_VALUE(kFloat, ORT_OP_ATTR_FLOAT);
CHECK_VALUE(kFloats, ORT_OP_ATTR_FLOATS);
CHECK_VALUE(kString, ORT_OP_ATTR_STRING);
CHECK_VALUE(kStrings, ORT_OP_ATTR_STRINGS);
CHECK_VALUE(kTensor, ORT_OP_ATTR_TENSOR);
CHECK_VALUE(kF32, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT);
CHECK_VALUE(kU8, ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8);
CHECK_VALUE(kI8, ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8);
CHECK_VALUE(kU16, ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT16);
CHECK_VALUE(kI16, ONNX_TENSOR_ELEMENT_DATA_TYPE_INT16);
CHECK_VALUE(kI32, ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32);
CHECK_VALUE(kI64, ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64);
CHECK_VALUE(kBool, ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL);
CHECK_VALUE(kF16, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16);
CHECK_VALUE(kU4, ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT4);
CHECK_VALUE(kI4, ONNX_TENSOR_ELEMENT_DATA_TYPE_INT4);

}  // namespace
