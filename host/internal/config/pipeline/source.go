package pipeline

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/BurntSushi/toml"
	"golang.org/x/text/encoding/unicode"

	"github.com/brume-edge/brume/host/internal/config/pack"
)

// MaxFileSize bounds the bytes of a pipeline file.
const MaxFileSize = 1 << 20

// Load reads a pipeline file or a packed one. See Parse.
func (ps Parser) Load(file string) (*Pipeline, Problems) {
	text, err := readBounded(file, MaxFileSize)
	switch {
	case err != nil:
		problems := unreadable(file, "pipeline", err)
		problems[0].Message += nearbyPipelines(file)
		return nil, problems
	case pack.IsExecutable(text):
		return ps.loadPacked(file)
	}
	return ps.Parse(file, text)
}

// nearbyPipelines ends the message for a name that is a folder's, or lacks its extension.
func nearbyPipelines(file string) string {
	if _, err := os.Stat(file + ".toml"); err == nil {
		return "; did you mean " + file + ".toml?"
	}
	entries, _ := os.ReadDir(file)
	for _, entry := range entries {
		if name := entry.Name(); strings.HasSuffix(name, ".toml") &&
			!strings.HasSuffix(name, ".test.toml") && name != "Cargo.toml" {
			return "; name one in it, such as " + filepath.Join(file, name)
		}
	}
	return ""
}

// ReadFile reads up to limit bytes of a file that messages call a file of that kind.
func ReadFile(file, kind string, limit int) ([]byte, Problems) {
	raw, err := readBounded(file, limit)
	switch {
	case err != nil:
		return nil, unreadable(file, kind, err)
	case len(raw) > limit:
		return nil, tooLarge(file, kind, limit)
	}
	return raw, nil
}

// readBounded reads a byte more than limit, if the file has it.
func readBounded(file string, limit int) ([]byte, error) {
	f, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, int64(limit)+1))
}

func unreadable(file, kind string, err error) Problems {
	if onPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = onPath.Err
	}
	return Problems{{File: file, Message: "cannot read the " + kind + " file: " + err.Error()}}
}

func tooLarge(file, kind string, limit int) Problems {
	return Problems{
		{
			File: file, Message: fmt.Sprintf("the file is larger than %s; is it a %s file?",
				FormatSize(int64(limit)), kind),
		},
	}
}

// decodeTOML parses a file's bytes as TOML. Messages call it a file of that kind.
func decodeTOML(file, kind string, raw []byte, limit int) (*Document, Problems) {
	fail := func(line int, format string, args ...any) (*Document, Problems) {
		return nil, Problems{{File: file, Line: line, Message: oneLine(fmt.Sprintf(format, args...))}}
	}
	if len(raw) > limit {
		return nil, tooLarge(file, kind, limit)
	}
	text := PlainText(raw)
	found, tooDeep := locate(text)
	if tooDeep > 0 {
		return fail(tooDeep, "tables and lists are nested more than %d deep", maxNesting)
	}
	root := map[string]any{}
	_, err := toml.Decode(text, &root)
	if err == nil {
		return &Document{
			File: file, Root: root, text: text, places: found,
			bom: bytes.HasPrefix(raw, []byte("\ufeff")), crlf: bytes.Contains(raw, []byte("\r\n")),
		}, nil
	}
	syntax, ok := errors.AsType[toml.ParseError](err)
	if !ok {
		return fail(0, "not valid TOML: %v", err)
	}
	line := syntax.Position.Line
	if isSecretKey(strings.Split(syntax.LastKey, ".")) {
		// The parser's message may quote the value.
		return fail(line, "not valid TOML at or after %q; put its value in single quotes", syntax.LastKey)
	}
	return fail(line, "not valid TOML: %s%s", redactURLs(syntax.Message), syntaxHint(text, kind, line))
}

// syntaxHint recognises the commonest slips on a line that is not TOML.
func syntaxHint(text, kind string, line int) string {
	lines := strings.Split(text, "\n")
	if line < 1 || line > len(lines) {
		return ""
	}
	key, value, assigns := strings.Cut(lines[line-1], "=")
	switch {
	case !utf8.ValidString(text):
		return "; save the file as UTF-8"
	case strings.HasPrefix(key, "```"):
		return "; remove the ``` lines around the " + kind
	case strings.ContainsAny(key+value, "\u00a0\u202f\u200b\u3000"):
		return "; the line has a special space, as pasted from a web page, so type it again"
	case strings.ContainsAny(value, "“”‘’"):
		return `; use straight quotes (")`
	case strings.HasPrefix(strings.TrimSpace(value), "${"):
		return `; a variable goes inside quotes, as "${NAME}"`
	case strings.Contains(value, `\`):
		return "; text with a backslash goes in single quotes"
	case !assigns && strings.Contains(key, ":"):
		return "; a " + kind + " file is TOML (key = value), not YAML or JSON"
	}
	return ""
}

// PlainText undoes what editors do to a file: UTF-16, a byte order mark and other line endings.
func PlainText(raw []byte) string {
	order, wide := unicode.LittleEndian, false
	switch {
	case bytes.HasPrefix(raw, []byte("\xff\xfe")), len(raw) > 1 && raw[0] != 0 && raw[1] == 0:
		wide = true
	case bytes.HasPrefix(raw, []byte("\xfe\xff")), len(raw) > 1 && raw[0] == 0 && raw[1] != 0:
		order, wide = unicode.BigEndian, true
	}
	if wide {
		if narrow, err := unicode.UTF16(order, unicode.IgnoreBOM).NewDecoder().Bytes(raw); err == nil {
			raw = narrow
		}
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimLeft(string(raw), "\ufeff"))
}
