// Works in Go, in C, and in Go that C has called back.
package main

/*
void work_in_c(void);
void call_back(void);
void finish(void);
*/
import "C"

import (
	"syscall"
	"time"
)

var sum int

func used() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano())
}

//go:noinline
func leaf() {
	for i := 0; i < 1000000; i++ {
		sum += i * i
	}
}

//go:noinline
func spin() {
	for end := used() + 100*time.Millisecond; used() < end; {
		leaf()
	}
}

//export calledBack
func calledBack() {
	spin()
	C.finish()
}

func inlined() {
	C.work_in_c() // the inlined call
}

//go:noinline
func middle() {
	spin()
	inlined() // its caller
	C.call_back()
}

func main() {
	middle()
}
