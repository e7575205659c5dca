/* Handles a password in every way that a recording can show. It is the last argument, and the one
 * before is a token that only an event gives away. */
#include <forktail.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>

void *volatile last;
const char *volatile used;

static void *work(void *password) {
    char name[64];
    snprintf(name, sizeof name, "conn-%s", (char *)password);
    prctl(PR_SET_NAME, name);
    FORKTAIL_EVENT(app, connect, FT_I32(port, 5432));
    for (clock_t end = clock() + CLOCKS_PER_SEC / 20; clock() < end;)
        for (volatile int i = 0; i < 20000; i++)
            ;
    return NULL;
}

static void check_password(void) {
    const char *db_password = "made-up-Beside1";
    last = malloc(100), setenv("API_TOKEN", "made-up-OnLine2", 1);
    used = db_password;
    last = NULL;
}

int main(int count, char **words) {
    char *password = words[count - 1], text[200];
    const char request[] = "GET / HTTP/1.1\r\nAuthorization: Bearer made-up-InBytes3\r\n";
    snprintf(text, sizeof text, "tried %s twice", words[count - 2]);
    FORKTAIL_EVENT(app, note, FT_STR(message, text));
    FORKTAIL_EVENT(app, login, FT_STR(user, "alice"), FT_STR(token, words[count - 2]));
    FORKTAIL_EVENT(app, send, FT_BYTES(data, request, sizeof request - 1));
    FORKTAIL_SPAN(app, fetch, FT_STR(url, "https://bob:made-up-InUrl4@example.test/"));
    pthread_t thread;
    pthread_create(&thread, NULL, work, password);
    pthread_join(thread, NULL);
    check_password();
    fprintf(stderr, "giving up on %s\n", password);
    return getenv("FAIL") != NULL;
}
