package mcp

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/clawsup/clawsup/internal/loop"
)

// maxLine holds the longest request that can be accepted, however it is escaped.
const maxLine = 4 << 20

// stdio is MCP's transport of one message to a line. The SDK's own ends the server
// at a line that it cannot read, and leaves pending calls unanswered when its input ends.
type stdio struct {
	in       io.Reader
	messages chan jsonrpc.Message // closed when the input ends
	answered chan struct{}
	closed   chan struct{}
	closing  sync.Once

	mu      sync.Mutex // guards out and pending
	out     io.Writer
	pending map[jsonrpc.ID]bool
}

func newStdio(in io.Reader, out io.Writer) *stdio {
	return &stdio{
		in: in, out: out, pending: map[jsonrpc.ID]bool{},
		messages: make(chan jsonrpc.Message), answered: make(chan struct{}, 1), closed: make(chan struct{}),
	}
}

func (s *stdio) Connect(context.Context) (sdk.Connection, error) {
	go s.scan() // a read of stdin cannot be interrupted, so nobody waits for it
	return s, nil
}

func (s *stdio) scan() {
	defer close(s.messages)
	reader := bufio.NewReader(s.in)
	for {
		line, err := readLine(reader)
		if message := s.decode(line); message != nil {
			select {
			case s.messages <- message:
			case <-s.closed:
				return
			}
		}
		if err != nil {
			return
		}
	}
}

// readLine consumes a whole line, and keeps only enough to show that it is over maxLine.
func readLine(reader *bufio.Reader) (line []byte, err error) {
	for {
		part, err := reader.ReadSlice('\n')
		if len(line) <= maxLine {
			line = append(line, part...)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, err
		}
	}
}

// decode returns nil for a blank line, and for a bad one, which it answers.
func (s *stdio) decode(line []byte) jsonrpc.Message {
	fault := jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest}
	text := bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
	if len(line) > maxLine {
		fault.Message = "the message is over 4 MiB, the limit; send less text"
	} else if len(text) == 0 {
		return nil
	} else if !json.Valid(text) {
		fault = jsonrpc.Error{Code: jsonrpc.CodeParseError, Message: "the line is not JSON; send one JSON-RPC message on each line"}
	} else if message, err := jsonrpc.DecodeMessage(text); err != nil {
		fault.Message = fmt.Sprintf("the line is not one JSON-RPC message: %.200v", err)
	} else {
		return message
	}
	answer, _ := json.Marshal(fault) // a number and a string
	s.mu.Lock()
	defer s.mu.Unlock()
	fmt.Fprintf(s.out, `{"jsonrpc":"2.0","id":null,"error":%s}`+"\n", answer)
	return nil
}

// Read reports the end of the input only once every call has its answer.
func (s *stdio) Read(ctx context.Context) (jsonrpc.Message, error) {
	for messages := s.messages; messages != nil || s.hasPendingCalls(); {
		select {
		case message, more := <-messages:
			if more {
				s.trackCall(message)
				return message, nil
			}
			messages = nil
		case <-s.answered:
		case <-s.closed:
			return nil, io.EOF
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return nil, io.EOF
}

func (s *stdio) trackCall(message jsonrpc.Message) {
	// A subscription is answered only when it ends.
	if call, ok := message.(*jsonrpc.Request); ok && call.IsCall() && !strings.HasPrefix(call.Method, "subscriptions/") {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.pending[call.ID] = true
	}
}

func (s *stdio) hasPendingCalls() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.pending) > 0
}

func (s *stdio) Write(_ context.Context, message jsonrpc.Message) error {
	line, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	_, err = s.out.Write(append(line, '\n'))
	if answer, ok := message.(*jsonrpc.Response); ok {
		delete(s.pending, answer.ID)
		loop.Offer(s.answered, struct{}{})
	}
	return err
}

func (s *stdio) Close() error {
	s.closing.Do(func() { close(s.closed) })
	return nil
}

func (*stdio) SessionID() string { return "" }
