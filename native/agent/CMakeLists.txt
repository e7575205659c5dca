# The library that is loaded into programs.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/agent/arch/")
file(GLOB common CONFIGURE_DEPENDS ../common/*.c)
file(GLOB_RECURSE others CONFIGURE_DEPENDS ../common/arch/${FORKTAIL_ARCH}/*.[cS]
     arch/${FORKTAIL_ARCH}/*.[cS])
add_library(agent MODULE ${sources} ${common} ${others})
set_target_properties(agent PROPERTIES PREFIX "" OUTPUT_NAME forktail-agent)
target_include_directories(agent PRIVATE . arch/${FORKTAIL_ARCH}
                           ../include ../common ../common/arch/${FORKTAIL_ARCH})
forktail_flags(agent)
install(TARGETS agent DESTINATION forktail/native)
