#include "tflite/weights.h"

#include <algorithm>

#include "base/error.h"
#include "graph/coding.h"
#include "graph/fold_memo.h"
#include "tflite/tensors.h"

namespace clpace::tflite {
namespace {

using Kind = abi::Quantization::Kind;

Constant remembered(const abi::Tensor& tensor) {
  return FoldMemo::content_of(&tensor, [&] { return contents_of(tensor); });
}

std::optional<Constant> table_at(const Model& model, int index) {
  if (!model.has_tensor(index) || !is_constant(model.tensor(index))) return std::nullopt;
  return remembered(model.tensor(index));
}

// The first form has blocks along the rows of a matrix, and the CPU kernels subtract nothing.
Constant in_blocks_of_rows(const Constant& codes, Constant scales, int64_t block,
                           const std::optional<Constant>& zero_points) {
  const Shape& shape = codes.view.shape;
  require(shape.size() == 2 && block > 0 && shape[1] % block == 0, "blocks of ", block,
          " do not fit the weights ", shape);
  require(codes.type == DType::kI8, "its blocks are unsigned");
  const Shape grid = {shape[0], shape[1] / block};
  require(scales.type == DType::kF16 && element_count(scales.view.shape) == element_count(grid),
          "its blocks do not have a float16 scale each");
  // A file without zero points may name any tensor.
  const int64_t count = zero_points ? element_count(zero_points->view.shape) : Size(0);
  if (zero_points && (count == 1 || count == element_count(grid))) {
    const std::vector<float> all = zero_points->floats();
    require(std::all_of(all.begin(), all.end(), [](float it) { return it == 0; }),
            "its blocks have zero points");
  }
  scales.view = View::dense(grid);
  return dequantized(codes, scales, std::nullopt, {1, block});
}

}  // namespace

bool is_blockwise(const abi::Tensor& tensor) {
  return tensor.quantization.kind == Kind::kBlocksOfRows ||
         tensor.quantization.kind == Kind::kBlocks;
}

Constant blockwise_values(const Model& model, const abi::Tensor& tensor) {
  const abi::BlockwiseQuantization* blocks = tensor.quantization.blockwise;
  require(is_constant(tensor) && blocks != nullptr, "its blockwise weights are not constant");
  const Constant codes = remembered(tensor);
  const std::optional<Constant> scales = table_at(model, blocks->scales);
  const std::optional<Constant> zero_points = table_at(model, blocks->zero_points);
  if (!scales || !is_float(scales->type)) decline("its scales are not constant floats");
  if (tensor.quantization.kind == Kind::kBlocksOfRows) {
    return in_blocks_of_rows(codes, *scales, blocks->size, zero_points);
  }
  require(zero_points || blocks->zero_points < 0, "its zero points are not constant");
  require(blocks->shape != nullptr &&
              static_cast<size_t>(blocks->shape->size) == codes.view.shape.size(),
          "its blocks do not match its rank");
  return dequantized(codes, scales, zero_points, {blocks->shape->begin(), blocks->shape->end()});
}

std::optional<Constant> affine_values(const abi::Tensor& tensor, bool is_scaled) {
  const auto rank = static_cast<int>(shape_of(tensor).size());
  if (!is_constant(tensor) || rank < 2) return std::nullopt;
  const std::optional<Levels> levels = levels_of(tensor);
  if (!levels || size_of(stored_type(tensor)) > 1) return std::nullopt;

  const auto table = [&](bool is_wanted, const std::vector<float>& numbers) {
    if (!is_wanted) return std::optional<Constant>();
    Shape shape(rank, 1);
    if (numbers.size() != 1) {
      require(levels->axis >= 0 && levels->axis < rank, "it is quantized along no axis of its own");
      shape[levels->axis] = static_cast<int64_t>(numbers.size());
    }
    return std::optional(Constant::of(shape, numbers));
  };
  return dequantized(remembered(tensor), table(is_scaled, levels->scales),
                     table(!levels->is_symmetric(), levels->zero_points));
}

}  // namespace clpace::tflite
