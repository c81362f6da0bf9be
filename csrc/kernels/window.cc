// Kernels in which each channel of a pixel comes from the same channel of a few input pixels.
#include "kernels/window.h"

#include "base/text.h"
#include "kernels/effort.h"
#include "kernels/variant.h"

namespace clpace {
namespace {

Size pixel_count(const Task& task) { return element_count(rows_of(task.output.view).shape); }

KernelCall write_pool(const Task& task, const Target& target, const Parameters& parameters) {
  const auto& [kind, window] = *task.as<op::Pool>();
  const Shape& in = task.inputs[0].shape();
  KernelWriter writer(target);
  write_window(writer, task.inputs[0].view, window, task.output.shape());
  writer.load("load_input", task.inputs[0]);
  writer.constant("MAXIMUM", kind == op::Pool::Kind::kMax);
  writer.returns("pad_value", kind == op::Pool::Kind::kMax ? "-INFINITY" : "0");
  writer.constant("COUNTS_PADDING", kind == op::Pool::Kind::kAverageWithPadding);
  writer.size("padded_bottom", in[1] + window[0].pad_after);
  writer.size("padded_right", in[2] + window[1].pad_after);
  writer.output(task);
  return std::move(writer).finish_flat("pool.cl", parameters[0], pixel_count(task), in[3]);
}

KernelCall write_resample(const Task& task, const Target& target, const Parameters& parameters) {
  KernelWriter writer(target);
  write_image(writer, task.inputs[0].view, task.output.shape());
  writer.load("load_input", task.inputs[0]);
  for (const auto& [axis, table] : {std::pair{"_down", 1}, {"_across", 3}}) {
    const Operand& positions = task.inputs[table];
    const Operand& weights = task.inputs[table + 1];
    Arguments& arguments = writer.arguments();
    writer.size(cat("taps", axis), positions.shape()[1]);
    writer.returns(cat("position", axis), Accessor::reading(arguments, positions).element("$1"));
    writer.returns(cat("weight", axis), Accessor::reading(arguments, weights).element("$1"));
  }
  writer.output(task);
  return std::move(writer).finish_flat("resample.cl", parameters[0], pixel_count(task),
                                       task.output.shape()[3]);
}

// Floats are loaded as they are, so that the guard can see them before they are rounded.
LoadAs form_of_pixels(const Task& task, LoadAs sums) {
  return task.inputs[0].format.type == DType::kF16 ? sums : LoadAs::kValues;
}

bool unrolls(const Task& task) { return window_taps(task) <= 49; }

// Unrolled whole, a large window is slow to build, and on a CPU several times slower to run.
int64_t lines_at_once(const Task& task) {
  return window_taps(task) <= 9 ? task.as<op::Conv>()->window[0].size : 1;
}

// The cost of making `columns` neighbouring quads of the output from so many loads.
double strip_cost(const Task& task, int columns, int64_t loads, const DeviceFacts& device) {
  const Shape& out = task.output.shape();
  const int64_t items = (out[0] * out[1] * ceil_div(out[2], columns) * ceil_div(out[3], 4)).value();
  if (device.type == DeviceFacts::Type::kCpu) {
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

template <LoadAs form>
void offer_depthwise(const Variant& variant, const Task& task, const Target& target,
                     std::vector<Choice>& choices) {
  if (!is_depthwise(task) || (form == LoadAs::kHalves && !may_sum_in_half(task, target))) return;
  const op::Slide& slide = task.as<op::Conv>()->window[1];
  const int64_t lines = window_taps(task) / slide.size;
  for (const int columns : {1, 2, 4}) {
    if (columns > 1 && (slide.dilation > 1 || slide.stride >= slide.size || !unrolls(task))) break;
    const int64_t line_loads = 2 * slide.size + (columns - 1) * slide.stride;
    const double cost = strip_cost(task, columns, lines * line_loads, target.device);
    // The sums, and a line of the window with its weights.
    const int quads = columns + line_loads;
    const Footprint footprint{1, 16 + quads * (form == LoadAs::kHalves ? 2 : 4), 4 * columns};
    offer_group_sizes({&variant, {0, columns}, cost, unrolls(task) ? footprint : Footprint()},
                      target, choices);
  }
}

template <LoadAs form>
KernelCall write_depthwise(const Task& task, const Target& target, const Parameters& parameters) {
  const Shape& out = task.output.shape();
  const int columns = parameters[1];
  const Size strips = ceil_div(out[2], columns);
  KernelWriter writer(target);
  write_depthwise_window(writer, task, columns > 1, form);
  write_volume(writer, task.as<op::Conv>()->depth);
  writer.type("Quad", quad_type(form_of_pixels(task, form)));
  writer.type("Sums", quad_type(form));
  writer.returns("factors_of", cat("convert_", quad_type(form), "($1)"));
  writer.constant("COLUMNS", columns);
  writer.divisor("strips_per_line", strips);
  writer.constant("UNROLLS_LINE", unrolls(task));
  writer.constant("LINES_AT_ONCE", lines_at_once(task));
  writer.output(task, form == LoadAs::kHalves);
  writer.rounding(form_of_pixels(task, form) != form);
  return std::move(writer).finish_flat("depthwise.cl", parameters[0], out[0] * out[1] * strips,
                                       out[3]);
}

}  // namespace

void write_image(KernelWriter& writer, const View& image, const Shape& output) {
  Arguments& arguments = writer.arguments();
  writer.record("input_strides", "Pixel",
                {{"image", arguments.word(image.strides[0])},
                 {"y", arguments.word(image.strides[1])},
                 {"x", arguments.word(image.strides[2])}});
  writer.divisor("output_height", output[1]);
  writer.divisor("output_width", output[2]);
}

void write_window(KernelWriter& writer, const View& image, const op::Window& window,
                  const Shape& output, bool fixed_columns) {
  write_image(writer, image, output);
  writer.constant("WINDOW_HEIGHT", window[0].size);
  writer.constant("WINDOW_WIDTH", window[1].size);
  Arguments& arguments = writer.arguments();
  for (const size_t axis : {0, 1}) {
    const auto spacing = [&](int64_t value) {
      return axis == 1 && fixed_columns ? cat(value) : arguments.word(value);
    };
    writer.record(axis == 0 ? "slide_down" : "slide_across", "Slide",
                  {{"input_size", arguments.word(image.shape[axis + 1])},
                   {"step", spacing(window[axis].stride)},
                   {"dilation", spacing(window[axis].dilation)},
                   {"padding", arguments.word(window[axis].pad_before)}});
  }
}

void write_volume(KernelWriter& writer, const std::optional<op::Depth>& depth) {
  Arguments& arguments = writer.arguments();
  const auto [slide, spread, input_size, output_size] = depth.value_or(op::Depth());
  const auto word = [&](int64_t value) { return depth ? arguments.word(value) : cat(value); };
  writer.constant("IN_VOLUMES", depth.has_value());
  writer.constant("WINDOW_DEPTH", slide.size);
  writer.record("slide_deep", "Slide",
                {{"input_size", word(input_size)},
                 {"step", word(slide.stride)},
                 {"dilation", word(slide.dilation)},
                 {"padding", word(slide.pad_before)}});
  writer.returns("output_depth", depth ? arguments.divisor(output_size) : kDivisorOfOne);
  writer.returns("spacing_deep", spread > 1 ? arguments.divisor(spread) : kDivisorOfOne);
}

void write_depthwise_window(KernelWriter& writer, const Task& task, bool fixed_columns,
                            LoadAs form) {
  const op::Conv& conv = *task.as<op::Conv>();
  write_window(writer, task.inputs[0].view, conv.window, task.output.shape(), fixed_columns);
  writer.real("pad_value", conv.pad_value);
  writer.load("load_input", task.inputs[0], form_of_pixels(task, form));
  writer.load_by_row("load_filter", task.inputs[1], form);
}

Variant pool_variant() { return {"pool", {"group"}, offer_pool, write_pool}; }
Variant resample_variant() {
  return {"resample", {"group"}, offer_for<op::Resample>, write_resample};
}
Variant depthwise_variant() {
  return {"depthwise",
          {"group", "columns"},
          offer_depthwise<LoadAs::kValues>,
          write_depthwise<LoadAs::kValues>};
}
Variant half_sums_depthwise_variant() {
  return {"half_sums_depthwise",
          {"group", "columns"},
          offer_depthwise<LoadAs::kHalves>,
          write_depthwise<LoadAs::kHalves>,
          true};
}

}  // namespace clpace
