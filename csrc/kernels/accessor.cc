#include "kernels/accessor.h"

#include "base/error.h"
#include "kernels/expression.h"

namespace clpace {
namespace {

// Larger constants keep a buffer of their own, which every kernel that reads them shares.
constexpr int64_t kMostBundledBytes = uint64_t{128} << 10U;

Size lane_stride(const View& view) { return view.strides.empty() ? Size(0) : view.strides.back(); }

std::string with_lanes(const std::string& name, int64_t lanes) {
  return lanes == 1 ? name : cat(name, lanes);
}

std::string parameter_type(const Format& format, bool written) {
  if (format.storage == Storage::kImage)
    return written ? "write_only image2d_t" : "read_only image2d_t";
  return cat("global ", written ? "" : "const ", stored_type(format.type), '*');
}

Weights alone(const Constant& constant, const Packing& packing) {
  Weights weights;
  weights.add(constant, packing);
  return weights;
}

}  // namespace

const char* quad_type(LoadAs form) {
  return form == LoadAs::kValues ? "float4" : form == LoadAs::kHalves ? "half4" : "uint";
}

Accessor::Accessor(Arguments& arguments, const Format& format, std::string start, const View* view)
    : format_(format), start_(std::move(start)) {
  if (view != nullptr) first_ = arguments.word(view->offset);
  if (view != nullptr && arguments.openness() == Openness::kAll && lane_stride(*view) == 1)
    has_vectors_ = arguments.word(vectorizability(*view));
  if (view != nullptr && (!has_vectors_.empty() || !is_vectorizable(*view))) {
    lane_stride_ = arguments.word(lane_stride(*view));
    channels_ = arguments.word(channels_of(*view));
  }
  const auto [scale, zero_point] = format.quantization.value_or(Quantization());
  if (scale != 1) {
    times_scale_ = " * " + arguments.real(scale);
    over_scale_ = " * " + arguments.real(1 / scale);
  }
  if (zero_point != 0) {
    const std::string zero = arguments.real(zero_point);
    less_zero_point_ = " - " + zero;
    plus_zero_point_ = " + " + zero;
  }
}

Accessor Accessor::reading(Arguments& arguments, const Operand& operand) {
  const std::string type = parameter_type(operand.format, false);
  const Packing dense{operand.format};
  std::string start;
  if (!operand.constant) {
    start = arguments.memory(type, operand.tensor);
  } else if (arguments.openness() != Openness::kNone ||
             dense.bytes_for(operand.constant->view.shape) > kMostBundledBytes) {
    // One that follows from an open size would have the whole bundle packed again.
    start = arguments.memory(type, alone(*operand.constant, dense));
  } else {
    start = cat("((", type, ')', arguments.bundled(*operand.constant, dense), ')');
  }
  Accessor accessor(arguments, operand.format, start, &operand.view);
  if (const auto [count, stride] = operand.addends; count > 0)
    accessor.addends_ = arguments.addends(count, stride);
  return accessor;
}

Accessor Accessor::writing(Arguments& arguments, const Operand& operand) {
  const std::string start = arguments.memory(parameter_type(operand.format, true), operand.tensor);
  return {arguments, operand.format, start, &operand.view};
}

Accessor Accessor::packed(Arguments& arguments, const Constant& source, const Packing& packing) {
  const std::string start =
      packing.format.storage == Storage::kImage
          ? arguments.memory("read_only image1d_buffer_t", alone(source, packing))
          : cat("((", parameter_type(packing.format, false), ')',
                arguments.bundled(source, packing), ')');
  return {arguments, packing.format, start, nullptr};
}

Accessor Accessor::part(Arguments& arguments, const std::string& buffer,
                        const Weights::Part& part) {
  const Format& format = part.packing.format;
  const std::string start = cat("((", parameter_type(format, false), ")(", buffer, " + (uint)",
                                arguments.word(part.offset), "))");
  return {arguments, format, start, nullptr};
}

Accessor Accessor::of_values(Arguments& arguments, const Format& format, LoadAs form) {
  return {arguments, form == LoadAs::kWords ? format : Format(), "", nullptr};
}

std::string Accessor::as(const std::string& values, LoadAs form) const {
  if (form == LoadAs::kWords) return cat("as_uint(", encoded(values), ')');
  return form == LoadAs::kHalves ? cat("convert_half4(", values, ')') : values;
}

std::string Accessor::address(const std::string& type, const std::string& at) const {
  return cat("ADDRESS(", type, ", ", start_, ", ", first_, ", ", at, ')');
}

std::string Accessor::raise() const { return cat("atomic_xchg(", address("int", "0"), ", 1);"); }

std::string Accessor::texel(const std::string& at) const {
  return cat(start_, ", texel_of(", first_, " + ", at, ')');
}

std::string Accessor::read_texel(const std::string& texel, LoadAs form) const {
  if (form == LoadAs::kHalves && format_.type == DType::kF16)
    return cat("read_imageh(", texel, ')');
  return as(cat("read_imagef(", texel, ')'), form);
}

std::string Accessor::memory_type(int lanes, LoadAs form) const {
  return form == LoadAs::kWords ? with_lanes("uint", lanes * format_.element_bytes() / 4)
                                : with_lanes(stored_type(format_.type), lanes);
}

std::string Accessor::decoded(const std::string& stored, int lanes, LoadAs form) const {
  const bool half = format_.type == DType::kF16;
  if (form == LoadAs::kWords || (form == LoadAs::kHalves && half)) return stored;
  const std::string type = computed_type(format_.value_type());
  std::string value = cat(with_lanes(half ? "widen" : "convert_" + type, lanes), '(', stored, ')');
  if (format_.quantization) value = cat("((", value, less_zero_point_, ')', times_scale_, ')');
  return form == LoadAs::kHalves ? cat(with_lanes("convert_half", lanes), '(', value, ')') : value;
}

std::string Accessor::encoded(const std::string& value) const {
  if (format_.type == DType::kF16) return cat("narrow4(", value, ')');
  const std::string convert = cat("convert_", stored_type(format_.type), '4');
  if (!format_.quantization) return cat(convert, '(', value, ')');
  return cat(convert, "(convert_int4(rint(", value, over_scale_, plus_zero_point_, ")))");
}

std::string Accessor::element(const std::string& at) const {
  if (format_.storage == Storage::kImage) {
    return cat("lane_of(read_imagef(", texel(at), "), ", first_, " + ", at, ')');
  }
  if (!addends_.empty()) return cat("sum_of_elements(", address("float", at), ", ", addends_, ')');
  return decoded('*' + address(stored_type(format_.type), at), 1, LoadAs::kValues);
}

std::string Accessor::vector_at(int lanes, const std::string& at, LoadAs form) const {
  if (format_.storage == Storage::kImage) return read_texel(texel(at), form);
  if (!addends_.empty())
    return as(cat("sum_of_quads(", address("float", at), ", ", addends_, ')'), form);
  return decoded('*' + address(memory_type(lanes, form), at), lanes, form);
}

Cursor Accessor::vectors(int lanes, LoadAs form) const {
  if (format_.storage == Storage::kBuffer) {
    // Mesa cuts any load into pieces of four lanes, so eight halves are best loaded as four words.
    const bool as_words = form == LoadAs::kHalves && format_.type == DType::kF16;
    const std::string type = memory_type(lanes, as_words ? LoadAs::kWords : form);
    return {cat("global const ", type, '*'), address(type, cat("$1 * ", lanes)), "$1 + $2",
            as_words ? cat("as_half", lanes, "($1[$2])") : decoded("$1[$2]", lanes, form)};
  }
  std::vector<std::string> texels(lanes / 4);
  for (size_t i = 0; i < texels.size(); ++i) {
    texels[i] = read_texel(cat(start_, ", ($1 + $2) * ", texels.size(), " + ", i), form);
  }
  return {"int", "$1", "$1 + $2",
          cat(form == LoadAs::kHalves ? "(half" : "(float", lanes, ")(", join(texels, ", "), ')')};
}

std::string Accessor::quad(const std::string& at, const std::string& channel, LoadAs form) const {
  if (lane_stride_.empty()) return vector_at(4, cat(at, " + ", channel), form);
  std::vector<std::string> lanes(4);
  for (size_t lane = 0; lane < lanes.size(); ++lane) {
    const std::string value = element(cat(at, " + (", channel, " + ", lane, ") * ", lane_stride_));
    lanes[lane] =
        lane == 0 ? value : cat(channel, " + ", lane, " < ", channels_, " ? ", value, " : 0");
  }
  std::string by_lane = as(
      cat('(', computed_type(format_.value_type()), "4)(\n      ", join(lanes, ",\n      "), ')'),
      form);
  if (has_vectors_.empty()) return by_lane;
  return cat('(', has_vectors_, " ? ", vector_at(4, cat(at, " + ", channel), form), " : ", by_lane,
             ')');
}

std::optional<Cursor> Accessor::quads(Arguments& arguments, LoadAs form,
                                      std::optional<std::pair<int64_t, float>> padding) const {
  if (!lane_stride_.empty()) return std::nullopt;
  const auto or_padding = [&](const std::string& outside, const std::string& inside) {
    return padding ? cat("$1 == OUTSIDE ? ", outside, " : ", inside) : inside;
  };
  if (format_.storage == Storage::kImage) {
    if (padding && padding->second != 0) return std::nullopt;
    return Cursor{"int", or_padding("BEFORE_IMAGE", first_ + " + $1"), "$1 + $2",
                  read_texel(cat(start_, padding ? ", ZERO_OUTSIDE" : "", ", texel_of($1)"), form)};
  }
  // Only a float is sure to hold the value.
  if (padding && padding->second != 0 && format_.type != DType::kF32) return std::nullopt;
  const std::string element = "const " + stored_type(format_.type);
  std::string row;
  if (padding) {
    Constant values = Constant::of({}, std::vector{padding->second});
    values.view = values.view.broadcast_to({padding->first});
    row = cat("(global ", element, "*)", arguments.bundled(values, {format_}));
  }
  return Cursor{cat("global ", element, '*'), or_padding(row, address(element, "$1")), "$1 + $2",
                decoded(cat("*(global const ", memory_type(4, form), "*)$1"), 4, form)};
}

std::string Accessor::store_quad(const std::string& value, const std::string& at,
                                 const std::string& channel) const {
  if (format_.storage == Storage::kImage) {
    if (!lane_stride_.empty()) fail("an image can be written in whole quads only");
    return cat(format_.type == DType::kF16 ? "write_halves(" : "write_imagef(",
               texel(cat(at, " + ", channel)), ", ", value, ");");
  }
  const std::string type = stored_type(format_.type);
  std::string code = cat("const ", type, "4 stored = ", encoded(value), ';');
  const std::string whole = cat('*', address(type + '4', cat(at, " + ", channel)), " = stored;");
  if (lane_stride_.empty()) return cat(code, "\n  ", whole);
  if (!has_vectors_.empty()) code += cat("\n  if (", has_vectors_, ") ", whole, "\n  else {");
  for (int lane = 0; lane < 4; ++lane) {
    const std::string own = cat(channel, " + ", lane);
    code +=
        cat("\n  if (", own, " < ", channels_, ") *",
            address(type, cat(at, " + (", own, ") * ", lane_stride_)), " = stored.s", lane, ';');
  }
  return has_vectors_.empty() ? code : code + " }";
}

}  // namespace clpace
