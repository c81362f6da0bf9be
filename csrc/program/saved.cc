// A saved program is a checksum and then CBOR: {"format", "version", "program", "contents"}.
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/hash.h"
#include "base/json.h"
#include "program/program.h"

namespace clpace {
namespace {

constexpr const char* kFormat = "clpace-program";
constexpr int kFormatVersion = 1;

}  // namespace

static void to_json(Json& json, Size size) { json = size.value(); }
static void from_json(const Json& json, Size& size) { size = json.get<int64_t>(); }

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Quantization, scale, zero_point)

static void to_json(Json& json, const Format& format) {
  json = {{"type", format.type}, {"storage", format.storage}};
  if (format.quantization) json["quantization"] = *format.quantization;
}

static void from_json(const Json& json, Format& format) {
  format = {json.at("type"), json.at("storage")};
  if (json.contains("quantization")) format.quantization = json["quantization"].get<Quantization>();
}

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Tensor, role, bytes, first_launch, last_launch, format,
                                   float_value)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(MemoryPlan::Slot, arena, offset)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(MemoryPlan::Arena, role, bytes, format, host, start)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(MemoryPlan, slots, arenas)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Weights, key, bytes, format)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Binding, kind, index)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Work, signature, parts, operations, bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Launch, kernel, memory, words, group_size, groups, after, work,
                                   variant, choice, chosen_by, registers, values, origins)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Operation, value, name, attributes, type, shape, operands,
                                   origins, is_output)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Watch, kind, value, tensors, position, fingerprint)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Widening, what, value, reason)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Program, graph, tensors, input_count, output_count, fault_tensor,
                                   memory, weights, kernels, launches, guard_tensor, watches,
                                   widenings, storage, storage_signature)

bool operator==(const Program& a, const Program& b) { return Json(a) == Json(b); }

std::string save(const Program& program) {
  Json file = {{"format", kFormat}, {"version", kFormatVersion}, {"program", program}};
  for (const Weights& weights : program.weights) {
    const std::vector<std::byte> content = weights.content();
    const auto* first = reinterpret_cast<const uint8_t*>(content.data());
    file["contents"].push_back(Json::binary(std::vector<uint8_t>(first, first + content.size())));
  }
  std::string body;
  Json::to_cbor(file, body);
  return digest(body) + body;
}

Program load_program(std::string_view saved) {
  const std::string_view body = saved.substr(std::min(kDigestLength, saved.size()));
  if (saved.substr(0, kDigestLength) != digest(body)) fail("the saved program is damaged");
  const Json file = Json::from_cbor(body);
  if (file.at("format") != kFormat || file.at("version") != kFormatVersion) {
    fail("it is not a saved program of format version ", kFormatVersion);
  }
  Program program = file.at("program");
  for (size_t i = 0; i < program.weights.size(); ++i) {
    const Json::binary_t& content = file.at("contents").at(i).get_binary();
    const Shape shape = {static_cast<int64_t>(content.size())};
    program.weights[i].parts = {
        {Constant::copy(DType::kU8, shape, content.data()), {{DType::kU8}}}};
  }
  return program;
}

}  // namespace clpace
