/* Fires USDT probes from itself, a thread and a child. With an argument, it waits for a line first.
 */
#define _SDT_HAS_SEMAPHORES 1
#include <pthread.h>
#include <stdio.h>
#include <sys/sdt.h>
#include <sys/wait.h>
#include <unistd.h>

__attribute__((section(".probes"))) volatile unsigned short shop_order_semaphore,
    shop_guarded_semaphore;

__attribute__((noinline)) static void *order(void *number) {
    volatile signed char small = -3;
    DTRACE_PROBE4(shop, order, (int)(long)number, small, 0xfedcba9876543210ul, -7);
    return NULL;
}

int main(int argc, char **argv) {
    (void)argv;
    if (argc > 1 && (puts("ready") < 0 || fflush(stdout) || getchar() == EOF))
        return 1;
    pthread_t thread;
    order((void *)-1);
    if (pthread_create(&thread, NULL, order, (void *)2) || pthread_join(thread, NULL))
        return 1;
    pid_t child = fork();
    if (child == 0)
        return order((void *)3) != NULL;
    if (shop_guarded_semaphore)
        DTRACE_PROBE(shop, guarded);
    return child < 0 || wait(NULL) != child;
}
