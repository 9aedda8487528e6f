// Merge sums profiles of any format, and writes the sum in the format that its name gives.
//
//	go run ./examples/merge all.html monday.pb.gz tuesday.pb.gz
package main

import (
	"errors"
	"log"
	"os"

	"github.com/truestack-dev/truestack"
	"github.com/truestack-dev/truestack/stack"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) < 3 {
		log.Fatal("usage: merge OUTPUT PROFILE...")
	}
	var profiles []*truestack.Profile
	for _, path := range os.Args[2:] {
		p, err := truestack.ReadProfile(path, truestack.ReadOptions{Warn: func(err error) { log.Print(err) }})
		if errors.Is(err, truestack.ErrFormat) {
			log.Printf("passing over %s, which is no profile", path)
			continue
		}
		if err != nil {
			log.Fatal(err)
		}
		profiles = append(profiles, p)
	}
	sum, err := truestack.Merge(profiles...)
	if err != nil {
		log.Fatal(err)
	}
	if err := sum.Write(os.Args[1], stack.Filter{}); err != nil {
		log.Fatal(err)
	}
}
