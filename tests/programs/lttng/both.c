/* Has tracepoints of both sorts. */
#include <forktail.h>
#include <lttng/tracef.h>

int main(void) {
    tracef("theirs");
    FORKTAIL_EVENT(app, ours);
}
