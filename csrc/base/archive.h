#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace clpace {

// The container of a precompiled file: named entries, each with a checksum. docs/precompiling.md
// has the layout.
class Archive {
 public:
  using Entries = std::map<std::string, std::string>;

  // The bytes of a file with these entries.
  static std::string seal(const Entries& entries);
  // What tells a sealed file from every other.
  static std::string checksum_of(std::string_view sealed);

  // These check every byte, and throw an Error that begins with the title. A file stays open, and
  // is not kept in memory.
  static Archive open(const std::string& path);
  static Archive of(std::string sealed, std::string title);

  // Such as "the precompiled file model.clpace".
  const std::string& title() const { return title_; }
  const std::string& checksum() const { return checksum_; }
  bool has(const std::string& name) const { return places_.count(name) > 0; }
  std::vector<std::string> names() const;

  // Throws Error if there is no such entry, or if the file has been overwritten.
  template <typename Bytes = std::string>
  Bytes read(const std::string& name) const {
    const Place& place = place_of(name);
    Bytes bytes(place.size, {});
    copy(name, place, reinterpret_cast<char*>(bytes.data()));
    return bytes;
  }

  class Source;

 private:
  struct Place {
    uint64_t offset;
    size_t size;
    std::string checksum;
  };

  Archive(std::shared_ptr<const Source> source, std::string title);
  std::string read_directory();
  void list_entries(std::string_view directory);
  const Place& place_of(const std::string& name) const;
  void copy(const std::string& name, const Place& place, char* target) const;

  std::shared_ptr<const Source> source_;
  std::string title_;
  std::string checksum_;
  std::map<std::string, Place> places_;
};

// Readers see the old file or the whole new one, even after a loss of power. Throws Error.
void replace_file(const std::string& path, std::string_view content);

}  // namespace clpace
