#include "tree.h"

#include <stdlib.h>
#include <string.h>

#define LISTED_CHILDREN 4
#define FIRST_ITEMS 64

static bool enlarge(void *array_pointer, size_t *capacity, size_t wanted, size_t item,
                    bool zeroed) {
    size_t larger = wanted + wanted / 4 + FIRST_ITEMS;
    if (larger > SIZE_MAX / item)
        return false;
    void *array;
    memcpy(&array, array_pointer, sizeof array);
    /* Pages that calloc has not had to touch cost nothing until they are used. */
    void *moved = zeroed ? calloc(larger, item) : realloc(array, larger * item);
    if (!moved)
        return false;
    if (zeroed && array) {
        memcpy(moved, array, *capacity * item);
        free(array);
    }
    memcpy(array_pointer, &moved, sizeof moved);
    *capacity = larger;
    return true;
}

bool reserve(void *array_pointer, size_t *capacity, size_t wanted, size_t item) {
    return wanted <= *capacity || enlarge(array_pointer, capacity, wanted, item, false);
}

bool reserve_zeroed(void *array_pointer, size_t *capacity, size_t wanted, size_t item) {
    return wanted <= *capacity || enlarge(array_pointer, capacity, wanted, item, true);
}

bool tree_init(struct tree *tree) {
    *tree = (struct tree){.count = 1};
    return reserve_zeroed(&tree->nodes, &tree->capacity, 1, sizeof *tree->nodes);
}

void tree_deinit(struct tree *tree) {
    free(tree->nodes);
    free(tree->slots);
    free(tree->spare);
}

static uint32_t *slot_for(const struct tree *tree, uint32_t parent, uint32_t label) {
    uint64_t hash = ((uint64_t)parent << 32 | label) * 0x9e3779b97f4a7c15;
    for (size_t index = (hash ^ hash >> 32) * 0xbf58476d1ce4e5b9 >> 32;; index++) {
        uint32_t *slot = &tree->slots[index & (tree->slot_count - 1)];
        if (!*slot || (tree->nodes[*slot].parent == parent && tree->nodes[*slot].label == label))
            return slot;
    }
}

static bool rehash(struct tree *tree) {
    uint32_t *old = tree->slots;
    size_t old_count = tree->slot_count, count = old_count ? 2 * old_count : FIRST_ITEMS;
    uint32_t *slots = calloc(count, sizeof *slots);
    if (!slots)
        return false;
    tree->slots = slots;
    tree->slot_count = count;
    for (size_t i = 0; i < old_count; i++)
        if (old[i])
            *slot_for(tree, tree->nodes[old[i]].parent, tree->nodes[old[i]].label) = old[i];
    free(old);
    return true;
}

uint32_t tree_child(struct tree *tree, uint32_t parent, uint32_t label) {
    uint32_t last = 0, listed = 0, *slot = NULL;
    for (uint32_t at = tree->nodes[parent].first_child; at; at = tree->nodes[at].next_sibling) {
        if (tree->nodes[at].label == label)
            return at;
        last = at;
        listed++;
    }
    if (listed == LISTED_CHILDREN) {
        if (2 * tree->hashed >= tree->slot_count && !rehash(tree))
            return 0;
        if (*(slot = slot_for(tree, parent, label)))
            return *slot;
    }
    if (tree->count == UINT32_MAX ||
        !reserve(&tree->nodes, &tree->capacity, tree->count + 1, sizeof *tree->nodes))
        return 0;
    uint32_t child = tree->count++;
    tree->nodes[child] = (struct node){.parent = parent, .label = label};
    tree->hashed += slot != NULL;
    *(slot   ? slot
      : last ? &tree->nodes[last].next_sibling
             : &tree->nodes[parent].first_child) = child;
    return child;
}
