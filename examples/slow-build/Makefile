# A build with two faults: one file that is costly to compile, and one step that only waits.
# Run it with make -f from an empty folder.
VPATH := $(dir $(MAKEFILE_LIST))

app: main.o match.o
	$(CXX) $^ -o $@

main.o: version.h
main.o: CPPFLAGS += -I.

version.h:
	sleep 1
	echo '#define VERSION "1.0"' > $@
