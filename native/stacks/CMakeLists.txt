# The loops of the stack table that run once for each recorded frame, an abi3 extension.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.SABIModule)
Python_add_library(_tree MODULE USE_SABI 3.11 WITH_SOABI measure.c module.c read.c rewrite.c tree.c)
set_target_properties(_tree PROPERTIES C_VISIBILITY_PRESET hidden)
install(TARGETS _tree LIBRARY DESTINATION forktail/recording/stacks)
