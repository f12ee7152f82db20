package doctor

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/doctor/finding"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/unitfile"
)

const defaultPort = 18789

// checkInstalled checks the owner's services, and those of the system that
// have to do with the gateway. It returns the ones that could be read.
func (e *exam) checkInstalled(ctx context.Context) []*service {
	own := []string{e.ConfigHome + "/systemd/user/*.service", e.ConfigHome + "/systemd/user/*.timer", e.Account.HomeDir + "/.local/share/systemd/user/*.service", e.Account.HomeDir + "/.local/share/systemd/user/*.timer"}
	shared := []string{"/etc/systemd/system/*.service"}
	if e.OS == "darwin" {
		own, shared = []string{e.Account.HomeDir + "/Library/LaunchAgents/*.plist"}, []string{"/Library/LaunchAgents/*.plist", "/Library/LaunchDaemons/*.plist"}
	}
	var services []*service
	unread := false // some file of the gateway's or clawsup's could not be read
	for _, pattern := range slices.Concat(own, shared) {
		for _, path := range e.files.Glob(pattern) {
			if e.isAlias(path) || slices.Contains(shared, pattern) && !e.concernsUs(path) {
				continue
			}
			before := len(e.findings)
			if s := e.checkFile(ctx, path, e.Account.HomeDir); s != nil {
				services = append(services, s)
			} else {
				unread = unread || len(e.findings) > before && e.concernsUs(path)
			}
		}
	}
	e.checkLoaded(ctx, services)
	if !unread {
		e.checkPresence(services)
	}
	e.checkDuplicates(services)
	e.checkLingering(services)
	return services
}

func (e *exam) isAlias(path string) bool {
	target, err := os.Readlink(e.Root + path)
	return err == nil && filepath.Base(target) != filepath.Base(path)
}

// concernsUs reports whether a file is the gateway's, or mentions it or clawsup.
func (e *exam) concernsUs(path string) bool {
	data, _ := e.files.ReadFile(path) // the name alone may tell
	text := strings.ToLower(filepath.Base(path) + string(data))
	unit := e.Config.Gateway.Unit
	return strings.Contains(text, "openclaw") || strings.Contains(text, "clawsup") || unit != "" && strings.HasPrefix(filepath.Base(path), unit)
}

// checkPresence reports that clawsup or the gateway has no service.
func (e *exam) checkPresence(services []*service) {
	gateway := e.Config.Gateway
	if !e.Status.Daemon.Running && !slices.ContainsFunc(services, e.isOwnDaemon) {
		f := e.add(finding.NotInstalled, "clawsup", place{}, "No service runs clawsup, and no daemon answers, so nothing is watched.", "Install it:\nclawsup install")
		if gateway.Kind == config.KindNone {
			f.Severity = record.SeverityInfo // `clawsup run` needs no daemon
		}
	}
	if gateway.Kind == config.KindNone || e.Status.Gateway.Service != "" && e.Status.Gateway.Manager != string(config.ManagerRPC) || slices.ContainsFunc(services, (*service).isGateway) {
		return
	}
	switch at := (place{file: e.Home.ConfigFile(), key: "gateway.unit"}); {
	case gateway.Unit != "":
		e.add(finding.NotLoaded, "gateway", at, fmt.Sprintf("There is no service %s.", gateway.Unit), "Install that service, or correct the name.")
	case slices.Contains([]config.Manager{config.ManagerAuto, config.ManagerSystemd, config.ManagerLaunchd}, gateway.Manager):
		e.add(finding.NotInstalled, "gateway", place{}, "No service runs the gateway, so nothing starts it at boot or after a crash.",
			"Install one, or set gateway.manager in clawsup's config:\nopenclaw gateway install")
	}
}

// port returns the port that a gateway's service names, or 0.
func (s *service) port() int {
	_, after, _ := strings.Cut(strings.Join(s.serves, " ")+" ", " --port")
	text, _, _ := strings.Cut(strings.TrimLeft(after, " ="), " ")
	if text == "" {
		text = unitfile.Getenv(s.env, "OPENCLAW_GATEWAY_PORT")
	}
	port, _ := strconv.Atoi(text)
	ownConfig := slices.ContainsFunc(slices.Concat(s.serves, s.env), func(word string) bool {
		name, _, _ := strings.Cut(word, "=")
		return slices.Contains([]string{"--profile", "--dev", "OPENCLAW_PROFILE", "OPENCLAW_STATE_DIR", "OPENCLAW_CONFIG_PATH"}, name)
	})
	if text == "" && !ownConfig && !s.system {
		return defaultPort
	}
	return port
}

// checkDuplicates reports two gateways that are both meant to run on one port.
func (e *exam) checkDuplicates(services []*service) {
	gateways := slices.DeleteFunc(slices.Clone(services), func(s *service) bool { return s.serves == nil || s.loaded.off })
	if i := slices.IndexFunc(gateways, func(s *service) bool { return s.supervised }); i > 0 {
		gateways[0], gateways[i] = gateways[i], gateways[0]
	}
	first := map[int]string{}
	if e.Config.Gateway.Manager == config.ManagerChild && e.Config.Gateway.Kind == config.KindOpenClaw {
		first[e.Status.Gateway.Port] = "clawsup's own child"
	}
	for _, s := range gateways {
		if port := s.port(); port != 0 && first[port] != "" {
			e.add(finding.DuplicateGateway, s.subject, s.key(""),
				fmt.Sprintf("It runs a gateway on port %d, and so does %s. One of the two will keep failing.", port, first[port]), "Turn it off:\n"+e.turnOff(s))
		} else {
			first[port] = s.file
		}
	}
}

func (e *exam) checkLingering(services []*service) {
	needed := slices.ContainsFunc(services, func(s *service) bool { return s.unit != nil && !s.system && s.isVital() })
	if lingers, err := e.Lingers(e.Account.Username); needed && err == nil && !lingers {
		e.add(finding.LingerOff, "user "+e.Account.Username, place{}, "Lingering is off, so your services stop when you log out, and do not start at boot.",
			"Turn it on:\nsudo loginctl enable-linger "+quote(e.Account.Username))
	}
}
