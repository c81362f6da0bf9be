#include "kernels/coded_matrix.h"

#include <cmath>

#include "base/text.h"
#include "graph/coding.h"
#include "graph/limits.h"

namespace clpace {
namespace {

std::string vector_of(const char* type, int lanes) { return lanes == 1 ? type : cat(type, lanes); }

bool is_byte(DType type) { return type == DType::kI8 || type == DType::kU8; }

Format format_of_table(const Constant& table) {
  if (is_byte(table.type)) return {table.type, Storage::kBuffer, Quantization()};
  return {table.type == DType::kF16 ? DType::kF16 : DType::kF32};
}

}  // namespace

CodedMatrix::CodedMatrix(Arguments& arguments, const Constant& weights, int64_t block)
    : bits_(weights.coding->bits) {
  using Layout = Packing::Layout;
  const Coding& coding = *weights.coding;
  // Codes are stored without a sign.
  float zero = coding.is_signed ? std::ldexp(1.0F, bits_ - 1) : 0;

  Weights all;
  std::vector<std::optional<Accessor>*> readers;
  const auto add = [&](std::optional<Accessor>& reader, Format format, Layout layout,
                       int64_t step) {
    all.add(weights, {format, layout, kPanelColumns, step});
    readers.push_back(&reader);
  };
  add(codes_, {DType::kI32}, Layout::kCodes, 32 / bits_);
  if (coding.scales) add(scales_, format_of_table(*coding.scales), Layout::kScales, block);
  if (const std::optional<Constant>& table = coding.zero_points) {
    has_whole_zero_points_ = is_byte(table->type);
    if (has_whole_zero_points_ && stored_elements(*table) == 1) {
      zero += table->float_at(table->view.offset);
    } else {
      add(zero_points_, format_of_table(*table), Layout::kZeroPoints, block);
    }
  }
  const std::string buffer = arguments.memory("global const char*", all);
  for (size_t i = 0; i < readers.size(); ++i) {
    *readers[i] = Accessor::part(arguments, buffer, all.parts[i]);
  }

  const int64_t depth = weights.view.shape[4];
  depth_ = arguments.word(depth);
  columns_ = arguments.word(round_up(weights.view.shape[5], kPanelColumns));
  words_ = arguments.word(ceil_div(depth, 32 / bits_));
  blocks_ = arguments.word(ceil_div(depth, block));
  // One block takes in the spare depths of the last word too.
  block_ = arguments.divisor(block < depth ? block : kMaxElements);
  zero_ = arguments.real(zero);
}

std::string CodedMatrix::positions(int lanes, const Place& place) const {
  return cat("const uint own = ", place.batch, " * ", columns_, " + min((int)(", place.column,
             "), ", columns_, " - ", lanes, ");\n  const int within = own % ", kPanelColumns,
             ", panel = own - within;\n  const int word = panel * ", words_, " + (uint)(",
             place.channel, ") / ", 32 / bits_, " * ", kPanelColumns,
             " + within;\n  const int block = panel * ", blocks_, " + divide(", place.channel, ", ",
             block_, ") * ", kPanelColumns, " + within;\n  ");
}

// A code in the low bits of 2^23 makes their sum, as a float. That spares a conversion, which
// most GPUs do at a fraction of the rate of other arithmetic.
std::string CodedMatrix::unpacked(int lanes, const Place& place) const {
  const std::string words = codes_ ? codes_->vector_at(lanes, "word", LoadAs::kWords) : "";
  const std::string sum = cat("as_", vector_of("float", lanes), "((", words, " >> ((uint)(",
                              place.channel, ") % ", 32 / bits_, " + ", place.lane, ") * ", bits_,
                              " & ", (1U << static_cast<unsigned>(bits_)) - 1, "u) | 0x4b000000u)");
  const std::string common = cat("(0x1p23f + ", zero_, ')');
  if (!zero_points_) return cat('(', sum, " - ", common, ')');
  const std::string own = zero_points_->vector_at(lanes, "block", LoadAs::kValues);
  return has_whole_zero_points_ ? cat('(', sum, " - (", common, " + ", own, "))")
                                : cat('(', sum, " - ", common, " - ", own, ')');
}

std::string CodedMatrix::scale(int lanes) const {
  return scales_ ? scales_->vector_at(lanes, "block", LoadAs::kValues) : "1.0f";
}

std::string CodedMatrix::values(int lanes, const Place& place) const {
  return cat(positions(lanes, place), "return ", unpacked(lanes, place), " * ", scale(lanes), ';');
}

std::string CodedMatrix::steps(int lanes, const Place& place) const {
  return cat(positions(lanes, place), "return ", unpacked(lanes, place), ';');
}

std::string CodedMatrix::scales(int lanes, const Place& place) const {
  return cat(positions(lanes, place), "return ", scale(lanes), ';');
}

std::string CodedMatrix::quad_of_depths(const std::string& channel,
                                        const std::string& column) const {
  Place place{"0", channel, "", column};
  std::vector<std::string> lanes;
  for (const char* lane : {"0", "1", "2", "3"}) {
    place.lane = lane;
    lanes.push_back(
        cat(channel, " + ", lane, " < ", depth_, " ? ", unpacked(1, place), " * scale : 0"));
  }
  return cat(positions(1, place), "const float scale = ", scale(1), ";\n  return (float4)(\n      ",
             join(lanes, ",\n      "), ");");
}

}  // namespace clpace
