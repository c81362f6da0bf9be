find_package(Threads REQUIRED)

# Everything below the front ends, as an archive that the native tests link too.
file(GLOB core_sources CONFIGURE_DEPENDS base/*.cc flush/*.cc)
add_library(clpace_core STATIC ${core_sources})
target_include_directories(clpace_core PUBLIC .)
target_link_libraries(clpace_core PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
