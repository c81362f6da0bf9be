// Expands sparse weights.
#include <cstring>

#include "base/error.h"
#include "graph/limits.h"
#include "tflite/tensors.h"

namespace clpace::tflite {
namespace {

void require_valid(bool valid) { require(valid, "the sparse tensor's index is malformed"); }

int64_t item(const abi::IntArray* array, int64_t index) {
  require_valid(array != nullptr && index >= 0 && index < array->size);
  return array->begin()[index];
}

// The tensor's axes, counted in blocks, and then the axes within a block.
View blocked_view(const Shape& shape, const abi::Sparsity& sparsity) {
  View view = View::dense(shape);
  const int rank = static_cast<int>(shape.size());
  require_valid(sparsity.level_count >= rank);
  view.shape.resize(sparsity.level_count);
  view.strides.resize(sparsity.level_count);
  for (int level = rank; level < sparsity.level_count; ++level) {
    const int64_t inner = item(sparsity.traversal_order, level);
    const int64_t outer = item(sparsity.block_map, inner - rank);
    const int64_t block = sparsity.levels[level].dense_size;
    require_valid(inner < sparsity.level_count && outer >= 0 && outer < rank && block > 0 &&
                  view.shape[outer] % block == 0);
    view.shape[inner] = block;
    view.strides[inner] = view.strides[outer];
    view.shape[outer] /= block;
    view.strides[outer] *= block;
  }
  return view;
}

// For each stored element, its place in the dense tensor. The index is a tree with one level for
// each blocked axis; a compressed level lists the children of each parent, as in CSR.
std::vector<int64_t> dense_offsets(const Shape& shape, const abi::Sparsity& sparsity) {
  const View view = blocked_view(shape, sparsity);
  const auto most = static_cast<size_t>(element_count(shape));
  std::vector<int64_t> parents = {0};
  for (int depth = 0; depth < sparsity.level_count; ++depth) {
    const abi::SparseLevel& level = sparsity.levels[depth];
    const bool dense = level.format == abi::SparseLevel::Format::kDense;
    const int64_t axis = item(sparsity.traversal_order, depth);
    require_valid(axis >= 0 && axis < sparsity.level_count);

    std::vector<int64_t> children;
    for (int64_t parent = 0; parent < static_cast<int64_t>(parents.size()); ++parent) {
      const int64_t begin = dense ? 0 : item(level.segments, parent);
      const int64_t end = dense ? level.dense_size : item(level.segments, parent + 1);
      for (int64_t i = begin; i < end; ++i) {
        const int64_t index = dense ? i : item(level.indices, i);
        require_valid(index >= 0 && index < view.shape[axis] && children.size() < most);
        children.push_back(parents[parent] + index * view.strides[axis]);
      }
    }
    parents = std::move(children);
  }
  return parents;
}

}  // namespace

Constant densify(const abi::Tensor& tensor) {
  const Shape shape = shape_of(tensor);
  const DType type = stored_type(tensor);
  const size_t size = size_of(type);
  const std::vector<int64_t> offsets = dense_offsets(shape, *tensor.sparsity);
  require_valid(offsets.size() * size <= tensor.bytes);

  std::vector<std::byte> dense(host_bytes(element_count(shape) * size));
  const auto* stored = static_cast<const std::byte*>(tensor.data);
  for (size_t i = 0; i < offsets.size(); ++i) {
    require_valid(offsets[i] * size < dense.size());
    std::memcpy(&dense[offsets[i] * size], stored + i * size, size);
  }
  return Constant::copy(type, shape, dense.data());
}

}  // namespace clpace::tflite
