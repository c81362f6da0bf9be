#include "tflite_formats.h"

#include <cctype>
#include <cstring>

#include "base/error.h"

namespace clpace::fuzz {
namespace {

// Every number and offset is written with 4 bytes.
class Writer {
 public:
  uint32_t end() const { return static_cast<uint32_t>(bytes.size()); }

  // Each of these returns where it wrote.
  uint32_t word(uint32_t value) { return text({reinterpret_cast<const char*>(&value), 4}); }
  uint32_t text(std::string_view letters) {
    const uint32_t start = end();
    bytes += letters;
    return start;
  }

  // Writes the count and the items, and returns where the items are.
  template <typename Integer>
  uint32_t list(const std::vector<Integer>& items) {
    const uint32_t first = word(items.size()) + 4;
    for (const Integer item : items) word(static_cast<uint32_t>(item));
    return first;
  }

  void point_back_to(uint32_t target) { word(end() - target); }
  void point_here_from(uint32_t link) {
    const uint32_t offset = end() - link;
    std::memcpy(&bytes[link], &offset, sizeof offset);
  }

  std::string bytes;
};

enum FlexType : uint8_t { kInt = 1, kFloat = 3, kText = 5, kMap = 9, kInts = 11 };

// With the logarithm of the width.
char packed(FlexType type) { return static_cast<char>(4 * type + 2); }

struct FlexValue {
  FlexType type;
  uint32_t word;  // a number, or where a text or a list lies
};

FlexValue write_value(Writer& out, const std::string& value, Cook& cook) {
  if (std::isupper(value[0]) != 0) {
    const std::string text = cook.choice(value);
    out.word(text.size());
    return {kText, out.text(text + '\0')};
  }
  if (contains(value, ",")) return {kInts, out.list(cook.integers(value))};
  if (!contains(value, ".")) return {kInt, static_cast<uint32_t>(cook.integers(value)[0])};
  return {kFloat, bits_of(cook.reals(value)[0])};
}

}  // namespace

std::string flexbuffer_of(const std::string& attributes, Cook& cook) {
  Writer out;
  std::vector<uint32_t> names;
  std::vector<FlexValue> values;
  for (const std::string& entry : split(attributes, ' ')) {
    const std::vector<std::string> parts = split(entry, '=');
    names.push_back(out.text(parts[0] + '\0'));
    values.push_back(write_value(out, parts[1], cook));
  }
  const uint32_t keys = out.word(names.size()) + 4;
  for (const uint32_t name : names) out.point_back_to(name);
  out.point_back_to(keys);
  out.word(4);
  const uint32_t map = out.word(values.size()) + 4;
  for (const auto& [type, word] : values) {
    out.word(type == kText || type == kInts ? out.end() - word : word);
  }
  for (const FlexValue& value : values) out.bytes += packed(value.type);
  out.point_back_to(map);
  return out.bytes + packed(kMap) + '\4';
}

std::string model_file_of(const std::vector<Edges>& subgraphs) {
  Writer out;
  const uint32_t root = out.word(0);
  out.text("TFL3");
  // All tables share one layout: fields 1 and 2, each a link.
  const uint32_t layout = out.text({"\x0a\0\x0c\0\0\0\x04\0\x08\0\0\0", 12});
  const auto table_for = [&](uint32_t link) {
    out.point_here_from(link);
    out.point_back_to(layout);
    const uint32_t first = out.word(0);
    return std::pair(first, out.word(0));
  };
  out.point_here_from(table_for(root).second);
  uint32_t link = out.list(std::vector<int>(subgraphs.size()));
  for (const Edges& edges : subgraphs) {
    const auto [inputs, outputs] = table_for(link);
    out.point_here_from(inputs);
    out.list(edges.inputs);
    out.point_here_from(outputs);
    out.list(edges.outputs);
    link += 4;
  }
  return out.bytes;
}

std::string damaged(std::string bytes, Dice& dice) {
  for (size_t edits = 1 + dice.below(3); edits > 0 && !bytes.empty(); --edits) {
    const size_t high = dice.below(256);
    const size_t at = (high * 256 + dice.below(256)) % bytes.size();
    if (dice.one_in(8)) {
      bytes = dice.one_in(2) ? bytes.substr(at) : bytes.substr(0, at);
    } else {
      bytes[at] = static_cast<char>(dice.one_in(2) ? dice.below(256) : dice.pick({0, 1, 8, 255}));
    }
  }
  return bytes;
}

}  // namespace clpace::fuzz
