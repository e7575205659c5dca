cmake_minimum_required(VERSION 3.26)
project(forktail C)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_FLAGS_RELEASE "-O2")
option(FORKTAIL_WERROR "Treat warnings as errors" OFF)
add_compile_options(-Wall -Wextra $<$<BOOL:${FORKTAIL_WERROR}>:-Werror>)

add_subdirectory(native/decoder)
