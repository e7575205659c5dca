# The library that is loaded into programs.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/agent/arch/")
file(GLOB others CONFIGURE_DEPENDS ../common/*.c ../common/arch/${FORKTAIL_ARCH}/*.[cS]
     arch/${FORKTAIL_ARCH}/*.[cS])
add_library(agent MODULE ${sources} ${others})
set_target_properties(agent PROPERTIES PREFIX "" OUTPUT_NAME forktail-agent)
target_include_directories(agent PRIVATE . arch/${FORKTAIL_ARCH}
                           ../include ../common ../common/arch/${FORKTAIL_ARCH})

# It defines libc's own names, and must call none of them behind the code's back.
target_compile_options(agent PRIVATE
    -U_FORTIFY_SOURCE -U_FILE_OFFSET_BITS -U_TIME_BITS -ffreestanding -fvisibility=hidden -fno-stack-protector
    -fno-strict-aliasing -fasynchronous-unwind-tables
    $<$<C_COMPILER_ID:GNU>:-fno-tree-loop-distribute-patterns>)
# initfirst: hooks are in place before any constructor allocates.
# noseparate-code: two mappings fewer for every exec to make and every fork to copy.
# build-id: an attach tells by it whether the agent in a process is its own.
target_link_options(agent PRIVATE
    LINKER:-z,initfirst,-z,now,-z,nodelete,-z,noseparate-code,-Bsymbolic,--no-undefined,--build-id)
install(TARGETS agent DESTINATION forktail/native)
