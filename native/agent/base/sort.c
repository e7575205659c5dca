#include "sort.h"

static bool is_sorted(const uintptr_t *items, size_t count) {
    while (count > 1 && items[count - 2] <= items[count - 1])
        count--;
    return count <= 1;
}

void sort_words(uintptr_t *items, size_t count) { /* heapsort */
    if (is_sorted(items, count))
        return;
    for (size_t start = count / 2, end = count; end > 1;) {
        uintptr_t item = start ? items[--start] : items[--end];
        if (end < count)
            items[end] = items[0];
        size_t at = start;
        for (size_t child; (child = 2 * at + 1) < end; at = child) {
            child += child + 1 < end && items[child + 1] > items[child];
            if (items[child] <= item)
                break;
            items[at] = items[child];
        }
        items[at] = item;
    }
}
