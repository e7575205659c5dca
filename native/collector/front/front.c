#include "front.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "folder.h"
#include "plan.h"
#include "resume.h"
#include "standin.h"

/* Every plan has one of these, and `record` has none. */
static bool is_a_plan(char **argv) {
    while (*++argv && strcmp(*argv, "--"))
        if (!strncmp(*argv, "--preload", 9) || !strncmp(*argv, "--report-fd", 11) ||
            !strcmp(*argv, "--no-heap"))
            return true;
    return false;
}

char **front_run(char **argv) {
    if (is_a_plan(argv))
        return argv;
    request_parse(argv);
    if (request.resume)
        resume_run();
    struct words plan = {0};
    words_add(&plan, *argv);
    plan_make(&plan);
    if (request.print_plan) {
        for (char **word = plan.items + 1; *word; word++)
            puts(*word);
        exit(0);
    }
    char *folder = folder_create(), *absolute = realpath(folder, NULL);
    words_add(&plan, formatted("--output=%s", absolute ? absolute : folder));
    words_add(&plan, "--read-elsewhere");
    standin_split(&plan, folder);
    words_add(&plan, "--");
    for (char **word = request.command; *word; word++)
        words_add(&plan, *word);
    return plan.items;
}
