# The program that launches the command and writes the recording.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/collector/arch/")
file(GLOB common CONFIGURE_DEPENDS ../common/*.c)
file(GLOB_RECURSE others CONFIGURE_DEPENDS ../common/arch/${FORKTAIL_ARCH}/*.[cS]
     arch/${FORKTAIL_ARCH}/*.[cS])
add_executable(forktail-collect ${sources} ${common} ${others})
target_include_directories(forktail-collect PRIVATE . arch/${FORKTAIL_ARCH} ../common
                           ../common/arch/${FORKTAIL_ARCH} ${CMAKE_CURRENT_BINARY_DIR})
forktail_flags(forktail-collect)
install(TARGETS forktail-collect DESTINATION forktail/native)

# The names of the target's system calls, from its own headers.
if(CMAKE_C_COMPILER_TARGET)
    set(target --target=${CMAKE_C_COMPILER_TARGET})
endif()
separate_arguments(flags UNIX_COMMAND "${CMAKE_C_COMPILER_ARG1} ${CMAKE_C_FLAGS}")
execute_process(
    COMMAND ${CMAKE_C_COMPILER} ${flags} ${target} -E -dM -include sys/syscall.h -xc /dev/null
    OUTPUT_VARIABLE macros COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "#define __NR_[a-z0-9_]+" calls "${macros}")
list(FILTER calls EXCLUDE REGEX "__NR_(syscalls|arch_specific_syscall)$")
list(TRANSFORM calls REPLACE "#define __NR_(.*)" "[__NR_\\1] = \"\\1\",\n")
list(JOIN calls "" names)
file(CONFIGURE OUTPUT syscall_names.h CONTENT "${names}")
