package protobuf

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile"
	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/brume-edge/brume/host/internal/format/registry"
)

var language = registry.Language[*schema]{Name: "Protobuf", Type: sr.TypeProtobuf, Join: join, Parse: parse}

// join makes a descriptor set of a registry's schemas. Each is a .proto file, or a descriptor in base64.
func join(parts []registry.Part) (string, error) {
	const own = "registered-schema.proto"
	parts = slices.Clone(parts)
	parts[len(parts)-1].Name = own
	set, err := compile(own, func(name string) (found protocompile.SearchResult, err error) {
		i := slices.IndexFunc(parts, func(p registry.Part) bool { return p.Name == name })
		if i < 0 || isStandard(name) {
			return found, fmt.Errorf("the schema has no reference named %s", name)
		}
		descriptor, err := base64.StdEncoding.DecodeString(parts[i].Text)
		if err != nil {
			return protocompile.SearchResult{Source: strings.NewReader(parts[i].Text)}, nil
		}
		found.Proto = new(descriptorpb.FileDescriptorProto)
		err = proto.Unmarshal(descriptor, found.Proto)
		found.Proto.Name = &name
		return found, err
	})
	return string(set), err
}

// parts returns a file and what it imports, as a registry takes them.
func parts(own protoreflect.FileDescriptor) (parts []registry.Part, _ error) {
	for _, file := range withImports(nil, own) {
		if isStandard(file.Path()) {
			continue
		}
		descriptor := protodesc.ToFileDescriptorProto(file)
		data, err := proto.MarshalOptions{Deterministic: true}.Marshal(descriptor)
		if err != nil {
			return nil, err
		}
		parts = append(parts, registry.Part{
			Name: file.Path(), Text: base64.StdEncoding.EncodeToString(data),
			Imports: slices.DeleteFunc(descriptor.Dependency, isStandard),
		})
	}
	return parts, nil
}

// After the id, Confluent's framing names the type by its place in the file: a count, and an index for each level of
// nesting. A count of 0 stands for the file's first type.

func appendPlace(dst []byte, message protoreflect.MessageDescriptor) []byte {
	var place []int
	for d := protoreflect.Descriptor(message); d.Parent() != nil; d = d.Parent() {
		place = slices.Insert(place, 0, d.Index())
	}
	if slices.Equal(place, []int{0}) {
		place = nil
	}
	dst = binary.AppendVarint(dst, int64(len(place)))
	for _, index := range place {
		dst = binary.AppendVarint(dst, int64(index))
	}
	return dst
}

var errPlace = errors.New("the message names a type that its schema lacks")

func cutPlace(body []byte, file protoreflect.FileDescriptor) (m protoreflect.MessageDescriptor, rest []byte, _ error) {
	count, n := binary.Varint(body)
	if n <= 0 || count < 0 {
		return nil, nil, errPlace
	}
	body = body[n:]
	list := file.Messages()
	for range max(count, 1) {
		var index int64
		if count > 0 {
			if index, n = binary.Varint(body); n <= 0 {
				return nil, nil, errPlace
			}
			body = body[n:]
		}
		if index < 0 || index >= int64(list.Len()) {
			return nil, nil, errPlace
		}
		m = list.Get(int(index))
		list = m.Messages()
	}
	return m, body, nil
}
