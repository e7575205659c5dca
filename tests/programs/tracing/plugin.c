/* Built with -DWHO=name. */
#include <forktail.h>

#define TEXT(name) #name
#define NAME(name) TEXT(name)

__attribute__((constructor)) static void load(void) {
    FORKTAIL_EVENT(plugin, load, FT_STR(who, NAME(WHO)));
}

__attribute__((destructor)) static void unload(void) {
    FORKTAIL_EVENT(plugin, unload, FT_STR(who, NAME(WHO)));
}

static void WHO(void) {
    FORKTAIL_EVENT(plugin, work, FT_STR(who, NAME(WHO)));
}

void work(void) {
    WHO();
}
