/* A library of one function, which is named by -DNAME. */
void NAME(void) {
    for (volatile long left = 300000; left > 0; left--)
        ;
}
