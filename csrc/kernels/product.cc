#include "kernels/product.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "kernels/window.h"
#include "lowering/producer_fusion.h"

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

void write_prologue(KernelWriter& writer, const Task& producer) {
  writer.file("pixels", "pixels_from_prologue.cl");
  writer.file("producer", producer.op ? "prologue_window.cl" : "prologue_none.cl");
  if (producer.op) writer.constant("MAXIMUM", producer.as<op::Pool>() != nullptr);
  if (const auto* pool = producer.as<op::Pool>()) {
    write_window(writer, producer.inputs[0].view, pool->window, producer.output.shape(), true);
    writer.returns("pad_value", "-INFINITY");
    writer.load("load_input", producer.inputs[0]);
    writer.returns("load_filter", "0");
  } else if (producer.op) {
    write_depthwise_window(writer, producer, true);
  }
  writer.epilogue("finish_producer", producer.epilogue);
}

Accessor write_windows(KernelWriter& writer, const Product& product, const op::Conv& conv,
                       LoadAs form) {
  // Groups that do not start on a quad are not whole quads either, so this view's alignment holds.
  View image = rest(product.pixels.view, kBatchAxes);
  image.offset = product.pixels.view.offset;
  writer.file("pixels", "pixels_in_windows.cl");
  write_window(writer, image, conv.window, product.output_shape);
  write_volume(writer, conv.depth);
  writer.real("pad_value", conv.pad_value);
  writer.size("pointwise_columns", conv.pointwise_channels);
  const bool transposed = conv.spread[0] > 1 || conv.spread[1] > 1;
  writer.constant("TRANSPOSED", transposed);
  for (const auto& [name, axis] : {std::pair{"spacing_down", 0}, {"spacing_across", 1}}) {
    writer.returns(name,
                   transposed ? writer.arguments().divisor(conv.spread[axis]) : kDivisorOfOne);
  }
  return writer.load("load_input", product.pixels.viewed(image), form);
}

}  // namespace

std::optional<Product> Product::of(const Task& task) {
  const auto* conv = task.as<op::Conv>();
  if ((conv == nullptr && !task.as<op::MatMul>()) || is_depthwise(task)) return std::nullopt;
  if (follows_norm(task)) return std::nullopt;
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
             stack.strides == Shape{0}) {
    // Every batch has the same weights, so the batches are just more rows.
    std::swap_ranges(pixels.shape.begin(), pixels.shape.begin() + 2, pixels.shape.begin() + 2);
    std::swap_ranges(pixels.strides.begin(), pixels.strides.begin() + 2,
                     pixels.strides.begin() + 2);
    weights.shape[0] = weights.shape[1] = 1;
    if (constant) constant->view.shape = weights.shape;
  }
  product.has_vector_pixels = vectorizability(pixels).value() != 0;
  product.batches = weights.shape[0] * weights.shape[1];
  product.taps = weights.shape[2] * weights.shape[3];
  product.depth = weights.shape[4];
  product.columns = weights.shape[5];
  product.rows = element_count(product.output_shape) / (product.batches * product.columns);
  return product;
}

double Product::fetch_cost() const {
  if (task.prologue.empty()) return has_vector_pixels ? 1 : 3;
  const Task& producer = task.prologue[0];
  if (!producer.op) return producer.epilogue.operands.size() + producer.epilogue.terms.size() / 4.0;
  return producer.inputs.size() * window_taps(producer);
}

int Product::registers_per_row() const {
  if (!task.prologue.empty()) return 24;
  const int origin = window && window->depth ? 4 : 3;
  const bool has_vectors = has_vector_pixels && task.openness != Openness::kAll;
  return (window && depth < 4 ? origin + 2 : 2) + (has_vectors ? 0 : 2);
}

bool Product::has_tensor_operands() const {
  const std::vector<Operand>& operands = task.epilogue.operands;
  return std::any_of(operands.begin(), operands.end(),
                     [](const Operand& operand) { return !operand.constant; });
}

Effort Product::effort(const Tiling& tiling) const {
  const auto [down, across, layers] = groups(tiling);
  Effort effort;
  effort.groups = down * across * layers;
  effort.group_items = tiling.items();
  effort.sums = tiling.tile_rows * tiling.tile_columns;
  effort.split = tiling.split;
  const int64_t pixel_lines = tiling.group_rows() * (task.prologue.empty() ? 1 : 3);
  effort.group_reads = static_cast<double>(pixel_lines + tiling.group_columns()) * taps * depth;
  const double results = static_cast<double>(rows.value()) * columns.value();
  effort.has_tensor_operands = has_tensor_operands();
  effort.distinct_elements =
      batches.value() *
      ((effort.has_tensor_operands ? 2 : 1) * results +
       static_cast<double>(rows.value() + taps * columns.value()) * depth.value());
  effort.finishing_rounds = std::ceil(effort.sums / 4 / tiling.split);
  return effort;
}

const Prices* Product::fitted_prices(const Variant& variant, const DeviceFacts& device) const {
  // The layers that they are fitted to are all like this.
  constexpr int64_t kLeastRows = 16;
  const bool is_plain = task.prologue.empty() && weights.constant && !has_coded_weights() &&
                        rows.value() >= kLeastRows;
  return is_plain ? Prices::fitted(device.family, variant.name) : nullptr;
}

double Product::nanoseconds(const Variant& variant, const Target& target,
                            const Parameters& parameters) const {
  const Prices* fitted = fitted_prices(variant, target.device);
  return (fitted != nullptr ? *fitted : Prices::general())
      .total(variant.effort(*this, target, parameters).counts_on(target.device));
}

Grid Product::groups(const Tiling& tiling) const {
  return {ceil_div(rows, tiling.group_rows()), ceil_div(columns, tiling.group_columns()), batches};
}

bool Product::suits(const Tiling& tiling) const {
  return (!window || window->pointwise_channels % tiling.group_columns() == 0) &&
         tiling.group_rows() < 2 * std::max<int64_t>(rows, 16) &&
         tiling.group_columns() < 2 * std::max<int64_t>(columns, 16);
}

std::optional<Accessor> Product::write(KernelWriter& writer, const Tiling& tiling,
                                       const Target& target, LoadAs form, bool sums_in_half) const {
  const bool prefetches = target.device.prefetch_bytes > 0;
  const auto [upcoming, bytes] =
      prefetches ? writer.arguments().upcoming() : std::pair<std::string, std::string>("0", "0");
  writer.constant("PREFETCHES", prefetches);
  writer.returns("upcoming_weights", upcoming);
  writer.returns("upcoming_bytes", bytes);

  writer.constant("TILE_ROWS", tiling.tile_rows);
  writer.constant("TILE_COLUMNS", tiling.tile_columns);
  writer.constant("ROW_ITEMS", tiling.row_items);
  writer.constant("COLUMN_ITEMS", tiling.column_items);
  writer.constant("SPLIT", tiling.split);
  writer.size("row_count", rows);
  writer.size("depth", depth);
  writer.type("Quad", quad_type(form));
  writer.returns("quad_of",
                 Accessor::of_values(writer.arguments(), pixels.format, form).as("$1", form));
  writer.output(task, sums_in_half);

  if (!task.prologue.empty()) {
    write_prologue(writer, task.prologue[0]);
    return std::nullopt;
  }
  writer.offsets("batch_offset", front(pixels.view, kBatchAxes));
  if (window) return write_windows(writer, *this, *window, form);
  writer.file("pixels", "pixels_in_rows.cl");
  writer.offsets("row_offset", rows_of(rest(pixels.view, kBatchAxes)));
  return writer.load("load_tap", pixels, form);
}

void Product::write_packed_weights(KernelWriter& writer, const Packing& packing, int lanes,
                                   LoadAs form, const std::string& type,
                                   const std::string& name) const {
  const Cursor cursor =
      Accessor::packed(writer.arguments(), weights.constant.value_or(Constant{}), packing)
          .vectors(lanes, form);
  writer.type(type, cursor.type);
  writer.returns(name + "_at", cursor.start);
  writer.returns("load_" + name, cursor.load);
}

void Product::write_weights_in_place(KernelWriter& writer, LoadAs form) const {
  writer.load("load_weights", weights, form);
  writer.offsets("weights_batch_offset", front(weights.view, kBatchAxes));
  writer.offsets("weights_tap_offset", front(rest(weights.view, kBatchAxes), 2));
  writer.size("weights_depth_stride", weights.view.strides[4]);
}

}  // namespace clpace
