package split

import (
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// A service is one copy in the compose file.
type service struct {
	*groupCopy
	part *part
	file string
	// used are the variables in its file.
	used []string
}

// composeText quotes text for YAML, and keeps Compose from reading variables in it.
func composeText(text string) string { return strconv.Quote(strings.ReplaceAll(text, "$", "$$")) }

func (s *splitter) compose(services []service) []byte {
	text := fmt.Appendf(nil,
		`# Written by brume split: a service for each copy of each micro-workflow. The broker is not among them.
# The image is built from Brume's Dockerfile. It runs as user 65532, who must be able to use the data folders.
# A variable without a value here is passed on from where Compose runs.
name: %s

services:
`, composeText(strings.TrimLeft(strings.ToLower(plainName(s.spec.Name))+"-parts", "-_")))
	for _, v := range services {
		if v.machine != "" {
			text = fmt.Appendf(text, "  # Runs on %s.\n", strconv.Quote(v.machine))
		}
		home := s.mountPoint(v.part)
		text = fmt.Appendf(text,
			"  %s:\n    image: ${BRUME_IMAGE:-brume}\n    command: [run, --state, /var/lib/brume, %s]\n",
			composeText(v.name), composeText(path.Join(home, v.file)))
		text = append(text, "    restart: on-failure\n"...)
		if loopback.MatchString(s.via.url) {
			text = append(text, "    network_mode: host # The broker is on this machine.\n"...)
		}
		own := map[string]string{}
		if s.cut.copies != nil {
			own = v.variables()
		}
		if len(own)+len(v.used) > 0 {
			text = append(text, "    environment:\n"...)
		}
		for _, name := range slices.Sorted(maps.Keys(own)) {
			text = fmt.Appendf(text, "      %s: %s\n", name, composeText(own[name]))
		}
		for _, name := range v.used {
			if _, set := own[name]; !set {
				text = fmt.Appendf(text, "      %q:\n", name)
			}
		}
		text = fmt.Appendf(text, "    volumes:\n      - %s\n", composeText("state-"+v.name+":/var/lib/brume"))
		if !slices.Contains(v.part.dataDirs, ".") {
			text = fmt.Appendf(text, "      - %s\n", composeText(".:"+home+":ro"))
		}
		for _, dir := range v.part.dataDirs {
			text = fmt.Appendf(text, "      - %s\n", composeText("./"+dir+":"+path.Join(home, dir)))
		}
		text = append(text, '\n')
	}
	text = append(text, "volumes:\n"...)
	for _, v := range services {
		text = fmt.Appendf(text, "  state-%s:\n", v.name)
	}
	return text
}

// mountPoint is where a container has the parts' folder: deep enough for the paths that lead out of it.
func (s *splitter) mountPoint(p *part) string {
	folders, depth := strings.Split(filepath.ToSlash(s.result.out), "/"), 0
	for _, dir := range p.dataDirs {
		depth = max(depth, strings.Count(dir+"/", "../"))
	}
	return path.Join("/brume", path.Join(folders[max(0, len(folders)-depth):]...))
}
