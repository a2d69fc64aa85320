// Package install tests that the module can be installed as users install it,
// and that the README's program then works.
package install
