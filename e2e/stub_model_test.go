package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/clawsup/clawsup/internal/standin"
)

// stubModel is an OpenAI-compatible model that directives in the prompt steer
// (see the package comment). Its inbox has one item for each turn's first
// request, holding the prompt.
type stubModel struct {
	inbox
	url         string
	requests    atomic.Int64 // all that it accepted, follow-ups to a tool call included
	toolResults inbox        // what the agent's tools returned
	refused     inbox        // the error code of each request with a wrong key or an unknown model

	keys         credentials
	failWith     atomic.Int32 // an HTTP status for every request; 0 answers
	promptTokens atomic.Int64 // what each answer reports
}

// The credentials that the stub services accept, until a test says otherwise.
const (
	apiKey   = standin.APIKey
	botToken = standin.BotToken
)

// credentials are the secrets that a stub service accepts.
type credentials struct{ valid atomic.Pointer[[]string] }

// accept replaces them. With no argument it revokes them all.
func (c *credentials) accept(secrets ...string) { c.valid.Store(&secrets) }

func (c *credentials) accepts(secret string) bool { return slices.Contains(*c.valid.Load(), secret) }

func newStubModel(t testing.TB) *stubModel {
	m := &stubModel{}
	m.keys.accept(apiKey)
	m.promptTokens.Store(120)
	server := httptest.NewServer(m)
	t.Cleanup(func() {
		server.CloseClientConnections() // ends any @@sleep@@
		server.Close()
	})
	m.url = server.URL + "/v1"
	m.showOnFailure(t, "model")
	m.toolResults.showOnFailure(t, "model, from a tool,")
	return m
}

type modelMessage struct {
	Role      string
	Content   json.RawMessage
	ToolCalls []json.RawMessage `json:"tool_calls"`
}

func (m modelMessage) text() string {
	var text string
	var parts []struct{ Text string }
	if json.Unmarshal(m.Content, &text) != nil && json.Unmarshal(m.Content, &parts) == nil {
		for _, p := range parts {
			text += p.Text + "\n"
		}
	}
	return text
}

// currentTurn finds the prompt, its directives and the tool results in
// everything after the model's last plain answer.
func currentTurn(messages []modelMessage) (prompt string, directives map[string]string, results []string) {
	var steered string // the newest prompt with a directive, in any turn
	for _, m := range messages {
		text := m.text()
		switch {
		case m.Role == "assistant" && len(m.ToolCalls) == 0:
			prompt, results = "", nil
		case m.Role == "tool":
			results = append(results, text)
		case m.Role != "user":
		case strings.Contains(text[:min(80, len(text))], "BEGIN_OPENCLAW_INTERNAL_CONTEXT"):
			// The gateway's own context may quote older messages.
		case strings.Contains(text, "@@"):
			prompt, steered, results = text, text, nil
		case prompt == "" || !strings.HasPrefix(text, "Conversation info"):
			prompt = text
		}
	}
	source := prompt
	if strings.Contains(prompt, "user-visible answer") { // the gateway's nudge after a silent turn: stay silent
		source = regexp.MustCompile(`@@(noreply|empty)@@`).FindString(steered)
	}
	directives = map[string]string{}
	for _, match := range regexp.MustCompile(`(?s)@@(\w+)(?::(.*?))?@@`).FindAllStringSubmatch(source, -1) {
		directives[match[1]] = match[2]
	}
	return prompt, directives, results
}

func (m *stubModel) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var req struct {
		Model    string
		Stream   bool
		Messages []modelMessage
	}
	if r.URL.Path != "/v1/chat/completions" || json.NewDecoder(r.Body).Decode(&req) != nil {
		http.NotFound(w, r)
		return
	}
	if !m.keys.accepts(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")) {
		m.refuse(w, http.StatusUnauthorized, "invalid_api_key", "Incorrect API key provided.")
		return
	}
	if req.Model != "primary" && req.Model != "backup" {
		m.refuse(w, http.StatusNotFound, "model_not_found", "The model does not exist.")
		return
	}
	n := m.requests.Add(1)
	prompt, directives, results := currentTurn(req.Messages)
	if len(results) == 0 {
		m.add(received{To: req.Model, Text: prompt})
	} else {
		m.toolResults.add(received{To: req.Model, Text: results[len(results)-1]})
	}

	seconds, _ := strconv.ParseFloat(directives["sleep"], 64)
	select {
	case <-time.After(time.Duration(seconds * float64(time.Second))):
	case <-r.Context().Done():
		return
	}
	status, _ := strconv.Atoi(directives["fail"])
	status = cmp.Or(status, int(m.failWith.Load()))
	if _, ok := directives["failprimary"]; ok && req.Model != "backup" {
		writeJSON(w, http.StatusNotFound, object{"error": object{"type": "stub", "message": "model not found"}})
		return
	} else if status != 0 {
		writeJSON(w, status, object{"error": object{"type": "stub", "message": fmt.Sprint("mock failure ", status)}})
		return
	}

	message, finish := modelAnswer(n, directives, len(results) > 0)
	tokens := m.promptTokens.Load()
	body := object{"id": "stub", "object": "chat.completion", "created": time.Now().Unix(), "model": req.Model,
		"usage": object{"prompt_tokens": tokens, "completion_tokens": 7, "total_tokens": tokens + 7}}
	if !req.Stream {
		body["choices"] = []object{{"index": 0, "message": message, "finish_reason": finish}}
		writeJSON(w, http.StatusOK, body)
		return
	}
	body["object"] = "chat.completion.chunk"
	body["choices"] = []object{{"index": 0, "delta": message, "finish_reason": finish}}
	chunk, _ := json.Marshal(body)
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprintf(w, "data: %s\n\ndata: [DONE]\n\n", chunk)
}

func (m *stubModel) refuse(w http.ResponseWriter, status int, code, message string) {
	m.refused.add(received{Text: code})
	writeJSON(w, status, object{"error": object{"message": message, "type": "invalid_request_error", "code": code}})
}

func modelAnswer(n int64, directives map[string]string, toolRan bool) (message object, finish string) {
	tool, arguments, _ := strings.Cut(directives["tool"], " ")
	if command, ok := directives["exec"]; ok {
		encoded, _ := json.Marshal(object{"command": command})
		tool, arguments = "exec", string(encoded)
	}
	if tool != "" && !toolRan {
		function := object{"name": tool, "arguments": arguments}
		call := object{"index": 0, "id": fmt.Sprint("call", n), "type": "function", "function": function}
		return object{"role": "assistant", "tool_calls": []object{call}}, "tool_calls"
	}
	text := "mock reply"
	if toolRan {
		text = "tool finished"
	}
	text = cmp.Or(directives["say"], text)
	if _, ok := directives["noreply"]; ok {
		text = "NO_REPLY"
	} else if _, ok := directives["empty"]; ok {
		text = ""
	}
	return object{"role": "assistant", "content": text}, "stop"
}
