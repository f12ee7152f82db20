package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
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
	// screen names the emulated one, and touch means that it is a phone's.
	screen string
	touch  bool
	// requests has each address that the page asked for, and consoleErrors each error on its console.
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
	b.leave(func() { call[struct{}](b, "Page.navigate", fmt.Sprintf(`{"url": %q}`, url)) })
}

// leave waits for the page to which an action leads.
func (b *browser) leave(action func()) {
	b.t.Helper()
	b.eval("window.left = true")
	action()
	b.await(`!window.left && document.readyState == "complete"`)
}

// tap puts a finger on the middle of an element, or the mouse if the screen is wide.
func (b *browser) tap(selector string) {
	b.t.Helper()
	point := b.eval(fmt.Sprintf(`(element => {
		element.scrollIntoView({block: "center"});
		const box = element.getClientRects()[0];
		return '"x": ' + (box.x + box.width / 2) + ', "y": ' + (box.y + box.height / 2);
	})(%s)`, element(selector)))
	if b.touch {
		call[struct{}](b, "Input.dispatchTouchEvent", `{"type": "touchStart", "touchPoints": [{`+point+`}]}`)
		call[struct{}](b, "Input.dispatchTouchEvent", `{"type": "touchEnd", "touchPoints": []}`)
		return
	}
	for _, event := range []string{"mousePressed", "mouseReleased"} {
		call[struct{}](b, "Input.dispatchMouseEvent", fmt.Sprintf(`{"type": %q, "button": "left", "clickCount": 1, %s}`, event, point))
	}
}

// follow taps a link.
func (b *browser) follow(selector string) {
	b.t.Helper()
	b.leave(func() { b.tap(selector) })
}

// followByKeyboard presses Tab until a link has the focus, and then Enter.
func (b *browser) followByKeyboard(selector string) {
	b.t.Helper()
	press := func(key string, code int) {
		for _, event := range []string{"keyDown", "keyUp"} {
			params := fmt.Sprintf(`{"type": %q, "key": %q, "windowsVirtualKeyCode": %d}`, event, key, code)
			call[struct{}](b, "Input.dispatchKeyEvent", params)
		}
	}
	for presses := 0; b.eval("document.activeElement == "+element(selector)) != "true"; presses++ {
		if presses == 30 {
			b.t.Fatalf("Tab does not lead to %s", selector)
		}
		press("Tab", 9)
	}
	b.leave(func() { press("Enter", 13) })
}

// These three write JavaScript expressions.
func element(selector string) string { return fmt.Sprintf("document.querySelector(%q)", selector) }
func textOf(selector string) string  { return element(selector) + ".innerText" }
func countOf(selector string) string {
	return fmt.Sprintf("document.querySelectorAll(%q).length", selector)
}

// shows wants the first element that a selector finds to have each of the texts where it can be seen.
func (b *browser) shows(selector string, texts ...string) {
	b.t.Helper()
	wantText(b.t, selector+" of "+b.eval("location.pathname"), strings.ReplaceAll(b.eval(textOf(selector)), "\u00a0", " "), texts...)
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

// The widths of the screens.
const (
	phoneWidth   = 360
	desktopWidth = 1080
)

// emulate gives the tab a screen and a colour scheme.
func (b *browser) emulate(width int, scheme string) {
	b.t.Helper()
	b.screen, b.touch = fmt.Sprint(width, "-", scheme), width == phoneWidth
	screen := fmt.Sprintf(`{"width": %d, "height": 700, "deviceScaleFactor": 1, "mobile": %t}`, width, b.touch)
	call[struct{}](b, "Emulation.setDeviceMetricsOverride", screen)
	call[struct{}](b, "Emulation.setTouchEmulationEnabled", fmt.Sprintf(`{"enabled": %t}`, b.touch))
	call[struct{}](b, "Emulation.setEmulatedMedia", fmt.Sprintf(`{"features": [{"name": "prefers-color-scheme", "value": %q}]}`, scheme))
}

// onBothScreens opens a page and checks it, on a phone in the dark and then on a desktop.
func (b *browser) onBothScreens(url string, check func()) {
	b.t.Helper()
	b.emulate(phoneWidth, "dark")
	b.open(url)
	check()
	b.emulate(desktopWidth, "light")
	b.open(url)
	check()
}

// look wants the page to fit the screen's width, with no text too small to read. It
// saves a picture of the whole page in the folder that CLAWSUP_TEST_SCREENSHOTS names, if that is set.
func (b *browser) look(name string) {
	b.t.Helper()
	width, _, _ := strings.Cut(b.screen, "-")
	b.expect("document.documentElement.scrollWidth", width)
	b.expect(`[...document.querySelectorAll("main *")].some(e => parseFloat(getComputedStyle(e).fontSize) < 12)`, "false")
	if dir := os.Getenv("CLAWSUP_TEST_SCREENSHOTS"); dir != "" {
		shot := call[struct{ Data []byte }](b, "Page.captureScreenshot", `{"captureBeyondViewport": true}`)
		writeFile(b.t, filepath.Join(dir, name+"-"+b.screen+".png"), string(shot.Data))
	}
}
