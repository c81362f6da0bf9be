#include "kernels/watcher.h"

#include <algorithm>
#include <cstdint>

#include "base/text.h"

namespace clpace {
namespace {

Value main_value(const Task& task) {
  for (const Epilogue::Term& term : task.epilogue.terms) {
    if (term.kind == Epilogue::Term::Kind::kResult) return term.value;
  }
  return 0;
}

}  // namespace

int most_watches(const Task& task) {
  const Watching& wanted = task.watching;
  int count = (wanted.stored ? 1 : 0) + (wanted.arithmetic ? 2 : 0) + (wanted.gain_limit ? 1 : 0);
  for (const Epilogue::Term& term : task.epilogue.terms) count += term.limit ? 1 : 0;
  for (const Task& prologue : task.prologue) count += most_watches(prologue);
  return count;
}

Watcher::Watcher(const Task& task)
    : main_(main_value(task)),
      output_(task.output),
      has_whole_quads_(task.openness != Openness::kAll && is_vectorizable(output_.view)) {
  if (task.watching.flags_tensor >= 0) wanted_ = task.watching;
  for (const Operand& input : task.inputs) factors_.push_back(input.tensor);
}

int Watcher::add(Watch::Kind kind, Value value, std::vector<int> tensors) {
  const int number = static_cast<int>(watches_.size());
  watches_.push_back({kind, value, std::move(tensors), number});
  return number;
}

std::string Watcher::real_lanes(const std::string& quad) const {
  return has_whole_quads_ ? quad : cat("real_lanes(ARGS, ", quad, ", $3)");
}

std::string Watcher::range(Arguments& arguments, int watch, const std::string& quad) const {
  constexpr int64_t kWitnesses = 4096;  // elements
  const Size share = UINT32_MAX * kWitnesses / larger(element_count(output_.shape()), kWitnesses);
  return cat("watch_range(ARGS, ", watch, ", ", real_lanes(quad),
             ", is_witness_quad(ARGS, $2, $3, ", arguments.low_word(share), "));\n  ");
}

std::string Watcher::store(Arguments& arguments, const std::string& quad) {
  if (!wanted_.stored) return "";
  return range(arguments, add(Watch::Kind::kStore, *wanted_.stored, {output_.tensor}), quad);
}

std::string Watcher::half_sums(Arguments& arguments, const std::string& quad) {
  if (!wanted_.arithmetic) return "";
  return range(arguments, add(Watch::Kind::kSums, main_, factors_), quad);
}

std::string Watcher::limit(Arguments& arguments, const std::string& quad,
                           const Epilogue::Term& term, bool is_own) {
  if (wanted_.flags_tensor < 0 || !term.limit) return "";
  return cat("watch_limit(ARGS, ", add(Watch::Kind::kLimit, term.value), ", ",
             is_own ? real_lanes(quad) : quad, ", ", arguments.real(*term.limit), ");\n  ");
}

std::string Watcher::pixels(const std::string& largest) {
  if (!wanted_.arithmetic) return "";
  return cat("watch_range(ARGS, ", add(Watch::Kind::kPixels, main_, {factors_[0]}), ", (float4)(",
             largest, ", 0, 0, 0), is_witness_item());");
}

std::string Watcher::gain(Arguments& arguments, const std::string& gain) {
  return gain_above(arguments, gain, wanted_.gain_limit, main_);
}

std::string Watcher::gain_of_prologue(Arguments& arguments, const std::string& gain,
                                      const Task& prologue) {
  return gain_above(arguments, gain, prologue.watching.gain_limit, main_value(prologue));
}

std::string Watcher::gain_above(Arguments& arguments, const std::string& gain,
                                std::optional<float> limit, Value value) {
  if (wanted_.flags_tensor < 0 || !limit) return "";
  return cat("if (", gain, " > ", arguments.real(*limit), ") set_flag(ARGS, ",
             add(Watch::Kind::kLimit, value), ", TOO_LARGE_FLAG);");
}

std::string Watcher::flags(Arguments& arguments, const std::string& output_buffer) const {
  const std::string buffer = wanted_.flags_tensor == output_.tensor
                                 ? output_buffer
                                 : arguments.memory("global uchar*", wanted_.flags_tensor);
  return cat("(global uchar*)", buffer, " + (uint)", arguments.word(wanted_.flags_offset));
}

}  // namespace clpace
