#include "absences.h"

#include "output/trace.h"

void absence_report(const struct log *log, struct type *type, bool is_wanted) {
    static const char *const causes[ABSENCES] = {
        [ABSENCE_UNWANTED] = "lttng-late",
        [ABSENCE_VERSION] = "lttng-version",
        [ABSENCE_FIELD] = "lttng-field",
        [ABSENCE_REFUSED] = "lttng-refused",
    };
    /* Of an unknown version, there are no names to try the rules on. */
    if (type->is_told_absent || !(is_wanted || type->description.absence == ABSENCE_VERSION))
        return;
    type->is_told_absent = true;
    event_begin_task(EVENT_tracepoint_absent, now_ns(), log->image, log->pid);
    put_string(causes[type->description.absence]);
    put_string(type->description.name);
    event_send(STREAM_PROCESSES);
}
