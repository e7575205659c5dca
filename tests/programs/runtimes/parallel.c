/* An OpenMP team. With an argument, its second thread loses 777 bytes. */
#include <omp.h>
#include <stdlib.h>

static void *volatile sink;

int main(int argc, char **argv) {
    (void)argv;
    int sum = 0;
#pragma omp parallel num_threads(3) reduction(+ : sum)
    {
        if (argc > 1 && omp_get_thread_num() == 1) {
            sink = malloc(777);
            sink = NULL;
        }
#pragma omp for schedule(dynamic)
        for (int i = 0; i < 100; i++)
            sum += i;
#pragma omp task
        omp_get_wtime();
    }
    return sum != 4950;
}
