#include "shared_roots.h"

#include "base/arena.h"
#include "base/sys.h"
#include "heap/footprint.h"
#include "roots.h"
#include "world/memory.h"

#define QUICK_BYTES (64u << 20)
#define SAVED_BYTES (8u << 20)

struct saving {
    struct range mapping;
    uintptr_t *words;
    size_t count;
    uint64_t bytes_left;
    bool is_whole;
};

static bool save_piece(struct range piece, void *context) {
    struct saving *saving = context;
    size_t size = piece.end - piece.begin;
    saving->is_whole &=
        size <= saving->bytes_left && saving->count * sizeof *saving->words + size <= SAVED_BYTES;
    if (!saving->is_whole)
        return false;
    saving->bytes_left -= size;
    for (uintptr_t at = piece.begin; at < piece.end; at += sizeof at) {
        uintptr_t word = *(const uintptr_t *)at;
        if (word && footprint_has(word & (uintptr_t)((1ull << 48) - 1)))
            saving->words[saving->count++] = word;
    }
    return true;
}

static void save_mapping(void *context) {
    struct saving *saving = context;
    memory_each_piece(saving->mapping, PAGES_IN_USE, save_piece, saving);
}

struct shared_roots shared_roots_save(bool swapped, bool all) {
    static char buffer[4096] SPARSE;
    struct saving saving = {.bytes_left = all ? UINT64_MAX : QUICK_BYTES, .is_whole = true};
    struct proc_mapping mapping;
    struct lines maps;
    if (!lines_open(&maps, PROC_SELF "maps", buffer, sizeof buffer))
        return (struct shared_roots){0};
    while (saving.is_whole && proc_next_mapping(&maps, &mapping)) {
        saving.mapping = (struct range){mapping.begin, mapping.end};
        if (!mapping.shared || !mapping.writable || !roots_may_be_in(&mapping))
            continue;
        if ((!all && mapping.end - mapping.begin > QUICK_BYTES) ||
            !(saving.words || (saving.words = arena_map(SAVED_BYTES))) ||
            memory_guarded(save_mapping, &saving, swapped))
            saving.is_whole = false;
    }
    lines_close(&maps);
    uintptr_t begin = (uintptr_t)saving.words;
    return (struct shared_roots){{begin, begin ? begin + SAVED_BYTES : 0},
                                 saving.is_whole && !maps.error};
}
