# What this build shares with `forktail kit`, which compiles the same sources without CMake.

# Applies compile.flags and link.flags: those of this folder, then those of arch/ARCH if it has any.
function(forktail_flags target)
    foreach(step compile link)
        foreach(file ${step}.flags arch/${FORKTAIL_ARCH}/${step}.flags)
            if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${file})
                set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
                file(STRINGS ${file} flags REGEX "^(gcc: )?-")
                list(TRANSFORM flags REPLACE "^gcc: (.*)" "$<$<C_COMPILER_ID:GNU>:\\1>")
                cmake_language(CALL target_${step}_options ${target} PRIVATE ${flags})
            endif()
        endforeach()
    endforeach()
endfunction()

# The digest names the kits that fit this installation, so that no `record` has to compute it.
function(forktail_install_sources)
    set(native ${CMAKE_CURRENT_FUNCTION_LIST_DIR})
    file(GLOB_RECURSE files RELATIVE ${native} CONFIGURE_DEPENDS
         ${native}/agent/* ${native}/collector/* ${native}/common/* ${native}/include/*.h
         ${native}/../src/forktail/kit/compil*.py ${native}/../src/forktail/kit/targets.py)
    foreach(file ${files})
        file(SHA256 ${native}/${file} digest)
        string(APPEND listing "${file} ${digest}\n")
    endforeach()
    string(SHA256 digest "${listing}")
    string(SUBSTRING ${digest} 0 16 digest)
    file(WRITE ${CMAKE_BINARY_DIR}/sources.id ${digest})
    install(FILES ${CMAKE_BINARY_DIR}/sources.id DESTINATION forktail/native)
    install(DIRECTORY ${native}/agent ${native}/collector ${native}/common
            DESTINATION forktail/native PATTERN CMakeLists.txt EXCLUDE)
endfunction()
