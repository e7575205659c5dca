package main

import (
	"syscall"
	"time"
)

//go:noinline
func frameless(count int) (sum int) {
	for i := 0; i < count; i++ {
		sum += i * i
	}
	return sum
}

var kept []*[64]int

//go:noinline
func litter() {
	kept = kept[:0]
	for i := 0; i < 300; i++ {
		kept = append(kept, new([64]int))
	}
}

//go:noinline
func worker(done chan bool) {
	for usage := (syscall.Rusage{}); time.Duration(usage.Utime.Nano()) < 200*time.Millisecond; {
		frameless(300000)
		litter()
		syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	}
	done <- true
}

func main() {
	done := make(chan bool)
	go worker(done)
	<-done
}
