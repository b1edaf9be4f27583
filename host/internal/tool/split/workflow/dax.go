package workflow

import (
	"cmp"
	"encoding/xml"
	"errors"
	"io"
	"strconv"
	"strings"
)

// A daxJob is a job of DAX 2 or 3, or a workflow within the workflow.
type daxJob struct {
	ID      string `xml:"id,attr"`
	Name    string `xml:"name,attr"`
	Runtime string `xml:"runtime,attr"`
	Uses    []struct {
		File string `xml:"file,attr"`
		Name string `xml:"name,attr"`
		Link string `xml:"link,attr"`
		Size string `xml:"size,attr"`
	} `xml:"uses"`
	Profiles []struct {
		Key   string `xml:"key,attr"`
		Value string `xml:",chardata"`
	} `xml:"profile"`
}

type daxChild struct {
	Ref     string `xml:"ref,attr"`
	Parents []struct {
		Ref string `xml:"ref,attr"`
	} `xml:"parent"`
}

func (im *importer) readDAX(text string) (ok bool) {
	d := xml.NewDecoder(strings.NewReader(text))
	// The text is UTF-8 by now, whatever it declares.
	d.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil }
	for roots, inRoot := 0, false; len(im.tasks) <= maxTasks; {
		token, err := d.Token()
		line, _ := d.InputPos()
		switch element := token.(type) {
		case xml.EndElement:
			inRoot = false
		case xml.StartElement:
			if inRoot {
				err = im.readDAXElement(d, &element, line)
				break
			}
			if roots, inRoot = roots+1, true; element.Name.Local != "adag" || roots > 1 {
				im.fail(line, "a DAX file holds one <adag>, but this has <%s> at the top", element.Name.Local)
				return false
			}
			for _, attr := range element.Attr {
				if attr.Name.Local == "name" {
					im.name = attr.Value
				}
			}
		}
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok {
				line, err = syntax.Line, errors.New(syntax.Msg)
			}
			im.fail(line, "not valid XML: %v", err)
			return false
		}
	}
	return true
}

func (im *importer) readDAXElement(d *xml.Decoder, start *xml.StartElement, line int) error {
	number := func(what, text string) float64 {
		x, err := strconv.ParseFloat(cmp.Or(strings.TrimSpace(text), "0"), 64)
		if err != nil {
			im.fail(line, "the %s %q is not a number; write it as 1234.5", what, text)
		}
		return x
	}
	switch start.Name.Local {
	case "job", "dax", "dag":
		var job daxJob
		if err := d.DecodeElement(&job, start); err != nil {
			return err
		}
		for _, profile := range job.Profiles {
			if profile.Key == "runtime" {
				job.Runtime = cmp.Or(job.Runtime, profile.Value)
			}
		}
		t := newTask(job.ID, job.Name, number("runtime", job.Runtime), line)
		for _, use := range job.Uses {
			t.uses(cmp.Or(use.File, use.Name), use.Link, number("size", use.Size))
		}
		im.tasks = append(im.tasks, t)
		return nil
	case "child":
		var child daxChild
		err := d.DecodeElement(&child, start)
		for _, parent := range child.Parents {
			im.links = append(im.links, link{parent.Ref, child.Ref, line})
		}
		return err
	}
	return d.Skip()
}
