//go:build unix

package exec

import (
	"testing"

	"example.org/mds/providers"
	"example.org/mds/providers/internal/kindtest"
)

func TestEntryReachesTheProgramAsText(t *testing.T) {
	t.Setenv("MDS_PASSWORD", "secret")
	dir := kindtest.Dir(t, map[string]string{"model": "T1", "show.sh": `#!/bin/sh
printf 'description: %s\n' "$MDS_DN" "$MDS_ATTR_HOSTNAME" "$1" "$UNIT" "$MDS_PASSWORD"
echo "model: $(cat model)"
`})
	provider := kindtest.New(t, "exec", dir, `{command: [./show.sh, "$HOME *"], env: {UNIT: MiB}, pass: [hostName]}`)
	host := "$(echo x); `echo y`"
	kindtest.Want(t, provider, host, providers.Values{"description": {"hn=" + host + ",o=Grid", host, "$HOME *", "MiB"}, "model": {"T1"}})
}

func TestFailuresNameTheirCause(t *testing.T) {
	for script, text := range map[string]string{
		"echo 'cpuCount: 1'; echo broken >&2; exit 3": `exit status 3: "broken"`,
		"echo; echo cpuCount=1":                       `line 2 is not "attribute: value"`,
		"yes":                                         "printed more than",
	} {
		kindtest.WantFailure(t, kindtest.New(t, "exec", "", `command: [sh, -c, "`+script+`"]`), "a", text)
	}
}

func TestBadOptions(t *testing.T) {
	kindtest.WantRefused(t, "exec", t.TempDir(), map[string]string{
		"{}":                             "command: no program",
		"command: [./absent]":            `cannot run "./absent"`,
		"command: [uptime -p]":           "each argument",
		"{command: [sh], env: {A=B: c}}": "env",
		"comand: [sh]":                   "comand",
	})
}
