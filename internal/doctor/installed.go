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
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/prose"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/unitfile"
)

// checkInstalled checks the owner's services, and those of the system that
// have to do with the gateway. It returns the ones that could be read.
func (c *checker) checkInstalled(ctx context.Context) []*service {
	home := c.Account.HomeDir
	own := []string{
		c.ConfigHome + "/systemd/user/*.service", c.ConfigHome + "/systemd/user/*.timer",
		home + "/.local/share/systemd/user/*.service", home + "/.local/share/systemd/user/*.timer",
	}
	shared := []string{"/etc/systemd/system/*.service"}
	if c.OS == "darwin" {
		own = []string{home + "/Library/LaunchAgents/*.plist"}
		shared = []string{"/Library/LaunchAgents/*.plist", "/Library/LaunchDaemons/*.plist"}
	}
	var services []*service
	unread := false // some file of the gateway's or clawsup's could not be read
	for _, pattern := range slices.Concat(own, shared) {
		for _, path := range c.files.Glob(pattern) {
			if c.isAlias(path) || slices.Contains(shared, pattern) && !c.isRelevant(path) {
				continue
			}
			before := len(c.findings)
			if s := c.checkFile(ctx, path, home); s != nil {
				services = append(services, s)
			} else {
				unread = unread || len(c.findings) > before && c.isRelevant(path)
			}
		}
	}
	c.checkLoaded(ctx, services)
	if !unread {
		c.checkNotInstalled(services)
	}
	c.checkDuplicates(services)
	c.checkLingering(services)
	return services
}

func (c *checker) isAlias(path string) bool {
	target, err := os.Readlink(c.Root + path)
	return err == nil && filepath.Base(target) != filepath.Base(path)
}

// isRelevant reports whether a file is the gateway's, or mentions it or clawsup.
func (c *checker) isRelevant(path string) bool {
	data, _ := c.files.ReadFile(path) // the name alone may tell
	text := strings.ToLower(filepath.Base(path) + string(data))
	unit := c.Config.Gateway.Unit
	isGateway := unit != "" && strings.HasPrefix(filepath.Base(path), unit)
	return isGateway || strings.Contains(text, "openclaw") || strings.Contains(text, "clawsup")
}

// checkNotInstalled reports that clawsup or the gateway has no service.
func (c *checker) checkNotInstalled(services []*service) {
	gateway := c.Config.Gateway
	if !c.Status.Daemon.Running && !slices.ContainsFunc(services, (*service).isOwnDaemon) {
		c.add(finding.NotInstalled, "clawsup", location{}, "No service runs clawsup, and no daemon answers, so nothing is watched.",
			"Install it:\nclawsup install").lowerIf(gateway.Kind == config.KindNone, record.SeverityInfo) // `clawsup run` needs no daemon
	}
	hasService := c.Status.Gateway.Service != "" && c.Status.Gateway.Manager != string(config.ManagerRPC)
	switch at := (location{file: c.Home.ConfigFile(), key: "gateway.unit"}); {
	case gateway.Kind == config.KindNone, hasService, slices.ContainsFunc(services, (*service).isGateway):
	case gateway.Unit != "":
		c.add(finding.NotLoaded, "gateway", at, fmt.Sprintf("There is no service %s.", gateway.Unit),
			"Install that service, or correct the name.")
	case hasServiceFile(gateway.Manager):
		c.add(finding.NotInstalled, "gateway", location{}, "No service runs the gateway, so nothing starts it at boot or after a crash.",
			"Install one, or set gateway.manager in clawsup's config:\nopenclaw gateway install")
	}
}

// port returns the port that a gateway's service names, or 0.
func (s *service) port() int {
	_, after, _ := strings.Cut(strings.Join(s.gatewayArgv, " ")+" ", " --port")
	text, _, _ := strings.Cut(strings.TrimLeft(after, " ="), " ")
	if text == "" {
		text = unitfile.Getenv(s.env, "OPENCLAW_GATEWAY_PORT")
	}
	port, _ := strconv.Atoi(text)
	ownConfig := slices.ContainsFunc(slices.Concat(s.gatewayArgv, s.env), func(word string) bool {
		name, _, _ := strings.Cut(word, "=")
		return slices.Contains([]string{"--profile", "--dev", "OPENCLAW_PROFILE", "OPENCLAW_STATE_DIR", "OPENCLAW_CONFIG_PATH"}, name)
	})
	if text == "" && !ownConfig && !s.system {
		return openclaw.DefaultPort
	}
	return port
}

// checkDuplicates reports two gateways that are both meant to run on one port.
func (c *checker) checkDuplicates(services []*service) {
	gateways := slices.DeleteFunc(slices.Clone(services), func(s *service) bool { return s.gatewayArgv == nil || s.loaded.off })
	if i := slices.IndexFunc(gateways, func(s *service) bool { return s.supervised }); i > 0 {
		gateways[0], gateways[i] = gateways[i], gateways[0]
	}
	first := map[int]string{}
	if c.Config.Gateway.Manager == config.ManagerChild && c.Config.Gateway.Kind == config.KindOpenClaw {
		first[c.Status.Gateway.Port] = "clawsup's own child"
	}
	for _, s := range gateways {
		if port := s.port(); port != 0 && first[port] != "" {
			message := fmt.Sprintf("It runs a gateway on port %d, and so does %s. One of the two will keep failing.", port, first[port])
			s.report(finding.DuplicateGateway, s.atFile(), message, "Turn it off:\n"+s.disableCommand())
		} else {
			first[port] = s.file
		}
	}
}

func (c *checker) checkLingering(services []*service) {
	needed := slices.ContainsFunc(services, func(s *service) bool { return s.unit != nil && !s.system && s.mustStayUp() })
	if lingers, err := c.Lingers(c.Account.Username); needed && err == nil && !lingers {
		c.add(finding.LingerOff, "user "+c.Account.Username, location{},
			"Lingering is off, so your services stop when you log out, and do not start at boot.",
			"Turn it on:\nsudo loginctl enable-linger "+prose.ShellQuote(c.Account.Username))
	}
}
