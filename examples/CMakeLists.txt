# A project of its own: the program links to ONNX Runtime only, and loads clpace by its path.
cmake_minimum_required(VERSION 3.20)
project(clpace_examples LANGUAGES CXX)

find_path(ONNXRUNTIME_HEADERS onnxruntime_cxx_api.h REQUIRED
          PATH_SUFFIXES onnxruntime onnxruntime/core/session)
find_library(ONNXRUNTIME_LIBRARY onnxruntime REQUIRED)

add_executable(run_onnx run_onnx.cc)
target_compile_features(run_onnx PRIVATE cxx_std_17)
target_include_directories(run_onnx SYSTEM PRIVATE ${ONNXRUNTIME_HEADERS})
target_link_libraries(run_onnx PRIVATE ${ONNXRUNTIME_LIBRARY})
# conda-forge's build comes with a newer C++ library than the system's.
cmake_path(GET ONNXRUNTIME_LIBRARY PARENT_PATH onnxruntime_folder)
target_link_directories(run_onnx PRIVATE ${onnxruntime_folder})
