#include "probing.h"

#include "base/sys.h"
#include "base/text.h"

static bool read_if_mapped(struct python_memory *memory, uintptr_t address, void *bytes,
                           size_t size) {
    struct probing *probing = (struct probing *)memory;
    if (address < page_size || address + size < address)
        return false;
    for (uintptr_t page = ALIGN_DOWN(address, page_size); page && page < address + size;
         page += page_size) {
        uintptr_t *good = &probing->good_pages[page / page_size % COUNT_OF(probing->good_pages)];
        if (*good != page && !sys_readable(page))
            return false;
        *good = page;
    }
    memcpy(bytes, (const void *)address, size);
    return true;
}

void probing_init(struct probing *probing) {
    *probing = (struct probing){.memory.read = read_if_mapped};
}
