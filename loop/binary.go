package loop

import (
	"context"
	"fmt"
	"os"

	"github.com/hashicorp/go-version"

	"github.com/settle/settle/internal/cli"
	"github.com/settle/settle/internal/snapshot"
)

// minimumCLI is the first version whose JSON output is stable.
const minimumCLI = "1.0.0"

// knownCLI saves asking an unchanged program for its version.
type knownCLI struct {
	Stamp   string     `json:"stamp"`
	Flavor  cli.Flavor `json:"flavor"`
	Version string     `json:"version"`
}

// findCLI locates the CLI. It asks the program for its version, and updates known,
// only if the file has changed since known was recorded.
func findCLI(ctx context.Context, name string, known *knownCLI) (cli.Binary, error) {
	path, err := cli.Locate(ctx, name)
	if err != nil {
		return cli.Binary{}, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return cli.Binary{}, err
	}
	stamp := snapshot.Hash(path, fmt.Sprint(info.Size(), info.ModTime().UnixNano()))
	binary := cli.Binary{Path: path, Flavor: known.Flavor}
	if binary.Version, err = version.NewVersion(known.Version); err != nil || stamp != known.Stamp {
		if binary, err = cli.Find(ctx, path, nil); err != nil {
			return cli.Binary{}, err
		}
		*known = knownCLI{Stamp: stamp, Flavor: binary.Flavor, Version: binary.Version.String()}
	}
	return binary, binary.Require(minimumCLI)
}
