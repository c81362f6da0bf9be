// Small graphs and recorded devices for the compiler's tests.
#pragma once

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>
#include <numeric>

#include "compiler/compile.h"
#include "compose/attention.h"
#include "graph/builder.h"

namespace clpace::testing {

// What a real driver said of a device: a file of tests/devices.
inline DeviceFacts recorded_device(const std::string& name) {
  std::ifstream file(CLPACE_TEST_DEVICES "/" + name + ".json");
  return DeviceFacts::from_json(Json::parse(file));
}

class Net : public Builder {
 public:
  Value image(const Shape& shape) { return input(DType::kF32, shape); }

  // No two have the same values.
  Value weights(const Shape& shape) {
    std::vector<float> values(element_count(shape));
    std::iota(values.begin(), values.end(), next_weight_ += 0.25F);
    return constant(Constant::of(shape, values));
  }

  // Padded so as to keep the size at a stride of 1.
  Value convolve(Value x, int64_t channels, int64_t size = 1, int64_t stride = 1,
                 int64_t groups = 1) {
    const op::Slide slide{size, stride, 1, size / 2, size / 2};
    return conv(x, weights({size, size, shape(x)[3] / groups, channels}), {{slide, slide}, groups});
  }

  Value depthwise(Value x, int64_t stride = 1) {
    return convolve(x, shape(x)[3], 3, stride, shape(x)[3]);
  }
  Value biased(Value x) { return apply(Fn::kAdd, {x, weights({shape(x).back()})}); }
  Value relu(Value x) { return apply(Fn::kMax, {x, scalar(0.0F)}); }
  Value relu6(Value x) { return apply(Fn::kMin, {relu(x), scalar(6.0F)}); }

  Graph giving(const std::vector<Value>& results) {
    for (const Value result : results) output(result);
    return std::move(*this).finish();
  }

 private:
  float next_weight_ = 0;
};

inline Graph mobilenet_v2() {
  // Expansion, channels, repeats, stride.
  constexpr std::array<std::array<int, 4>, 7> kStages = {{{1, 16, 1, 1},
                                                          {6, 24, 2, 2},
                                                          {6, 32, 3, 2},
                                                          {6, 64, 4, 2},
                                                          {6, 96, 3, 1},
                                                          {6, 160, 3, 2},
                                                          {6, 320, 1, 1}}};
  Net net;
  const auto activated = [&](Value x) { return net.relu6(net.biased(x)); };
  Value x = activated(net.convolve(net.image({1, 224, 224, 3}), 32, 3, 2));
  for (const auto& [expansion, channels, repeats, stride] : kStages) {
    for (int i = 0; i < repeats; ++i) {
      Value y = expansion > 1 ? activated(net.convolve(x, expansion * net.shape(x)[3])) : x;
      y = net.biased(net.convolve(activated(net.depthwise(y, i == 0 ? stride : 1)), channels));
      x = i > 0 ? net.apply(Fn::kAdd, {x, y}) : y;
    }
  }
  x = net.reduce(activated(net.convolve(x, 1280)), op::Reduce::Kind::kMean, {1, 2}, false);
  x = net.biased(net.matmul(x, net.weights({1280, 1000})));
  return net.giving({net.normalize(x, {op::Normalize::Kind::kSoftmax}, {1})});
}

// One layer of a decoder, with its cache.
inline Graph decoder_layer(Size length, Size past) {
  constexpr int64_t kHeads = 12;
  constexpr int64_t kWidth = 768;
  Net net;
  const auto dense = [&](Value x) {
    Constant matrix = Constant::of({}, std::vector{0.5F});
    matrix.view = matrix.view.broadcast_to({kWidth, kWidth});
    return net.biased(net.matmul(x, net.constant(matrix)));
  };
  const auto normed = [&](Value x) {
    return net.normalize(x, {op::Normalize::Kind::kStandardize}, {2});
  };
  const Value x = net.image({1, length, kWidth});
  const Value input = normed(x);
  const auto heads = [&] { return compose::split_heads(net, dense(input), kHeads); };
  const auto cached = [&] {
    const Value earlier = net.image({1, kHeads, past, kWidth / kHeads});
    return net.concat({earlier, heads()}, 2);
  };
  const Value keys = cached();
  const Value values = cached();
  compose::Attention attention;
  attention.add_mask({op::Attention::Mask::Kind::kBias}, net.image({past + length}));
  attention.add_mask({op::Attention::Mask::Kind::kAfter, -INFINITY, false, past});
  const Value mixed = compose::join_heads(net, attention.of(net, heads(), keys, values));
  return net.giving({dense(normed(net.apply(Fn::kAdd, {x, dense(mixed)}))), keys, values});
}

// The live nodes that hold this operation.
template <typename Op>
std::vector<Node> all(const Graph& graph) {
  const auto users = graph.users();
  std::vector<Node> nodes;
  for (Value value = 0; value < graph.size(); ++value) {
    if (!users[value].empty() && graph[value].as<Op>()) nodes.push_back(graph[value]);
  }
  return nodes;
}

}  // namespace clpace::testing
