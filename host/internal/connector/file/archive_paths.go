package file

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/brume-edge/brume/host/internal/connector"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/core/stream"
	"github.com/brume-edge/brume/host/internal/format"
)

// maxNameSize is the most bytes that common file systems take in the name of one file or folder.
const maxNameSize = 255

// paths chooses each record's file in an archive.
type paths struct {
	// folder is what all the paths start with, and template gives a file's name below it.
	folder   string
	template *connector.Template
	gzip     bool
}

func newPaths(o *connector.Options, env connector.Env, path string) paths {
	zone, err := record.ParseZone(o.Text("time_zone"))
	if err != nil {
		o.Fail("time_zone", "%w", err)
	}
	timed := func(layout string) connector.Computed {
		return func(dst []byte, rec *stream.Outgoing) []byte {
			return time.Unix(0, rec.Time).In(zone).AppendFormat(dst, layout)
		}
	}
	fixed, _, _ := strings.Cut(path, "{")
	folder, _ := filepath.Split(fixed)
	name := path[len(folder):]
	p := paths{folder: env.Path(filepath.Clean(folder)), gzip: isGzip(path)}
	p.template, err = connector.NewTemplateWith(name, escapeName,
		map[string]connector.Computed{"date": timed(time.DateOnly), "hour": timed("15")})
	if err != nil {
		o.Fail("path", "%w", err)
	} else if levels := strings.Split(name, "/"); slices.Contains(levels, "..") {
		o.Fail("path", `".." after a {name} would leave the archive's folder; remove it`)
	} else if last := levels[len(levels)-1]; last == "" || last == "." {
		o.Fail("path", "this is a folder; add a file's name, such as readings.jsonl")
	}
	return p
}

// escapeName keeps a value to one visible name that FAT and Windows take too. It writes other bytes as URLs do.
func escapeName(dst, text []byte, _ string) []byte {
	if len(text) == 0 {
		return append(dst, '_')
	}
	for i := 0; i < len(text); {
		r, size := utf8.DecodeRune(text[i:])
		if r == utf8.RuneError || unicode.IsControl(r) || strings.ContainsRune(`/\%:*?"<>|`, r) || i == 0 && r == '.' {
			dst, size = fmt.Appendf(dst, "%%%02X", text[i]), 1
		} else {
			dst = append(dst, text[i:i+size]...)
		}
		i += size
	}
	return dst
}

// check says why no record can be written under a name, if that is so.
func (p paths) check(name string) error {
	if only, ok := p.template.Constant(); ok && name == only {
		return nil
	} else if ok || !filepath.IsLocal(name) {
		return format.Unfit(fmt.Errorf("%q is not a file of this archive", name))
	}
	levels := strings.Split(name, "/")
	if slices.ContainsFunc(levels, func(level string) bool { return len(level) > maxNameSize }) {
		return format.Unfit(fmt.Errorf("a name in the path %.100q has more than %d bytes; use a shorter field",
			name, maxNameSize))
	}
	path := p.folder
	for i, level := range levels {
		path = filepath.Join(path, level)
		switch info, err := os.Lstat(path); {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
			return err
		case i < len(levels)-1 && !info.IsDir(), i == len(levels)-1 && !info.Mode().IsRegular():
			return format.Unfit(fmt.Errorf("%s is in the way; an archive holds only plain files and folders, "+
				"and follows no link, so move it away", path))
		}
	}
	return nil
}
