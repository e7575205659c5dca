# The CTF decoder, an abi3 extension.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.SABIModule)
Python_add_library(_decoder MODULE USE_SABI 3.11 WITH_SOABI
    buffer.c columns.c copy.c digits.c encode.c json.c merge.c module.c objects.c plan.c print.c
    quote.c route.c scan.c text.c values.c walk.c zeros.c)
set_target_properties(_decoder PROPERTIES C_VISIBILITY_PRESET hidden)
target_link_libraries(_decoder PRIVATE m)
install(TARGETS _decoder LIBRARY DESTINATION forktail/ctf)
