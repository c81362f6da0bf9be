// Starts a JVM inside a test's process, so that a delegate made in Java can meet the real runtime.
#include <jni.h>

#include <cstdint>

// Returns what the static method of App returns, or -1 if it throws. The JVM takes its settings
// from JAVA_TOOL_OPTIONS.
extern "C" JNIEXPORT int64_t call_app(const char* method) {
  static JNIEnv* const java = [] {
    JavaVM* machine = nullptr;
    void* environment = nullptr;
    JavaVMInitArgs arguments{JNI_VERSION_1_6};
    JNI_CreateJavaVM(&machine, &environment, &arguments);
    return static_cast<JNIEnv*>(environment);
  }();
  jclass app = java->FindClass("App");
  const jlong result = java->CallStaticLongMethod(app, java->GetStaticMethodID(app, method, "()J"));
  if (java->ExceptionCheck() == JNI_FALSE) return result;
  java->ExceptionDescribe();
  return -1;
}
