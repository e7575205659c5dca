#include "weave.h"

#include <string.h>

#include "output/python_names.h"

void weft_add(struct weft *weft, uint32_t location, uint32_t index) {
    if (weft->count == COUNT_OF(weft->frames)) {
        weft->is_cut = true;
        return;
    }
    weft->frames[weft->count].location = location;
    weft->frames[weft->count++].index = index;
}

void weft_add_unread(struct weft *weft, uint32_t index) {
    static uint32_t location;
    if (!location)
        location = python_location(python_function_id("[python]", "[unread Python]", 0), 0);
    weft_add(weft, location, index);
}

void weave(struct stack *stack, const struct weft *weft) {
    static uint32_t woven[STACK_MAX_FRAMES];
    size_t count = 0, next = 0, native = 0;
    while (count < STACK_MAX_FRAMES && native < stack->count) {
        if (next < weft->count && weft->frames[next].index <= native)
            woven[count++] = weft->frames[next++].location;
        else if (next == weft->count && weft->is_cut)
            break;
        else
            woven[count++] = stack->frames[native++];
    }
    if (native < stack->count)
        stack->ending = ENDING_TOO_DEEP;
    memcpy(stack->frames, woven, count * sizeof *woven);
    stack->count = count;
}
