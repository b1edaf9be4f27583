package listen

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/gorilla/websocket"

	"github.com/brume-edge/brume/host/internal/core/record"
)

// upgrade serves a websocket. It reads a message only when the last is committed, so the answer to the sender's
// close says that they all are.
func (in *httpInput) upgrade(w http.ResponseWriter, r *http.Request) *refusal {
	upgrader := websocket.Upgrader{CheckOrigin: in.allowsSite}
	conn, err := upgrader.Upgrade(w, r, nil)
	if err != nil {
		return nil // Upgrade has answered.
	}
	defer conn.Close()
	defer context.AfterFunc(in.life, func() { conn.Close() })()
	if in.welcome != "" && conn.WriteMessage(websocket.BinaryMessage, []byte(in.welcome)) != nil {
		return nil
	}
	for meta := in.meta(r); ; {
		stored := in.takeMessage(conn, meta)
		if stored == nil {
			return nil
		}
		select {
		case <-stored:
		case <-in.life.Done():
			return nil
		}
	}
}

// takeMessage hands the next message to the pipeline. It returns nil if the connection is to end.
func (in *httpInput) takeMessage(conn *websocket.Conn, meta record.Meta) (stored chan struct{}) {
	_ = conn.SetReadDeadline(time.Time{}) // It fails only if the next read does.
	_, message, err := conn.NextReader()
	if err != nil {
		return nil
	}
	payload, room, refused := in.readWhole(in.life, &timedMessage{Reader: message, conn: conn}, -1)
	if refused != nil {
		in.room.Release(room)
		if refused.status == http.StatusRequestEntityTooLarge {
			refused = in.tooLarge("a message")
			closing := websocket.FormatCloseMessage(websocket.CloseMessageTooBig, refused.why)
			// The log says it too.
			_ = conn.WriteControl(websocket.CloseMessage, closing, time.Now().Add(writeTimeout))
		}
		in.refusals.warn(in.env.Log, "closed a websocket", "from", conn.RemoteAddr().String(), "cause", refused.why)
		return nil
	}
	it := item{messages: []record.Message{{Payload: payload, Meta: meta}}, room: room, stored: make(chan struct{})}
	if in.put(in.life, it) != nil {
		return nil
	}
	return it.stored
}

// A timedMessage gets a deadline once it is large enough to take room, which others may be waiting for.
type timedMessage struct {
	io.Reader
	conn  *websocket.Conn
	read  int
	timed bool
}

func (h *timedMessage) Read(p []byte) (int, error) {
	if h.read > smallSize && !h.timed {
		h.timed = true
		_ = h.conn.SetReadDeadline(time.Now().Add(readTimeout)) // It fails only if the read does.
	}
	n, err := h.Reader.Read(p)
	h.read += n
	return n, err
}
