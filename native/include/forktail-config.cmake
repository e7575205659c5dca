# find_package(forktail), then target_link_libraries(app PRIVATE forktail::forktail)
if(NOT TARGET forktail::forktail)
    add_library(forktail::forktail INTERFACE IMPORTED)
    set_target_properties(forktail::forktail PROPERTIES
        INTERFACE_INCLUDE_DIRECTORIES "${CMAKE_CURRENT_LIST_DIR}")
endif()
