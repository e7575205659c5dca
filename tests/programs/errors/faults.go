// Recovers from faults on several threads, and calls C between them.
package main

// #include <stdlib.h>
import "C"

import "fmt"

func fault(nowhere *int, done chan bool) {
	defer func() { done <- recover() != nil }()
	C.free(C.malloc(100))
	*nowhere = 1
}

func main() {
	done, count := make(chan bool), 0
	for i := 0; i < 200; i++ {
		go fault(nil, done)
	}
	for i := 0; i < 200; i++ {
		if <-done {
			count++
		}
	}
	fmt.Println(count)
}
