// A pacer's state as JSON: for the cache folder, and for reports.
#pragma once

#include "base/json.h"
#include "flush/pacer.h"

namespace clpace {

// Throws Error if the text is damaged or of another version.
Lesson parse_lesson(std::string_view text);
std::string to_text(const Lesson& lesson);

Json schedule_report(const Pacer& pacer);
// Null until there is a model.
Json costs_report(const Pacer& pacer);

}  // namespace clpace
