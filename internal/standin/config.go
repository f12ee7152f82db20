package standin

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/titanous/json5"

	"github.com/clawsup/clawsup/internal/pattern"
)

// knownKeys are the keys that OpenClaw accepts under the paths checked here.
var knownKeys = map[string]string{
	"": `$schema meta env wizard diagnostics logging update telemetry browser ui secrets auth accessGroups acp models
		nodeHost agents worktreeRoot worktreeAcceleration tools security bindings broadcast attachments messages tts commands
		approvals session cron transcripts hooks channels discovery talk gateway cloudWorkers desktop memory mcp skills
		plugins surfaces proxy`,
	"gateway": `port mode bind customBindHost publicOrigin portals controlUi cliAgents terminal auth roles trustedProxies
		allowRealIpFallback tools tailscale remote reload tls http push nodes`,
}

// allowedValues are the values that OpenClaw accepts for some keys.
var allowedValues = map[string][]string{
	"gateway.mode":      {"local", "remote"},
	"gateway.bind":      {"auto", "lan", "loopback", "custom", "tailnet"},
	"gateway.auth.mode": {"none", "token", "password", "trusted-proxy"},
}

// restartKeys cannot be applied to a running gateway. Any other edit is applied live.
var restartKeys = []string{"gateway.port", "gateway.mode", "gateway.bind", "gateway.auth.mode", "gateway.tailscale", "gateway.tls"}

var variable = pattern.New(`\$\{([A-Z_][A-Z0-9_]*)\}`)

// config is one reading of openclaw.json.
type config struct {
	// raw is the text of the file, and then of those that it includes.
	raw []byte
	// parsed is the file alone, and root has its includes filled in.
	parsed, root object
	missing      bool
	issues       []issue // why it is not valid
}

type issue struct {
	Path    string `json:"path"`
	Message string `json:"message"`
}

func readConfig(path string) config {
	raw, err := os.ReadFile(path)
	c := config{raw: raw, missing: os.IsNotExist(err)}
	if err == nil {
		err = json5.Unmarshal(raw, &c.parsed)
	}
	if err != nil {
		c.issues = []issue{{"<root>", "JSON5 parse failed: " + err.Error()}}
		return c
	}
	c.root, _ = c.withIncludes(c.parsed, filepath.Dir(path), 0).(object)
	for _, parent := range slices.Sorted(maps.Keys(knownKeys)) {
		table, _ := c.get(parent).(object)
		for _, key := range slices.Sorted(maps.Keys(table)) {
			if !slices.Contains(strings.Fields(knownKeys[parent]), key) {
				c.issues = append(c.issues, issue{cmp.Or(parent, "<root>"), fmt.Sprintf("Unrecognized key: %q", key)})
			}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(allowedValues)) {
		if c.get(key) != nil && !slices.Contains(allowedValues[key], c.text(key)) {
			c.issues = append(c.issues, issue{key, fmt.Sprintf("Invalid input (allowed: %s)", strings.Join(allowedValues[key], ", "))})
		}
	}
	if c.get("gateway.port") != nil && (c.port() < 1 || c.port() > 65535) {
		c.issues = append(c.issues, issue{"gateway.port", "Invalid input: expected number from 1 to 65535"})
	}
	return c
}

// get returns the value of a dotted key, or nil.
func (c config) get(key string) any {
	var value any = c.root
	for name := range strings.FieldsFuncSeq(key, func(r rune) bool { return r == '.' }) {
		table, _ := value.(object)
		value = table[name]
	}
	return value
}

// text returns a string, with ${VARIABLES} and references to them filled in.
func (c config) text(key string) string {
	if c.get(key+".source") == "env" {
		return os.Getenv(c.text(key + ".id"))
	}
	text, _ := c.get(key).(string)
	return variable().ReplaceAllStringFunc(text, os.ExpandEnv)
}

// list returns the strings of an array.
func (c config) list(key string) (texts []string) {
	items, _ := c.get(key).([]any)
	for _, item := range items {
		texts = append(texts, fmt.Sprint(item))
	}
	return texts
}

func (c config) differs(next config, key string) bool {
	return !reflect.DeepEqual(c.get(key), next.get(key))
}

func (c config) port() int {
	port, _ := c.get("gateway.port").(float64)
	return int(port)
}

// auth returns the mode and its secret.
func (c config) auth() (mode, secret string) {
	token := cmp.Or(c.text("gateway.auth.token"), os.Getenv("OPENCLAW_GATEWAY_TOKEN"))
	password := cmp.Or(c.text("gateway.auth.password"), os.Getenv("OPENCLAW_GATEWAY_PASSWORD"))
	mode = c.text("gateway.auth.mode")
	switch {
	case mode == "none":
		return mode, ""
	case mode == "password", mode == "" && password != "":
		return "password", password
	}
	return "token", token
}

// startFailure says why the gateway cannot start on c, and how it exits. The code is 0 when it can.
func (c config) startFailure() (code int, reason string) {
	mode, secret := c.auth()
	switch {
	case c.missing:
		return exitConfig, "Missing config. Run `openclaw setup` or set gateway.mode=local."
	case len(c.issues) > 0:
		return exitConfig, fmt.Sprintf("Invalid config: %s: %s", c.issues[0].Path, c.issues[0].Message)
	case c.text("gateway.mode") != "local":
		return exitConfig, "Gateway start blocked: set gateway.mode=local."
	case mode == "password" && secret == "":
		return exitConfig, "Gateway auth is set to password, but no password is configured."
	case mode == "none" && c.text("gateway.bind") == "lan":
		return exitConfig, "Refusing to bind gateway to lan without auth."
	case mode == "token" && secret == "" && c.get("gateway.auth.token") != nil:
		return 1, "Gateway failed to start: gateway.auth.token is an unresolved secret reference"
	case c.get("hooks.enabled") == true && c.text("hooks.token") == "":
		return 1, "Gateway failed to start: hooks.enabled requires hooks.token"
	}
	return 0, ""
}

func (c config) needsRestartFor(next config) bool {
	return slices.ContainsFunc(restartKeys, func(key string) bool { return c.differs(next, key) })
}

// validate is `openclaw config validate --json`.
func validate(path string) int {
	c := readConfig(path)
	answer, code := object{"valid": true, "path": path, "warnings": []issue{}}, 0
	if len(c.issues) > 0 {
		answer, code = object{"ok": false, "valid": false, "path": path}, 1
		message := "file not found"
		if !c.missing {
			message, answer["issues"] = "OpenClaw config is invalid: "+path, c.issues
		}
		answer["error"] = object{"type": "cli_error", "message": message}
	}
	if json.NewEncoder(os.Stdout).Encode(answer) != nil {
		return 1
	}
	return code
}
