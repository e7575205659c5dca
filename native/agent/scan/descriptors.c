/* Since glibc 2.3, a descriptor has had these fields in this order, with others between them:
 *
 *   list                        links in a ring, whose head is in the loader or in libpthread
 *   cancelhandling, flags
 *   specific_1stblock[32]       two words for each key
 *   specific[32]                the first points to specific_1stblock, which gives it away
 *   result, schedparam, schedpolicy, start_routine, arg
 *   stackblock, stackblock_size, guardsize, reported_guardsize, tpp
 *
 * On x86 it begins at the thread pointer, with the static TLS below. On ARM it is the other way. */
#include "descriptors.h"

#include "base/sandbox.h"
#include "base/sys.h"
#include "base/text.h"
#include "heap/allocator.h"
#include "world/memory.h"

#define WORD sizeof(uintptr_t)
#define TLS_IS_BELOW (!ARCH_DESCRIPTOR_OFFSET)
#define KEYS 32
#define DESCRIPTOR_WORDS 320
#define DESCRIPTOR_BYTES (WORD == 8 ? 1792 : 1216) /* the least that it has had */
#define LINK_TO_KEYS_WORDS 96
#define NOTES_WORDS 64
#define STACK_FIELDS 5
#define SCHEDULING_BYTES 8
#define MUSL_WORDS 32
#define MOST_THREADS (1u << 22)
#define SMALLEST_STACK (8u << 10)
#define TOP_SLACK (64u << 10) /* for alignment, and for the colouring of old versions */

enum { EXITING = 0x10, TERMINATED = 0x20 };

static intptr_t keys_offset; /* of `specific` from the thread pointer, or 0 */
static size_t tls_bytes;
static int has_unsized_stacks; /* or -1 until this scan has asked */

static bool can_read(const uintptr_t *words, size_t count) {
    return (uintptr_t)words % WORD == 0 && memory_touch((uintptr_t)words) &&
           memory_touch((uintptr_t)(words + count - 1));
}

static bool is_keys(const uintptr_t *word) {
    return *word == (uintptr_t)(word - 2 * KEYS);
}

static const uintptr_t *find_keys(const uintptr_t *from, size_t count, int step) {
    for (; count-- && can_read(from, 1); from += step)
        if (is_keys(from))
            return from;
    return NULL;
}

void descriptors_begin_scan(void) {
    static void *cache;
    has_unsized_stacks = -1;
    if (LIBC_IS_MUSL || keys_offset)
        return;
    const uintptr_t *own = (const uintptr_t *)arch_thread_pointer();
    const uintptr_t *keys = find_keys(own, DESCRIPTOR_WORDS, TLS_IS_BELOW ? 1 : -1);
    void (*get_size)(size_t *, size_t *) = next_function(&cache, "_dl_get_tls_static_info");
    size_t alignment;
    if (!keys || !get_size)
        return;
    get_size(&tls_bytes, &alignment);
    keys_offset = (uintptr_t)keys - (uintptr_t)own;
}

struct range descriptor_tls_reach(const struct descriptor *descriptor) {
    uintptr_t begin = descriptor->pointer - (TLS_IS_BELOW ? tls_bytes : 0);
    return (struct range){begin, begin + tls_bytes};
}

/* A late library that uses TLS descriptors may get static TLS, and no entry in a thread's table.
 * libc tells debuggers where a link map has its offset. */
uintptr_t descriptor_static_tls(const struct descriptor *descriptor,
                                const struct link_map *object) {
    static void *cache;
    const uint32_t *place = next_function(&cache, "_thread_db_link_map_l_tls_offset");
    intptr_t offset = place ? *(const intptr_t *)((const char *)object + place[2]) : 0;
    return offset > 0 ? descriptor->pointer + (TLS_IS_BELOW ? -offset : offset) : 0;
}

struct range descriptor_range(uintptr_t pointer) {
    size_t size = LIBC_IS_MUSL ? MUSL_WORDS * WORD : DESCRIPTOR_BYTES;
    return !pointer       ? (struct range){0, 0}
           : TLS_IS_BELOW ? (struct range){pointer, pointer + size}
                          : (struct range){pointer - size, pointer};
}

/* glibc uses the number of an unloaded module again, and tells debuggers of it only from 2.34. */
uintptr_t descriptor_tls(const struct descriptor *descriptor, const struct link_map *object,
                         size_t order) {
    static void *cache;
    if (LIBC_IS_MUSL) {
        const uintptr_t *field = (const uintptr_t *)descriptor->pointer + (TLS_IS_BELOW ? 1 : -1);
        const uintptr_t *table = can_read(field, 1) ? (const uintptr_t *)*field : NULL;
        return can_read(table, order + 1) && order <= *table ? table[order] : 0;
    }
    const uint32_t *place = next_function(&cache, "_thread_db_link_map_l_tls_modid");
    size_t number = place ? *(const size_t *)((const char *)object + place[2]) : order;
    const uintptr_t *table = descriptor->modules;
    uintptr_t begin = table ? descriptor_static_tls(descriptor, object) : 0;
    if (begin || !table || number > table[-2] || !can_read(table + 2 * number, 1) ||
        descriptors_module_is_gone(number, table[0]))
        return begin;
    return table[2 * number] == UINTPTR_MAX ? 0 : table[2 * number];
}

static bool is_stack_around(const uintptr_t *fields, uintptr_t pointer) {
    uintptr_t below = pointer - fields[0], size = fields[1], guard = fields[2];
    return fields[0] && below >= SMALLEST_STACK && below < size &&
           size - below <= tls_bytes + TOP_SLACK && guard < below && guard % page_size == 0;
}

/* A stack that the program gives has no guard. If it gives only its top, libc makes up a size. */
static bool is_size_true(const uintptr_t *fields) {
    if (!fields[2] && has_unsized_stacks < 0)
        has_unsized_stacks = object_any_imports("pthread_attr_setstackaddr");
    return fields[2] || !has_unsized_stacks;
}

static bool is_code(uintptr_t address) {
    const struct link_map *object = address > page_size ? object_at(address) : NULL;
    const ElfW(Phdr) *segment = object ? object_segment_at(object, address) : NULL;
    return segment && segment->p_flags & PF_X;
}

static void read_glibc(struct descriptor *descriptor) {
    const uintptr_t *keys = (const uintptr_t *)(descriptor->pointer + keys_offset);
    const uintptr_t *notes = keys + KEYS, *fields = notes;
    const uint32_t *state = (const uint32_t *)(keys - 2 * KEYS) - 2;
    const uintptr_t *table = (const uintptr_t *)descriptor->pointer + TLS_IS_BELOW;
    if (!keys_offset || !can_read(keys - 2 * KEYS - 2, 3 * KEYS + NOTES_WORDS) || !is_keys(keys) ||
        !can_read(table, 1))
        return;
    descriptor->has_ended = *state & EXITING;
    descriptor->is_reaped = *state & TERMINATED;
    if (can_read((const uintptr_t *)*table - 2, 4))
        descriptor->modules = (const uintptr_t *)*table;

    while (!is_stack_around(fields, descriptor->pointer))
        if (++fields + STACK_FIELDS >= notes + NOTES_WORDS - 2)
            return;
    if (is_size_true(fields))
        descriptor->stack = (struct range){fields[0], fields[0] + fields[1]};
    descriptor->notes = (struct range){(uintptr_t)notes, (uintptr_t)(fields + STACK_FIELDS)};
    for (const uintptr_t *word = notes; !descriptor->start && word < fields; word++) {
        if (is_code(*word)) {
            descriptor->start = word;
            descriptor->result = word - SCHEDULING_BYTES / WORD - 1;
        }
    }
}

/* musl has map_base, map_size, stack (its top) and stack_size in a row. It unmaps a thread's memory
 * once the thread is reaped. The main thread has none, and may lie in a slot of malloc's, whose
 * header looks like a size. */
static void read_musl(struct descriptor *descriptor) {
    uintptr_t pointer = descriptor->pointer;
    const uintptr_t *fields = (const uintptr_t *)pointer - (TLS_IS_BELOW ? 0 : MUSL_WORDS);
    for (int i = 0; i < MUSL_WORDS && can_read(fields, 4); i++, fields++) {
        struct range mapped = {fields[0], fields[0] + fields[1]};
        if (mapped.begin && (mapped.begin | mapped.end) % page_size == 0 &&
            mapped.begin < mapped.end && range_has(mapped, pointer - 1) && fields[2] <= pointer &&
            fields[3] && range_has(mapped, fields[2]) && fields[3] <= fields[2] - mapped.begin) {
            descriptor->stack = mapped;
            return;
        }
    }
}

struct descriptor descriptor_at(uintptr_t thread_pointer) {
    struct descriptor descriptor = {.pointer = thread_pointer};
    if (thread_pointer)
        (LIBC_IS_MUSL ? read_musl : read_glibc)(&descriptor);
    return descriptor;
}

static bool may_be_link(uintptr_t word, struct range data) {
    return word % WORD == 0 && word > TOP_SLACK && !range_has(data, word) &&
           (uint64_t)word >> 48 == 0;
}

/* Several of the loader's numbers pass for links, and to ask costs far less than a signal. */
static bool may_be_mapped(uintptr_t address) {
    return sys_readable(address) || sandbox_active();
}

static void each_in_rings(struct range data, void (*visit)(const struct descriptor *, void *),
                          void *context) {
    for (const uintptr_t *head = (const uintptr_t *)ALIGN_UP(data.begin, WORD);
         (uintptr_t)(head + 2) <= data.end; head++) {
        const uintptr_t *link = (const uintptr_t *)head[0], *keys;
        if (!may_be_link(head[0], data) || !may_be_link(head[1], data) || !may_be_mapped(head[0]) ||
            !can_read(link, 2) || link[1] != (uintptr_t)head)
            continue;
        for (size_t count = 0; count < MOST_THREADS && !range_has(data, (uintptr_t)link) &&
                               (keys = find_keys(link, LINK_TO_KEYS_WORDS, 1));
             count++, link = (const uintptr_t *)*link) {
            struct descriptor descriptor = descriptor_at((uintptr_t)keys - keys_offset);
            visit(&descriptor, context);
        }
    }
}

void descriptors_each(void (*visit)(const struct descriptor *, void *), void *context) {
    for (const struct link_map *object = object_first(); keys_offset && object;
         object = object_next(object)) {
        if (!range_has(allocator.loader, (uintptr_t)object->l_ld) &&
            !text_after(text_basename(object->l_name), "libpthread"))
            continue;
        struct object_headers headers = object_headers(object);
        for (const ElfW(Phdr) *each = headers.first; each < headers.first + headers.count; each++) {
            uintptr_t begin = object->l_addr + each->p_vaddr;
            if (each->p_type == PT_LOAD && each->p_flags & PF_W)
                each_in_rings((struct range){begin, begin + each->p_memsz}, visit, context);
        }
    }
}

/* The loader has an entry for each module's number, in a list of arrays. libc tells debuggers
 * where, as a size, a count and an offset. */
bool descriptors_module_is_gone(size_t number, uintptr_t generation) {
    static void *place_cache, *loader_cache;
    const uint32_t *place =
        next_function(&place_cache, "_thread_db_rtld_global__dl_tls_dtv_slotinfo_list");
    const char *const *loader = next_function(&loader_cache, "__nptl_rtld_global");
    const struct slots {
        size_t count;
        const struct slots *next;
        struct {
            uintptr_t generation, object;
        } entries[];
    } *slots = place && loader ? *(const void *const *)(*loader + place[2]) : NULL;
    for (; slots && number >= slots->count; slots = slots->next)
        number -= slots->count;
    return slots &&
           (!slots->entries[number].object || slots->entries[number].generation > generation);
}
