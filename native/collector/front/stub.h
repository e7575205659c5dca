/* An empty shared library for any little-endian ABI. A loader that cannot load what LD_PRELOAD
 * names says so on the program's stderr; this quiets it. */
#pragma once

#include "compiler.h"

#define ABI_BYTES 64
#define STUB_BYTES 512

struct abi {
    bool is_wide;
    uint16_t machine;
    uint32_t flags;
};

/* From the first ABI_BYTES of an ELF file. */
struct abi abi_of(const void *head);
bool abi_equal(struct abi one, struct abi other);

/* Returns its size. */
size_t stub_make(void *bytes, struct abi abi);
