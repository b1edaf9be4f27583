package workflow

import (
	"cmp"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"
)

// A wfTask has the fields of a task in any version of WfFormat.
type wfTask struct {
	ID               string   `json:"id"`
	Name             string   `json:"name"`
	Category         string   `json:"category"`
	Parents          []string `json:"parents"`
	Children         []string `json:"children"`
	InputFiles       []string `json:"inputFiles"`
	OutputFiles      []string `json:"outputFiles"`
	Files            []wfFile `json:"files"`
	Runtime          float64  `json:"runtime"`
	RuntimeInSeconds float64  `json:"runtimeInSeconds"`
}

type wfFile struct {
	ID          string  `json:"id"`
	Name        string  `json:"name"`
	Link        string  `json:"link"`
	Size        float64 `json:"size"`
	SizeInBytes float64 `json:"sizeInBytes"`
}

type wfDocument struct {
	Name     string
	Workflow *struct {
		// Since version 1.5, what a workflow is and how it ran are apart.
		Specification struct {
			Tasks []wfTask
			Files []wfFile
		}
		Execution   struct{ Tasks []wfTask }
		Tasks, Jobs []wfTask
	}
}

// taskNumber is what tells apart the names of tasks that run the same program.
var taskNumber = regexp.MustCompile(`_(ID)?\d+$`)

func (im *importer) readWfFormat(text string) (ok bool) {
	var doc wfDocument
	err := json.Unmarshal([]byte(text), &doc)
	lineAt := func(offset int64) int { return 1 + strings.Count(text[:min(offset, int64(len(text)))], "\n") }
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		im.fail(lineAt(wrong.Offset), "in WfFormat, %s can't be a JSON %s",
			wrong.Field[strings.LastIndexByte(wrong.Field, '.')+1:], wrong.Value)
		return false
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		im.fail(lineAt(syntax.Offset), "not valid JSON: %v", err)
		return false
	}
	if doc.Workflow == nil {
		im.fail(0, `this JSON has no "workflow", so it is not WfFormat; a pipeline file is TOML`)
		return false
	}
	im.name = doc.Name
	w, sizes, seconds := doc.Workflow, map[string]float64{}, map[string]float64{}
	for _, f := range w.Specification.Files {
		sizes[f.ID] = f.SizeInBytes
	}
	for _, t := range w.Execution.Tasks {
		seconds[t.ID] = t.RuntimeInSeconds
	}
	for i, written := range slices.Concat(w.Specification.Tasks, w.Tasks, w.Jobs) {
		name := cmp.Or(written.ID, written.Name)
		if i >= len(w.Specification.Tasks) { // Before version 1.5, edges went by name.
			name = cmp.Or(written.Name, written.ID)
		}
		runs := cmp.Or(written.Category, taskNumber.ReplaceAllString(written.Name, ""))
		t := newTask(name, runs, cmp.Or(seconds[name], written.RuntimeInSeconds, written.Runtime), 0)
		for _, file := range written.InputFiles {
			t.uses(file, "input", sizes[file])
		}
		for _, file := range written.OutputFiles {
			t.uses(file, "output", sizes[file])
		}
		for _, file := range written.Files {
			t.uses(cmp.Or(file.Name, file.ID), file.Link, cmp.Or(file.SizeInBytes, file.Size))
		}
		for _, parent := range written.Parents {
			im.links = append(im.links, link{from: parent, to: name})
		}
		for _, child := range written.Children {
			im.links = append(im.links, link{from: name, to: child})
		}
		im.tasks = append(im.tasks, t)
	}
	return true
}
