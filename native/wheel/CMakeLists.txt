# Lets a collector that is built with a new glibc run with an old one. The agent and the extensions
# need nothing of the kind. `make wheel` has auditwheel check all of them.
include(CheckCSourceCompiles)
check_c_source_compiles([[
    #include <features.h>
    #if !__GLIBC_PREREQ(2, 34) || !defined __LP64__
    #error
    #endif
    int main(void) { return 0; }
]] FORKTAIL_NEW_GLIBC)

if(FORKTAIL_NEW_GLIBC AND NOT "${CMAKE_C_FLAGS} ${CMAKE_EXE_LINKER_FLAGS}" MATCHES "-static|-fsanitize")
    target_sources(forktail-collect PRIVATE old_glibc.c)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS old_glibc.c)
    file(STRINGS old_glibc.c names REGEX "^(SAME|OWN)\\(")
    list(TRANSFORM names REPLACE "^[A-Z]+\\(([a-z0-9_]+).*" "-Wl,--wrap=\\1")
    target_link_options(forktail-collect PRIVATE ${names}
                        -Wl,--push-state,--no-as-needed,-l:libpthread.so.0,--pop-state)
endif()
