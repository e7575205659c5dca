/* Without a build id, a stack through this library takes the agent's full unwinder every time. */
void pass(void (*function)(void)) {
    function();
    __asm__ volatile("");
}
