package testprovider

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	tfaddr "github.com/hashicorp/terraform-registry-address"

	"github.com/settle/settle/internal/mirror"
)

// Mirror builds both releases of both providers into a filesystem mirror at
// root. They are one program, which goes by the name of its file.
func Mirror(root string) error {
	program := filepath.Join(root, "serve")
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", program, "github.com/settle/settle/internal/testprovider/serve")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build the test providers: %w\n%s", err, out)
	}
	for _, source := range []string{SDKSource, FrameworkSource} {
		for _, version := range []string{Old, Current} {
			address := tfaddr.MustParseProviderSource(source)
			dir := mirror.Dir(root, address, version)
			if err := os.MkdirAll(dir, 0o700); err != nil {
				return err
			}
			if err := os.Link(program, filepath.Join(dir, "terraform-provider-"+address.Type+"_v"+version)); err != nil {
				return err
			}
		}
	}
	return os.Remove(program)
}
