package app

import (
	"cmp"
	"context"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// Files are polled, which also sees editors that replace them, swapped links and network disks.
const (
	watchEvery = 500 * time.Millisecond
	maxWatched = 4096
)

// A stamp changes when a file does. That of a missing file is zero.
type stamp struct{ size, modified int64 }

// Watch calls changed when the pipeline's file or one of its modules or other files has changed and then
// stayed the same for a moment, until ctx ends. With Build it watches sources instead of their modules.
func (p *Pipeline) Watch(ctx context.Context, changed func()) {
	tick := time.NewTicker(watchEvery)
	defer tick.Stop()
	known := p.stamps()
	for last := known; ; {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
		now := p.stamps()
		if maps.Equal(now, last) && !maps.Equal(now, known) {
			changed()
			// The reload may have added files. The others keep their earlier stamps, so an edit during it is not
			// missed.
			known = p.stamps()
			for path := range known {
				if before, ok := now[path]; ok {
					known[path] = before
				}
			}
		}
		last = now
	}
}

func (p *Pipeline) stamps() map[string]stamp {
	if live := p.Live(); live != nil {
		p = live.loaded
	}
	stamps := map[string]stamp{}
	look := func(path string) {
		stamps[path] = stamp{}
		if info, err := os.Stat(path); err == nil {
			stamps[path] = stamp{info.Size(), info.ModTime().UnixNano()}
		}
	}
	look(cmp.Or(p.Spec.Executable, p.Spec.File))
	if p.Spec.Pack == nil {
		for _, file := range p.Spec.Files() {
			if !file.Followed {
				look(file.Path)
			}
		}
	}
	for _, node := range p.Spec.Actors {
		if !p.app.Build || node.Source == "" {
			look(p.modulePath(node))
			continue
		}
		// With a final separator, the walk follows a symbolic link.
		root := node.Source + string(filepath.Separator)
		_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			// What can't be read isn't watched.
			switch {
			case err != nil || path == root:
			case len(stamps) >= maxWatched:
				return filepath.SkipAll
			case entry.IsDir() && (entry.Name() == "target" || strings.HasPrefix(entry.Name(), ".")):
				return filepath.SkipDir
			case sourceExtensions[filepath.Ext(path)]:
				look(path)
			}
			return nil
		})
	}
	return stamps
}

var sourceExtensions = map[string]bool{".go": true, ".mod": true, ".rs": true, ".toml": true, ".c": true, ".h": true}
