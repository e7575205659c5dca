/* A provider of a version that is yet to come. */
#include <lttng/ust-events.h>
#include <stdio.h>

int main(void) {
    static const struct lttng_ust_probe_desc provider = {
        .struct_size = sizeof provider, .provider_name = "future", .major = 99};
    puts(lttng_ust_probe_register(&provider) ? "accepted" : "refused");
}
