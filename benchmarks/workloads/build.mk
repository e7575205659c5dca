# Compiles and links some of the benchmarks' programs. Run it with VPATH set to their folder.
PROGRAMS := crowd forest held hold ledger loop spawn steady steal timed

all: $(PROGRAMS:%=%.built)

%.built: %.c
	$(CC) $(WRAPPER) -O2 -g -pthread $< -o $@
