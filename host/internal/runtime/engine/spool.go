package engine

import (
	"cmp"
	"errors"
	"hash/crc32"
	"os"

	"github.com/klauspost/compress/s2"

	"github.com/brume-edge/brume/host/internal/base/wire"
	"github.com/brume-edge/brume/host/internal/core/record"
	"github.com/brume-edge/brume/host/internal/state/store"
)

// spoolPage is how many bytes of results are compressed, and read back, at a time.
const spoolPage = 32 << 10

// A scratch holds the results of one step that are too many to keep as they are. Most steps never use it.
type scratch struct {
	dir       string
	maxInHeap int64
	// file has no name, so that not even a crash leaves it behind.
	file           *os.File
	inFile, inHeap int64
	// shared has what results point to, and places is its inverse.
	shared []shared
	places map[shared]int
	// err is the first failure to read a page. A spool ends early after one.
	err error
}

type shared struct {
	port   *port
	layout record.Layout
	source *record.Source
	letter *store.DeadLetter
}

// A page is some results of a spool. If it has no data, that is in the file.
type page struct {
	data         []byte
	offset, size int64
	sum          uint32
}

func (s *scratch) reset() {
	if s.file != nil {
		s.file.Close()
	}
	*s = scratch{dir: s.dir, maxInHeap: s.maxInHeap}
}

func (s *scratch) keep(content []byte) page {
	data := s2.Encode(nil, content)
	p := page{offset: s.inFile, size: int64(len(data)), sum: crc32.Checksum(data, castagnoli)}
	// Where there is no room on the disk, memory has to do.
	if s.inHeap >= s.maxInHeap && s.write(data) == nil {
		s.inFile += p.size
		return p
	}
	p.data, s.inHeap = append([]byte(nil), data...), s.inHeap+p.size
	return p
}

func (s *scratch) write(data []byte) (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp(s.dir, "results-"); err != nil {
			return err
		}
		_ = os.Remove(s.file.Name()) // At worst it stays.
	}
	_, err = s.file.WriteAt(data, s.inFile)
	return err
}

func (s *scratch) load(p page) ([]byte, error) {
	if p.data == nil {
		p.data = make([]byte, p.size)
		if _, err := s.file.ReadAt(p.data, p.offset); err != nil {
			return nil, err
		}
		if crc32.Checksum(p.data, castagnoli) != p.sum {
			return nil, errors.New("the disk gave back other results than it was given; check the disk")
		}
	}
	return s2.Decode(nil, p.data)
}

// A spool is a list of results in a scratch. It can be read, any number of times, once it is closed.
type spool struct {
	*scratch
	pages []page
	open  []byte
	len   int
}

func (s *spool) add(r *result) {
	refers := shared{r.port, r.Layout, r.Origin.Source, r.letter}
	place, known := s.places[refers]
	if !known {
		if place, s.shared = len(s.shared), append(s.shared, refers); s.places == nil {
			s.places = map[shared]int{}
		}
		s.places[refers] = place
	}
	if len(s.open) == 0 {
		s.open = append(s.open, 1) // A wire.Reader expects a version.
	}
	for _, n := range [...]int64{
		int64(place), r.Origin.At, r.Time, r.Arrival, r.Watermark, int64(r.Seq), int64(r.Device), int64(r.index),
	} {
		s.open = wire.Int(s.open, n)
	}
	s.open = record.AppendMeta(wire.Bytes(wire.Bytes(wire.Bytes(s.open, r.Payload), r.Key), r.timerKey), r.Meta)
	if s.len++; len(s.open) >= spoolPage {
		s.pages, s.open = append(s.pages, s.keep(s.open)), s.open[:0]
	}
}

func (s *spool) close() {
	if len(s.open) > 0 {
		s.pages = append(s.pages, s.keep(s.open))
	}
	s.open = nil
}

// A spoolReader reads a spool from its start. What it returns stays valid.
type spoolReader struct {
	*scratch
	pages []page
	wire  wire.Reader
	meta  record.Meta
}

func (s *spool) reader() *spoolReader { return &spoolReader{scratch: s.scratch, pages: s.pages} }

// next fills in the next result, and reports whether there was one.
func (s *spoolReader) next(r *result) bool {
	if !s.wire.More() {
		if len(s.pages) == 0 {
			return false
		}
		content, err := s.load(s.pages[0])
		if s.err = cmp.Or(s.err, err); s.err != nil {
			return false
		}
		s.pages, s.wire = s.pages[1:], wire.NewReader(content, 1)
	}
	w := &s.wire
	refers := s.shared[w.Int()]
	r.port, r.Layout, r.Origin.Source, r.letter = refers.port, refers.layout, refers.source, refers.letter
	r.Origin.At, r.Time, r.Arrival, r.Watermark = w.Int(), w.Int(), w.Int(), w.Int()
	r.Seq, r.Device, r.index = int32(w.Int()), uint32(w.Int()), int32(w.Int())
	r.Payload, r.Key, r.timerKey, r.Meta = w.Bytes(), w.Bytes(), w.Bytes(), record.ReadMeta(w, nil, s.meta)
	s.meta = r.Meta
	return true
}
