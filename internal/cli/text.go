package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// prepend is Unicode's class of characters that join the next one into a single
// grapheme. The CLIs scan JSON by graphemes, so one of these swallows a quote
// or a backslash that follows it.
const prepend = `\x{600}-\x{605}\x{6DD}\x{70F}\x{890}\x{891}\x{8E2}\x{D4E}\x{110BD}\x{110CD}\x{111C2}\x{111C3}` +
	`\x{113D1}\x{1193F}\x{11941}\x{11A3A}\x{11A84}-\x{11A89}\x{11D46}\x{11F02}`

var (
	prepended = regexp.MustCompile(`[` + prepend + `]`)
	// fragile matches what doubling the $ of ${ and the % of %{ cannot protect.
	fragile = regexp.MustCompile(`[\r\x{FEFF}` + prepend + `]|[$%][$%]\{`)
	doubled = strings.NewReplacer("${", "$${", "%{", "%%{")
)

// Literal returns the template that evaluates to text. Every string in a
// .tf.json file is a template, map keys too. None in a .tfvars.json file is.
//
// The CLIs normalize all text to NFC, and JSON carries only valid UTF-8.
func Literal(text string) string {
	if !fragile.MatchString(text) {
		return doubled.Replace(text)
	}
	return "${" + Quote(text) + "}"
}

// Quote returns text as an HCL string of plain ASCII, with nothing to evaluate.
func Quote(text string) string {
	var quoted strings.Builder
	for _, r := range text {
		switch {
		case r >= ' ' && r <= '~' && !strings.ContainsRune(`"\$%`, r):
			quoted.WriteRune(r)
		case r <= 0xFFFF:
			fmt.Fprintf(&quoted, `\u%04x`, r)
		default:
			fmt.Fprintf(&quoted, `\U%08x`, r)
		}
	}
	return `"` + quoted.String() + `"`
}

// Marshal encodes v as indented JSON that the CLIs read as it is meant. They
// misread some of what [json.Marshal] writes.
func Marshal(v any) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(v); err != nil {
		return nil, err
	}
	return prepended.ReplaceAllFunc(out.Bytes(), func(char []byte) (escaped []byte) {
		for _, unit := range utf16.Encode(bytes.Runes(char)) {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		}
		return escaped
	}), nil
}

// Decode returns a configuration or variable file as UTF-8 with no byte order
// mark, the only form that the CLIs always read. An error names the file.
func Decode(name string, data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		return nil, fmt.Errorf("%s is not UTF-8 text: save it as UTF-8", name)
	}
	return text, nil
}
