// Package cgroup finds the memory limit that Linux has put on this process.
package cgroup

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// MemoryLimit returns the limit in bytes as it was at the first call, or 0 if there is none.
var MemoryLimit = sync.OnceValue(func() int64 { return memoryLimit(os.DirFS("/")) })

// unlimited is below what version 1 shows for no limit, which depends on the size of a page.
const unlimited = 1 << 62

// memoryLimit returns the least limit of the process's cgroup and of those above it. Unreadable files are ignored.
func memoryLimit(root fs.FS) int64 {
	read := func(name ...string) string {
		text, _ := fs.ReadFile(root, strings.TrimPrefix(path.Join(name...), "/"))
		return string(text)
	}
	least := int64(unlimited)
	note := func(text string) {
		if n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64); err == nil && n > 0 {
			least = min(least, n)
		}
	}
	own := memberships(read("/proc/self/cgroup"))
	for _, m := range mounts(read("/proc/self/mountinfo")) {
		dir, ok := m.below(own[m.version])
		if !ok {
			continue
		}
		// This covers the cgroups above a container's own, which it can't see.
		_, rest, _ := strings.Cut(read(m.point, dir, "memory.stat"), "hierarchical_memory_limit ")
		inherited, _, _ := strings.Cut(rest, "\n")
		note(inherited)
		for ; ; dir = path.Dir(dir) {
			for _, file := range limitFiles[m.version] {
				note(read(m.point, dir, file))
			}
			if dir == "/" {
				break
			}
		}
	}
	return least % unlimited
}

// limitFiles is by cgroup version. Past memory.high a process is slowed to a crawl, so that counts as a limit too.
var limitFiles = map[int][]string{1: {"memory.limit_in_bytes"}, 2: {"memory.max", "memory.high"}}

func hasMemory(list string) bool { return slices.Contains(strings.Split(list, ","), "memory") }

// memberships returns the process's cgroup in each version, from lines of ID:CONTROLLERS:PATH.
func memberships(text string) map[int]string {
	own := map[int]string{}
	for line := range strings.Lines(text) {
		switch fields := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3); {
		case len(fields) < 3:
		case fields[0] == "0":
			own[2] = fields[2]
		case hasMemory(fields[1]):
			own[1] = fields[2]
		}
	}
	return own
}

// A mount shows the cgroup root, and those below it, in the folder point.
type mount struct {
	version     int
	root, point string
}

var unescape = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace

// mounts reads lines of ID PARENT DEVICE ROOT POINT ... - TYPE SOURCE OPTIONS.
func mounts(text string) (all []mount) {
	for line := range strings.Lines(text) {
		before, after, _ := strings.Cut(line, " - ")
		switch where, what := strings.Fields(before), strings.Fields(after); {
		case len(where) < 5 || len(what) < 2:
		case what[0] == "cgroup2":
			all = append(all, mount{2, unescape(where[3]), unescape(where[4])})
		case what[0] == "cgroup" && hasMemory(what[len(what)-1]):
			all = append(all, mount{1, unescape(where[3]), unescape(where[4])})
		}
	}
	return all
}

// below returns a cgroup's path from the mount's root. It is false if the mount doesn't show it.
func (m mount) below(cgroup string) (string, bool) {
	rest, ok := strings.CutPrefix(cgroup+"/", strings.TrimSuffix(m.root, "/")+"/")
	return path.Join("/", rest), ok && cgroup != "" && !slices.Contains(strings.Split(rest, "/"), "..")
}
