// The entry point for tools, beside the runtimes' own. It offers api/interface.h as JSON.
#pragma once

// Answers a JSON request {"call": name, ...} with {"result": ...} or {"error": message}. The text
// stays valid until the same thread calls again.
extern "C" __attribute__((visibility("default"))) const char* clpace_control(const char* request);
