package protobuf

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/brume-edge/brume/host/internal/base/suggest"
	"github.com/brume-edge/brume/host/internal/core/record"
)

// maxSchemaSize bounds a descriptor set, and each .proto file.
const maxSchemaSize = 4 << 20

// A schema is a file with all that it imports.
type schema struct {
	// files come after those that they import, so the schema's own is the last.
	files []protoreflect.FileDescriptor
	types *dynamicpb.Types
}

func (s *schema) own() protoreflect.FileDescriptor { return s.files[len(s.files)-1] }

// load compiles the format's schema file, and finds its message. It returns nil if there is no such file.
func load(f record.Format) (s *schema, message protoreflect.MessageDescriptor, err error) {
	if f.Schema == "" {
		return nil, nil, nil
	}
	set := []byte(f.SchemaText)
	if len(set) == 0 {
		if set, err = bundle(f.Schema); err != nil {
			return nil, nil, fmt.Errorf("schema: %w", err)
		}
	}
	if s, err = parse(string(set)); err == nil {
		message, err = s.message(f.Text("message"))
	}
	if err != nil {
		return nil, nil, fmt.Errorf("schema %s: %w", f.Schema, err)
	}
	return s, message, nil
}

// bundle returns a schema file as a descriptor set. Imports are sought in its folder, and in those above.
func bundle(path string) ([]byte, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	data, err := readFile(path)
	if set := new(descriptorpb.FileDescriptorSet); err != nil ||
		proto.Unmarshal(data, set) == nil && len(set.File) > 0 && strings.HasSuffix(set.File[0].GetName(), ".proto") {
		return data, err
	}
	return compile(filepath.Base(path), func(name string) (found protocompile.SearchResult, err error) {
		for dir := path; dir != filepath.Dir(dir) && !isStandard(name); {
			dir = filepath.Dir(dir)
			if source, err := readFile(filepath.Join(dir, name)); !errors.Is(err, os.ErrNotExist) {
				return protocompile.SearchResult{Source: strings.NewReader(string(source))}, err
			}
		}
		return found, fmt.Errorf("%s is not in %s, or in a folder above it", name, filepath.Dir(path))
	})
}

func readFile(path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && info.Size() > maxSchemaSize {
		return nil, fmt.Errorf("%s has more than %d bytes", path, maxSchemaSize)
	}
	return os.ReadFile(path)
}

// isStandard reports whether a file comes with every Protobuf compiler.
func isStandard(name string) bool { return strings.HasPrefix(name, "google/protobuf/") }

// compile returns the descriptor set of the named file.
func compile(name string, find protocompile.ResolverFunc) ([]byte, error) {
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(find)}
	files, err := compiler.Compile(context.Background(), name)
	if err != nil {
		return nil, err
	}
	var set descriptorpb.FileDescriptorSet
	for _, file := range withImports(nil, files[0]) {
		set.File = append(set.File, protodesc.ToFileDescriptorProto(file))
	}
	return proto.MarshalOptions{Deterministic: true}.Marshal(&set)
}

// withImports appends a file after those that it imports, each once.
func withImports(files []protoreflect.FileDescriptor, file protoreflect.FileDescriptor) []protoreflect.FileDescriptor {
	if slices.ContainsFunc(files, func(f protoreflect.FileDescriptor) bool { return f.Path() == file.Path() }) {
		return files
	}
	for i := range file.Imports().Len() {
		files = withImports(files, file.Imports().Get(i).FileDescriptor)
	}
	return append(files, file)
}

func parse(descriptorSet string) (*schema, error) {
	var set descriptorpb.FileDescriptorSet
	if err := proto.Unmarshal([]byte(descriptorSet), &set); err != nil || len(set.File) == 0 {
		return nil, errors.New("it is not a descriptor set")
	}
	files, err := protodesc.NewFiles(&set)
	if err != nil {
		return nil, fmt.Errorf("%w; make the descriptor set with protoc --include_imports", err)
	}
	s := &schema{types: dynamicpb.NewTypes(files)}
	for _, listed := range set.File {
		file, err := files.FindFileByPath(listed.GetName())
		if err != nil {
			return nil, err
		}
		s.files = append(s.files, file)
	}
	return s, nil
}

// message finds a type by its full name or its last part. With no name, it must be plain which is meant.
func (s *schema) message(name string) (protoreflect.MessageDescriptor, error) {
	var all, matches []protoreflect.MessageDescriptor
	for _, file := range s.files {
		if !isStandard(file.Path()) {
			all = withNested(all, file.Messages())
		}
	}
	for _, m := range all {
		if string(m.FullName()) == name {
			return m, nil
		}
		if string(m.Name()) == name || name == "" && m.Parent() == s.own() && !isContained(m, all) {
			matches = append(matches, m)
		}
	}
	switch {
	case len(matches) == 1:
		return matches[0], nil
	case len(all) == 0:
		return nil, errors.New("it defines no message")
	case len(matches) == 0 && name != "":
		return nil, fmt.Errorf("it has no message %q%s", name, suggest.Hint(name, names(all)))
	case len(matches) == 0:
		matches = all
	}
	return nil, fmt.Errorf("set message to one of %s", strings.Join(names(matches), ", "))
}

func withNested(
	all []protoreflect.MessageDescriptor, list protoreflect.MessageDescriptors,
) []protoreflect.MessageDescriptor {
	for i := range list.Len() {
		if m := list.Get(i); !m.IsMapEntry() {
			all = withNested(append(all, m), m.Messages())
		}
	}
	return all
}

// isContained reports whether m is the type of a field of another message.
func isContained(m protoreflect.MessageDescriptor, all []protoreflect.MessageDescriptor) bool {
	for _, other := range all {
		for i := range other.Fields().Len() {
			field := other.Fields().Get(i)
			if field.IsMap() {
				field = field.MapValue()
			}
			if other != m && field.Message() == m {
				return true
			}
		}
	}
	return false
}

func names(messages []protoreflect.MessageDescriptor) (names []string) {
	for _, m := range messages {
		names = append(names, string(m.FullName()))
	}
	return names
}
