# The NDK has jni.h on its include path.
if(NOT ANDROID)
  cmake_minimum_required(VERSION 3.24)
  find_package(JNI REQUIRED COMPONENTS JVM)
endif()

add_library(clpace_jni SHARED jni.cc)
target_include_directories(clpace_jni SYSTEM PUBLIC ${JNI_INCLUDE_DIRS})
target_link_libraries(clpace_jni PRIVATE clpace)
set_target_properties(clpace_jni PROPERTIES INSTALL_RPATH $ORIGIN)
if(NOT CLPACE_PYTHON)
  install(TARGETS clpace_jni)
endif()
