package split

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/brume-edge/brume/host/internal/base/atomicfile"
	"github.com/brume-edge/brume/host/internal/config/pipeline"
)

// The ledger lists what a split wrote, so that the next may replace that and nothing else.
// After its version it has a line for each file: the SHA-256, two spaces and the name.
const (
	ledgerName    = ".brume-split"
	ledgerVersion = "1\n"
	maxLedger     = 16 << 20
)

func ledgerLine(digest []byte, name string) string { return fmt.Sprintf("%x  %s\n", digest, name) }

// Write puts the files in their folder, and removes those of an earlier split that are no longer
// needed. If that would lose anything that a split did not write, it changes nothing and returns pipeline.Problems.
func (r *Result) Write() error {
	if info, err := os.Stat(r.out); err == nil && !info.IsDir() {
		return fault(r.out, "it is a file; give --out a folder")
	}
	earlier, problems := r.readLedger()
	var lines, changed []string
	for _, name := range slices.Sorted(maps.Keys(r.Files)) {
		digest := sha256.Sum256(r.Files[name])
		line := ledgerLine(digest[:], name)
		switch found, err := r.lineOf(name); {
		case errors.Is(err, fs.ErrNotExist), err == nil && found != line && earlier[found] && !r.isSource(name):
			lines, changed = append(lines, line), append(changed, name)
		case err != nil:
			problems = append(problems,
				fault(filepath.Join(r.out, name), "%v; move it away, or give --out another folder", err)...)
		case found != line:
			problems = append(problems, fault(filepath.Join(r.out, name), "brume split would overwrite this file, "+
				"which it did not write as it is now, or is reading; move it away, or give --out another folder")...)
		case earlier[line]: // An identical file that no split wrote stays the user's.
			lines = append(lines, line)
		}
	}
	if problems != nil {
		return problems
	}
	if err := os.MkdirAll(r.out, 0o777); err != nil {
		return err
	}
	// With both lists in the ledger, a split that is cut short can be run again.
	both := slices.AppendSeq(slices.Clone(lines), maps.Keys(earlier))
	if err := r.replace(ledgerName, []byte(ledgerVersion+strings.Join(both, ""))); err != nil {
		return err
	}
	for _, name := range changed {
		if err := r.replace(name, r.Files[name]); err != nil {
			return err
		}
	}
	for line := range earlier {
		_, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "  ")
		if _, needed := r.Files[name]; needed || name != filepath.Base(name) || r.isSource(name) {
			continue
		}
		if found, _ := r.lineOf(name); found == line {
			if err := os.Remove(filepath.Join(r.out, name)); err != nil {
				return err
			}
		}
	}
	return r.replace(ledgerName, []byte(ledgerVersion+strings.Join(lines, "")))
}

func (r *Result) readLedger() (map[string]bool, pipeline.Problems) {
	path, lines := filepath.Join(r.out, ledgerName), map[string]bool{}
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return lines, nil
	}
	raw, problems := pipeline.ReadFile(path, "ledger", maxLedger)
	text, known := strings.CutPrefix(pipeline.PlainText(raw), ledgerVersion)
	if problems == nil && !known {
		problems = fault(path, "this version of brume split did not write it; give --out another folder")
	}
	for line := range strings.Lines(text) {
		lines[line] = true
	}
	return lines, problems
}

// lineOf returns the ledger's line for a file as it is now.
func (r *Result) lineOf(name string) (string, error) {
	path := filepath.Join(r.out, name)
	info, err := os.Lstat(path)
	if err != nil {
		return "", err
	}
	if !info.Mode().IsRegular() {
		return "", errors.New("it is not a plain file")
	}
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	digest := sha256.New()
	_, err = io.Copy(digest, f)
	return ledgerLine(digest.Sum(nil), name), err
}

func (r *Result) isSource(name string) bool {
	info, err := os.Stat(filepath.Join(r.out, name))
	return err == nil && slices.ContainsFunc(r.sources, func(source string) bool {
		other, err := os.Stat(source)
		return err == nil && os.SameFile(info, other)
	})
}

func (r *Result) replace(name string, content []byte) error {
	return atomicfile.Write(filepath.Join(r.out, name), content, 0o644)
}
