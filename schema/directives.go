package schema

import (
	"fmt"
	"strings"
)

// readDirectives splits a file in slapd.conf form, where an indented line continues the one before.
func readDirectives(path, text string) ([]directive, error) {
	var directives []directive
	var bodies [][]string
	number := 0
	for line := range strings.Lines(text) {
		number++
		content := trimBlanks(line)
		switch {
		case content == "" || content[0] == '#':
		case isBlank(line[0]) && len(bodies) > 0 || content[0] == ')' && len(bodies) > 0:
			bodies[len(bodies)-1] = append(bodies[len(bodies)-1], content)
		default:
			end := strings.IndexAny(content+" ", " \t(")
			if end == 0 {
				return nil, fmt.Errorf("%s:%d: a continuation line must be indented", path, number)
			}
			directives = append(directives, directive{line: number, keyword: content[:end]})
			bodies = append(bodies, []string{content[end:]})
		}
	}
	for i, body := range bodies {
		directives[i].text = strings.Join(body, " ")
	}
	return directives, nil
}
