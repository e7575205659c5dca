#include "heap/imports.h"

/* Its calls have too many forms: in two instruction sets, and through veneers. */
uintptr_t imports_slot_called(uintptr_t ra) {
    (void)ra;
    return 0;
}
