find_path(OPENCL_HEADERS CL/cl_layer.h REQUIRED)
find_package(Threads REQUIRED)

add_library(deferring_driver MODULE deferring_driver.cc)
target_include_directories(deferring_driver SYSTEM PRIVATE ${OPENCL_HEADERS})
target_link_libraries(deferring_driver PRIVATE Threads::Threads)
