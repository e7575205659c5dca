#include "python_objects.h"

#include "base/sys.h"
#include "heap/python_origins.h"
#include "world/memory.h"

#define WORD sizeof(uintptr_t)
#define PAIR (2 * WORD)
#define MOST_HEADERS 3
#define LONGEST_PREFIX 64
#define LINK_FLAGS ((uintptr_t)3)
#define MOST_METACLASSES 8
#define FIRST_WITH_IMMORTALS 12
#define LEAST_IMMORTAL 0x3fffffffu

/* Indexes of words, which are the same in every build that has a GIL. */
enum { LINK_NEXT, LINK_PREVIOUS };
enum { OBJECT_TYPE = 1, LIST_ITEMS = 3, TYPE_FLAGS = 21 };
enum { TYPE_IS_ON_HEAP = 1 << 9, TYPE_IS_CONTAINER = 1 << 14, TYPE_IS_LIST = 1 << 25 };

/* A fault is slow, so what cannot be an address is not tried. */
static bool may_be_address(uintptr_t value) {
    return value >= page_size && value % WORD == 0 && !((uint64_t)value >> ADDRESS_BITS);
}

static uintptr_t word_of(uintptr_t base, size_t index) {
    uintptr_t place = base + index * WORD;
    return may_be_address(base) && memory_touch(place) ? *(const uintptr_t *)place : 0;
}

static bool is_type(const struct python *python, uintptr_t address) {
    uintptr_t type_of_types = word_of(python->code_type, OBJECT_TYPE);
    for (int i = 0; address && i < MOST_METACLASSES; i++)
        if ((address = word_of(address, OBJECT_TYPE)) == type_of_types)
            return true;
    return false;
}

/* One neighbour's word is enough: a collection borrows the links that lead back, and the head of a
 * list may have been freed with the interpreter. */
static bool are_links(const struct python *python, const struct block *block, uintptr_t links) {
    if (links + 2 * PAIR > block->start + block->size)
        return false;
    uintptr_t next = word_of(links, LINK_NEXT) & ~LINK_FLAGS;
    uintptr_t type = word_of(links + PAIR, OBJECT_TYPE);
    if (!may_be_address(next) || !may_be_address(type))
        return false;
    uintptr_t previous = word_of(links, LINK_PREVIOUS) & ~LINK_FLAGS;
    return ((word_of(next, LINK_PREVIOUS) & ~LINK_FLAGS) == links ||
            (word_of(previous, LINK_NEXT) & ~LINK_FLAGS) == links) &&
           is_type(python, type) && word_of(type, TYPE_FLAGS) & TYPE_IS_CONTAINER;
}

const struct interpreter *python_objects_interpreter(void) {
    const struct interpreter *interpreter = interpreter_get();
    bool is_known = interpreter && !interpreter->problem && !interpreter->python.is_free_threaded;
    return is_known ? interpreter : NULL;
}

bool python_objects_is_link(const struct python *python, const struct block *block,
                            uintptr_t pointer) {
    uintptr_t links = pointer & ~LINK_FLAGS, offset = links - block->start;
    return offset % PAIR == 0 && offset < MOST_HEADERS * PAIR &&
           python_origins_has(blocks_site(block)) && are_links(python, block, links);
}

bool python_objects_is_past_header(const struct block *block, uintptr_t pointer) {
    return pointer - block->start <= LONGEST_PREFIX && python_origins_has(blocks_site(block));
}

uintptr_t python_objects_container(const struct python *python, const struct block *block) {
    for (size_t i = 0; i < MOST_HEADERS; i++)
        if (python_objects_is_link(python, block, block->start + i * PAIR))
            return block->start + (i + 1) * PAIR;
    return 0;
}

/* From 3.14 the upper half of the word has flags. */
uint32_t python_objects_references(uintptr_t object) {
    return word_of(object, 0);
}

bool python_objects_is_immortal(const struct python *python, const struct block *block) {
    if (python->minor < FIRST_WITH_IMMORTALS || !python_origins_has(blocks_site(block)))
        return false;
    for (size_t at = 0; at <= MOST_HEADERS * PAIR && at + PAIR <= block->size; at += PAIR) {
        uintptr_t object = block->start + at, count = word_of(object, 0);
        /* An array of references may begin with an address and a class. */
        bool is_address = WORD == 8 && (uint16_t)((uint64_t)count >> 32) > 1;
        if ((uint32_t)count >= LEAST_IMMORTAL && !is_address &&
            is_type(python, word_of(object, OBJECT_TYPE)))
            return true;
    }
    return false;
}

uintptr_t python_objects_list_items(uintptr_t container) {
    uintptr_t flags = word_of(word_of(container, OBJECT_TYPE), TYPE_FLAGS);
    bool is_list = (flags & (TYPE_IS_LIST | TYPE_IS_ON_HEAP)) == TYPE_IS_LIST;
    return is_list ? word_of(container, LIST_ITEMS) : 0;
}
