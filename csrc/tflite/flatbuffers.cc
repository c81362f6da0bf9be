#include "tflite/flatbuffers.h"

#include <cstdint>
#include <cstring>
#include <optional>

#include "base/error.h"

namespace clpace::tflite {
namespace {

// Keys may overlap, so without a limit a small map could spell a vast amount of text.
constexpr size_t kMaxTextLength = 256;

// Positions are unsigned, so one that a wrong offset puts before the start lies beyond the end.
class Bytes {
 public:
  explicit Bytes(std::string_view all) : all_(all) {}

  template <typename Number>
  Number get(uint64_t at) const {
    Number value{};
    require(at <= all_.size() && sizeof value <= all_.size() - at,
            "its serialized form is damaged");
    std::memcpy(&value, &all_[at], sizeof value);
    return value;
  }

  uint64_t unsigned_at(uint64_t at, uint64_t width) const {
    if (width == 1) return get<uint8_t>(at);
    if (width == 2) return get<uint16_t>(at);
    return width == 4 ? get<uint32_t>(at) : get<uint64_t>(at);
  }

  std::string text_at(uint64_t at) const {
    std::string text;
    while (const char letter = get<char>(at++)) {
      require(text.size() < kMaxTextLength, "its attributes have a text of more than ",
              kMaxTextLength, " bytes");
      text += letter;
    }
    return text;
  }

 private:
  std::string_view all_;
};

// Where each item of a table's vector of 4-byte items lies.
std::vector<uint64_t> items_of_field(const Bytes& bytes, uint64_t table, uint64_t field) {
  const uint64_t layout = table - bytes.get<int32_t>(table);
  const uint64_t entry = 4 + 2 * field;
  if (entry >= bytes.get<uint16_t>(layout) || bytes.get<uint16_t>(layout + entry) == 0) return {};
  const uint64_t link = table + bytes.get<uint16_t>(layout + entry);
  const uint64_t vector = link + bytes.get<uint32_t>(link);
  const uint64_t count = bytes.get<uint32_t>(vector);
  bytes.get<uint32_t>(vector + 4 * count);  // the last one must be there
  std::vector<uint64_t> items(count);
  for (uint64_t i = 0; i < count; ++i) items[i] = vector + 4 + 4 * i;
  return items;
}

enum class FlexType : uint8_t {
  kInt = 1,
  kUnsigned = 2,
  kFloat = 3,
  kText = 5,
  kMap = 9,
  kInts = 11,
  kBool = 26
};

// A packed type also holds the logarithm of a width.
FlexType type_of(unsigned packed) { return static_cast<FlexType>(packed >> 2U); }
uint64_t width_of(unsigned packed) { return 1U << (packed & 3U); }

// Offsets point backwards.
uint64_t follow(const Bytes& bytes, uint64_t at, uint64_t width) {
  return at - bytes.unsigned_at(at, width);
}

int64_t signed_at(const Bytes& bytes, uint64_t at, uint64_t width) {
  const uint64_t sign = uint64_t{1} << (8 * width - 1);
  return static_cast<int64_t>((bytes.unsigned_at(at, width) ^ sign) - sign);
}

std::optional<double> number_at(const Bytes& bytes, uint64_t at, uint64_t width, FlexType type) {
  switch (type) {
    case FlexType::kInt:
      return signed_at(bytes, at, width);
    case FlexType::kUnsigned:
    case FlexType::kBool:
      return bytes.unsigned_at(at, width);
    case FlexType::kFloat:
      return width == 4 ? bytes.get<float>(at) : bytes.get<double>(at);
    default:
      return std::nullopt;
  }
}

// Where a value of a map lies, or else the offset to it, and its packed type.
struct Entry {
  uint64_t at;
  uint64_t width;
  unsigned type;
};

// The root is at the end. A map's values follow the offset and the width of its keys and its size,
// and their types follow them.
std::map<std::string, Entry> entries_of_map(std::string_view buffer) {
  const Bytes bytes(buffer);
  const uint64_t end = buffer.size();
  const uint64_t root_width = bytes.get<uint8_t>(end - 1);
  const unsigned root_type = bytes.get<uint8_t>(end - 2);
  require(type_of(root_type) == FlexType::kMap, "its attributes are not a map");
  const uint64_t values = follow(bytes, end - 2 - root_width, root_width);
  const uint64_t width = width_of(root_type);
  const uint64_t keys = follow(bytes, values - 3 * width, width);
  const uint64_t key_width = bytes.unsigned_at(values - 2 * width, width);
  const uint64_t count = bytes.unsigned_at(values - width, width);

  std::map<std::string, Entry> entries;
  for (uint64_t i = 0; i < count; ++i) {
    const unsigned type = bytes.get<uint8_t>(values + count * width + i);
    const std::string name = bytes.text_at(follow(bytes, keys + i * key_width, key_width));
    entries[name] = {values + i * width, width, type};
  }
  return entries;
}

Entry required_entry(std::string_view buffer, const std::string& name, FlexType type) {
  const std::map<std::string, Entry> entries = entries_of_map(buffer);
  require(entries.count(name) > 0 && type_of(entries.at(name).type) == type, "its attribute ", name,
          " is missing or has the wrong type");
  return entries.at(name);
}

}  // namespace

std::pair<std::vector<int>, std::vector<int>> subgraph_edges(std::string_view file, int subgraph) {
  // The fields' numbers in the schema's Model and SubGraph.
  constexpr int kSubgraphs = 2;
  constexpr int kInputs = 1;
  constexpr int kOutputs = 2;
  require(file.size() >= 8 && file.substr(4, 4) == "TFL3", "the model file cannot be found");
  const Bytes bytes(file);
  const std::vector<uint64_t> links = items_of_field(bytes, bytes.get<uint32_t>(0), kSubgraphs);
  require(static_cast<size_t>(subgraph) < links.size(), "its subgraph is not in the model file");
  const auto tensors = [&,
                        table = links[subgraph] + bytes.get<uint32_t>(links[subgraph])](int field) {
    std::vector<int> numbers;
    for (const uint64_t at : items_of_field(bytes, table, field)) {
      numbers.push_back(bytes.get<int32_t>(at));
    }
    return numbers;
  };
  return {tensors(kInputs), tensors(kOutputs)};
}

std::map<std::string, double> numbers_in_map(std::string_view buffer) {
  std::map<std::string, double> numbers;
  for (const auto& [name, entry] : entries_of_map(buffer)) {
    if (const auto number = number_at(Bytes(buffer), entry.at, entry.width, type_of(entry.type))) {
      numbers[name] = *number;
    }
  }
  return numbers;
}

std::string text_in_map(std::string_view buffer, const std::string& name) {
  const Bytes bytes(buffer);
  const Entry entry = required_entry(buffer, name, FlexType::kText);
  return bytes.text_at(follow(bytes, entry.at, entry.width));
}

// A vector's items follow their count.
std::vector<int64_t> integers_in_map(std::string_view buffer, const std::string& name) {
  const Bytes bytes(buffer);
  const Entry entry = required_entry(buffer, name, FlexType::kInts);
  const uint64_t items = follow(bytes, entry.at, entry.width);
  const uint64_t width = width_of(entry.type);
  const uint64_t count = bytes.unsigned_at(items - width, width);
  require(count <= buffer.size(), "its attribute ", name, " is damaged");
  std::vector<int64_t> integers(count);
  for (uint64_t i = 0; i < count; ++i) integers[i] = signed_at(bytes, items + i * width, width);
  return integers;
}

}  // namespace clpace::tflite
