# The library hides the front ends, so the fuzzers link its objects.
add_library(fuzzers OBJECT onnx_nodes.cc onnx_recipes.cc operands.cc other_sizes.cc planning.cc
  readers.cc recipes.cc tflite_formats.cc tflite_nodes.cc tflite_recipes.cc)
target_link_libraries(fuzzers PUBLIC clpace_core)

add_executable(fuzz_seeded seeded.cc $<TARGET_OBJECTS:clpace>)
target_link_libraries(fuzz_seeded PRIVATE fuzzers)
add_test(NAME fuzz_readers COMMAND fuzz_seeded readers 5000)
add_test(NAME fuzz_tflite COMMAND fuzz_seeded tflite 100000)
add_test(NAME fuzz_onnx COMMAND fuzz_seeded onnx 100000)

# Needs Clang. scripts/sanitize builds it.
add_executable(fuzz_guided EXCLUDE_FROM_ALL guided.cc $<TARGET_OBJECTS:clpace>)
target_link_libraries(fuzz_guided PRIVATE fuzzers)
target_link_options(fuzz_guided PRIVATE -fsanitize=fuzzer)
