cmake_minimum_required(VERSION 3.25...3.31)
project(forktail C ASM)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_FLAGS_RELEASE "-O2")
option(FORKTAIL_WERROR "Treat warnings as errors" OFF)
add_compile_options(-Wall -Wextra $<$<BOOL:${FORKTAIL_WERROR}>:-Werror>)

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|aarch64)$")
    message(FATAL_ERROR "forktail runs on x86-64 and aarch64 Linux")
endif()
set(FORKTAIL_ARCH ${CMAKE_SYSTEM_PROCESSOR})

if(SKBUILD) # the rest also builds without Python, for a cross compiler
    add_subdirectory(native/decoder)
endif()
add_compile_definitions(_GNU_SOURCE)
add_subdirectory(native/agent)
add_subdirectory(native/collector)
install(DIRECTORY native/include DESTINATION forktail/native)
