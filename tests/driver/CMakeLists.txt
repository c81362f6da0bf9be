find_path(OPENCL_HEADERS CL/cl_layer.h REQUIRED)
find_package(Threads REQUIRED)

add_library(deferring_driver MODULE deferring_driver.cc)
target_include_directories(deferring_driver SYSTEM PRIVATE ${OPENCL_HEADERS})
target_link_libraries(deferring_driver PRIVATE Threads::Threads)

add_library(failing_driver MODULE failing_driver.cc weak_device.cc)
target_include_directories(failing_driver PRIVATE ${PROJECT_SOURCE_DIR}/csrc)
target_link_libraries(failing_driver PRIVATE ${CMAKE_DL_LIBS})

add_library(failing_disk MODULE failing_disk.cc)

add_library(call_counter MODULE call_counter.cc)

add_library(mobile_driver MODULE failing_driver.cc mobile_device.cc)
target_include_directories(mobile_driver PRIVATE ${PROJECT_SOURCE_DIR}/csrc)
target_link_libraries(mobile_driver PRIVATE ${CMAKE_DL_LIBS})

add_library(corrupting_driver MODULE failing_driver.cc corrupting_device.cc)
target_include_directories(corrupting_driver PRIVATE ${PROJECT_SOURCE_DIR}/csrc)
target_link_libraries(corrupting_driver PRIVATE ${CMAKE_DL_LIBS})

add_library(ptx_driver MODULE failing_driver.cc ptx_device.cc)
target_include_directories(ptx_driver PRIVATE ${PROJECT_SOURCE_DIR}/csrc)
target_link_libraries(ptx_driver PRIVATE ${CMAKE_DL_LIBS})

add_library(android_system MODULE android_system.cc)
target_link_libraries(android_system PRIVATE ${CMAKE_DL_LIBS})

if(CLPACE_JNI AND NOT ANDROID)
  add_library(java_host MODULE java_host.cc)
  target_link_libraries(java_host PRIVATE clpace_jni)
endif()

add_library(recorded_device MODULE recorded_device.cc)
target_include_directories(recorded_device PRIVATE ${PROJECT_SOURCE_DIR}/csrc)
target_include_directories(recorded_device SYSTEM PRIVATE ${JSON_INCLUDE_DIR})

# The tests link it, to the system's loader.
add_library(paced_program OBJECT paced_program.cc)
target_include_directories(paced_program SYSTEM PRIVATE ${OPENCL_HEADERS})
