find_package(doctest REQUIRED)

file(GLOB test_sources CONFIGURE_DEPENDS *.cc)
set(layer ${PROJECT_SOURCE_DIR}/csrc/layer)
add_executable(native_tests ${test_sources} ${layer}/follower.cc ${layer}/sequence.cc)
target_link_libraries(native_tests PRIVATE clpace_core doctest::doctest)
target_compile_definitions(native_tests PRIVATE CLPACE_TEST_DEVICES="${PROJECT_SOURCE_DIR}/tests/devices"
                           CLPACE_TEST_TRACES="${PROJECT_SOURCE_DIR}/tests/traces")
add_test(NAME native_tests COMMAND native_tests)

# The library hides the operator tables, so this links its objects.
set(operator_page ${PROJECT_SOURCE_DIR}/docs/operators.md)
add_executable(operator_table ${PROJECT_SOURCE_DIR}/scripts/operator_table.cc $<TARGET_OBJECTS:clpace>)
target_link_libraries(operator_table PRIVATE clpace_core)
add_custom_target(update_operator_table operator_table write ${operator_page})
add_test(NAME operator_table_is_current COMMAND operator_table check ${operator_page})

# A benchmark that borrows the tests' cost settings. It is not a test.
add_executable(flush_planning ${PROJECT_SOURCE_DIR}/benchmarks/flush_planning.cc)
target_include_directories(flush_planning PRIVATE .)
target_link_libraries(flush_planning PRIVATE clpace_core)
