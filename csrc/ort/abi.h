#pragma once

#include <cstddef>
#include <cstdint>

// The part of ONNX Runtime's plugin interface that clpace uses, declared here because the wheels
// ship no headers. tests/ort/abi_check.cc compares it with the real ones. Enumerations are ints.

struct OrtEpDevice;
struct OrtEpGraphSupportInfo;
struct OrtGraph;
struct OrtHardwareDevice;
struct OrtKernelContext;
struct OrtKeyValuePairs;
struct OrtLogger;
struct OrtMemoryDevice;
struct OrtMemoryInfo;
struct OrtNode;
struct OrtNodeComputeContext;
struct OrtOpAttr;
struct OrtProfilingEvent;
struct OrtProfilingEventsContainer;
struct OrtRunOptions;
struct OrtSessionOptions;
struct OrtStatus;
struct OrtSyncStream;
struct OrtTensorTypeAndShapeInfo;
struct OrtTypeInfo;
struct OrtValue;
struct OrtValueInfo;

namespace clpace::ort::abi {

// ONNX Runtime 1.24.
inline constexpr uint32_t kVersion = 24;
// What belongs to the profiler is of 1.25, so tests check it against the runtime, not the headers.
inline constexpr uint32_t kProfilerVersion = 25;
inline constexpr int kKernelEvent = 2;

inline constexpr int kFail = 1;
inline constexpr int kCpuHardware = 0;
inline constexpr int kGpuHardware = 1;
inline constexpr int kCpuMemory = 0;
inline constexpr int kGpuMemory = 1;
inline constexpr int kDefaultMemory = 0;
inline constexpr int kDeviceAllocator = 0;
inline constexpr int kLogError = 3;
inline constexpr int kChannelsFirst = 0;
inline constexpr int kTensorValue = 1;

enum AttributeType { kInt = 1, kInts, kFloat, kFloats, kString, kStrings, kTensor = 8 };
enum ElementType { kF32 = 1, kU8, kI8, kU16, kI16, kI32, kI64, kBool = 9, kF16, kU4 = 21, kI4 };

struct ApiBase {
  const void* (*GetApi)(uint32_t);
  const char* (*GetVersionString)();
};

struct FusionOptions {
  uint32_t ort_version_supported = kVersion;
  bool drop_constant_initializers = false;
};

// The tables that a plugin fills in. Slots called `unused` are optional and stay null.
struct ComputeInfo {
  uint32_t ort_version_supported = kVersion;
  OrtStatus* (*CreateState)(ComputeInfo*, OrtNodeComputeContext*, void**) = nullptr;
  OrtStatus* (*Compute)(ComputeInfo*, void*, OrtKernelContext*) = nullptr;
  void (*ReleaseState)(ComputeInfo*, void*) = nullptr;
  void* unused[8] = {};
};

struct Allocator {
  uint32_t version = kVersion;
  void* (*Alloc)(Allocator*, size_t) = nullptr;
  void (*Free)(Allocator*, void*) = nullptr;
  const OrtMemoryInfo* (*Info)(const Allocator*) = nullptr;
  void* unused[8] = {};
};

struct DataTransfer {
  uint32_t ort_version_supported = kVersion;
  void (*Release)(DataTransfer*) = nullptr;
  bool (*CanCopy)(const DataTransfer*, const OrtMemoryDevice*, const OrtMemoryDevice*) = nullptr;
  OrtStatus* (*CopyTensors)(DataTransfer*, const OrtValue**, OrtValue**, OrtSyncStream**,
                            size_t) = nullptr;
};

struct Profiler {
  uint32_t ort_version_supported = kProfilerVersion;
  void (*Release)(Profiler*) = nullptr;
  OrtStatus* (*StartProfiling)(Profiler*, int64_t) = nullptr;
  OrtStatus* (*StartEvent)(Profiler*, uint64_t) = nullptr;
  OrtStatus* (*StopEvent)(Profiler*, uint64_t, const OrtProfilingEvent*) = nullptr;
  OrtStatus* (*EndProfiling)(Profiler*, OrtProfilingEventsContainer*) = nullptr;
};

struct Provider {
  uint32_t ort_version_supported = kVersion;
  const char* (*GetName)(const Provider*) = nullptr;
  OrtStatus* (*GetCapability)(Provider*, const OrtGraph*, OrtEpGraphSupportInfo*) = nullptr;
  OrtStatus* (*Compile)(Provider*, const OrtGraph**, const OrtNode**, size_t, ComputeInfo**,
                        OrtNode**) = nullptr;
  void (*ReleaseNodeComputeInfos)(Provider*, ComputeInfo**, size_t) = nullptr;
  OrtStatus* (*GetPreferredDataLayout)(Provider*, int*) = nullptr;
  void* unused_before_run[2] = {};
  OrtStatus* (*OnRunStart)(Provider*, const OrtRunOptions*) = nullptr;
  void* unused_before_profiler[7] = {};
  OrtStatus* (*CreateProfiler)(Provider*, Profiler**) = nullptr;
  void* unused[37] = {};
};

struct Factory {
  uint32_t ort_version_supported = kVersion;
  const char* (*GetName)(const Factory*) = nullptr;
  const char* (*GetVendor)(const Factory*) = nullptr;
  OrtStatus* (*GetSupportedDevices)(Factory*, const OrtHardwareDevice* const*, size_t,
                                    OrtEpDevice**, size_t, size_t*) = nullptr;
  OrtStatus* (*CreateEp)(Factory*, const OrtHardwareDevice* const*, const OrtKeyValuePairs* const*,
                         size_t, const OrtSessionOptions*, const OrtLogger*, Provider**) = nullptr;
  void (*ReleaseEp)(Factory*, Provider*) = nullptr;
  uint32_t (*GetVendorId)(const Factory*) = nullptr;
  const char* (*GetVersion)(const Factory*) = nullptr;
  void* unused_validation = nullptr;
  OrtStatus* (*CreateAllocator)(Factory*, const OrtMemoryInfo*, const OrtKeyValuePairs*,
                                Allocator**) = nullptr;
  void (*ReleaseAllocator)(Factory*, Allocator*) = nullptr;
  OrtStatus* (*CreateDataTransfer)(Factory*, DataTransfer**) = nullptr;
  bool (*IsStreamAware)(const Factory*) = nullptr;
  void* unused[48] = {};
};

// The functions that a plugin calls, as X(slot in the table, name, signature).
#define CLPACE_ORT_API(X)                                                                          \
  X(0, CreateStatus, OrtStatus*(int, const char*))                                                 \
  X(2, GetErrorMessage, const char*(const OrtStatus*))                                             \
  X(51, GetTensorMutableData, OrtStatus*(OrtValue*, void**))                                       \
  X(55, CastTypeInfoToTensorInfo,                                                                  \
    OrtStatus*(const OrtTypeInfo*, const OrtTensorTypeAndShapeInfo**))                             \
  X(56, GetOnnxTypeFromTypeInfo, OrtStatus*(const OrtTypeInfo*, int*))                             \
  X(60, GetTensorElementType, OrtStatus*(const OrtTensorTypeAndShapeInfo*, int*))                  \
  X(61, GetDimensionsCount, OrtStatus*(const OrtTensorTypeAndShapeInfo*, size_t*))                 \
  X(62, GetDimensions, OrtStatus*(const OrtTensorTypeAndShapeInfo*, int64_t*, size_t))             \
  X(72, MemoryInfoGetId, OrtStatus*(const OrtMemoryInfo*, int*))                                   \
  X(90, KernelContext_GetInput, OrtStatus*(const OrtKernelContext*, size_t, const OrtValue**))     \
  X(91, KernelContext_GetOutput,                                                                   \
    OrtStatus*(OrtKernelContext*, size_t, const int64_t*, size_t, OrtValue**))                     \
  X(93, ReleaseStatus, void(OrtStatus*))                                                           \
  X(94, ReleaseMemoryInfo, void(OrtMemoryInfo*))                                                   \
  X(96, ReleaseValue, void(OrtValue*))                                                             \
  X(211, CreateOpAttr, OrtStatus*(const char*, const void*, int, int, OrtOpAttr**))                \
  X(212, ReleaseOpAttr, void(OrtOpAttr*))                                                          \
  X(247, Logger_LogMessage,                                                                        \
    OrtStatus*(const OrtLogger*, int, const char*, const char*, int, const char*))                 \
  X(248, Logger_GetLoggingSeverityLevel, OrtStatus*(const OrtLogger*, int*))                       \
  X(272, ReadOpAttr, OrtStatus*(const OrtOpAttr*, int, void*, size_t, size_t*))                    \
  X(286, ReleaseNode, void(OrtNode*))                                                              \
  X(289, GetValueInfoName, OrtStatus*(const OrtValueInfo*, const char**))                          \
  X(290, GetValueInfoTypeInfo, OrtStatus*(const OrtValueInfo*, const OrtTypeInfo**))               \
  X(291, GetModelEditorApi, const void*())                                                         \
  X(295, CreateKeyValuePairs, void(OrtKeyValuePairs**))                                            \
  X(296, AddKeyValuePair, void(OrtKeyValuePairs*, const char*, const char*))                       \
  X(297, GetKeyValue, const char*(const OrtKeyValuePairs*, const char*))                           \
  X(298, GetKeyValuePairs,                                                                         \
    void(const OrtKeyValuePairs*, const char* const**, const char* const**, size_t*))              \
  X(300, ReleaseKeyValuePairs, void(OrtKeyValuePairs*))                                            \
  X(307, HardwareDevice_Type, int(const OrtHardwareDevice*))                                       \
  X(317, GetEpApi, const void*())                                                                  \
  X(318, GetTensorSizeInBytes, OrtStatus*(const OrtValue*, size_t*))                               \
  X(320, CreateMemoryInfo_V2,                                                                      \
    OrtStatus*(const char*, int, uint32_t, int32_t, int, size_t, int, OrtMemoryInfo**))            \
  X(326, ValueInfo_GetInitializerValue, OrtStatus*(const OrtValueInfo*, const OrtValue**))         \
  X(331, ValueInfo_IsConstantInitializer, OrtStatus*(const OrtValueInfo*, bool*))                  \
  X(334, Graph_GetModelPath, OrtStatus*(const OrtGraph*, const char**))                            \
  X(340, Graph_GetNumOutputs, OrtStatus*(const OrtGraph*, size_t*))                                \
  X(341, Graph_GetOutputs, OrtStatus*(const OrtGraph*, const OrtValueInfo**, size_t))              \
  X(344, Graph_GetNumNodes, OrtStatus*(const OrtGraph*, size_t*))                                  \
  X(345, Graph_GetNodes, OrtStatus*(const OrtGraph*, const OrtNode**, size_t))                     \
  X(346, Graph_GetParentNode, OrtStatus*(const OrtGraph*, const OrtNode**))                        \
  X(349, Node_GetName, OrtStatus*(const OrtNode*, const char**))                                   \
  X(350, Node_GetOperatorType, OrtStatus*(const OrtNode*, const char**))                           \
  X(351, Node_GetDomain, OrtStatus*(const OrtNode*, const char**))                                 \
  X(352, Node_GetSinceVersion, OrtStatus*(const OrtNode*, int*))                                   \
  X(353, Node_GetNumInputs, OrtStatus*(const OrtNode*, size_t*))                                   \
  X(354, Node_GetInputs, OrtStatus*(const OrtNode*, const OrtValueInfo**, size_t))                 \
  X(355, Node_GetNumOutputs, OrtStatus*(const OrtNode*, size_t*))                                  \
  X(356, Node_GetOutputs, OrtStatus*(const OrtNode*, const OrtValueInfo**, size_t))                \
  X(357, Node_GetNumImplicitInputs, OrtStatus*(const OrtNode*, size_t*))                           \
  X(358, Node_GetImplicitInputs, OrtStatus*(const OrtNode*, const OrtValueInfo**, size_t))         \
  X(359, Node_GetNumAttributes, OrtStatus*(const OrtNode*, size_t*))                               \
  X(360, Node_GetAttributes, OrtStatus*(const OrtNode*, const OrtOpAttr**, size_t))                \
  X(361, Node_GetAttributeByName, OrtStatus*(const OrtNode*, const char*, const OrtOpAttr**))      \
  X(362, OpAttr_GetTensorAttributeAsOrtValue, OrtStatus*(const OrtOpAttr*, OrtValue**))            \
  X(363, OpAttr_GetType, OrtStatus*(const OrtOpAttr*, int*))                                       \
  X(364, OpAttr_GetName, OrtStatus*(const OrtOpAttr*, const char**))                               \
  X(365, Node_GetNumSubgraphs, OrtStatus*(const OrtNode*, size_t*))                                \
  X(366, Node_GetSubgraphs, OrtStatus*(const OrtNode*, const OrtGraph**, size_t, const char**))    \
  X(368, Node_GetEpName, OrtStatus*(const OrtNode*, const char**))                                 \
  X(378, GetTensorData, OrtStatus*(const OrtValue*, const void**))                                 \
  X(379, GetSessionOptionsConfigEntries, OrtStatus*(const OrtSessionOptions*, OrtKeyValuePairs**)) \
  X(390, TensorTypeAndShape_HasShape, bool(const OrtTensorTypeAndShapeInfo*))                      \
  X(414, GetTensorElementTypeAndShapeDataReference,                                                \
    OrtStatus*(const OrtValue*, int*, const int64_t**, size_t*))

#define CLPACE_ORT_PROVIDER_API(X)                                                           \
  X(0, CreateEpDevice,                                                                       \
    OrtStatus*(Factory*, const OrtHardwareDevice*, const OrtKeyValuePairs*,                  \
               const OrtKeyValuePairs*, OrtEpDevice**))                                      \
  X(2, EpGraphSupportInfo_AddNodesToFuse,                                                    \
    OrtStatus*(OrtEpGraphSupportInfo*, const OrtNode* const*, size_t, const FusionOptions*)) \
  X(5, EpDevice_AddAllocatorInfo, OrtStatus*(OrtEpDevice*, const OrtMemoryInfo*))            \
  X(9, MemoryDevice_GetDeviceType, int(const OrtMemoryDevice*))                              \
  X(11, MemoryDevice_GetVendorId, uint32_t(const OrtMemoryDevice*))                          \
  X(12, MemoryDevice_GetDeviceId, uint32_t(const OrtMemoryDevice*))                          \
  X(16, CreateHardwareDevice,                                                                \
    OrtStatus*(int, uint32_t, uint32_t, const char*, const OrtKeyValuePairs*,                \
               OrtHardwareDevice**))                                                         \
  X(17, ReleaseHardwareDevice, void(OrtHardwareDevice*))

// In the same table.
#define CLPACE_ORT_PROFILING_API(X)                                                      \
  X(65, CreateProfilingEvent,                                                            \
    OrtStatus*(int, int32_t, int32_t, const char*, int64_t, int64_t, const char* const*, \
               const char* const*, size_t, OrtProfilingEvent**))                         \
  X(66, ReleaseProfilingEvent, void(OrtProfilingEvent*))                                 \
  X(72, ProfilingEventsContainer_AddEvents,                                              \
    OrtStatus*(OrtProfilingEventsContainer*, const OrtProfilingEvent* const*, size_t))

#define CLPACE_ORT_EDITOR_API(X)                                                  \
  X(6, CreateNode,                                                                \
    OrtStatus*(const char*, const char*, const char*, const char* const*, size_t, \
               const char* const*, size_t, OrtOpAttr**, size_t, OrtNode**))

}  // namespace clpace::ort::abi
