#include "recipes.h"

namespace clpace::fuzz {

// The attributes are left to chance, unless a recipe has some.
const Recipes& onnx_recipes() {
  static const Recipe grid_sample = {"f:2,3,n,4 f:2,n,3,2"};
  static const Recipe scatter = {"t:n,4 l:n,2 t:n,2", "t"};
  static const Recipes recipes = {
      {"AffineGrid", {"f:n,2,3 l:4=n,1,1|2,3"}},
      {"Attention", {"f:2,2,n,4 f:2,1|2,3,4 f:2,1|2,3,5 b:n,2|3"}},
      {"Col2Im", {"f:n,2|4,6 l:2=3,3 l:2=1,2"}},
      {"DFT", {"f:2,n,1|2 l:=n|8|9"}},
      {"DeformConv", {"f:1,2,n,4 f:3,2,1,2 f:1,4,n,3 f:3 f:1,2,n,3"}},
      {"GRU", {"f:n,2,3 f:1,6,3 f:1,6,2 f:1,12 i:2 f:1,2,2", "f f"}},
      {"GridSample", grid_sample},
      {"If", {"b:=0|1"}},
      {"LSTM", {"f:n,2,3 f:1,8,3 f:1,8,2 f:1,16 i:2 f:1,2,2 f:1,2,2 f:1,6", "f f f"}},
      {"MelWeightMatrix", {"l:=n l:=16|33 l:=8000 f:=0|100 f:=3000|4000"}},
      {"MatMulInteger", {"u:n,3 u:3,2=1|200 u:1 u:2=0|7", "i"}},
      {"QLinearConv", {"u:1,2,n,4 f:=0.5 u:=0|3 u:3,2,1,2=1 f:=0.5 u:=0 f:=2 u:=0 i:3=1", "u"}},
      {"RNN", {"f:n,2,3 f:1|2,2,3 f:1|2,2,2", "f f"}},
      {"ReverseSequence", {"t:3,n,2 l:n", "t"}},
      {"RotaryEmbedding", {"f:2,2,n,4 f:6,2 f:6,2 l:2,n"}},
      {"STFT", {"f:2,16,1|2 l:=n f:4 l:=4"}},
      {"Scatter", scatter},
      {"ScatterElements", scatter},
      {"ScatterND", {"t:4,n l:3,1 t:3,n", "t"}},
      {"TopK", {"t:2,n l:1=0|1|n", "t l"}},
      {"com.microsoft.Attention",
       {"f:2,n,3 f:3,12 f:12 i:2|4", "f f", "num_heads=1|2 unidirectional=0|1"}},
      {"com.microsoft.EmbedLayerNormalization", {"i:2,n - f:7,4 f:5,4 - f:4 f:4 i:2,n", "f i"}},
      {"com.microsoft.GroupQueryAttention",
       {"f:2,n,8 f:2,n,4 f:2,n,4 f:2,1,5,4 f:2,1,5,4 i:2 i:=n|5 f:9,2 f:9,2", "f f f",
        "num_heads=2 kv_num_heads=1 do_rotary=0|1 local_window_size=-1|2"}},
      {"com.microsoft.MultiHeadAttention",
       {"f:2,n,4 f:2,3,4 f:2,3,4 f:12 i:2,3", "f f f", "num_heads=1|2 unidirectional=0|1"}},
      {"com.microsoft.RotaryEmbedding", {"f:2,n,8 l:2,n f:6,2 f:6,2"}},
      {"com.microsoft.SkipLayerNormalization", {"f:2,n,4 f:2,n,4 f:4 f:4"}},
      {"com.microsoft.SkipSimplifiedLayerNormalization", {"f:2,n,4 f:2,n,4 f:4"}},
      {"com.microsoft.DynamicQuantizeLSTM",
       {"f:n,2,3 u:1,3,8 u:1,2,8 f:1,16 - - - - f:1 u:1 f:1,8 u:1,8", "f f f"}},
      {"com.microsoft.DynamicQuantizeMatMul", {"f:n,3 u:3,2=1|200 f:2=0.5 u:2=0|7 f:2"}},
      {"com.microsoft.GatherBlockQuantized",
       {"u:3,16=1|200 l:n f:3,2=0.5 u:3,1=9", "f", "bits=4 block_size=16"}},
      {"com.microsoft.GridSample", grid_sample},
      {"com.microsoft.MatMulIntegerToFloat", {"u:n,3 u:3,2=1|200 f:1 f:2=0.5 u:1 u:2=0|7 f:2"}},
      {"com.microsoft.MatMulNBits",
       {"f:n,20 u:3,2,8=1|200 f:6=0.5 u:3=9 - f:3", "f", "K=20 N=3 bits=4 block_size=16"}}};
  return recipes;
}

}  // namespace clpace::fuzz
