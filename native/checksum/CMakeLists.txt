# The collector's CRC-32 for the reader and the relay, an abi3 extension. Python's own is slower.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.SABIModule)
Python_add_library(_checksum MODULE USE_SABI 3.11 WITH_SOABI module.c ../collector/base/crc32.c)
set_target_properties(_checksum PROPERTIES C_VISIBILITY_PRESET hidden)
target_include_directories(_checksum PRIVATE ../collector ../collector/arch/${FORKTAIL_ARCH} ../common)
install(TARGETS _checksum LIBRARY DESTINATION forktail)
