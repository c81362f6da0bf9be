find_package(Threads REQUIRED)
# From Debian's nlohmann-json3-dev, or from the PyPI package that pip fetches. That one lies in a new
# folder for each isolated build, so it is looked for every time.
unset(JSON_INCLUDE_DIR CACHE)
find_path(JSON_INCLUDE_DIR nlohmann/json.hpp PATH_SUFFIXES nlohmann_json/include REQUIRED)

file(GLOB kernel_files CONFIGURE_DEPENDS kernels/cl/*.cl)
set(embed_script ${PROJECT_SOURCE_DIR}/cmake/embed_kernels.cmake)
add_custom_command(
  OUTPUT kernel_files.cc
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/kernels/cl -DOUTPUT=kernel_files.cc -P ${embed_script}
  DEPENDS ${kernel_files} ${embed_script})

# Everything below the front ends, as an archive that the native tests link too.
file(GLOB core_sources CONFIGURE_DEPENDS
     base/*.cc compiler/*.cc compose/*.cc device/*.cc flush/*.cc graph/*.cc kernels/*.cc
     lowering/*.cc opencl/*.cc passes/*.cc program/*.cc runtime/*.cc tuner/*.cc)
add_library(clpace_core STATIC ${core_sources} kernel_files.cc)
target_include_directories(clpace_core PUBLIC .)
target_include_directories(clpace_core SYSTEM PUBLIC ${JSON_INCLUDE_DIR})
target_link_libraries(clpace_core PUBLIC Threads::Threads ${CMAKE_DL_LIBS})

# A precompiled file holds packed weights, which serve only a build that packs them the same way.
file(GLOB packing_sources CONFIGURE_DEPENDS program/pack*.cc program/weights.cc)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${packing_sources})
set(packing_digest "")
foreach(source ${packing_sources})
  file(READ ${source} text)
  string(SHA256 packing_digest "${packing_digest}${text}")
endforeach()
string(SUBSTRING ${packing_digest} 0 8 packing_digest)
set_property(SOURCE runtime/manifest.cc PROPERTY COMPILE_DEFINITIONS
             CLPACE_PACKING="${PROJECT_VERSION}+${packing_digest}")

file(GLOB_RECURSE entry_sources CONFIGURE_DEPENDS api/*.cc frontend/*.cc ort/*.cc tflite/*.cc)
add_library(clpace SHARED ${entry_sources})
target_link_libraries(clpace PRIVATE clpace_core)
target_compile_definitions(clpace PRIVATE CLPACE_VERSION="${PROJECT_VERSION}")
# nodelete: runtimes unload the library while kernels that it made are still alive.
target_link_options(clpace PRIVATE -Wl,-z,nodelete -Wl,--no-undefined
                    -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/api/exports.map)
set_target_properties(clpace PROPERTIES LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/api/exports.map)

if(CLPACE_PRECOMPILE)
  target_precompile_headers(clpace_core PUBLIC <algorithm> <cmath> <filesystem> <functional> <future> <map>
                            <set> <variant> <nlohmann/json.hpp>)
endif()

# Paces the flushes of other programs. It takes only the flush model from the core.
file(GLOB layer_sources CONFIGURE_DEPENDS layer/*.cc)
add_library(clpace_layer MODULE ${layer_sources})
target_link_libraries(clpace_layer PRIVATE clpace_core)
target_link_options(clpace_layer PRIVATE -Wl,-z,nodelete -Wl,--no-undefined
                    -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/layer/exports.map)
# Its dlsym must pass calls on without a stack frame of its own, in every kind of build.
set_source_files_properties(layer/as_preload.cc PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)

# The Python module shares C++ objects with the library, so both must have the same idea of them.
file(SHA256 ${CMAKE_CURRENT_SOURCE_DIR}/api/interface.h interface_digest)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS api/interface.h)
set_property(SOURCE api/control.cc python/module.cc PROPERTY COMPILE_DEFINITIONS
             CLPACE_BUILD="${PROJECT_VERSION}-${CMAKE_CXX_COMPILER_VERSION}-${interface_digest}")

if(CLPACE_PYTHON)
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)
  pybind11_add_module(_core NO_EXTRAS python/module.cc)
  target_include_directories(_core PRIVATE .)
  target_include_directories(_core SYSTEM PRIVATE ${JSON_INCLUDE_DIR})
  target_link_libraries(_core PRIVATE clpace)
  set_target_properties(_core PROPERTIES INSTALL_RPATH $ORIGIN)
  install(TARGETS clpace clpace_layer _core LIBRARY DESTINATION clpace)
else()
  install(TARGETS clpace clpace_layer LIBRARY DESTINATION lib)
endif()
