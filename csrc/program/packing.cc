#include <algorithm>
#include <array>

#include "graph/coding.h"
#include "program/weights.h"

namespace clpace {
namespace {

constexpr int64_t kWinogradProducts = 16;
constexpr int64_t kFragmentDepth = 32;

struct Matrices {
  explicit Matrices(const Shape& shape)
      : count(shape[0] * shape[1]), taps(shape[2] * shape[3]), depth(shape[4]), columns(shape[5]) {}
  int64_t count, taps, depth, columns;
};

std::vector<float> in_panels(Constant weights, int64_t width, int64_t depth_step) {
  const auto [count, taps, depth, columns] = Matrices(weights.view.shape);
  const int64_t panels = ceil_div(columns, width);
  const int64_t padded_depth = round_up(depth, depth_step);
  std::vector<float> packed(element_count({count, panels, taps, padded_depth, width}));

  // Reading column by column follows the memory order of most models' weights.
  weights.view = weights.view.transposed({0, 1, 5, 2, 3, 4});
  const std::vector<float> source = weights.floats();
  const float* next = source.data();
  for (int64_t matrix = 0; matrix < count; ++matrix) {
    for (int64_t column = 0; column < columns; ++column) {
      const int64_t panel = matrix * panels + column / width;
      for (int64_t tap = 0; tap < taps; ++tap) {
        float* line = &packed[(panel * taps + tap) * padded_depth * width + column % width];
        for (int64_t i = 0; i < depth; ++i) line[i * width] = *next++;
      }
    }
  }
  return packed;
}

// Each 3x3 filter g becomes G g G'.
std::vector<float> in_winograd_products(const Constant& weights, int64_t width) {
  constexpr std::array<std::array<float, 3>, 4> kG = {
      {{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}}};
  const std::vector<float> taps = in_panels(weights, width, 1);
  const int64_t plane = Matrices(weights.view.shape).depth * width;
  const int64_t slabs = static_cast<int64_t>(taps.size()) / (9 * plane) * kWinogradProducts;
  std::vector<float> products(slabs * plane);
  for (int64_t slab = 0; slab < slabs; ++slab) {
    for (int tap = 0; tap < 9; ++tap) {
      const float factor = kG[slab % kWinogradProducts / 4][tap / 3] * kG[slab % 4][tap % 3];
      const float* source = &taps[(slab / kWinogradProducts * 9 + tap) * plane];
      for (int64_t i = 0; factor != 0 && i < plane; ++i) {
        products[slab * plane + i] += factor * source[i];
      }
    }
  }
  return products;
}

// As [warp's panel, step, half of a block of 16 columns, lane, 8 depths].
std::vector<float> in_fragments(const Constant& weights, int64_t width, int64_t warp_columns) {
  constexpr int64_t kWarp = 32;
  const std::vector<float> panels = in_panels(weights, width, 4);
  const Matrices matrices(weights.view.shape);
  const int64_t depth = matrices.taps * round_up(matrices.depth, 4);
  std::vector<float> packed;
  for (size_t panel = 0; panel < panels.size(); panel += depth * width) {
    for (int64_t warp = 0; warp < width; warp += warp_columns) {
      for (int64_t step = 0; step < depth; step += kFragmentDepth) {
        for (int64_t slot = 0; slot < kWarp * warp_columns / 8; ++slot) {
          const int64_t half_block = slot / kWarp;
          const int64_t g = slot % kWarp / 4;
          const int64_t column =
              warp + half_block / 2 * 16 + g / 2 * 4 + half_block % 2 * 2 + g % 2;
          const int64_t first = step + slot % 4 * 8;
          for (int64_t k = first; k < first + 8; ++k) {
            packed.push_back(k < depth ? panels[panel + k * width + column] : 0);
          }
        }
      }
    }
  }
  return packed;
}

std::vector<float> in_left_operands(const Constant& weights) {
  constexpr int64_t kSide = 16;
  const std::vector<float> panels = in_panels(weights, kSide, 4);
  const Matrices matrices(weights.view.shape);
  const int64_t depth = matrices.taps * round_up(matrices.depth, 4);
  const int64_t padded_depth = round_up(depth, kFragmentDepth);
  const int64_t lines = static_cast<int64_t>(panels.size()) / kSide;
  std::vector<float> packed(lines / depth * padded_depth * kSide);
  for (int64_t line = 0; line < lines; ++line) {
    const int64_t k = line % depth;
    const int64_t operand = (line / depth * padded_depth + k) / kSide;
    float* first = &packed[operand * kSide * kSide + k % 8 / 2 * 8 + k % kSide / 8 * 4 + k % 2];
    const float* source = &panels[line * kSide];
    for (int64_t column = 0; column < kSide; ++column)
      first[column % 8 * 32 + column / 8 * 2] = source[column];
  }
  return packed;
}

std::vector<float> in_quads(const Constant& weights, int64_t width) {
  const std::vector<float> panels = in_panels(weights, width, 4);
  const auto quads = static_cast<int64_t>(panels.size()) / (4 * width);
  Constant lines = Constant::borrow(DType::kF32, {quads, 4, width}, panels.data());
  lines.view = lines.view.transposed({0, 2, 1});
  return lines.floats();
}

// Of whole numbers whose sums a float holds exactly.
std::vector<float> column_sums(const Constant& weights, int64_t width) {
  const Matrices matrices(weights.view.shape);
  const std::vector<float> panels = in_panels(weights, width, 1);
  const size_t lines = matrices.taps * matrices.depth;
  std::vector<float> sums(panels.size() / lines);
  for (size_t line = 0; line < panels.size() / width; ++line) {
    for (int64_t i = 0; i < width; ++i) sums[line / lines * width + i] += panels[line * width + i];
  }
  return sums;
}

// Calls make(offset, depths) for each column and each run of `step` depths, with where the run
// starts in the storage and how long it is. Spare columns are zero.
template <typename Item, typename Make>
std::vector<Item> for_each_run(const Packing& packing, const Constant& weights, const Make& make) {
  const View& view = weights.view;
  const auto [count, taps, depth, columns] = Matrices(view.shape);
  const int64_t width = packing.width;
  std::vector<Item> items(packing.bytes_for(view.shape) / packing.format.element_bytes());
  Item* line = items.data();
  for (const int64_t matrix :
       View{{view.shape[0], view.shape[1]}, view.strides, view.offset}.offsets()) {
    for (int64_t panel = 0; panel < columns; panel += width) {
      for (int64_t first = 0; first < depth; first += packing.step, line += width) {
        const int64_t corner = matrix + first * view.strides[4] + panel * view.strides[5];
        const int64_t depths = std::min(packing.step, depth - first);
        for (int64_t i = 0; i < std::min(width, columns - panel); ++i) {
          line[i] = make(corner + i * view.strides[5], depths);
        }
      }
    }
  }
  return items;
}

std::vector<std::byte> in_words(const Packing& packing, const Constant& weights) {
  const Coding& coding = *weights.coding;
  const std::byte* codes = weights.storage.get();
  const int64_t stride = weights.view.strides[4];
  const auto bits = static_cast<unsigned>(coding.bits);
  const unsigned bias = coding.is_signed ? 1U << (bits - 1) : 0;
  const auto words = for_each_run<uint32_t>(packing, weights, [&](int64_t first, int64_t depths) {
    uint32_t word = 0;
    while (depths-- > 0) word = word << bits | (coding.code(codes, first + depths * stride) + bias);
    return word;
  });
  const auto* first = reinterpret_cast<const std::byte*>(words.data());
  return {first, first + words.size() * sizeof(uint32_t)};
}

std::vector<float> by_blocks(const Packing& packing, const Constant& weights,
                             const std::optional<Constant>& table) {
  return for_each_run<float>(packing, weights, [&](int64_t first, int64_t) {
    return table ? weights.coding->look_up(*table, first) : 0;
  });
}

std::vector<float> arranged(const Packing& packing, const Constant& source) {
  switch (packing.layout) {
    case Packing::Layout::kDense:
      return source.floats();
    case Packing::Layout::kPanels:
      return in_panels(source, packing.width, packing.step);
    case Packing::Layout::kWinograd:
      return in_winograd_products(source, packing.width);
    case Packing::Layout::kFragments:
      return in_fragments(source, packing.width, packing.step);
    case Packing::Layout::kLeftOperands:
      return in_left_operands(source);
    case Packing::Layout::kQuads:
      return in_quads(source, packing.width);
    case Packing::Layout::kScales:
      return by_blocks(packing, source, source.coding->scales);
    case Packing::Layout::kZeroPoints:
      return by_blocks(packing, source, source.coding->zero_points);
    default:
      break;
  }
  return column_sums(source, packing.width);
}

}  // namespace

int64_t Packing::bytes_for(const Shape& shape) const {
  if (layout == Layout::kDense) return element_count(shape) * format.element_bytes();
  const auto [count, taps, depth, columns] = Matrices(shape);
  int64_t lines = taps * round_up(depth, layout == Layout::kPanels ? step : 4);
  if (layout == Layout::kWinograd) lines = kWinogradProducts * depth;
  if (layout == Layout::kFragments || layout == Layout::kLeftOperands)
    lines = round_up(lines, kFragmentDepth);
  if (layout == Layout::kColumnSums) lines = 1;
  if (layout >= Layout::kCodes) lines = ceil_div(depth, step);
  return element_count({count, lines, round_up(columns, width)}) * format.element_bytes();
}

std::vector<std::byte> Packing::pack(const Constant& source) const {
  if (layout == Layout::kDense && format.type == source.type) return source.bytes();
  if (layout == Layout::kCodes) return in_words(*this, source);
  std::vector<float> values = arranged(*this, source);
  if (format.quantization) {
    for (float& value : values) value += format.quantization->zero_point;
  }
  const Shape shape = {static_cast<int64_t>(values.size())};
  if (format.type != DType::kF32) return Constant::of(shape, values, format.type).bytes();
  const auto* first = reinterpret_cast<const std::byte*>(values.data());
  return {first, first + values.size() * sizeof(float)};
}

}  // namespace clpace
