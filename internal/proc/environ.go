package proc

import (
	"maps"
	"os"
	"slices"
)

// inherited are the only variables that a child takes from this process.
// Credentials, proxies and anything that starts with TF_ must be passed on
// purpose.
var inherited = []string{
	"HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "TMPDIR", "TZ", "USER",
	"APPDATA", "PATHEXT", "SYSTEMROOT", "TEMP", "TMP", "USERPROFILE", // Windows
}

// Environ returns a child's whole environment, sorted: the allow-list, overlaid
// by each of layers in turn.
func Environ(layers ...map[string]string) []string {
	vars := map[string]string{}
	for _, name := range inherited {
		if value, ok := os.LookupEnv(name); ok {
			vars[name] = value
		}
	}
	for _, layer := range layers {
		maps.Copy(vars, layer)
	}
	env := make([]string, 0, len(vars))
	for name, value := range vars {
		env = append(env, name+"="+value)
	}
	slices.Sort(env)
	return env
}
