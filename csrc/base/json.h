#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace clpace {

// A JSON value, for reports and for the files in the cache folder. Objects keep their key order.
// Accessors throw Error when the value is of another kind.
class Json {
 public:
  struct Member;

  Json() = default;
  Json(bool value) : kind_(Kind::kBool), number_(value ? 1 : 0) {}
  template <typename Number, std::enable_if_t<std::is_arithmetic_v<Number>, int> = 0>
  Json(Number value) : kind_(Kind::kNumber), number_(static_cast<double>(value)) {}
  Json(std::string value) : kind_(Kind::kString), text_(std::move(value)) {}
  Json(const char* value) : Json(std::string(value)) {}
  template <typename Item>
  Json(const std::vector<Item>& items) : kind_(Kind::kArray), items_(items.begin(), items.end()) {}

  static Json array();
  static Json object();
  static Json object(std::initializer_list<Member> members);

  // Accepts a leading byte-order mark. Throws Error on anything that is not JSON.
  static Json parse(std::string_view text);
  std::string dump() const;

  bool is_null() const { return kind_ == Kind::kNull; }
  bool boolean() const;
  double number() const;
  int integer() const;
  const std::string& string() const;
  const std::vector<Json>& items() const;
  const std::vector<std::string>& keys() const;

  const Json* find(std::string_view key) const;
  const Json& operator[](std::string_view key) const;
  void set(std::string key, Json value);
  void push(Json item);

 private:
  enum class Kind { kNull, kBool, kNumber, kString, kArray, kObject };
  friend class JsonParser;

  void expect(Kind kind, const char* name) const;
  void dump_to(std::string& out) const;

  Kind kind_ = Kind::kNull;
  double number_ = 0;
  std::string text_;
  std::vector<std::string> keys_;
  std::vector<Json> items_;
};

struct Json::Member {
  std::string key;
  Json value;
};

}  // namespace clpace
