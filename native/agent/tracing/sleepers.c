#include "sleepers.h"

#include "elf/object.h"
#include "forktail.h"
#include "world/memory.h"

static bool wake_in_piece(struct range piece, void *segment_end) {
    for (uintptr_t at = ALIGN_UP(piece.begin, sizeof at); at + sizeof at <= piece.end;
         at += sizeof at) {
        struct forktail_site_1 *site = (struct forktail_site_1 *)at;
        if (site->unrecorded == FORKTAIL_ASLEEP_1 && (void *)(site + 1) <= segment_end)
            site->unrecorded = 0;
    }
    return true;
}

static void wake_all(void *unused) {
    (void)unused;
    for (const struct link_map *object = object_first(); object; object = object->l_next) {
        if (!object_imports(object, "confstr"))
            continue;
        struct object_headers headers = object_headers(object);
        for (const ElfW(Phdr) *header = headers.first; headers.count--; header++) {
            uintptr_t begin = object->l_addr + header->p_vaddr, end = begin + header->p_memsz;
            if (header->p_type == PT_LOAD && header->p_flags & PF_W)
                memory_each_piece((struct range){begin, end}, PAGES_WRITTEN, wake_in_piece,
                                  (void *)end);
        }
    }
}

void sleepers_wake(void) {
    memory_guarded(wake_all, NULL, true);
}
