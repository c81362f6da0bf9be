#pragma once

#include "base/json.h"

namespace clpace::layer {

// Sets this process's entry in a report that a command's processes share. Throws Error if the file
// cannot be written, or holds something else.
void update_report_file(const std::string& path, const Json& queues);

}  // namespace clpace::layer
