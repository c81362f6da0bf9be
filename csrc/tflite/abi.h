#pragma once

#include <cstddef>
#include <cstdint>

// The part of TensorFlow Lite's C interface (tensorflow/lite/core/c/common.h) that a delegate uses.
// No wheel ships that header. Structures that only the runtime allocates end at the last field
// used.
namespace clpace::tflite::abi {

enum class Status : int { kOk = 0, kError = 1 };

enum class Type : int {
  kFloat32 = 1,
  kInt32 = 2,
  kUInt8 = 3,
  kInt64 = 4,
  kBool = 6,
  kInt16 = 7,
  kComplex64 = 8,
  kInt8 = 9,
  kFloat16 = 10,
  kUInt16 = 17,
  kInt4 = 18,
  kInt2 = 20,
  kUInt4 = 21,
};

// The items follow the size in the same allocation, which the runtime releases with free().
template <typename Item>
struct Array {
  int size;

  const Item* begin() const { return reinterpret_cast<const Item*>(this + 1); }
  const Item* end() const { return begin() + size; }
};
using IntArray = Array<int>;

enum class Allocation : int { kReadOnly = 1, kDynamic = 4 };

struct AffineQuantization {
  const Array<float>* scale;
  const IntArray* zero_point;
  int32_t axis;
};

// TfLiteBlockwiseQuantizationV2. For kBlocksOfRows it is TfLiteBlockwiseQuantization, which ends
// before `shape`.
struct BlockwiseQuantization {
  // Indices of tensors. Early runtimes leave the second unset.
  int32_t scales;
  int32_t zero_points;
  int32_t size;
  int32_t axis;
  const IntArray* shape;
};

struct Quantization {
  enum class Kind : int { kNone = 0, kAffine = 1, kBlocksOfRows = 2, kBlocks = 4 };

  Kind kind;
  union {
    const AffineQuantization* affine;
    const BlockwiseQuantization* blockwise;
  };
};

struct SparseLevel {
  enum class Format : int { kDense = 0, kCompressed = 1 };

  Format format;
  int dense_size;
  const IntArray* segments;
  const IntArray* indices;
};

struct Sparsity {
  const IntArray* traversal_order;
  const IntArray* block_map;
  const SparseLevel* levels;
  int level_count;
};

// The C++ class tflite::Allocation, which holds the model file, as the Itanium ABI lays it out.
struct ModelFile {
  struct Methods {
    void* destructors[2];
    const void* (*base)(const ModelFile*);
    size_t (*bytes)(const ModelFile*);
  };

  const Methods* methods;
};

struct Context;
struct Delegate;

struct Tensor {
  Type type;
  void* data;
  const IntArray* dims;
  float legacy_scale;
  int32_t legacy_zero_point;
  Allocation allocation_type;
  size_t bytes;
  const ModelFile* allocation;  // of a constant
  const char* name;
  Delegate* delegate;
  int buffer_handle;
  bool data_is_stale;
  bool is_variable;
  Quantization quantization;
  const Sparsity* sparsity;
  const IntArray* dims_signature;
};
static_assert(sizeof(Tensor) == (sizeof(void*) == 8 ? 112 : 64),
              "the context holds an array of these");

struct Node {
  const IntArray* inputs;
  const IntArray* outputs;
  const IntArray* intermediates;
  const IntArray* temporaries;
  void* user_data;
  const void* builtin_data;
  const void* custom_data;
  int custom_data_size;
};

inline constexpr int kAbsentTensor = -1;

struct Registration {
  void* (*init)(Context*, const char* buffer, size_t length);
  void (*free)(Context*, void* user_data);
  Status (*prepare)(Context*, Node*);
  Status (*invoke)(Context*, Node*);
  const char* (*profiling_string)(const Context*, const Node*);
  int32_t builtin_code;
  const char* custom_name;
  int version;
  void* opaque_operator;
  void* async_kernel;
  uint64_t inplace_operator;
  // It is passed by value and grows between releases, so newer fields must read as zero. With
  // 32 bits the next arguments follow it on the stack, and it must have exactly the runtime's size.
#if UINTPTR_MAX > UINT32_MAX
  uint64_t newer_fields[16];
#endif
};
static_assert(sizeof(void*) != 4 || sizeof(Registration) == 48);

struct DelegateParams {
  Delegate* delegate;
  const IntArray* nodes;
  const IntArray* inputs;
  const IntArray* outputs;
};

struct Context {
  size_t tensor_count;
  Status (*get_execution_plan)(Context*, IntArray** plan);
  Tensor* tensors;
  void* implementation;
  Status (*resize_tensor)(Context*, Tensor*, IntArray* owned_dims);
  void (*report_error)(Context*, const char* format, ...);
  void* add_tensors;
  Status (*get_node)(Context*, int index, Node**, Registration**);
  Status (*replace_nodes)(Context*, Registration, const IntArray* nodes, Delegate*);
  int recommended_threads;
  void* get_external_context;
  void* set_external_context;
  bool allow_fp16;
  void* profiler;
  void* allocate_persistent_buffer;
  void* allocate_buffer_for_eval;
  void* request_scratch_buffer;
  void* get_scratch_buffer;
  void* resize_tensor_explicit;
  Status (*preview_partitions)(Context*, const IntArray* nodes, DelegateParams**, int* count);
  void* get_tensor;
  void* get_eval_tensor;
  void* get_model_metadata;
  Status (*acquire_subgraph)(Context*, int subgraph, Context** acquired);
  Status (*release_subgraph)(Context*, int subgraph);
};

struct Delegate {
  static constexpr int64_t kAllowDynamicTensors = 1;

  void* data;
  Status (*prepare)(Context*, Delegate*);
  void* copy_from_buffer_handle;
  void* copy_to_buffer_handle;
  void* free_buffer_handle;
  int64_t flags;
  void* newer_fields[8];
};

}  // namespace clpace::tflite::abi
