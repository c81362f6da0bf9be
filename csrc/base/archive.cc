#include "base/archive.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdio>
#include <random>
#include <system_error>

#include "base/bytes.h"
#include "base/descriptor.h"
#include "base/hash.h"

namespace clpace {

// Where the sealed bytes are.
class Archive::Source {
 public:
  virtual ~Source() = default;

  virtual uint64_t size() const = 0;
  // Of a range within the size. The result may lie in the buffer.
  virtual std::string_view view(uint64_t offset, size_t size, std::string& buffer) const = 0;
  virtual void copy(uint64_t offset, size_t size, char* target) const = 0;
  virtual bool may_have_changed() const = 0;
};

namespace {

// A transfer in text mode changes the first byte or the last.
constexpr std::string_view kMagic = "\211clpace\n";
constexpr uint64_t kFormatVersion = 1;
constexpr size_t kHeaderBytes = kMagic.size() + 2 * kNumberBytes + kDigestLength;
constexpr size_t kMaxDirectoryBytes = 16U << 20U;

std::string last_failure() { return std::generic_category().message(errno); }

// Covers the name too, so that no entry can be taken for another.
std::string checksum_of_entry(const std::string& name, std::string_view content) {
  return digest(name + digest(content));
}

class InMemory : public Archive::Source {
 public:
  explicit InMemory(std::string bytes) : bytes_(std::move(bytes)) {}

  uint64_t size() const override { return bytes_.size(); }
  std::string_view view(uint64_t offset, size_t size, std::string& /*buffer*/) const override {
    return std::string_view(bytes_).substr(offset, size);
  }
  void copy(uint64_t offset, size_t size, char* target) const override {
    bytes_.copy(target, size, offset);
  }
  bool may_have_changed() const override { return false; }

 private:
  std::string bytes_;
};

// Not mapped: a mapped file that is overwritten changes under its reader, or kills it.
class OnDisk : public Archive::Source {
 public:
  // Without O_NONBLOCK, a pipe in the file's place would hang the caller.
  explicit OnDisk(const std::string& path)
      : file_(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)) {
    if (file_.get() < 0 || fstat(file_.get(), &facts_) != 0) fail(last_failure());
    if (!S_ISREG(facts_.st_mode)) fail("it is not a file");
  }

  uint64_t size() const override { return facts_.st_size; }
  std::string_view view(uint64_t offset, size_t size, std::string& buffer) const override {
    if (buffer.size() < size) buffer.assign(size, '\0');
    copy(offset, size, buffer.data());
    return {buffer.data(), size};
  }
  void copy(uint64_t offset, size_t size, char* target) const override {
    const auto read = [&](int file, char* at, size_t left) {
      return pread(file, at, left, static_cast<off_t>(offset + (at - target)));
    };
    if (!move_all(read, file_, target, size)) fail("it cannot be read to its end");
  }
  bool may_have_changed() const override {
    struct stat now{};
    return fstat(file_.get(), &now) != 0 || now.st_ctim.tv_sec != facts_.st_ctim.tv_sec ||
           now.st_ctim.tv_nsec != facts_.st_ctim.tv_nsec;
  }

 private:
  Descriptor file_;
  struct stat facts_{};
};

}  // namespace

std::string Archive::seal(const Entries& entries) {
  ByteWriter list;
  list.number(entries.size());
  for (const auto& [name, content] : entries) {
    list.text(name);
    list.number(content.size());
    list.raw(checksum_of_entry(name, content));
  }
  const std::string directory = std::move(list).finish();
  ByteWriter file;
  file.raw(kMagic);
  file.number(kFormatVersion);
  file.number(directory.size());
  file.raw(digest(directory));
  file.raw(directory);
  for (const auto& [name, content] : entries) file.raw(content);
  return std::move(file).finish();
}

std::string Archive::checksum_of(std::string_view sealed) {
  return std::string(sealed.substr(kHeaderBytes - kDigestLength, kDigestLength));
}

Archive Archive::open(const std::string& path) {
  const std::string title = "the precompiled file " + path;
  std::shared_ptr<const Source> file;
  try {
    file = std::make_shared<OnDisk>(path);
  } catch (const Error& error) {
    fail(title, " cannot be opened: ", error.what());
  }
  return {file, title};
}

Archive Archive::of(std::string sealed, std::string title) {
  return {std::make_shared<InMemory>(std::move(sealed)), std::move(title)};
}

Archive::Archive(std::shared_ptr<const Source> source, std::string title)
    : source_(std::move(source)), title_(std::move(title)) {
  try {
    list_entries(read_directory());
    std::string buffer;
    for (const auto& [name, place] : places_) {
      const std::string_view content = source_->view(place.offset, place.size, buffer);
      if (checksum_of_entry(name, content) != place.checksum) fail("it is damaged");
    }
  } catch (const Error& error) {
    fail(title_, " is refused: ", error.what());
  }
}

std::string Archive::read_directory() {
  std::string buffer;
  const std::string_view start =
      source_->view(0, std::min<uint64_t>(source_->size(), kHeaderBytes), buffer);
  if (!starts_with(kMagic, start.substr(0, kMagic.size()))) fail("clpace did not write it");
  if (start.size() < kHeaderBytes) fail("it is cut short");
  ByteReader header(start.substr(kMagic.size()));
  if (const uint64_t version = header.number(); version != kFormatVersion) {
    fail("it has format version ", version, ", and this clpace reads ", kFormatVersion);
  }
  const uint64_t size = header.number();
  checksum_ = header.raw(kDigestLength);
  if (size > kMaxDirectoryBytes) fail("it is damaged");
  if (size > source_->size() - kHeaderBytes) fail("it is cut short");
  std::string directory(source_->view(kHeaderBytes, size, buffer));
  if (digest(directory) != checksum_) fail("it is damaged");
  return directory;
}

void Archive::list_entries(std::string_view directory) {
  uint64_t offset = kHeaderBytes + directory.size();
  ByteReader list(directory);
  for (size_t left = list.count(); left > 0; --left) {
    const std::string name(list.text());
    const size_t size = list.number_below(PTRDIFF_MAX);
    if (size > source_->size() - offset) fail("it is cut short");
    places_[name] = {offset, size, std::string(list.raw(kDigestLength))};
    offset += size;
  }
  if (offset != source_->size()) fail("it goes on after its last entry");
}

std::vector<std::string> Archive::names() const {
  std::vector<std::string> all;
  all.reserve(places_.size());
  for (const auto& [name, place] : places_) all.push_back(name);
  return all;
}

const Archive::Place& Archive::place_of(const std::string& name) const {
  if (!has(name)) fail(title_, " is refused: an entry is missing");
  return places_.at(name);
}

void Archive::copy(const std::string& name, const Place& place, char* target) const try {
  source_->copy(place.offset, place.size, target);
  if (!source_->may_have_changed()) return;
  if (checksum_of_entry(name, {target, place.size}) != place.checksum) fail("it is damaged");
} catch (const Error& error) {
  fail(title_, " has changed since it was opened: ", error.what());
}

void replace_file(const std::string& path, std::string_view content) {
  struct stat old{};
  if (stat(path.c_str(), &old) == 0 && !S_ISREG(old.st_mode)) {
    fail("cannot write ", path, ": it is not a file");
  }
  // Unlike mkstemp's, this file is as readable as any other that the user makes.
  constexpr mode_t kForAll = 0666;
  const std::string draft = cat(path, '.', std::random_device()());
  const Descriptor file(open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, kForAll));
  if (file.get() >= 0 && move_all(::write, file, content.data(), content.size()) &&
      fsync(file.get()) == 0 && std::rename(draft.c_str(), path.c_str()) == 0) {
    return;
  }
  const std::string failure = last_failure();
  if (file.get() >= 0) unlink(draft.c_str());
  fail("cannot write ", path, ": ", failure);
}

}  // namespace clpace
