#include "kernels/writer.h"

#include <algorithm>

#include "base/text.h"
#include "kernels/expression.h"

namespace clpace {
namespace {

std::string store_in_row(Arguments& arguments, const Accessor& accessor, const View& view) {
  return cat("const int at = ", arguments.offset(rows_of(view), "$2"), ";\n  ",
             accessor.store_quad("$1", "at", "$3"));
}

}  // namespace

Task reindex_output(Task task, const std::function<View(const View&)>& reindex) {
  task.output.view = reindex(task.output.view);
  for (Operand& operand : task.epilogue.operands) operand.view = reindex(operand.view);
  return task;
}

KernelWriter::KernelWriter(const DeviceFacts& device, Openness openness)
    : max_parameter_bytes_(device.max_parameter_bytes), arguments_(openness) {
  file("halves", device.half_arithmetic ? "halves_native.cl" : "halves_as_bits.cl");
  constant("FORCES_INLINING", !device.inlines_by_itself);
  constant("NARROW_OFFSETS", !device.family.has(Family::kPtx));
  constant("EXACT_DIVISION", device.exact_division);
}

void KernelWriter::returns(const std::string& name, const std::string& expression) {
  function(name, cat("return ", expression, ';'));
}

void KernelWriter::record(const std::string& name, const std::string& type,
                          const std::vector<std::pair<std::string, std::string>>& fields) {
  std::vector<std::string> parts;
  parts.reserve(fields.size());
  for (const auto& [field, value] : fields) parts.push_back(cat('.', field, " = ", value));
  returns(name, cat('(', type, "){", join(parts, ", "), '}'));
}

void KernelWriter::offsets(const std::string& name, const View& view) {
  returns(name, arguments_.offset(view, "$1"));
}

Accessor KernelWriter::load(const std::string& name, const Operand& operand, LoadAs form) {
  Accessor accessor = Accessor::reading(arguments_, operand);
  returns(name, accessor.quad("$1", "$2", form));
  return accessor;
}

void KernelWriter::load_by_row(const std::string& name, const Operand& operand, LoadAs form) {
  const Accessor accessor = Accessor::reading(arguments_, operand);
  function(name, cat("const int at = ", arguments_.offset(rows_of(operand.view), "$1"),
                     ";\n  return ", accessor.quad("at", "$2", form), ';'));
}

std::string KernelWriter::store_by_row(const Operand& operand) {
  return store_in_row(arguments_, Accessor::writing(arguments_, operand), operand.view);
}

void KernelWriter::epilogue(const std::string& name, const Epilogue& epilogue) {
  function(name, terms_of(epilogue, false));
}

std::string KernelWriter::terms_of(const Epilogue& epilogue, bool is_own) {
  using Kind = Epilogue::Term::Kind;
  std::string code;
  for (size_t i = 0; i < epilogue.terms.size(); ++i) {
    const Epilogue::Term& term = epilogue.terms[i];
    const auto load = [&](size_t index) {
      const Operand& operand = epilogue.operands[index];
      code +=
          cat("const int at", i, " = ", arguments_.offset(rows_of(operand.view), "$2"), ";\n  ");
      return Accessor::reading(arguments_, operand).quad(cat("at", i), "$3");
    };
    std::string value = "$1";
    if (term.kind == Kind::kResult && epilogue.result_scales) {
      value += " * " + load(*epilogue.result_scales);
    } else if (term.kind == Kind::kScalar) {
      value = arguments_.scalar(epilogue.scalars[term.arguments[0]]);
    } else if (term.kind == Kind::kSize) {
      value = cat('(', computed_type(term.type), ')', arguments_.word(term.size));
    } else if (term.kind == Kind::kOperand) {
      value = load(term.arguments[0]);
    } else if (term.kind == Kind::kApply) {
      std::vector<std::string> names;
      names.reserve(term.arguments.size());
      for (const int argument : term.arguments) names.push_back(cat("term", argument));
      value = expression(term.fn, epilogue.terms[term.arguments.back()].type, term.type, names);
    }
    code += cat("const ", computed_type(term.type), "4 term", i, " = ", value, ";\n  ");
    code += watcher_.limit(arguments_, cat("term", i), term, is_own);
  }
  return cat(code, "return term", epilogue.terms.size() - 1, ';');
}

void KernelWriter::output(const Task& task, bool sums_in_half) {
  watcher_ = Watcher(task);
  DType result = DType::kF32;
  for (const Epilogue::Term& term : task.epilogue.terms) {
    if (term.kind == Epilogue::Term::Kind::kResult) result = term.type;
  }
  type("Result", computed_type(result) + '4');
  type("Finished", computed_type(task.epilogue.terms.back().type) + '4');
  size("channel_count", channels_of(task.output.view));
  const std::string sums_watch = sums_in_half ? watcher_.half_sums(arguments_, "$1") : "";
  function("epilogue", sums_watch + terms_of(task.epilogue, true));
  const Accessor accessor = Accessor::writing(arguments_, task.output);
  output_memory_ = accessor.memory();
  const std::string store_watch = watcher_.store(arguments_, "$1");
  function("store_output", store_watch + store_in_row(arguments_, accessor, task.output.view));
}

void KernelWriter::rounding(bool rounds_pixels) {
  const std::string watch = rounds_pixels ? watcher_.pixels("as_float($1)") : "";
  function("note_size", watch.empty() ? "" : "*$2 = max(*$2, as_uint(size_of($1)));");
  function("watch_pixels", watch);
}

void KernelWriter::quads(Size rows, Size channels) {
  size("quad_count", rows * ceil_div(channels, 4));
  divisor("quads_per_row", ceil_div(channels, 4));
}

KernelCall KernelWriter::finish(std::string_view file, int64_t group_size, const Grid& groups) && {
  constant("GROUP", group_size);
  const bool is_guarded = !watcher_.watches().empty();
  definitions_["guard"] = is_guarded ? "guard.cl" : "";
  definitions_["addends"] = arguments_.has_addends() ? "addends.cl" : "";
  const auto calls_erf = [](const auto& entry) { return contains(entry.second, kErfCall); };
  const bool needs_erf = std::any_of(definitions_.begin(), definitions_.end(), calls_erf);
  definitions_["erf"] = needs_erf ? "erf.cl" : "";
  if (is_guarded) returns("guard_flags", watcher_.flags(arguments_, output_memory_));
  KernelCall call = std::move(arguments_).finish(max_parameter_bytes_);
  call.watches = watcher_.watches();
  call.source += expand_template(file, std::move(definitions_));
  call.group_size = group_size;
  call.groups = groups;
  return call;
}

KernelCall KernelWriter::finish_flat(std::string_view file, int64_t group_size, Size rows,
                                     Size channels) && {
  quads(rows, channels);
  const Size groups = ceil_div(rows * ceil_div(channels, 4), group_size);
  return std::move(*this).finish(file, group_size, {groups, 1, 1});
}

}  // namespace clpace
