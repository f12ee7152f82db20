package standin

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"html"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const commandPlugin = "clawsup"

// takeCommand plays clawsup's chat plugin, if that has loaded, and reports whether m was its command. The caller holds mu.
func (g *generation) takeCommand(m Message) bool {
	name, args, _ := strings.Cut(m.Text, " ")
	if thrown, loaded := g.plugins[commandPlugin]; !loaded || thrown != "" || name != "/"+commandPlugin {
		return false
	}
	g.save()
	owners := g.config.list("commands.ownerAllowFrom")
	if len(owners) > 0 && !slices.Contains(owners, channel+":"+m.To) {
		g.deliver(m.To, "⚠️ This command requires authorization.", "text")
		return true
	}
	paths := g.config.list("plugins.load.paths")
	n := slices.IndexFunc(paths, func(path string) bool { return filepath.Base(path) == commandPlugin })
	if n < 0 {
		return false
	}
	go func() {
		text := askDaemon(paths[n], object{"args": args, "channel": channel, "sender": m.To, "account": "default"})
		g.mu.Lock()
		defer g.mu.Unlock()
		g.deliver(m.To, html.UnescapeString(text), "text")
	}()
	return true
}

// askDaemon does what the plugin in dir does.
func askDaemon(dir string, request object) string {
	var daemon struct{ Socket string }
	settings, err := os.ReadFile(filepath.Join(dir, "daemon.json"))
	body, _ := json.Marshal(request)
	if err = cmp.Or(err, json.Unmarshal(settings, &daemon)); err != nil {
		return "⚠️ Command failed. Please try again later."
	}
	dial := func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", daemon.Socket) }
	client := http.Client{Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}}
	var reply struct{ Text string }
	response, err := client.Post("http://clawsup/chat", "application/json", bytes.NewReader(body))
	if err == nil {
		defer response.Body.Close()
		err = json.NewDecoder(response.Body).Decode(&reply)
	}
	if err != nil {
		return "clawsup's daemon did not answer (" + err.Error() + ")."
	}
	return reply.Text
}
