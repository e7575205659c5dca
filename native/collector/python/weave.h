/* Puts Python frames among the native frames of a stack. */
#pragma once

#include "unwind/walk.h"

/* Innermost first. */
struct weft {
    size_t count;
    bool is_cut;
    struct {
        uint32_t location;
        uint32_t index; /* of the stack's frame that it goes just inside */
    } frames[STACK_MAX_FRAMES];
};

static inline void weft_begin(struct weft *weft) {
    weft->count = weft->is_cut = 0;
}

void weft_add(struct weft *weft, uint32_t location, uint32_t index);

/* Stands for frames that there must have been, but that could not be read. */
void weft_add_unread(struct weft *weft, uint32_t index);

void weave(struct stack *stack, const struct weft *weft);

static inline void stack_doubt(struct stack *stack) {
    stack->ending = MAX(stack->ending, ENDING_INFERRED);
}
