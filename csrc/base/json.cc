#include "base/json.h"

#include <cmath>
#include <locale>
#include <sstream>

#include "base/error.h"

namespace clpace {
namespace {

constexpr std::string_view kHexDigits = "0123456789abcdef";

void dump_string(std::string_view text, std::string& out) {
  out += '"';
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    if (byte < 0x20) {
      out += cat("\\u00", kHexDigits[byte / 16], kHexDigits[byte % 16]);
      continue;
    }
    if (letter == '"' || letter == '\\') out += '\\';
    out += letter;
  }
  out += '"';
}

void append_utf8(unsigned code, std::string& out) {
  if (code < 0x80) {
    out += static_cast<char>(code);
    return;
  }
  const unsigned trailing = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  out += static_cast<char>((0xff80U >> trailing) | (code >> (6 * trailing)));
  for (unsigned i = trailing; i-- > 0;) {
    out += static_cast<char>(0x80U | ((code >> (6 * i)) & 0x3fU));
  }
}

}  // namespace

class JsonParser {
 public:
  explicit JsonParser(std::string_view text) : text_(text) {}

  Json document() {
    if (skip("\xff\xfe") || skip("\xfe\xff")) fail("it is in UTF-16; save it as UTF-8");
    skip("\xef\xbb\xbf");
    Json root = value(0);
    skip_space();
    if (at_ != text_.size()) reject("the end");
    return root;
  }

 private:
  static constexpr int kMaxDepth = 64;

  [[noreturn]] void reject(const char* expected) const {
    fail("not JSON: expected ", expected, " at byte ", at_);
  }

  bool skip(std::string_view word) {
    if (text_.substr(at_, word.size()) != word) return false;
    at_ += word.size();
    return true;
  }

  void skip_space() { at_ = std::min(text_.find_first_not_of(" \t\r\n", at_), text_.size()); }

  bool token(std::string_view word) {
    skip_space();
    return skip(word);
  }

  char next() {
    if (at_ == text_.size()) reject("more text");
    return text_[at_++];
  }

  Json value(int depth) {
    if (depth > kMaxDepth) reject("less nesting");
    if (token("{")) return members(Json::object(), "}", depth);
    if (token("[")) return members(Json::array(), "]", depth);
    if (token("\"")) return string();
    if (token("true")) return true;
    if (token("false")) return false;
    if (token("null")) return {};
    return number();
  }

  Json members(Json container, const char* closer, int depth) {
    if (token(closer)) return container;
    do {
      if (container.kind_ == Json::Kind::kObject) {
        if (!token("\"")) reject("a key");
        container.keys_.push_back(string());
        if (!token(":")) reject("a colon");
      }
      container.items_.push_back(value(depth + 1));
    } while (token(","));
    if (!token(closer)) reject(closer);
    return container;
  }

  double number() {
    const size_t end = std::min(text_.find_first_not_of("+-.0123456789eE", at_), text_.size());
    std::istringstream digits{std::string(text_.substr(at_, end - at_))};
    digits.imbue(std::locale::classic());
    double parsed = 0;
    if (!(digits >> parsed) || !digits.eof()) reject("a value");
    at_ = end;
    return parsed;
  }

  unsigned code_unit() {
    unsigned code = 0;
    for (int i = 0; i < 4; ++i) {
      const size_t digit = kHexDigits.find(lowercase(std::string(1, next())));
      if (digit == std::string_view::npos) reject("a hex digit");
      code = code * 16 + static_cast<unsigned>(digit);
    }
    return code;
  }

  std::string string() {
    std::string out;
    for (char letter = next(); letter != '"'; letter = next()) {
      if (letter != '\\') {
        out += letter;
      } else if (skip("u")) {
        unsigned code = code_unit();
        if (code >= 0xd800 && code < 0xdc00 && skip("\\u")) {
          code = 0x10000 + ((code & 0x3ffU) << 10U) + (code_unit() & 0x3ffU);
        }
        append_utf8(code, out);
      } else {
        const size_t escape = std::string_view("\"\\/bfnrt").find(next());
        if (escape == std::string_view::npos) reject("an escape");
        out += "\"\\/\b\f\n\r\t"[escape];
      }
    }
    return out;
  }

  std::string_view text_;
  size_t at_ = 0;
};

Json Json::array() { return std::vector<Json>(); }

Json Json::object() {
  Json empty;
  empty.kind_ = Kind::kObject;
  return empty;
}

Json Json::object(std::initializer_list<Member> members) {
  Json result = object();
  for (const Member& member : members) result.set(member.key, member.value);
  return result;
}

Json Json::parse(std::string_view text) { return JsonParser(text).document(); }

std::string Json::dump() const {
  std::string out;
  dump_to(out);
  return out;
}

void Json::dump_to(std::string& out) const {
  if (kind_ == Kind::kNull || !std::isfinite(number_)) {
    out += "null";
  } else if (kind_ == Kind::kBool) {
    out += boolean() ? "true" : "false";
  } else if (kind_ == Kind::kNumber) {
    const bool whole = std::abs(number_) < 1e15 && number_ == std::floor(number_);
    out += whole ? cat(static_cast<int64_t>(number_)) : format_number(number_);
  } else if (kind_ == Kind::kString) {
    dump_string(text_, out);
  } else {
    const bool keyed = kind_ == Kind::kObject;
    out += keyed ? '{' : '[';
    for (size_t i = 0; i < items_.size(); ++i) {
      if (i > 0) out += ", ";
      if (keyed) {
        dump_string(keys_[i], out);
        out += ": ";
      }
      items_[i].dump_to(out);
    }
    out += keyed ? '}' : ']';
  }
}

void Json::expect(Kind kind, const char* name) const {
  if (kind_ != kind) fail("expected ", name, ", found ", dump().substr(0, 40));
}

bool Json::boolean() const {
  expect(Kind::kBool, "true or false");
  return number_ != 0;
}

double Json::number() const {
  expect(Kind::kNumber, "a number");
  return number_;
}

int Json::integer() const {
  if (std::abs(number()) > INT32_MAX || number_ != std::floor(number_)) {
    fail("expected a whole number, found ", number_);
  }
  return static_cast<int>(number_);
}

const std::string& Json::string() const {
  expect(Kind::kString, "a string");
  return text_;
}

const std::vector<Json>& Json::items() const {
  if (kind_ != Kind::kObject) expect(Kind::kArray, "a list");
  return items_;
}

const std::vector<std::string>& Json::keys() const {
  expect(Kind::kObject, "an object");
  return keys_;
}

const Json* Json::find(std::string_view key) const {
  for (size_t i = 0; i < keys().size(); ++i) {
    if (keys_[i] == key) return &items_[i];
  }
  return nullptr;
}

const Json& Json::operator[](std::string_view key) const {
  const Json* member = find(key);
  if (member == nullptr) fail("the key \"", key, "\" is missing");
  return *member;
}

void Json::set(std::string key, Json value) {
  if (const Json* member = find(key)) {
    items_[member - items_.data()] = std::move(value);
    return;
  }
  keys_.push_back(std::move(key));
  items_.push_back(std::move(value));
}

void Json::push(Json item) {
  expect(Kind::kArray, "a list");
  items_.push_back(std::move(item));
}

}  // namespace clpace
