cmake_minimum_required(VERSION 3.25...3.31)
project(forktail C ASM)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_FLAGS_RELEASE "-O2")
option(FORKTAIL_WERROR "Treat warnings as errors" OFF)
add_compile_options(-Wall -Wextra $<$<BOOL:${FORKTAIL_WERROR}>:-Werror>)

# A 64-bit kernel may run a 32-bit compiler, so the processor gives only the family.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|i.86)$")
    set(family i386 x86_64)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm.*)$")
    set(family arm aarch64)
endif()
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT family)
    message(FATAL_ERROR "forktail runs on x86 and ARM Linux")
endif()
math(EXPR is_wide "${CMAKE_SIZEOF_VOID_P} / 8")
list(GET family ${is_wide} FORKTAIL_ARCH)

if(SKBUILD) # the rest also builds without Python, for a cross compiler
    add_subdirectory(native/decoder)
endif()
add_compile_definitions(_GNU_SOURCE)
include(native/kit.cmake)
add_subdirectory(native/agent)
add_subdirectory(native/collector)
install(DIRECTORY native/include DESTINATION forktail/native)
forktail_install_sources()
