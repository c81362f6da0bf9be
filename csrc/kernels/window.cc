// Kernels in which each channel of a pixel comes from the same channel of a few input pixels.
#include "kernels/window.h"

#include "kernels/effort.h"
#include "kernels/variant.h"

namespace clpace {
namespace {

int64_t pixel_count(const Task& task) { return element_count(rows_of(task.output.view).shape); }

KernelCall write_pool(const Task& task, const Target&, const Parameters& parameters) {
  const auto& [kind, window] = *task.as<op::Pool>();
  const Shape& in = task.inputs[0].shape();
  KernelWriter writer;
  write_window(writer, task.inputs[0], window, task.output.shape());
  writer.define("MAXIMUM", kind == op::Pool::Kind::kMax);
  writer.define("COUNT_PADDING", kind == op::Pool::Kind::kAverageWithPadding);
  writer.size("PADDED_BOTTOM", in[1] + window[0].pad_after);
  writer.size("PADDED_RIGHT", in[2] + window[1].pad_after);
  writer.output(task);
  return std::move(writer).finish_flat({"pool.cl"}, parameters[0], pixel_count(task), in[3]);
}

KernelCall write_resample(const Task& task, const Target&, const Parameters& parameters) {
  KernelWriter writer;
  write_image(writer, task.inputs[0], task.output.shape());
  writer.input("rows", task.inputs[1]);
  writer.input("row_weights", task.inputs[2]);
  writer.input("columns", task.inputs[3]);
  writer.input("column_weights", task.inputs[4]);
  writer.size("ROW_TAPS", task.inputs[1].shape()[1]);
  writer.size("COLUMN_TAPS", task.inputs[3].shape()[1]);
  writer.output(task);
  return std::move(writer).finish_flat({"resample.cl"}, parameters[0], pixel_count(task),
                                       task.output.shape()[3]);
}

bool unrolls(const Task& task) { return window_taps(task) <= 49; }

// The cost of making `columns` neighbouring quads of the output from so many loads.
double strip_cost(const Task& task, int columns, int64_t loads, const cl::DeviceFacts& device) {
  const Shape& out = task.output.shape();
  const int64_t items = out[0] * out[1] * ceil_div(out[2], columns) * ceil_div(out[3], 4);
  if (device.type == cl::DeviceFacts::Type::kCpu) {
    return static_cast<double>(items) * (loads + 2.0 * columns);
  }
  Effort effort = Effort::flat(items, columns, loads);
  effort.multiplies = effort.sums * window_taps(task);
  return effort.nanoseconds_on(device);
}

void offer_pool(const Variant& variant, const Task& task, const Target& target,
                std::vector<Choice>& choices) {
  if (!task.as<op::Pool>()) return;
  const double cost = strip_cost(task, 1, window_taps(task), target.device);
  offer_group_sizes({&variant, {}, cost}, target, choices);
}

void offer_depthwise(const Variant& variant, const Task& task, const Target& target,
                     std::vector<Choice>& choices) {
  if (!is_depthwise(task)) return;
  const op::Window& window = task.as<op::Conv>()->window;
  const op::Slide& slide = window[1];
  for (const int columns : {1, 2, 4}) {
    if (columns > 1 && (slide.dilation > 1 || slide.stride >= slide.size || !unrolls(task))) break;
    const int64_t loads = window[0].size * (2 * slide.size + (columns - 1) * slide.stride);
    const double cost = strip_cost(task, columns, loads, target.device);
    offer_group_sizes({&variant, {0, columns}, cost}, target, choices);
  }
}

KernelCall write_depthwise(const Task& task, const Target&, const Parameters& parameters) {
  const Shape& out = task.output.shape();
  const int columns = parameters[1];
  const int64_t strips = ceil_div(out[2], columns);
  KernelWriter writer;
  write_depthwise_window(writer, task, columns > 1);
  writer.define("COLUMNS", columns);
  writer.divisor("STRIPS", strips);
  writer.macro("UNROLL_WINDOW", unrolls(task) ? "UNROLL" : "");
  writer.output(task);
  return std::move(writer).finish_flat({"depthwise.cl"}, parameters[0], out[0] * out[1] * strips,
                                       out[3]);
}

}  // namespace

void write_image(KernelWriter& writer, const Operand& image, const Shape& output) {
  writer.input("in", image);
  writer.size("IMAGE_STRIDE", image.view.strides[0]);
  writer.size("Y_STRIDE", image.view.strides[1]);
  writer.size("X_STRIDE", image.view.strides[2]);
  writer.divisor("OUT_HEIGHT", output[1]);
  writer.divisor("OUT_WIDTH", output[2]);
}

void write_window(KernelWriter& writer, const Operand& image, const op::Window& window,
                  const Shape& output, bool fixed_columns) {
  write_image(writer, image, output);
  writer.size("IN_HEIGHT", image.shape()[1]);
  writer.size("IN_WIDTH", image.shape()[2]);
  writer.size("TOP", window[0].pad_before);
  writer.size("LEFT", window[1].pad_before);
  writer.size("Y_STEP", window[0].stride);
  writer.size("Y_DILATION", window[0].dilation);
  writer.define("WINDOW_HEIGHT", window[0].size);
  writer.define("WINDOW_WIDTH", window[1].size);
  const auto declare = fixed_columns ? &KernelWriter::define : &KernelWriter::size;
  (writer.*declare)("X_STEP", window[1].stride);
  (writer.*declare)("X_DILATION", window[1].dilation);
}

void write_depthwise_window(KernelWriter& writer, const Task& task, bool fixed_columns) {
  const op::Conv& conv = *task.as<op::Conv>();
  write_window(writer, task.inputs[0], conv.window, task.output.shape(), fixed_columns);
  writer.input_rows("filter", task.inputs[1]);
  writer.real("PAD_VALUE", conv.pad_value);
}

Variant pool_variant() { return {"pool", {"group"}, offer_pool, write_pool}; }
Variant resample_variant() {
  return {"resample", {"group"}, offer_for<op::Resample>, write_resample};
}
Variant depthwise_variant() {
  return {"depthwise", {"group", "columns"}, offer_depthwise, write_depthwise};
}

}  // namespace clpace
