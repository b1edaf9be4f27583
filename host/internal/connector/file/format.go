// Package file holds the components that read and write files, standard input
// and standard output.
package file

import (
	"path/filepath"
	"strings"

	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/format/formats"
)

// FormatOf fills in what the user left open and a path's extension tells.
func FormatOf(path string, format record.Format) record.Format { return formats.ForFile(path, format) }

func isGzip(path string) bool { return strings.EqualFold(filepath.Ext(path), ".gz") }
