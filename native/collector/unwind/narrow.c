#include "narrow.h"

#include "frames.h"

#if !WALKS_NARROW
advance_function *frames_begin_other_abi(struct walk *walk, const struct snapshot *snapshot) {
    (void)walk, (void)snapshot;
    return NULL;
}
#endif
