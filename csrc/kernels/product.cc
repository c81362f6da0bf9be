#include "kernels/product.h"

#include <algorithm>

#include "base/text.h"
#include "kernels/window.h"

namespace clpace {
namespace {

// Splits the last axis into groups, and moves the groups to the front.
View groups_first(const View& view, int64_t groups) {
  View result = view;
  result.shape.back() /= groups;
  result.shape.insert(result.shape.begin(), groups);
  result.strides.insert(result.strides.begin(), result.shape.back() * view.strides.back());
  return result;
}

// [..., rows, columns] of rank 2 to 4, with axes of size 1 put in front.
View with_rank(const View& view, size_t rank) {
  Shape shape = view.shape;
  shape.insert(shape.begin(), rank - shape.size(), 1);
  return view.broadcast_to(shape);
}

// A view's leading axes, or the rest of them.
View front(const View& view, size_t axes) {
  return {{view.shape.begin(), view.shape.begin() + axes},
          {view.strides.begin(), view.strides.begin() + axes}};
}
View rest(const View& view, size_t axes) {
  return {{view.shape.begin() + axes, view.shape.end()},
          {view.strides.begin() + axes, view.strides.end()}};
}

constexpr size_t kBatchAxes = 2;

// Gives a convolution's [groups, a, b, c, d] view its second batch axis.
View conv_view(const View& view, int64_t groups) {
  return with_rank(groups_first(view, groups), 6);
}

// [a, b, rows, columns] as [a, b, 1, 1, rows, columns].
View matrix_view(const View& view) {
  View result = with_rank(view, 4);
  result.shape.insert(result.shape.begin() + kBatchAxes, 2, 1);
  result.strides.insert(result.strides.begin() + kBatchAxes, 2, 0);
  return result;
}

void write_feeder(KernelWriter& writer, const Task& feeder) {
  writer.define("FEED_WINDOWED", feeder.op.has_value());
  if (const auto* pool = feeder.as<op::Pool>()) {
    write_window(writer, feeder.inputs[0], pool->window, feeder.output.shape(), true);
    writer.macro("PAD_VALUE", "-INFINITY");
    writer.macro("FEED_START", "-INFINITY");
    writer.macro("FEED(sum, value, tap)", "max_or_nan(sum, value)");
  } else if (feeder.op) {
    write_depthwise_window(writer, feeder, true);
    writer.macro("FEED_START", "0");
    writer.macro("FEED(sum, value, tap)", "sum + value * filter_quad(filter_row(tap), channel)");
  }
  writer.macro("FEEDER_TAIL(result, row, channel)",
               writer.tail("feeder", feeder.tail) + "return finished");
}

}  // namespace

std::optional<Product> Product::of(const Task& task) {
  const auto* conv = task.as<op::Conv>();
  if ((conv == nullptr && !task.as<op::MatMul>()) || is_depthwise(task)) return std::nullopt;
  const auto arrange = [&](const View& view) {
    return conv != nullptr ? conv_view(view, conv->groups) : matrix_view(view);
  };
  Product product;
  product.output_shape = task.output.shape();
  product.task = reindex_output(task, arrange);
  product.pixels = task.inputs[0].viewed(arrange(task.inputs[0].view));
  product.weights = task.inputs[1].viewed(arrange(task.inputs[1].view));
  View& pixels = product.pixels.view;
  View& weights = product.weights.view;
  std::optional<Constant>& constant = product.weights.constant;
  if (constant) constant->view = arrange(constant->view);

  if (conv != nullptr && !reads_one_pixel(*conv)) {
    product.window = *conv;
  } else if (conv != nullptr) {
    pixels =
        pixels.sliced(Shape(6, 0), {1, 1, 1, conv->window[0].stride, conv->window[1].stride, 1},
                      {1, conv->groups, pixels.shape[2], product.output_shape[1],
                       product.output_shape[2], pixels.shape[5]});
  } else if (const View stack = front(constant ? constant->view : weights, kBatchAxes).collapsed();
             stack.strides == std::vector<int64_t>{0}) {
    // Every batch has the same weights, so the batches are just more rows.
    std::swap_ranges(pixels.shape.begin(), pixels.shape.begin() + 2, pixels.shape.begin() + 2);
    std::swap_ranges(pixels.strides.begin(), pixels.strides.begin() + 2,
                     pixels.strides.begin() + 2);
    weights.shape[0] = weights.shape[1] = 1;
    if (constant) constant->view.shape = weights.shape;
  }
  product.batches = weights.shape[0] * weights.shape[1];
  product.taps = weights.shape[2] * weights.shape[3];
  product.depth = weights.shape[4];
  product.columns = weights.shape[5];
  product.rows = element_count(product.output_shape) / (product.batches * product.columns);
  return product;
}

double Product::fetch_cost() const {
  if (task.feeder.empty()) return KernelWriter::is_vectorizable(pixels.view) ? 1 : 3;
  const Task& feeder = task.feeder[0];
  if (!feeder.op) return feeder.tail.operands.size() + feeder.tail.terms.size() / 4.0;
  return feeder.inputs.size() * window_taps(feeder);
}

Effort Product::effort(const Tiling& tiling) const {
  const auto [down, across, layers] = groups(tiling);
  Effort effort;
  effort.groups = down * across * layers;
  effort.group_items = tiling.items();
  effort.sums = tiling.tile_rows * tiling.tile_columns;
  effort.split = tiling.split;
  const int64_t pixel_lines = tiling.group_rows() * (task.feeder.empty() ? 1 : 3);
  effort.group_reads = static_cast<double>(pixel_lines + tiling.group_columns()) * taps * depth;
  return effort;
}

std::array<int64_t, 3> Product::groups(const Tiling& tiling) const {
  return {ceil_div(rows, tiling.group_rows()), ceil_div(columns, tiling.group_columns()), batches};
}

bool Product::suits(const Tiling& tiling) const {
  return (!window || window->pointwise_channels % tiling.group_columns() == 0) &&
         tiling.group_rows() < 2 * std::max<int64_t>(rows, 16) &&
         tiling.group_columns() < 2 * std::max<int64_t>(columns, 16);
}

void Product::write(KernelWriter& writer, const Tiling& tiling, const Target& target) const {
  writer.define("PREFETCHES", target.device.prefetch_bytes > 0);
  if (target.device.prefetch_bytes > 0) writer.upcoming_weights();
  writer.define("TILE_ROWS", tiling.tile_rows);
  writer.define("TILE_COLUMNS", tiling.tile_columns);
  writer.define("ROW_ITEMS", tiling.row_items);
  writer.define("COLUMN_ITEMS", tiling.column_items);
  writer.define("SPLIT", tiling.split);
  writer.define("GROUP_ROWS", tiling.group_rows());
  writer.define("GROUP_COLUMNS", tiling.group_columns());
  writer.define("WINDOWED", window.has_value());
  writer.define("FED", !task.feeder.empty());
  writer.size("ROWS", rows);
  writer.size("DEPTH", depth);
  writer.indexer("in_batch", front(pixels.view, kBatchAxes));
  if (window) {
    // Groups that do not start on a quad are not whole quads either, so this view's alignment
    // holds.
    View image = rest(pixels.view, kBatchAxes);
    image.offset = pixels.view.offset;
    write_window(writer, pixels.viewed(image), window->window, output_shape);
    writer.real("PAD_VALUE", window->pad_value);
    const bool spread = window->spread[0] > 1 || window->spread[1] > 1;
    writer.define("SPREAD", spread);
    writer.size("POINTWISE_COLUMNS", window->pointwise_channels);
    if (spread) {
      writer.divisor("Y_SPREAD", window->spread[0]);
      writer.divisor("X_SPREAD", window->spread[1]);
    }
  } else if (!task.feeder.empty()) {
    write_feeder(writer, task.feeder[0]);
  } else {
    writer.input("in", pixels);
    writer.indexer("in_row", rows_of(rest(pixels.view, kBatchAxes)));
  }
  writer.output(task);
}

std::vector<float> Product::weight_panels(int64_t panel_width, int64_t depth_step) const {
  const int64_t panels = ceil_div(columns, panel_width);
  const int64_t padded_depth = round_up(depth, depth_step);
  std::vector<float> packed(element_count({batches, panels, taps, padded_depth, panel_width}));
  // Reading column by column follows the memory order of most models' weights.
  Constant by_column = weights.constant.value_or(Constant{});
  by_column.view = by_column.view.transposed({0, 1, 5, 2, 3, 4});
  const std::vector<float> source = by_column.floats();
  const float* next = source.data();
  for (int64_t batch = 0; batch < batches; ++batch) {
    for (int64_t column = 0; column < columns; ++column) {
      const int64_t panel = batch * panels + column / panel_width;
      for (int64_t tap = 0; tap < taps; ++tap) {
        float* line =
            &packed[(panel * taps + tap) * padded_depth * panel_width + column % panel_width];
        for (int64_t i = 0; i < depth; ++i) line[i * panel_width] = *next++;
      }
    }
  }
  return packed;
}

void Product::write_weights(KernelWriter& writer, const WeightStorage& storage,
                            const std::string& layout,
                            std::function<std::vector<float>()> arrange) const {
  const bool half = storage.half;
  Upload upload =
      Upload::from(weights.constant.value_or(Constant{}), cat(layout, half ? " half" : ""),
                   [arrange = std::move(arrange), half] { return float_bytes(arrange(), half); });
  if (storage.image) upload.texel = half ? DType::kF16 : DType::kF32;
  const std::string element = cat(half ? "ushort" : "float", storage.vector_width);
  writer.packed("weights", element, std::move(upload));
  writer.macro("PACKED_TYPE", element);
  writer.macro("WEIGHTS(vector)",
               half ? cat("widen", storage.vector_width, "(vector)") : "(vector)");
}

void Product::write_weight_panels(KernelWriter& writer, const WeightStorage& storage,
                                  int64_t panel_width, int64_t depth_step) const {
  write_weights(writer, storage, cat("panels ", panel_width, ' ', depth_step),
                [product = *this, panel_width, depth_step] {
                  return product.weight_panels(panel_width, depth_step);
                });
}

void Product::write_strided_weights(KernelWriter& writer) const {
  writer.input("weights", weights);
  writer.indexer("weights_batch", front(weights.view, kBatchAxes));
  writer.indexer("weights_tap", front(rest(weights.view, kBatchAxes), 2));
  writer.size("DEPTH_STRIDE", weights.view.strides[4]);
}

}  // namespace clpace
