#include "unforked.h"

#include "base/sandbox.h"
#include "base/sys.h"

#define OPPOSITE 1 /* MADV_DOFORK and MADV_KEEPONFORK each come next after what they undo */

bool unforked_lift(const struct unforked *mappings, size_t count) {
    for (size_t i = 0; i < count; i++) {
        struct unforked each = mappings[i];
        size_t size = each.end - each.begin;
        if (!sandbox_allows(__NR_madvise, (long[6]){each.begin, size, each.advice}) ||
            SYS(madvise, each.begin, size, each.advice + OPPOSITE) < 0) {
            unforked_restore(mappings, i);
            return false;
        }
    }
    return true;
}

void unforked_restore(const struct unforked *mappings, size_t count) {
    for (const struct unforked *each = mappings; each < mappings + count; each++)
        SYS(madvise, each->begin, each->end - each->begin, each->advice);
}
