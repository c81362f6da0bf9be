#pragma once

#include <cstdint>

// The operators' attributes as the runtime parses them (tensorflow/lite/core/c/builtin_op_data.h),
// up to the last field used. None is newer than TensorFlow Lite 2.14.
namespace clpace::tflite::params {

enum class Padding : int { kUnknown = 0, kSame = 1, kValid = 2 };
enum class Activation : int {
  kNone = 0,
  kRelu = 1,
  kReluN1To1 = 2,
  kRelu6 = 3,
  kTanh = 4,
  kSigmoid = 6
};

// ADD, SUB, MUL, DIV and L2_NORMALIZATION.
struct Fused {
  Activation activation;
};

// How convolutions and pools begin.
struct Strides {
  Padding padding;
  int width;
  int height;
};

struct Conv {
  Strides strides;
  Activation activation;
  int dilation_width;
  int dilation_height;
};

// CONV_3D and CONV_3D_TRANSPOSE. Both lists are width, height, depth.
struct Conv3d {
  Padding padding;
  int strides[3];
  int dilations[3];
  Activation activation;
};

struct DepthwiseConv {
  Strides strides;
  int depth_multiplier;  // the runtime goes by the shapes instead
  Activation activation;
  int dilation_width;
  int dilation_height;
};

struct TransposeConv {
  Strides strides;
  Activation activation;
};

struct Pool {
  Strides strides;
  int width;
  int height;
  Activation activation;
};

struct FullyConnected {
  Activation activation;
  int weights_format;
  bool keep_num_dims;
};

struct BatchMatMul {
  bool transpose_left;
  bool transpose_right;
};

struct Softmax {
  float beta;
};

struct LocalResponseNorm {
  int radius;
  float bias;
  float alpha;
  float beta;
};

struct Reducer {
  bool keep_dims;
};

struct Cumsum {
  bool exclusive;
  bool reverse;
};

struct LeakyRelu {
  float alpha;
};

struct Gelu {
  bool approximate;
};

struct FakeQuant {
  float min;
  float max;
  int bits;
  bool narrow_range;
};

struct Resize {
  bool align_corners;
  bool half_pixel_centers;
};

struct MirrorPad {
  enum class Mode : int { kReflect = 1, kSymmetric = 2 };

  Mode mode;
};

struct Concatenation {
  int axis;
  Activation activation;
};

// RESHAPE's shape and SQUEEZE's axes.
struct List {
  int32_t items[8];
  int count;
};

// SPACE_TO_DEPTH and DEPTH_TO_SPACE.
struct Block {
  int size;
};

struct Gather {
  int axis;
  int batch_dims;
};

struct StridedSlice {
  unsigned begin_mask;
  unsigned end_mask;
  unsigned ellipsis_mask;
  unsigned new_axis_mask;
  unsigned shrink_axis_mask;
  bool end_is_offset;
};

// PACK and UNPACK.
struct Pack {
  int count;
  int axis;
};

struct OneHot {
  int axis;
};

struct Rnn {
  Activation activation;
};

// Only the bidirectional one has the last field.
struct SequenceRnn {
  bool time_major;
  Activation activation;
  bool merge_outputs;
};

// How the three LSTMs begin.
struct LstmCell {
  Activation activation;
  float cell_clip;
  float projection_clip;
};

struct Lstm {
  LstmCell cell;
  int kernel_type;  // 0 for the full kernel
};

struct SequenceLstm {
  LstmCell cell;
  bool time_major;
};

struct BidirectionalLstm {
  LstmCell cell;
  bool merge_outputs;
  bool time_major;
};

struct Svdf {
  int rank;
  Activation activation;
};

struct CallOnce {
  int subgraph;
};

struct VarHandle {
  const char* container;
  const char* name;
};

// Only runtimes that know the operator load a model with it.
struct Composite {
  const char* name;
  int32_t subgraph;
};

// IF and WHILE.
struct Branches {
  int subgraphs[2];
};

}  // namespace clpace::tflite::params
