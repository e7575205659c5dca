#include "seeking.h"

struct sighting site_seek(struct thread *thread, const struct caller *caller, enum hook hook) {
    return site_seek_inline(thread, caller, hook);
}
