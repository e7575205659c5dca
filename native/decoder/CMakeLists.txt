# The CTF decoder, an abi3 extension.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.SABIModule)
Python_add_library(_decoder MODULE USE_SABI 3.11 WITH_SOABI events.c fields.c module.c plan.c)
set_target_properties(_decoder PROPERTIES C_VISIBILITY_PRESET hidden)
install(TARGETS _decoder LIBRARY DESTINATION forktail/ctf)
