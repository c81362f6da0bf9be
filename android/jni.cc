// The native half of clpace.ClpaceDelegate. Text crosses as bytes of UTF-8, because JNI's own
// strings use a variant of it that would misspell some paths.
#include <jni.h>

#include <new>
#include <string>
#include <vector>

extern "C" {
void* tflite_plugin_create_delegate(const char* const* keys, const char* const* values,
                                    size_t count, void (*report_error)(const char*));
void tflite_plugin_destroy_delegate(void* delegate);
}

namespace {

thread_local std::string last_error;

// `options` has keys and values in turn, each ended by a zero.
void* create_delegate(const std::string& options) {
  std::vector<const char*> keys;
  std::vector<const char*> values;
  for (size_t at = 0; at < options.size(); at = options.find('\0', at) + 1) {
    (keys.size() == values.size() ? keys : values).push_back(&options[at]);
  }
  return tflite_plugin_create_delegate(keys.data(), values.data(), values.size(),
                                       [](const char* message) { last_error = message; });
}

}  // namespace

extern "C" JNIEXPORT jlong JNICALL Java_clpace_ClpaceDelegate_create(JNIEnv* java, jclass,
                                                                     jbyteArray options) {
  try {
    std::string text(java->GetArrayLength(options), '\0');
    java->GetByteArrayRegion(options, 0, text.size(), reinterpret_cast<jbyte*>(text.data()));
    return reinterpret_cast<jlong>(create_delegate(text));
  } catch (const std::bad_alloc&) {
    java->ThrowNew(java->FindClass("java/lang/OutOfMemoryError"), "clpace");
    return 0;
  }
}

extern "C" JNIEXPORT jbyteArray JNICALL Java_clpace_ClpaceDelegate_lastError(JNIEnv* java, jclass) {
  jbyteArray message = java->NewByteArray(last_error.size());
  if (message != nullptr) {
    java->SetByteArrayRegion(message, 0, last_error.size(),
                             reinterpret_cast<const jbyte*>(last_error.data()));
  }
  return message;
}

extern "C" JNIEXPORT void JNICALL Java_clpace_ClpaceDelegate_destroy(JNIEnv*, jclass,
                                                                     jlong handle) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): Java holds the pointer as a number
  tflite_plugin_destroy_delegate(reinterpret_cast<void*>(handle));
}
