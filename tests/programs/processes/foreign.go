// The same as foreign.c without arguments.
package main

import "os"

func main() {
	os.Stdout.WriteString("foreign\n")
	os.Exit(7)
}
