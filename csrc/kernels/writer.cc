#include "kernels/writer.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "kernels/expression.h"
#include "kernels/sources.h"

namespace clpace {
namespace {

constexpr size_t kWords = KernelCall::kWordsPerArgument;
// Larger constants keep a buffer of their own, which every kernel that reads them shares.
constexpr int64_t kMostBundledBytes = uint64_t{128} << 10U;

int64_t lane_stride(const View& view) { return view.strides.empty() ? 0 : view.strides.back(); }

int32_t bits_of(float value) {
  int32_t bits = 0;
  std::memcpy(&bits, &value, sizeof bits);
  return bits;
}

// Lets the next kernel in the program start from a clean slate.
std::string undefine_all(std::string_view source) {
  constexpr std::string_view kDefine = "#define ";
  std::string text;
  for (size_t at = source.find(kDefine); at != std::string_view::npos;
       at = source.find(kDefine, at)) {
    at += kDefine.size();
    text += cat("#undef ", source.substr(at, source.find_first_of("( \n", at) - at), '\n');
  }
  return text;
}

}  // namespace

View rows_of(const View& view) {
  View rows = view;
  if (!rows.shape.empty()) rows.shape.back() = 1;
  return rows;
}

Task reindex_output(Task task, const std::function<View(const View&)>& reindex) {
  task.output.view = reindex(task.output.view);
  for (Operand& operand : task.tail.operands) operand.view = reindex(operand.view);
  return task;
}

bool KernelWriter::is_vectorizable(const View& view) {
  const std::vector<int64_t> strides = rows_of(view).collapsed().strides;
  return lane_stride(view) == 1 && channels_of(view) % 4 == 0 && view.offset % 4 == 0 &&
         std::all_of(strides.begin(), strides.end(), [](int64_t step) { return step % 4 == 0; });
}

void KernelWriter::parameter(const std::string& type, const std::string& name) {
  parameters_.push_back(cat(type, ' ', name));
  arguments_.push_back(name);
}

std::string KernelWriter::word(int64_t value) {
  require(value >= INT32_MIN && value <= INT32_MAX, "an index would overflow 32 bits");
  const size_t index = call_.words.size();
  call_.words.push_back(static_cast<int32_t>(value));
  return cat("words", index / kWords, ".s", "0123456789abcdef"[index % kWords]);
}

void KernelWriter::macro(const std::string& head, const std::string& body) {
  macros_ += cat("#define ", head, ' ', body, '\n');
}

void KernelWriter::define(const std::string& name, int64_t value) { macro(name, cat(value)); }
void KernelWriter::size(const std::string& name, int64_t value) { macro(name, word(value)); }

void KernelWriter::real(const std::string& name, float value) {
  macro(name, cat("as_float(", word(bits_of(value)), ")"));
}

// Granlund and Montgomery's multiplier, less its 33rd bit, which DIV adds back.
void KernelWriter::divisor(const std::string& name, int64_t value) {
  unsigned shift = 0;
  while ((uint64_t{1} << shift) < static_cast<uint64_t>(value)) ++shift;
  const uint64_t magic = (((uint64_t{1} << shift) - value) << 32U) / value + 1;
  size(name, value);
  size(name + "_MAGIC", static_cast<int32_t>(magic));
  size(name + "_SHIFT", shift);
}

void KernelWriter::indexer(const std::string& name, const View& view) {
  const View axes = view.collapsed();
  // With q = i / (the sizes after it), an axis adds q times whatever the next axis overcounts.
  std::string sum = cat("(uint)(i) * ", word(axes.shape.empty() ? 0 : axes.strides.back()));
  int64_t inner = 1;
  for (size_t axis = axes.shape.size(); axis-- > 1;) {
    const std::string block = cat(name, "_block", axis);
    divisor(block, inner *= axes.shape[axis]);
    const int64_t excess = axes.strides[axis - 1] - axes.shape[axis] * axes.strides[axis];
    sum += cat(" + (uint)DIV(i, ", block, ") * ", word(static_cast<int32_t>(excess)));
  }
  const bool fixed = axes.shape.size() == 1 && axes.strides[0] == 0;
  macro(name + "(i)", fixed ? "0" : cat("((int)(", sum, "))"));
}

std::string KernelWriter::pointer(const std::string& name, const Operand& operand, bool written) {
  const std::string type = cat("global ", written ? "" : "const ", stored_type(operand.type), '*');
  if (const auto& constant = operand.constant) {
    Upload upload = Upload::from(*constant, "dense", [constant] { return constant->bytes(); });
    const auto element = static_cast<int64_t>(size_of(constant->type));
    const int64_t bytes = element_count(constant->view.shape) * element;
    if (bytes <= kMostBundledBytes) {
      const int64_t start = bundle_.add(std::move(upload), bytes) / element;
      return cat("((", type, ")bundle + ", word(start + operand.view.offset), ')');
    }
    call_.buffers.emplace_back(std::move(upload));
  } else {
    call_.buffers.emplace_back(operand.storage);
  }
  parameter(type + " restrict", name + "_data");
  return cat('(', name, "_data + ", word(operand.view.offset), ')');
}

void KernelWriter::input(const std::string& name, const Operand& operand) {
  const std::string start = pointer(name, operand, false);
  const std::string type = computed_type(operand.type);
  const bool half = operand.type == DType::kF16;
  macro(name + "_type", type);
  macro(name + "_at(at)", cat(half ? "widen" : cat('(', type, ')'), '(', start, "[at])"));

  std::string quad;
  if (is_vectorizable(operand.view)) {
    macro(name + "_raw(at, c)",
          cat("(*(global const ", stored_type(operand.type), "4*)(", start, " + ((at) + (c))))"));
    quad = cat(half ? "widen4(" : cat("convert_", type, "4("), name, "_raw(at, c))");
  } else {
    const std::string stride = word(lane_stride(operand.view));
    const std::string channels = word(channels_of(operand.view));
    quad = cat("((", type, "4)(", name, "_at((at) + (c) * ", stride, ")");
    for (int lane = 1; lane < 4; ++lane) {
      quad += cat(", (c) + ", lane, " < ", channels, " ? ", name, "_at((at) + ((c) + ", lane,
                  ") * ", stride, ") : 0");
    }
    quad += "))";
  }
  macro(name + "_quad(at, c)", quad);
}

void KernelWriter::input_rows(const std::string& name, const Operand& operand) {
  input(name, operand);
  indexer(name + "_row", rows_of(operand.view));
}

void KernelWriter::packed(const std::string& name, const std::string& element, Upload upload) {
  if (upload.texel) {
    parameter("read_only image1d_buffer_t", name);
    call_.buffers.emplace_back(std::move(upload));
  } else {
    const std::string start = word(bundle_.close_with(std::move(upload)));
    macro(name, cat("((global const ", element, "*)(bundle + ", start, "))"));
  }
}

void KernelWriter::flag(const std::string& name, const Operand& operand) {
  macro(name + "_set()", cat("atomic_xchg(", pointer(name, operand, true), ", 1)"));
}

std::string KernelWriter::scalar(const Constant& constant) {
  if (is_float(constant.type)) return cat("as_float(", word(bits_of(constant.floats()[0])), ")");
  const auto bits = static_cast<uint64_t>(constant.integers()[0]);
  std::string low = word(static_cast<int32_t>(bits));
  if (constant.type != DType::kI64) return low;
  return cat("upsample(", word(static_cast<int32_t>(bits >> 32U)), ", (uint)", low, ")");
}

std::string KernelWriter::store(const Operand& output, const std::string& quad) {
  const std::string stored = stored_type(output.type);
  const std::string start = pointer("out", output, true);
  indexer("out_row", rows_of(output.view));
  std::string code =
      cat("const ", stored,
          "4 out_quad = ", output.type == DType::kF16 ? "narrow4" : cat("convert_", stored, '4'),
          '(', quad, "); global ", stored, "* out_at = ", start, " + out_row(emit_row); ");
  if (is_vectorizable(output.view)) {
    return cat(code, "*(global ", stored, "4*)(out_at + emit_channel) = out_quad; ");
  }
  const std::string stride = word(lane_stride(output.view));
  for (int lane = 0; lane < 4; ++lane) {
    code += cat("if (emit_channel + ", lane, " < CHANNELS) out_at[(emit_channel + ", lane, ") * ",
                stride, "] = out_quad.s", lane, "; ");
  }
  return code;
}

std::string KernelWriter::tail(const std::string& prefix, const Tail& tail) {
  std::string code = "const int emit_row = (row), emit_channel = (channel); ";
  for (size_t i = 0; i < tail.terms.size(); ++i) {
    const Tail::Term& term = tail.terms[i];
    std::string value = "(result)";
    if (term.kind == Tail::Term::Kind::kScalar) {
      value = scalar(tail.scalars[term.arguments[0]]);
    } else if (term.kind == Tail::Term::Kind::kOperand) {
      const std::string name = cat(prefix, term.arguments[0]);
      input_rows(name, tail.operands[term.arguments[0]]);
      value = cat(name, "_quad(", name, "_row(emit_row), emit_channel)");
    } else if (term.kind == Tail::Term::Kind::kApply) {
      std::vector<std::string> arguments;
      arguments.reserve(term.arguments.size());
      for (const int argument : term.arguments) arguments.push_back(cat("term", argument));
      value = expression(term.fn, tail.terms[term.arguments.back()].type, term.type, arguments);
    }
    code += cat("const ", computed_type(term.type), "4 term", i, " = ", value, "; \\\n  ");
  }
  return cat(code, "const ", computed_type(tail.terms.back().type), "4 finished = term",
             tail.terms.size() - 1, "; ");
}

void KernelWriter::output(const Task& task) {
  size("CHANNELS", channels_of(task.output.view));
  std::string code = tail("tail", task.tail);
  code += store(task.output, "finished");
  macro("EMIT(result, row, channel)", cat("do { ", code, "} while (0)"));
}

KernelCall KernelWriter::finish(std::initializer_list<std::string_view> files, int64_t group_size,
                                const std::array<int64_t, 3>& groups) && {
  if (!bundle_.empty()) {
    parameter("global const char* restrict", "bundle");
    call_.buffers.emplace_back(std::move(bundle_).upload());
  }
  call_.words.resize(round_up(call_.words.size(), kWords));
  for (size_t i = 0; i < call_.words.size() / kWords; ++i) {
    parameter(cat("int", kWords), cat("words", i));
  }
  if (call_.prefetches) {
    parameter("global const char*", "upcoming");
    parameter("int", "upcoming_bytes");
  }
  define("GROUP", group_size);
  std::string parameters = join(parameters_, ", ");
  macro("KERNEL", cat("kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void KERNEL_NAME(",
                      parameters, ')'));
  // For helper functions. Some compilers trip over restrict in one that they inline.
  constexpr std::string_view kRestrict = " restrict";
  while (contains(parameters, kRestrict))
    parameters.erase(parameters.find(kRestrict), kRestrict.size());
  macro("PARAMETERS", parameters);
  macro("ARGUMENTS", join(arguments_, ", "));
  call_.source = std::move(macros_);
  for (const std::string_view file : files) call_.source += kernel_files().at(file);
  call_.source += undefine_all(call_.source);
  call_.group_size = group_size;
  std::copy(groups.begin(), groups.end(), call_.groups.begin());
  return std::move(call_);
}

KernelCall KernelWriter::finish_flat(std::initializer_list<std::string_view> files,
                                     int64_t group_size, int64_t rows, int64_t channels) && {
  const int64_t quads = ceil_div(channels, 4);
  divisor("QUADS", quads);
  size("ITEMS", rows * quads);
  return std::move(*this).finish(files, group_size, {ceil_div(rows * quads, group_size), 1, 1});
}

}  // namespace clpace
