package redact

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSecretsGoInEverySpellingAndWordsThatHoldThemStay(t *testing.T) {
	var s Set
	s.AddSecrets("p@ss \"word\"", "line one\nline two!", `{"key": "inner-secret"}`, "abc", "", " ")
	s.AddSettings("postgres", "https://ada:hunter2@host/")
	for text, want := range map[string]string{
		`xp@ss "word"x`:                    "x#x",
		`"p@ss \"word\""`:                  `"#"`,
		"?p=p%40ss+%22word%22":             "?p=#",
		"Basic cEBzcyAid29yZCI=":           "Basic #=",
		"  line one\n  line two!":          "  #\n  #",
		"bad key inner-secret":             "bad key #",
		"abc, not abcd":                    "#, not abcd",
		"postgresql_role: user postgres":   "postgresql_role: user #",
		"the password hunter2 has expired": "the password # has expired",
	} {
		assert.Equal(t, strings.ReplaceAll(want, "#", "(sensitive)"), s.Redact(text))
	}
}

func FuzzRedact(f *testing.F) {
	f.Add("before ", "se\"cr\net", " after")
	f.Fuzz(func(t *testing.T, before, secret, after string) {
		if len(secret) < shortSecret || strings.TrimSpace(secret) == "" {
			t.Skip("too short to be found inside a word")
		}
		var s Set
		s.AddSecrets(secret)
		for shown := range strings.SplitSeq(s.Redact(before+secret+secret+after), "(sensitive)") {
			require.NotContains(t, shown, secret)
		}
	})
}
