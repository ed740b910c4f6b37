# Builds for the tests, run by cmake-js. The addon that ships is built from native/binding.gyp.
cmake_minimum_required(VERSION 3.15)
project(watchgpu C CXX)

set(SANITIZE "" CACHE STRING "Sanitizers for the addon and the fake, as for -fsanitize")
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
add_compile_options(-Wall -Wextra -Werror)

if(SANITIZE)
  add_compile_options(-fsanitize=${SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -g -O1)
  add_link_options(-fsanitize=${SANITIZE})

  file(GLOB sources CONFIGURE_DEPENDS native/*.cc)
  list(FILTER sources EXCLUDE REGEX "_windows")
  add_library(watchgpu MODULE ${sources})
  target_include_directories(watchgpu SYSTEM PRIVATE ${CMAKE_JS_INC})
  target_compile_definitions(watchgpu PRIVATE NAPI_CPP_EXCEPTIONS NODE_API_SWALLOW_UNTHROWABLE_EXCEPTIONS)
  target_link_options(watchgpu PRIVATE -Wl,-z,nodelete)
  target_link_libraries(watchgpu PRIVATE ${CMAKE_DL_LIBS})
  # Where node-gyp-build looks when WATCHGPU_PREBUILD names this folder.
  set_target_properties(watchgpu PROPERTIES PREFIX "" SUFFIX ".node" LIBRARY_OUTPUT_DIRECTORY build/Release)
endif()

find_package(Threads REQUIRED)
foreach(driver 440.33 450.66 470.42 510.39 535.54 535.98 550.54 580.82)
  string(REPLACE "." "" number ${driver})
  add_library(nvml${number} MODULE test/fake-nvml/nvml.c test/fake-nvml/script.c)
  target_compile_definitions(nvml${number} PRIVATE DRIVER=${number})
  target_link_libraries(nvml${number} PRIVATE Threads::Threads)
  set_target_properties(nvml${number} PROPERTIES OUTPUT_NAME nvidia-ml SUFFIX ".so.1" LIBRARY_OUTPUT_DIRECTORY ${driver})
endforeach()
