package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

// browser is one tab of a headless Chromium, driven through its DevTools pipe. It can resolve no name, so it reaches only loopback.
type browser struct {
	t        testing.TB
	commands *os.File
	answers  *os.File
	reader   *bufio.Reader
	session  string
	calls    int
	// requests has each address that the page asked for, and complaints each error on its console.
	requests, consoleErrors []string
}

func newBrowser(h *home) *browser {
	t := h.t
	t.Helper()
	theirIn, commands, err := os.Pipe()
	must(t, err)
	answers, theirOut, err := os.Pipe()
	must(t, err)
	// Chromium's own sandbox does not run as root, which CI is.
	cmd := exec.Command(needProgram(t, "chromium"),
		"--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--hide-scrollbars",
		"--disable-background-networking", "--disable-component-update", "--no-proxy-server",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--remote-debugging-pipe", "--user-data-dir="+h.path("chromium"))
	cmd.Env = append(h.env, "TMPDIR="+h.userHome)
	cmd.ExtraFiles = []*os.File{theirIn, theirOut}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	must(t, cmd.Start())
	theirIn.Close()
	theirOut.Close()
	t.Cleanup(func() {
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait()
		commands.Close()
		answers.Close()
	})
	b := &browser{t: t, commands: commands, answers: answers, reader: bufio.NewReader(answers)}
	tab := call[struct{ TargetID string }](b, "Target.createTarget", `{"url": "about:blank"}`)
	target := fmt.Sprintf(`{"targetId": %q, "flatten": true}`, tab.TargetID)
	b.session = call[struct{ SessionID string }](b, "Target.attachToTarget", target).SessionID
	for _, domain := range []string{"Network", "Log", "Runtime"} {
		call[struct{}](b, domain+".enable", "{}")
	}
	return b
}

// call sends one DevTools command, and notes the events that come before its answer.
func call[T any](b *browser, method, params string) T {
	b.t.Helper()
	b.calls++
	_, err := fmt.Fprintf(b.commands, `{"id": %d, "sessionId": %q, "method": %q, "params": %s}`+"\x00", b.calls, b.session, method, params)
	must(b.t, err)
	must(b.t, b.answers.SetReadDeadline(time.Now().Add(2*waitTimeout)))
	for {
		data, err := b.reader.ReadBytes(0)
		must(b.t, err)
		var message struct {
			ID     int
			Result T
			Error  json.RawMessage
			Method string
			Params struct {
				Request struct{ URL string }
				Entry   struct{ Level string }
			}
		}
		must(b.t, json.Unmarshal(data[:len(data)-1], &message))
		switch {
		case message.Error != nil:
			b.t.Fatalf("%s: %s", method, message.Error)
		case message.ID == b.calls:
			return message.Result
		case message.Method == "Network.requestWillBeSent":
			b.requests = append(b.requests, message.Params.Request.URL)
		case message.Method == "Runtime.exceptionThrown", message.Params.Entry.Level == "error":
			b.consoleErrors = append(b.consoleErrors, string(data))
		}
	}
}

func (b *browser) open(url string) {
	b.t.Helper()
	call[struct{}](b, "Page.navigate", fmt.Sprintf(`{"url": %q}`, url))
	b.await(`location.protocol == "http:" && document.readyState == "complete"`)
}

// eval returns the value of a JavaScript expression, as text.
func (b *browser) eval(expression string) string {
	b.t.Helper()
	quoted, err := json.Marshal("String(" + expression + ")")
	must(b.t, err)
	got := call[struct {
		Result struct{ Value, Description string }
	}](b, "Runtime.evaluate", fmt.Sprintf(`{"expression": %s}`, quoted)).Result
	if got.Description != "" {
		b.t.Fatalf("%s: %s", expression, got.Description)
	}
	return got.Value
}

func (b *browser) await(condition string) {
	b.t.Helper()
	waitFor(b.t, condition, func() bool { return b.eval(condition) == "true" })
}

func (b *browser) expect(expression, want string) {
	b.t.Helper()
	if got := b.eval(expression); got != want {
		b.t.Errorf("%s is %q, want %q", expression, got, want)
	}
}

// emulate gives the tab a screen, which is a phone's if it is narrow, and a colour scheme.
func (b *browser) emulate(width int, scheme string) {
	b.t.Helper()
	screen := fmt.Sprintf(`{"width": %d, "height": 700, "deviceScaleFactor": 1, "mobile": %t}`, width, width < 500)
	call[struct{}](b, "Emulation.setDeviceMetricsOverride", screen)
	call[struct{}](b, "Emulation.setEmulatedMedia", fmt.Sprintf(`{"features": [{"name": "prefers-color-scheme", "value": %q}]}`, scheme))
}

// screenshot saves the whole page in the folder that CLAWSUP_TEST_SCREENSHOTS names, if that is set.
func (b *browser) screenshot(name string) {
	b.t.Helper()
	if dir := os.Getenv("CLAWSUP_TEST_SCREENSHOTS"); dir != "" {
		shot := call[struct{ Data []byte }](b, "Page.captureScreenshot", `{"captureBeyondViewport": true}`)
		writeFile(b.t, filepath.Join(dir, name+".png"), string(shot.Data))
	}
}
