// Spins in main > a > b > inlined > c until it is killed. Its argument chooses what lies around that chain:
//
//	goroutine  a is called by inGoroutine
//	panic      a is deferred by faults, which has followed a nil pointer
//	clock      c reads the clock, through the vdso
//	garbage    c allocates, so that the collector and the scheduler run
package main

import (
	"os"
	"time"
)

type node struct {
	next *node
	load [6]uint32
}

var (
	mode  string
	state uint32
	kept  [4096]*node
	none  *node
)

//go:noinline
func c() {
	switch mode {
	case "clock":
		state += uint32(time.Now().Nanosecond())
	case "garbage":
		state = state*22695477 + 1
		kept[state>>20] = &node{next: &node{}}
	default:
		for i := 0; i < 1000; i++ {
			state = state*22695477 + 1
		}
	}
}

func inlined() { c() }

//go:noinline
func b() {
	os.Stdout.WriteString("ready\n")
	for {
		inlined()
	}
}

//go:noinline
func a() { b() }

//go:noinline
func inGoroutine() { a() }

//go:noinline
func follows() { state = none.load[0] }

//go:noinline
func faults() {
	defer a()
	follows()
}

func main() {
	mode = os.Args[1]
	switch mode {
	case "goroutine":
		go inGoroutine()
		select {}
	case "panic":
		faults()
	}
	a()
}
