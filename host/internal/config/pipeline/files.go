package pipeline

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

// A File is one that belongs to the pipeline, such as a script or a table. It goes wherever the pipeline goes: into a
// packed file, to the members of a mesh, to the host that it migrates to, and beside the parts of a split.
type File struct {
	// Option is the path of the option that names it.
	Option []string
	// Path is absolute.
	Path string
	// Data is what was read, which is what travels.
	Data []byte
	// Followed says that its reader takes up changes by itself, with no reload.
	Followed bool
}

// PackedName returns the name under which a packed file holds it.
func (f File) PackedName() string { return dotted(f.Option) }

// fileList has the files that have been read, by their packed names.
type fileList struct {
	mu     sync.Mutex
	byName map[string]File
}

// FileAt returns the File that an option names, not yet read. A relative name starts at the pipeline file's folder.
func (p *Pipeline) FileAt(option []string, name string) File {
	if !filepath.IsAbs(name) {
		name = filepath.Join(p.Dir, name)
	}
	return File{Option: slices.Clone(option), Path: name}
}

// ReadFile returns up to limit bytes of the file that an option names, which the caller must not change. A packed
// pipeline gets its own copy, and never the disk's.
//
// A file that is read in this way while the pipeline loads becomes one of its Files.
func (p *Pipeline) ReadFile(option []string, name string, limit int) (_ []byte, err error) {
	file := p.FileAt(option, name)
	if p.Pack == nil {
		file.Data, err = file.Read(limit)
	} else if packed, ok := p.Pack.Files[file.PackedName()]; ok {
		file.Data = packed
	} else {
		err = fmt.Errorf("%s was not packed with the pipeline; write its name with no variable, and pack it again",
			filepath.Base(name))
	}
	p.files.note(file)
	return file.Data, err
}

// Follow notes the version of a file that is now in use, for a reader that takes up changes by itself.
func (p *Pipeline) Follow(file File) {
	file.Followed = true
	p.files.note(file)
}

// note leaves a followed file to its reader, which alone knows whether a version is good.
func (l *fileList) note(file File) {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if name := file.PackedName(); file.Followed || !l.byName[name].Followed {
		l.byName[name] = file
	}
}

// Read returns what the disk holds now, up to limit bytes.
func (f File) Read(limit int) ([]byte, error) {
	info, err := os.Stat(f.Path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("%s does not exist; a relative path starts at the pipeline file's folder", f.Path)
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a file", f.Path)
	}
	data, err := readBounded(f.Path, limit)
	if len(data) > limit {
		return nil, fmt.Errorf("%s is larger than the limit of %s", f.Path, FormatSize(int64(limit)))
	}
	return data, err
}

// Files lists what ReadFile has been asked for, in the order of the options' names.
func (p *Pipeline) Files() (files []File) {
	if p.files == nil {
		return nil
	}
	p.files.mu.Lock()
	defer p.files.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(p.files.byName)) {
		files = append(files, p.files.byName[name])
	}
	return files
}

// OptionWith returns the path of a node's option whose value is written as text. If a variable gave that value, it
// returns the node's own path.
func (p *Pipeline) OptionWith(node, text string) (option []string) {
	var own []string
	eachValue(nil, p.doc.Root, func(path []string, written string) {
		if len(path) < 3 || path[1] != node {
			return
		}
		own = slices.Clone(path[:2])
		if written == text && (option == nil || slices.Compare(path, option) < 0) {
			option = slices.Clone(path)
		}
	})
	if option == nil {
		return own
	}
	return option
}

// variableFiles returns the options of those Files whose names come from variables, and so cannot travel.
func (p *Pipeline) variableFiles() (options [][]string) {
	fixed := map[string]bool{}
	eachValue(nil, p.doc.Root, func(path []string, text string) { fixed[dotted(path)] = len(Variables(text)) == 0 })
	for _, file := range p.Files() {
		if !fixed[file.PackedName()] {
			options = append(options, file.Option)
		}
	}
	return options
}
