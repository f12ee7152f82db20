package openclaw

import (
	"cmp"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/clawsup/clawsup/internal/record"
)

// ChatPlugin is the id of the plugin that brings the owner's /clawsup commands to the daemon.
const ChatPlugin = "clawsup"

// daemonFile tells the plugin where the daemon's socket is.
const daemonFile = "daemon.json"

//go:embed chatplugin
var chatPluginSource embed.FS

// chatPluginFiles returns the plugin's files by name, for the daemon that has this socket.
func chatPluginFiles(socket string) map[string][]byte {
	files := map[string][]byte{}
	files[daemonFile], _ = json.Marshal(map[string]string{"socket": socket}) // strings always encode
	entries, _ := chatPluginSource.ReadDir("chatplugin")                     // it is embedded
	for _, entry := range entries {
		files[entry.Name()], _ = chatPluginSource.ReadFile("chatplugin/" + entry.Name())
	}
	return files
}

// ChatPluginDir is in the gateway's state and not in clawsup's home, since a config that names a missing folder cannot start.
func (i Install) ChatPluginDir() string { return filepath.Join(i.local.stateDir, ChatPlugin) }

// NamesChatPlugin reports whether the gateway's config has the plugin's folder.
func (i Install) NamesChatPlugin() bool {
	return i.local != nil && i.local.config.at("plugins", "load", "paths").lists(i.ChatPluginDir())
}

// HasChatPlugin reports whether the gateway's config loads the plugin.
func (i Install) HasChatPlugin() bool {
	return i.NamesChatPlugin() && !Roster{config: i.local.config}.TurnsOff(record.Capability{Kind: record.CapabilityPlugin, ID: ChatPlugin})
}

// WriteChatPlugin writes the plugin for the daemon that has this socket, and reports whether that changed a file.
func (i Install) WriteChatPlugin(socket string) (changed bool, err error) {
	dir := i.ChatPluginDir()
	err = os.MkdirAll(dir, 0o700)
	for name, data := range chatPluginFiles(socket) {
		if present, _ := readFile(filepath.Join(dir, name)); err == nil && !slices.Equal(present, data) {
			changed, err = true, renameio.WriteFile(filepath.Join(dir, name), data, 0o600, renameio.WithTempDir(dir))
		}
	}
	if err != nil {
		return changed, fmt.Errorf("cannot write the plugin: %w", err)
	}
	return changed, nil
}

// DeleteChatPlugin deletes what WriteChatPlugin wrote, and the folder unless something else is in it.
func (i Install) DeleteChatPlugin() error {
	for name := range chatPluginFiles("") {
		if err := os.Remove(filepath.Join(i.ChatPluginDir(), name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("cannot delete the plugin: %w", err)
		}
	}
	os.Remove(i.ChatPluginDir())
	return nil
}

// ConfigWithChatPlugin returns the main file with the keys that load the plugin. The rest of its text stays as it is.
func (i Install) ConfigWithChatPlugin() ([]byte, error) {
	text, err := i.editableConfig()
	if err != nil {
		return nil, err
	}
	plugins, dir := i.local.config.at("plugins"), i.ChatPluginDir()
	switch {
	case plugins.at("enabled").is(false), plugins.at("deny").lists(ChatPlugin):
		return nil, fmt.Errorf("plugins.enabled or plugins.deny in %s keeps the plugin from loading; change that first", i.ConfigFile)
	case strings.Contains(dir, "${"):
		return nil, fmt.Errorf("OpenClaw would take the ${ in %s for a variable; rename that folder", dir)
	}
	if !i.NamesChatPlugin() {
		text = text.withItem(dir, "plugins", "load", "paths")
	}
	if allow := plugins.at("allow"); len(allow.list()) > 0 && !allow.lists(ChatPlugin) {
		text = text.withItem(ChatPlugin, "plugins", "allow")
	}
	text = text.with("true", "plugins", "entries", ChatPlugin, "enabled")
	if edited := i.WithMain([]byte(text)); edited.ConfigErr != nil || !edited.HasChatPlugin() {
		return nil, fmt.Errorf("cannot add the plugin to %s; check that plugins, its load and its entries are objects", i.ConfigFile)
	}
	return []byte(text), nil
}

// ConfigWithoutChatPlugin undoes ConfigWithChatPlugin.
func (i Install) ConfigWithoutChatPlugin() ([]byte, error) {
	text, err := i.editableConfig()
	if err != nil {
		return nil, err
	}
	text = text.without("plugins", "entries", ChatPlugin).withoutItem(i.ChatPluginDir(), "plugins", "load", "paths")
	if len(i.local.config.at("plugins", "allow").list()) > 1 { // an empty list would allow every plugin
		text = text.withoutItem(ChatPlugin, "plugins", "allow")
	}
	if edited := i.WithMain([]byte(text)); edited.ConfigErr != nil || edited.NamesChatPlugin() {
		return nil, fmt.Errorf("a file that %s includes has the plugin; take %s out of plugins.load.paths there",
			i.ConfigFile, i.ChatPluginDir())
	}
	return []byte(text), nil
}

func (i Install) editableConfig() (configText, error) {
	data, err := readFile(i.ConfigFile)
	if err = cmp.Or(err, i.ConfigErr); err != nil {
		return "", fmt.Errorf("%w; fix the gateway's config first", err)
	}
	return configText(data), nil
}
