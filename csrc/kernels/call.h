#pragma once

#include <array>
#include <functional>
#include <string>
#include <variant>

#include "graph/task.h"

namespace clpace {

// Constant data for a kernel. Equal keys mean equal content, so plans can share one buffer.
struct Upload {
  std::string key;
  std::function<std::vector<std::byte>()> content;
  // If set, the kernel takes the data as a one-dimensional image, four of these to a texel.
  std::optional<DType> texel;

  // `format` must say all that `content` does to the source.
  static Upload from(const Constant& source, const std::string& format,
                     std::function<std::vector<std::byte>()> content);
};

// Several uploads in one buffer, so that they take one argument.
class Bundle {
 public:
  // Both return where the upload starts, in bytes. Only the last one's size may be unknown.
  int64_t add(Upload upload, int64_t bytes);
  int64_t close_with(Upload upload);

  bool empty() const { return parts_.empty(); }
  Upload upload() &&;

 private:
  std::vector<std::pair<int64_t, Upload>> parts_;
  std::optional<int64_t> end_ = 0;
};

// The values as they lie in device memory.
std::vector<std::byte> float_bytes(const std::vector<float>& values, bool half);

// Everything needed to launch a task, short of a device.
struct KernelCall {
  // Drivers charge for each argument of each launch, so there are few.
  static constexpr size_t kWordsPerArgument = 16;

  std::string source;
  // The leading arguments: the buffer that holds a storage, or an upload.
  std::vector<std::variant<int, Upload>> buffers;
  // The remaining arguments, passed as vectors.
  std::vector<int32_t> words;
  // Whether two more arguments follow: a buffer to prefetch, and how many of its bytes.
  bool prefetches = false;
  size_t group_size = 1;
  std::array<size_t, 3> groups = {1, 1, 1};
};

}  // namespace clpace
