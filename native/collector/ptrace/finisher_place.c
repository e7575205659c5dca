/* Finds a finisher in another process, or puts one where no code is: at the end of the last page of
 * the vDSO, or of a file's code. It stays there, since nobody will know when the last thread has
 * left it. */
#include <elf.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "arch/calling.h"
#include "base/maps.h"
#include "finisher.h"
#include "segment.h"
#include "tracee.h"
#include "unwind/narrow.h"

#define LARGEST_AGENT (4u << 20)
#define MOST_SEGMENTS 32

struct text {
    uintptr_t base; /* of its file's headers */
    uintptr_t start, end;
};

/* From the worst to the best. The last three cannot be unloaded under the call, and the last two
 * leave every file's pages as they are. */
enum merit { NO_PLACE, ANY_FILE, OWN_FILE, VDSO, AGENT };

static const uint8_t *code_for(const struct call *call) {
    return WALKS_NARROW && call_word_bytes(call) < sizeof(long) ? narrow_finisher : own_finisher;
}

static bool is_at(const struct call *call, uintptr_t address) {
    uint8_t bytes[FINISHER_BYTES];
    return address && tracee_read(call->tid, address, bytes, sizeof bytes) &&
           !memcmp(bytes, code_for(call), sizeof bytes);
}

/* The agent's own has unwind tables, which a thread that is cancelled in the call needs. */
static uintptr_t find_in_agent(const struct call *call, struct text text) {
    static _Atomic uintptr_t last_offset;
    uintptr_t offset = last_offset;
    if (is_at(call, text.start + offset))
        return text.start + offset;
    size_t size = MIN(text.end - text.start, LARGEST_AGENT);
    uint8_t *copy = allocate(size);
    const uint8_t *found = memmem(copy, read_memory(call->tid, text.start, copy, size),
                                  code_for(call), FINISHER_BYTES);
    uintptr_t address = found ? text.start + (found - copy) : 0;
    free(copy);
    last_offset = found ? address - text.start : offset;
    return address;
}

static bool read_segment(const struct call *call, uintptr_t base, size_t index, Elf64_Phdr *wide) {
    union {
        Elf64_Ehdr wide;
        Elf32_Ehdr narrow;
    } file;
    Elf32_Phdr narrow;
    if (!tracee_read(call->tid, base, &file, sizeof file) || memcmp(&file, ELFMAG, SELFMAG))
        return false;
    if (file.wide.e_ident[EI_CLASS] == ELFCLASS64)
        return index < file.wide.e_phnum &&
               tracee_read(call->tid, base + file.wide.e_phoff + index * sizeof *wide, wide,
                           sizeof *wide);
    if (index >= file.narrow.e_phnum ||
        !tracee_read(call->tid, base + file.narrow.e_phoff + index * sizeof narrow, &narrow,
                     sizeof narrow))
        return false;
    *wide = (Elf64_Phdr){narrow.p_type, narrow.p_flags, narrow.p_offset, narrow.p_vaddr,
                         .p_memsz = narrow.p_memsz};
    return true;
}

/* An attach borrows the first bytes after the code. A vDSO has its section headers there. */
static uintptr_t find_room(const struct call *call, struct text text, bool must_be_empty) {
    uintptr_t place = text.end - FINISHER_BYTES, bias = 0, used = 0;
    bool has_bias = false;
    Elf64_Phdr segment;
    for (size_t i = 0; i < MOST_SEGMENTS && read_segment(call, text.base, i, &segment); i++) {
        if (segment.p_type != PT_LOAD)
            continue;
        bias = has_bias ? bias : text.base - (segment.p_vaddr - segment.p_offset);
        has_bias = true;
        if (bias + segment.p_vaddr < text.end)
            used = MAX(used, bias + segment.p_vaddr + segment.p_memsz);
    }
    uint8_t bytes[FINISHER_BYTES] = {1};
    tracee_read(call->tid, place, bytes, sizeof bytes);
    bool is_empty = !*bytes && !memcmp(bytes, bytes + 1, sizeof bytes - 1);
    return used > text.start && ALIGN_UP(used, 16) + CALLING_LARGEST_STUB <= place &&
                   (!must_be_empty || is_empty || is_at(call, place))
               ? place
               : 0;
}

static uintptr_t search(const struct call *call) {
    struct maps maps = maps_open(call->tid);
    struct text text = {0};
    enum merit best = NO_PLACE;
    uintptr_t place = 0;
    uint64_t base_inode = 0;
    for (struct map_line line; best < AGENT && maps_next(&maps, &line);) {
        text.start = line.start, text.end = line.end;
        if (!line.offset)
            text.base = text.start, base_inode = line.inode;
        enum merit merit = strstr(line.path, "/" AGENT_FILE)               ? AGENT
                           : !strcmp(line.path, "[vdso]")                  ? VDSO
                           : call->pc - text.start < text.end - text.start ? OWN_FILE
                                                                           : ANY_FILE;
        if (merit == VDSO &&
            !MACHINE_CALL_PUSHES) /* Go on ARM dies of a signal that finds it there */
            continue;
        if (strcmp(line.access, "r-xp") || line.inode != base_inode || merit <= best)
            continue;
        uintptr_t found =
            merit == AGENT ? find_in_agent(call, text) : find_room(call, text, !line.inode);
        if (found)
            place = found, best = merit;
    }
    maps_close(&maps);
    return place;
}

uintptr_t tracee_find_finisher(const struct call *call) {
    uintptr_t place = search(call), word;
    bool is_there = is_at(call, place);
    for (size_t at = 0; place && !is_there && at < FINISHER_BYTES; at += sizeof word) {
        memcpy(&word, code_for(call) + at, sizeof word);
        if (tracee_request(PTRACE_POKETEXT, call->tid, place + at, word))
            return 0;
    }
    return place;
}
