/* A prefix tree of numbers. Node 0 is the empty path, and every node comes after its parent.
 *
 * Most nodes have few children, which were made at about the same time and so lie near each other.
 * Those are found in a short list. Only the later children of a busy node are hashed.
 *
 * Needs the GIL. Adding a node may move `nodes`, and so may any call into Python. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct node {
    uint32_t parent, label, first_child, next_sibling;
};

/* What a rewriting has made of a node. The state is stored plus one, so that 0 is unknown. */
struct outcome {
    uint32_t node, state;
};

struct tree {
    struct node *nodes;
    size_t count, capacity;
    uint32_t *slots;
    size_t hashed, slot_count;
    /* Lent to one rewriting at a time, and all zero between them. */
    struct outcome *spare;
    size_t spare_capacity;
};

bool tree_init(struct tree *tree);
void tree_deinit(struct tree *tree);

/* Finds or adds it. Returns 0 if there is no memory. */
uint32_t tree_child(struct tree *tree, uint32_t parent, uint32_t label);

/* Makes room for `wanted` items in an array. */
bool reserve(void *array_pointer, size_t *capacity, size_t wanted, size_t item);
bool reserve_zeroed(void *array_pointer, size_t *capacity, size_t wanted, size_t item);
