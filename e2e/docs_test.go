package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/brume-edge/brume/internal/docparts"
	"github.com/brume-edge/brume/internal/must"
	"github.com/brume-edge/brume/internal/rig"
)

// A textFile is a file of the checkout. Its name starts there.
type textFile struct{ path, name, text string }

func filesIn(t *testing.T, suffix string, places ...string) (files []textFile) {
	t.Helper()
	for _, place := range places {
		err := filepath.WalkDir(filepath.Join(root, place), func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || !strings.HasSuffix(path, suffix) {
				return err
			}
			text, err := os.ReadFile(path)
			files = append(files, textFile{path, strings.TrimPrefix(path, root+"/"), string(text)})
			return err
		})
		if err != nil && !os.IsNotExist(err) {
			t.Fatal(err)
		}
	}
	return files
}

func pages(t *testing.T) []textFile {
	return filesIn(t, ".md", "README.md", "CHANGELOG.md", "CONTRIBUTING.md", "docs", "examples", "bench", "sdk")
}

// A block is fenced text in Markdown, with the prose that comes before it.
type block struct {
	lang, text, before string
	line               int
}

var (
	fenced        = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")
	inlineCode    = regexp.MustCompile("`([^`]+)`")
	wholePipeline = regexp.MustCompile(`(?m)^\[input\.`)
)

func blocks(page string) (all []block) {
	end := 0
	for _, at := range fenced.FindAllStringSubmatchIndex(page, -1) {
		all = append(all, block{
			page[at[2]:at[3]], page[at[4]:at[5]], page[end:at[0]], strings.Count(page[:at[0]], "\n") + 1,
		})
		end = at[1]
	}
	return all
}

var (
	unsetVariable = regexp.MustCompile(`\$\{(\w+)\}`)
	modulePath    = regexp.MustCompile(`wasm = "(?:[^"]*/)?([\w-]+)\.wasm"`)
	tlsFile       = regexp.MustCompile(`(root_cas_file|cert_file|key_file) = "[^"]*"`)
	// ownFile matches the name of a file that is read while a pipeline loads.
	ownFile = regexp.MustCompile(`\b(schema|script|table) = "[\w/.-]+\.(avsc|proto|js|csv)"`)
	// The reader's own modules and plugins are not there to be checked.
	absentModule = regexp.MustCompile(`\.wasm (does not exist|is not built yet)|: ok$`)
)

func sampleValue(variable string) string {
	switch {
	case strings.Contains(variable, "KAFKA"):
		return "localhost:9092"
	case strings.Contains(variable, "BROKER"), strings.Contains(variable, "MQTT") && !strings.Contains(variable, "_"):
		return "tcp://localhost:1883"
	case strings.Contains(variable, "DATABASE"):
		return "postgres://localhost/plant"
	case strings.Contains(variable, "URL"), variable == "REGISTRY":
		return "http://localhost:8081"
	}
	return "sample"
}

func TestPipelinesInTheDocsPassCheck(t *testing.T) {
	s, certs := newSite(t), rig.TempCerts(t)
	s.write("sample.avsc", `{"type": "record", "name": "r", "fields": [{"name": "n", "type": "long"}]}`)
	s.write("sample.proto", `syntax = "proto3"; message R { int64 n = 1; }`)
	s.write("sample.js", "export function receive() {}")
	s.write("sample.csv", "id,device,name\n1,a,Press\n")
	args := []string{"check"}
	for _, page := range pages(t) {
		for _, b := range blocks(page.text) {
			if b.lang != "toml" || !wholePipeline.MatchString(b.text) {
				continue
			}
			for _, m := range unsetVariable.FindAllStringSubmatch(b.text, -1) {
				s.setenv(m[1], sampleValue(m[1]))
			}
			text := modulePath.ReplaceAllStringFunc(b.text, func(option string) string {
				source := "plugins/" + modulePath.FindStringSubmatch(option)[1]
				if _, err := os.Stat(filepath.Join(root, source)); err != nil {
					return option
				}
				return fmt.Sprintf("wasm = %q", module(t, source))
			})
			text = tlsFile.ReplaceAllStringFunc(text, func(option string) string {
				name := tlsFile.FindStringSubmatch(option)[1]
				return fmt.Sprintf("%s = %q", name, map[string]string{
					"root_cas_file": certs.CAFile, "cert_file": certs.ClientCertFile, "key_file": certs.ClientKeyFile,
				}[name])
			})
			// The padding makes a problem's line that of the page.
			name := fmt.Sprintf("%s-%d.toml", strings.ReplaceAll(page.name, "/", "-"), b.line)
			s.write(name, strings.Repeat("\n", b.line)+ownFile.ReplaceAllString(text, `$1 = "sample.$2"`))
			args = append(args, name)
		}
	}
	p := s.start(args...)
	_, err := p.Wait()
	s.must(err)
	said := lines(p.Stderr.String())
	if len(args) < 5 || len(said) < len(args)-1 {
		p.fatalf("too few pipelines were checked")
	}
	for _, line := range said {
		if !absentModule.MatchString(line) && !strings.Contains(line, " WARN ") {
			t.Error(line)
		}
	}
}

var (
	commandLine = regexp.MustCompile(`(?m)(?:^|[;&|$] |^(?:\w+=\S+ )+|^sudo (?:-u \w+ )?) *(?:\./)?brume ([a-z-].*)`)
	quotedWords = regexp.MustCompile(`'[^']*'|"[^"]*"`)
	endOfLine   = regexp.MustCompile(` [|#<>&;].*|;.*`)
	flagWord    = regexp.MustCompile(`(?:^|[ \[])(--?[a-z][a-z-]*)`)
	helpFlag    = regexp.MustCompile(`(?m)^  (?:(-\w), |    )(--[a-z-]+)`)
	helpCommand = regexp.MustCompile(`(?m)^  ([a-z]+) +[A-Z]`)
)

// A usage is what a command's help lists.
type usage struct {
	help            string
	commands, flags []string
}

func (s *site) usage(known map[string]usage, command ...string) usage {
	u, ok := known[strings.Join(command, " ")]
	if !ok {
		u.help = s.run(0, append(slices.Clone(command), "--help")...).Stdout.String()
		for _, m := range helpCommand.FindAllStringSubmatch(u.help, -1) {
			u.commands = append(u.commands, m[1])
		}
		for _, m := range helpFlag.FindAllStringSubmatch(u.help, -1) {
			u.flags = append(u.flags, m[1:]...)
		}
		known[strings.Join(command, " ")] = u
	}
	return u
}

func TestCommandLinesInTheDocsExist(t *testing.T) {
	s, known, checked := newSite(t), map[string]usage{}, 0
	for _, page := range pages(t) {
		var code []string
		for _, b := range blocks(page.text) {
			if b.lang == "sh" || b.lang == "console" || b.lang == "bash" {
				code = append(code, strings.ReplaceAll(b.text, "\\\n", ""))
			}
		}
		for _, m := range inlineCode.FindAllStringSubmatch(fenced.ReplaceAllString(page.text, ""), -1) {
			code = append(code, strings.ReplaceAll(m[1], "\n", " "))
		}
		for _, m := range commandLine.FindAllStringSubmatch(strings.Join(code, "\n"), -1) {
			line := endOfLine.ReplaceAllString(quotedWords.ReplaceAllString(m[1], "TEXT"), "")
			var command []string
			for _, word := range strings.Fields(line) {
				if u := s.usage(known, command...); slices.Contains(u.commands, word) {
					command = append(command, word)
					continue
				} else if len(u.commands) > 0 && strings.Trim(word, "abcdefghijklmnopqrstuvwxyz") == "" {
					t.Errorf("%s: brume %s: there is no command %s", page.name, m[1], word)
				}
				break
			}
			for _, flag := range flagWord.FindAllStringSubmatch(line, -1) {
				if checked++; !slices.Contains(s.usage(known, command...).flags, flag[1]) {
					t.Errorf("%s: brume %s: there is no flag %s", page.name, m[1], flag[1])
				}
			}
		}
	}
	if checked < 20 {
		t.Errorf("found only %d flags", checked)
	}
}

var (
	link        = regexp.MustCompile(`\]\(([^):\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

// anchors returns those that GitHub gives the headings of a page.
func anchors(page string) (all []string) {
	for _, h := range heading.FindAllStringSubmatch(fenced.ReplaceAllString(page, ""), -1) {
		all = append(all, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-"))
	}
	return all
}

func TestLinksInTheDocsResolve(t *testing.T) {
	for _, page := range pages(t) {
		prose := inlineCode.ReplaceAllString(fenced.ReplaceAllString(page.text, ""), "")
		for _, m := range link.FindAllStringSubmatch(prose, -1) {
			file, anchor, _ := strings.Cut(m[1], "#")
			path := filepath.Join(filepath.Dir(page.path), cmp.Or(file, filepath.Base(page.path)))
			if _, err := os.Stat(path); err != nil {
				t.Errorf("%s links to %s, which is not there", page.name, file)
			} else if anchor != "" && !slices.Contains(anchors(string(must.Read(t, path))), anchor) {
				t.Errorf("%s links to %s, which is no heading", page.name, m[1])
			}
		}
	}
}

func TestTheIndexListsEveryPage(t *testing.T) {
	index := string(must.Read(t, filepath.Join(root, "docs", "README.md")))
	for _, page := range filesIn(t, ".md", "docs") {
		if name := strings.TrimPrefix(page.name, "docs/"); name != "README.md" {
			must.Contain(t, index, "]("+name+")")
		}
	}
}

// sharedHelp matches the parts of a command's help that all commands have, or that their own sections give.
var sharedHelp = regexp.MustCompile(
	`(?m)^(Global Flags:\n(.+\n)+|Flags:\n +-h, --help .*\n$| +-h, --help .*\n|Use "brume .*\n)`)

// helpSections returns a section for each command below the given one.
func (s *site) helpSections(known map[string]usage, parent ...string) (text string) {
	for _, name := range s.usage(known, parent...).commands {
		if name == "help" || name == "completion" {
			continue
		}
		command := append(slices.Clone(parent), name)
		help := strings.TrimSpace(sharedHelp.ReplaceAllString(s.usage(known, command...).help, ""))
		title := strings.Repeat("#", 1+len(command)) + " brume " + strings.Join(command, " ")
		text += "\n" + title + "\n\n```text\n" + help + "\n```\n" + s.helpSections(known, command...)
	}
	return text
}

// paramSections returns a section for each standard actor.
func (s *site) paramSections() (text string) {
	actors, _, _ := strings.Cut(s.run(0, "list").Stdout.String(), "\n\n")
	for _, row := range strings.Split(actors, "\n")[1:] {
		var actor struct {
			Name, Summary string
			Params        []struct {
				Name, Type, Help string
				Default          json.RawMessage
				Required         bool
				ShapesState      bool `json:"shapes_state"`
			}
		}
		inspected := s.run(0, "inspect", "--json", strings.Fields(row)[0]).Stdout.String()
		must.OK(s.t, json.Unmarshal([]byte(inspected), &actor))
		text += fmt.Sprintf("\n## %s\n\n%s\n", actor.Name, actor.Summary)
		if len(actor.Params) > 0 {
			text += "\n" + docparts.Header("Param", "Type", "Default", "Meaning")
		}
		for _, p := range actor.Params {
			if p.ShapesState {
				p.Help += " Shapes state."
			}
			text += docparts.Row("`"+p.Name+"`", p.Type, docparts.Default(string(p.Default), p.Required), p.Help)
		}
	}
	return text
}

func TestTheReferenceIsCurrent(t *testing.T) {
	s, folder := newSite(t), filepath.Join(root, "docs", "reference")
	docparts.Part(t, filepath.Join(folder, "commands.md"), "commands", s.helpSections(map[string]usage{}))
	docparts.Part(t, filepath.Join(folder, "params.md"), "params", s.paramSections())
}
