#include "own_processes.h"

#include <unistd.h>

pid_t witness_pid, guard_pid;

bool is_own_process(pid_t pid) {
    return pid == getpid() || pid == witness_pid || pid == guard_pid ||
           (pid == getppid() && pid != 1);
}
