// Command serve is the test provider that its file is named for, such as
// terraform-provider-sdk_v2.0.0.
package main

import (
	"log"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/terraform-plugin-go/tfprotov5/tf5server"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6/tf6server"

	"github.com/settle/settle/internal/testprovider"
)

func main() {
	if err := serve(); err != nil {
		log.Fatal(err)
	}
}

func serve() error {
	path, err := os.Executable()
	if err != nil {
		return err
	}
	name, version, _ := strings.Cut(filepath.Base(path), "_v")
	if name == "terraform-provider-sdk" {
		return tf5server.Serve(testprovider.SDKSource, testprovider.SDK(version))
	}
	return tf6server.Serve(testprovider.FrameworkSource, testprovider.Framework(version))
}
