#include "rules.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/startup.h"
#include "base/sys.h"
#include "elf/symtab.h"
#include "image/channel.h"
#include "isolated.h"
#include "options.h"
#include "world/memory.h"

enum { SUPPRESSIONS, OPTIONS, HOOKS };
static const char *const hook_names[HOOKS] = {"__lsan_default_suppressions",
                                              "__lsan_default_options"};

struct sources {
    text_function *hooks[HOOKS];
    const char *variable;
    char path[PATH_MAX];
};

extern char **environ;

static void note_hook(const struct symtab_function *function, void *context) {
    struct sources *sources = context;
    for (int i = 0; i < HOOKS; i++)
        if (!sources->hooks[i] && text_equal(function->name, hook_names[i]))
            sources->hooks[i] = (text_function *)function->code.begin;
}

/* As with LeakSanitizer, only the first definition counts, and none that came by dlopen. Without a
 * sanitizer nothing refers to them, so an executable does not export them. */
static void find_hooks(struct sources *sources) {
    for (const struct link_map *object = object_first(); object; object = object_next(object)) {
        for (int i = 0; i < HOOKS; i++) {
            const ElfW(Sym) *symbol = object_lookup(object, hook_names[i]);
            if (symbol && !sources->hooks[i])
                sources->hooks[i] = (text_function *)(object->l_addr + symbol->st_value);
        }
        if (object != object_agent())
            symtab_each_function_of(object, note_hook, sources);
    }
}

static void find_sources(void *context) {
    struct sources *sources = context;
    find_hooks(sources);
    for (char **at = startup.envp ? startup.envp : environ; at && *at && !sources->variable; at++)
        sources->variable = text_after(*at, "LSAN_OPTIONS=");
}

static void read_variable(void *context) {
    struct sources *sources = context;
    options_find_suppressions(sources->variable, sources->path, sizeof sources->path);
}

/* `text` is NULL if it could not be had. */
static void publish(const char *source, const char *text) {
    bool is_whole = text && !text[RULES_MAX_BYTES - 1];
    size_t first = strlen(source) + 1, second = is_whole ? strlen(text) : 0;
    struct rules_record *record = channel_claim(sizeof *record + first + second + 1, NULL);
    if (!record)
        return;
    record->state = is_whole ? RULES_READ : text ? RULES_TOO_LONG : RULES_UNREAD;
    memcpy(record->text, source, first);
    memcpy(record->text + first, text, second);
    channel_commit(&record->header, RECORD_RULES);
}

static char *map_text(void) {
    long text =
        sys_map(NULL, RULES_MAX_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1);
    return sys_failed(text) ? NULL : (char *)text;
}

static void call_hook(struct sources *sources, int hook) {
    char *text = map_text();
    bool returned = text && isolated_call(sources->hooks[hook], text, RULES_MAX_BYTES);
    if (hook == OPTIONS && returned && !text[RULES_MAX_BYTES - 1])
        options_find_suppressions(text, sources->path, sizeof sources->path);
    else
        publish(hook_names[hook], returned ? text : NULL);
    if (text)
        SYS(munmap, text, RULES_MAX_BYTES);
}

/* To read a pipe or a terminal would be to take input from the program. */
static bool read_file(const char *path, char *text) {
    arch_stat status;
    if (sys_stat(path, &status, 0) < 0 || !S_ISREG(status.st_mode))
        return text_equal(path, "/dev/null");
    int fd = sys_open(path);
    if (fd < 0)
        return false;
    long got;
    for (size_t size = 0; (got = SYS(read, fd, text + size, RULES_MAX_BYTES - size)) > 0;)
        size += got;
    SYS(close, fd);
    return !got;
}

/* LeakSanitizer also looks beside the executable. */
static bool read_beside_executable(const char *name, char *text) {
    static char path[2 * PATH_MAX] SPARSE;
    long length = SYS(readlinkat, AT_FDCWD, PROC_SELF "exe", path, PATH_MAX - 1);
    if (*name == '/' || length <= 0)
        return false;
    path[length] = 0;
    text_add(&(struct text){path, sizeof path, text_basename(path) - path}, name);
    return read_file(path, text);
}

static void publish_file(const char *path) {
    char *text = map_text();
    bool is_read = text && (read_file(path, text) || read_beside_executable(path, text));
    publish(path, is_read ? text : NULL);
    if (text)
        SYS(munmap, text, RULES_MAX_BYTES);
}

static bool has_findings(const struct site_verdicts *sites, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (sites[i].blocks[VERDICT_LOST] || sites[i].blocks[VERDICT_POSSIBLE])
            return true;
    return false;
}

void lsan_publish_rules(const struct site_verdicts *sites, size_t count) {
    static struct sources sources SPARSE; /* too much for a scan's stack */
    if (!has_findings(sites, count))
        return;
    memset(&sources, 0, offsetof(struct sources, path) + 1);
    memory_guarded(find_sources, &sources, false);
    for (int hook = 0; hook < HOOKS; hook++)
        if (sources.hooks[hook])
            call_hook(&sources, hook);
    if (sources.variable) /* it overrides the program's own options */
        memory_guarded(read_variable, &sources, false);
    if (*sources.path)
        publish_file(sources.path);
}
