// Command serve is the twin provider as a process.
package main

import (
	"log"

	"github.com/hashicorp/terraform-plugin-go/tfprotov5/tf5server"

	"github.com/settle/settle/internal/bench/twin"
)

func main() {
	if err := tf5server.Serve(twin.Source, twin.New); err != nil {
		log.Fatal(err)
	}
}
