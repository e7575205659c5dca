// Fires an event three times in each of two calls of C, from a goroutine whose stack moves between.
package main

/*
#cgo CFLAGS: -I${SRCDIR}/../../../native/include
#include <forktail.h>
__attribute__((noinline)) void fire(void) {
    for (volatile int i = 0; i < 3; i++)
        FORKTAIL_EVENT(app, from_go);
}
*/
import "C"

//go:noinline
func descend(levels int) byte {
	var bytes [1000]byte
	if levels > 1 {
		bytes[levels] = descend(levels - 1)
	} else {
		C.fire()
	}
	return bytes[levels/2]
}

func main() {
	descend(2)
	descend(50)
}
