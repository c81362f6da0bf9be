#include <map>

#include "base/error.h"
#include "recipes.h"

namespace clpace::fuzz {
namespace {

// A letter for each input: a [s]equence or a [r]ow, [m]atrices, [v]ectors and s[t]ates.
Recipe recurrent(std::string_view letters, const char* outputs = "f") {
  static const std::map<char, std::string> words = {
      {'s', "f:n,n,n"}, {'r', "f:n,n"}, {'m', "f:n,n"}, {'v', "f:n"}, {'t', "v:n,n"}, {'-', "-"}};
  std::vector<std::string> inputs;
  for (const char letter : letters) inputs.push_back(words.at(letter));
  return {join(inputs, " "), outputs, "0|1,0|1,0|1,0|1"};
}

}  // namespace

// A builtin's attributes are one list, of the words of its structure.
const Recipes& tflite_recipes() {
  static const Recipe pool = {
      "t:1,n,4,5,2", "t",
      "data_format=NDHWC ksize=1,1|n,1|2,1|3,1 padding=SAME|VALID strides=1,1|2,1|2,1|n,1"};
  static const Recipe part = {"c:n,3"};
  static const Recipes recipes = {
      {"AvgPool3D", pool},
      {"BATCH_TO_SPACE_ND", {"t:4,n,2,3 i:2=1|2,2 i:2,2=0|1,0,0|1", "t"}},
      {"BIDIRECTIONAL_SEQUENCE_LSTM",
       recurrent("smmmmmmmm---vvvv--mmmmmmmmvvvvvvvmvtttt---------", "f f")},
      {"BIDIRECTIONAL_SEQUENCE_RNN", recurrent("smmvtmmvtsmm", "f f")},
      {"COMPLEX_ABS", part},
      {"CONV_3D", {"f:1,n,4,5,2 f:1|n,2,1|3,2,3 f:3", "f", "1|2,1|2,1|2,1|2,1|2,1,1|2,0|1"}},
      {"CONV_3D_TRANSPOSE",
       {"i:5=1,n,4,6,3 f:1|n,2,1|3,3,2 f:1,n,4,3,2 f:3", "f", "1,2,1,1,1|2,1,1|2,0|1"}},
      {"DEPTHWISE_CONV_2D", {"f:1,n,5,2 f:1,1|n,3,2|4 f:2", "f", "1|2,1|2,1|2,1,0|1,1|2,1"}},
      {"IF", {"b:1 f:n,3"}},
      {"IMAG", part},
      {"LSTM", recurrent("rmmmmmmmmvvvvvvvmvttvvvv")},
      {"MaxPool3D", pool},
      {"NON_MAX_SUPPRESSION_V4", {"f:n,4 f:n i:=1|3|n f:=0.5|1 f:=0|0.5", "i i"}},
      {"NON_MAX_SUPPRESSION_V5", {"f:n,4 f:n i:=1|3|n f:=0.5|1 f:=0|0.5 f:=0", "i f i"}},
      {"REAL", part},
      {"RFFT2D", {"f:2,n,5 i:2=1|n,1|4|8", "c"}},
      {"RNN", recurrent("rmmvt")},
      {"SCATTER_ND", {"i:3,1 t:3,n i:2=4,n", "t"}},
      {"SPACE_TO_BATCH_ND", {"t:n,4,2,3 i:2=1|2,2 i:2,2=0|2,0,0|1", "t"}},
      {"STABLEHLO_COMPOSITE", {"f:n,3"}},
      {"SVDF", recurrent("rmmvt")},
      {"TFLite_Detection_PostProcess",
       {"f:1,n,4 f:1,n,2|3 f:n,4=0.5", "f f f f",
        "detections_per_class=1|100 h_scale=5.0 max_classes_per_detection=1 max_detections=1|3|n "
        "nms_iou_threshold=0.5 nms_score_threshold=0.1 num_classes=2 use_regular_nms=0|1 "
        "w_scale=5.0 x_scale=10.0 y_scale=10.0"}},
      {"TOPK_V2", {"t:2,n i:=0|1|n", "t i"}},
      {"TRANSPOSE_CONV", {"i:4=1,n,6,3 f:3,1|n,2|3,2 f:1,n,3,2 f:3", "f", "1|2,2,1,0|1"}},
      {"UNIDIRECTIONAL_SEQUENCE_LSTM", recurrent("s-mmm-mmm----vvv--tt")},
      {"UNIDIRECTIONAL_SEQUENCE_RNN", recurrent("smmvt")}};
  return recipes;
}

}  // namespace clpace::fuzz
