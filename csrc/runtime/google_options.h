#pragma once

#include "runtime/options.h"

namespace clpace {

inline constexpr const char* kGoogleOptionNames =
    "is_precision_loss_allowed, inference_priority1 to 3, inference_preference, "
    "experimental_flags, serialization_dir, model_token";

// Replaces the options of Google's GPU delegate by clpace's. The replacements come first, so that
// clpace's own names outrank them. Throws Error for a value that has no meaning.
Options::Entries without_google_names(const Options::Entries& entries);

}  // namespace clpace
