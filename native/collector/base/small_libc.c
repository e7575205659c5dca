/* In a kit, these take the place of parts of zig's libc that are large and of little use here.
 * libc's own calls come here too. */
#ifdef FORKTAIL_SMALL_LIBC

#include <ctype.h>
#include <errno.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <wctype.h>

#include "support.h"

static void swap(char *one, char *other, size_t size) {
    while (size--) {
        char kept = *one;
        *one++ = *other;
        *other++ = kept;
    }
}

/* Shell's sort, which is quick for what is nearly in order, as unwind tables are. */
void qsort(void *base, size_t count, size_t size, int (*compare)(const void *, const void *)) {
    for (size_t gap = count; gap > 1;) {
        gap = gap < 5 ? 1 : (gap / 9 * 4) | 1;
        size_t step = gap * size;
        char *first = (char *)base + step;
        for (char *next = first; next < (char *)base + count * size; next += size)
            for (char *at = next; at >= first && compare(at - step, at) > 0; at -= step)
                swap(at - step, at, size);
    }
}

/* fnmatch would bring in Unicode's tables, but the collector never leaves the C locale. */

static const struct {
    char name[7];
    int (*has)(int);
} classes[] = {{"alnum", isalnum}, {"alpha", isalpha}, {"blank", isblank}, {"cntrl", iscntrl},
               {"digit", isdigit}, {"graph", isgraph}, {"lower", islower}, {"print", isprint},
               {"punct", ispunct}, {"space", isspace}, {"upper", isupper}, {"xdigit", isxdigit}};

wctype_t wctype(const char *name) {
    size_t number = COUNT_OF(classes);
    while (number && strcmp(name, classes[number - 1].name))
        number--;
    return number;
}

int iswctype(wint_t letter, wctype_t number) {
    return number && letter < 128 && classes[number - 1].has(letter);
}

wint_t towlower(wint_t letter) {
    return letter < 128 ? (wint_t)tolower(letter) : letter;
}

wint_t towupper(wint_t letter) {
    return letter < 128 ? (wint_t)toupper(letter) : letter;
}

/* glob would bring in the users' database, for a ~ that none of the collector's patterns has. */

int getpwnam_r(const char *name, struct passwd *user, char *room, size_t size,
               struct passwd **found) {
    (void)name, (void)user, (void)room, (void)size;
    *found = NULL;
    return ENOSYS;
}

int getpwuid_r(uid_t id, struct passwd *user, char *room, size_t size, struct passwd **found) {
    (void)id;
    return getpwnam_r(NULL, user, room, size, found);
}

#endif
