// Calls C from several threads. With an argument, C loses 777 bytes.
package main

/*
#include <stdlib.h>
static void *volatile sink;
static void work(int leaks) { sink = malloc(777); if (!leaks) free(sink); sink = NULL; }
*/
import "C"

import (
	"os"
	"runtime"
	"sync"
)

func main() {
	var group sync.WaitGroup
	for i := 0; i < 4; i++ {
		group.Add(1)
		go func() {
			runtime.LockOSThread()
			C.work(0)
			group.Done()
		}()
	}
	group.Wait()
	os.Setenv("NAME", "value")
	C.work(C.int(len(os.Args) - 1))
	C.exit(0) // Go's own exit is a bare system call, and no scan comes before it
}
