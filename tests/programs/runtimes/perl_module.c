/* A module for perl that keeps a string, as is its right, and loses ten blocks of 777 bytes. */
#include <EXTERN.h>
#include <perl.h>

static char *volatile sink;

void boot(pTHX_ CV *unused) {
    (void)unused;
    sv_setpv(get_sv("main::kept", GV_ADD), "kept until the end");
    for (int i = 0; i < 10; i++)
        Newx(sink, 777, char);
    sink = NULL;
}
