find_package(doctest REQUIRED)

file(GLOB test_sources CONFIGURE_DEPENDS *.cc)
add_executable(native_tests ${test_sources})
target_link_libraries(native_tests PRIVATE clpace_core doctest::doctest)
add_test(NAME native_tests COMMAND native_tests)
