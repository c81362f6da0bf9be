#include "kernels/accessor.h"

#include "base/error.h"
#include "kernels/expression.h"

namespace clpace {
namespace {

// Larger constants keep a buffer of their own, which every kernel that reads them shares.
constexpr int64_t kMostBundledBytes = uint64_t{128} << 10U;

int64_t lane_stride(const View& view) { return view.strides.empty() ? 0 : view.strides.back(); }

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
  if (view != nullptr && format.storage == Storage::kBuffer)
    start_ = cat('(', start_, " + ", first_, ')');
  if (view != nullptr && !is_vectorizable(*view)) {
    lane_stride_ = arguments.word(lane_stride(*view));
    channels_ = arguments.word(channels_of(*view));
  }
  if (format.quantization) {
    scale_ = arguments.real(format.quantization->scale);
    inverse_scale_ = arguments.real(1 / format.quantization->scale);
    zero_point_ = arguments.real(format.quantization->zero_point);
  }
}

Accessor Accessor::reading(Arguments& arguments, const Operand& operand) {
  const std::string type = parameter_type(operand.format, false);
  const Packing dense{operand.format};
  std::string start;
  if (!operand.constant) {
    start = arguments.memory(type, operand.tensor);
  } else if (dense.bytes_for(operand.constant->view.shape) > kMostBundledBytes) {
    start = arguments.memory(type, alone(*operand.constant, dense));
  } else {
    start = cat('(', type, ')', arguments.bundled(*operand.constant, dense));
  }
  return {arguments, operand.format, start, &operand.view};
}

Accessor Accessor::writing(Arguments& arguments, const Operand& operand) {
  const std::string start = arguments.memory(parameter_type(operand.format, true), operand.tensor);
  return {arguments, operand.format, start, &operand.view};
}

Accessor Accessor::packed(Arguments& arguments, const Constant& source, const Packing& packing) {
  const std::string start =
      packing.format.storage == Storage::kImage
          ? arguments.memory("read_only image1d_buffer_t", alone(source, packing))
          : arguments.bundled(source, packing);
  return {arguments, packing.format, start, nullptr};
}

Accessor Accessor::of_values(Arguments& arguments, const Format& format, LoadAs form) {
  return {arguments, form == LoadAs::kWords ? format : Format(), "", nullptr};
}

std::string Accessor::as(const std::string& values, LoadAs form) const {
  if (form == LoadAs::kWords) return cat("as_uint(", encoded(values), ')');
  return form == LoadAs::kHalves ? cat("convert_half4(", values, ')') : values;
}

std::string Accessor::texel(const std::string& at) const {
  return cat(start_, ", texel_of(", first_, " + ", at, ')');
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
  if (format_.quantization) value = cat("((", value, " - ", zero_point_, ") * ", scale_, ')');
  return form == LoadAs::kHalves ? cat(with_lanes("convert_half", lanes), '(', value, ')') : value;
}

std::string Accessor::encoded(const std::string& value) const {
  if (format_.type == DType::kF16) return cat("narrow4(", value, ')');
  const std::string convert = cat("convert_", stored_type(format_.type), '4');
  if (!format_.quantization) return cat(convert, '(', value, ')');
  return cat(convert, "(convert_int4(rint(", value, " * ", inverse_scale_, " + ", zero_point_,
             ")))");
}

std::string Accessor::element(const std::string& at) const {
  if (format_.storage == Storage::kImage) {
    return cat("lane_of(read_imagef(", texel(at), "), ", first_, " + ", at, ')');
  }
  return decoded(cat(start_, '[', at, ']'), 1, LoadAs::kValues);
}

std::string Accessor::vector_at(int lanes, const std::string& at, LoadAs form) const {
  if (format_.storage == Storage::kImage) {
    const bool is_half = form == LoadAs::kHalves && format_.type == DType::kF16;
    return is_half ? cat("read_imageh(", texel(at), ')')
                   : as(cat("read_imagef(", texel(at), ')'), form);
  }
  return decoded(cat("*(global const ", memory_type(lanes, form), "*)(", start_, " + (", at, "))"),
                 lanes, form);
}

std::string Accessor::vector(int lanes, const std::string& first, const std::string& index,
                             LoadAs form) const {
  if (format_.storage == Storage::kBuffer) {
    return decoded(cat("((global const ", memory_type(lanes, form), "*)", start_, " + ", first,
                       ")[", index, ']'),
                   lanes, form);
  }
  std::vector<std::string> texels(lanes / 4);
  for (size_t i = 0; i < texels.size(); ++i) {
    texels[i] = cat(form == LoadAs::kHalves ? "read_imageh(" : "read_imagef(", start_, ", (", first,
                    " + ", index, ") * ", texels.size(), " + ", i, ')');
  }
  return cat(form == LoadAs::kHalves ? "(half" : "(float", lanes, ")(", join(texels, ", "), ')');
}

std::string Accessor::quad(const std::string& at, const std::string& channel, LoadAs form) const {
  if (lane_stride_.empty()) return vector_at(4, cat(at, " + ", channel), form);
  std::vector<std::string> lanes(4);
  for (size_t lane = 0; lane < lanes.size(); ++lane) {
    const std::string value = element(cat(at, " + (", channel, " + ", lane, ") * ", lane_stride_));
    lanes[lane] =
        lane == 0 ? value : cat(channel, " + ", lane, " < ", channels_, " ? ", value, " : 0");
  }
  return as(
      cat('(', computed_type(format_.value_type()), "4)(\n      ", join(lanes, ",\n      "), ')'),
      form);
}

std::string Accessor::store_quad(const std::string& value, const std::string& at,
                                 const std::string& channel) const {
  if (format_.storage == Storage::kImage) {
    if (!lane_stride_.empty()) fail("an image can be written in whole quads only");
    return cat(format_.type == DType::kF16 ? "write_halves(" : "write_imagef(",
               texel(cat(at, " + ", channel)), ", ", value, ");");
  }
  const std::string type = stored_type(format_.type);
  std::string code = cat("const ", type, "4 stored = ", encoded(value), ";\n  global ", type,
                         "* row_start = ", start_, " + ", at, ';');
  if (lane_stride_.empty()) {
    return cat(code, "\n  *(global ", type, "4*)(row_start + ", channel, ") = stored;");
  }
  for (int lane = 0; lane < 4; ++lane) {
    code += cat("\n  if (", channel, " + ", lane, " < ", channels_, ") row_start[(", channel, " + ",
                lane, ") * ", lane_stride_, "] = stored.s", lane, ';');
  }
  return code;
}

}  // namespace clpace
