# The library that is loaded into programs.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/agent/arch/")
file(GLOB common CONFIGURE_DEPENDS ../common/*.c ../common/arch/${FORKTAIL_ARCH}/*.c)
add_library(agent MODULE ${sources} ${common}
            arch/${FORKTAIL_ARCH}/stubs.S arch/${FORKTAIL_ARCH}/detour_code.c)
set_target_properties(agent PROPERTIES PREFIX "" OUTPUT_NAME forktail-agent)
target_include_directories(agent PRIVATE . arch/${FORKTAIL_ARCH}
                           ../include ../common ../common/arch/${FORKTAIL_ARCH})

# It defines libc's own names, and must call none of them behind the code's back.
target_compile_options(agent PRIVATE
    -U_FORTIFY_SOURCE -U_FILE_OFFSET_BITS -ffreestanding -fvisibility=hidden -fno-stack-protector
    -fno-strict-aliasing -fasynchronous-unwind-tables
    $<$<C_COMPILER_ID:GNU>:-fno-tree-loop-distribute-patterns>)
# initfirst: hooks are in place before any constructor allocates.
# noseparate-code: two mappings fewer for every exec to make and every fork to copy.
# build-id: an attach tells by it whether the agent in a process is its own.
target_link_options(agent PRIVATE
    LINKER:-z,initfirst,-z,now,-z,nodelete,-z,noseparate-code,-Bsymbolic,--no-undefined,--build-id)
install(TARGETS agent DESTINATION forktail/native)
