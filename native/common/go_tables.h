/* Go has no .eh_frame. The table that its own runtime unwinds by gives each instruction's frame
 * size, even in a stripped program. This reads the layouts of Go 1.18 and later.
 *
 * No state, and no read beyond the stated bounds: safe anywhere. */
#pragma once

#include "compiler.h"

struct go_tables {
    const uint8_t *begin, *end; /* NULL unless it is a Go program */
    uint64_t text;              /* where Go's own code starts, which may be after some C */
};

/* Words of the runtime's moduledata, which alone has `text` from Go 1.26 on. */
enum go_module_word {
    GO_TABLES = 0,
    GO_NAMES = 1,
    GO_FUNCTIONS = 13,
    GO_FUNCTIONS_SIZE = 14,
    GO_TEXT = 22,
    GO_MODULE_WORDS
};

/* The names come right after the header. */
static inline bool go_may_be_module(uint64_t tables, uint64_t names) {
    return names - tables - 1 < 256;
}

struct go_frame {
    const char *name;
    uint64_t function;
    uint64_t address;    /* that stands for the frame */
    int32_t size;        /* not counting a pushed return address */
    bool is_root;        /* of a goroutine or a thread */
    bool switches_stack; /* so its caller is not where `size` says */
};

bool go_tables_are_known(const struct go_tables *tables);

/* `pc` counts as `text` does, and is a return address unless `interrupted`. */
bool go_find_frame(const struct go_tables *tables, uint64_t pc, bool interrupted,
                   struct go_frame *frame);
