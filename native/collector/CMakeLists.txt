# The program that launches the command and writes the recording.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(forktail-collect ${sources})
target_include_directories(forktail-collect PRIVATE ../common)
install(TARGETS forktail-collect DESTINATION forktail/native)
