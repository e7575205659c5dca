# What a tracepoint in a Python program does for each event, an abi3 extension.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.SABIModule)
Python_add_library(_emitter MODULE USE_SABI 3.11 WITH_SOABI module.c)
set_target_properties(_emitter PROPERTIES C_VISIBILITY_PRESET hidden)
target_include_directories(_emitter PRIVATE ../include)
install(TARGETS _emitter LIBRARY DESTINATION forktail/tracing)
