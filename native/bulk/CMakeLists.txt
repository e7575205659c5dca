# The loops over long columns that do without numpy, an abi3 extension.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.SABIModule)
Python_add_library(_bulk MODULE USE_SABI 3.11 WITH_SOABI module.c unpack.c)
target_include_directories(_bulk PRIVATE ../common)
set_target_properties(_bulk PROPERTIES C_VISIBILITY_PRESET hidden)
target_compile_options(_bulk PRIVATE -O3) # GCC makes vectors of these loops only at this level
install(TARGETS _bulk LIBRARY DESTINATION forktail)
