package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/clawsup/clawsup/ancestry"
	"github.com/clawsup/clawsup/internal/config"
	"github.com/clawsup/clawsup/internal/openclaw"
	"github.com/clawsup/clawsup/internal/record"
	"github.com/clawsup/clawsup/internal/regular"
	"github.com/clawsup/clawsup/internal/secret"
	"github.com/clawsup/clawsup/probes"
	"github.com/clawsup/clawsup/service"
)

// Gateway is the gateway as it was found at one moment. It does not change.
type Gateway struct {
	service.Driver
	Config config.Gateway
	// Install is zero for a generic server.
	Install openclaw.Install

	home         config.Home
	launch       record.Launch
	unreadLaunch error
	health       probes.Health
	secrets      []secret.Value
	holder       *latest[portHolder]
}

// ConfigFile is the gateway's own config. It is empty for a generic server that names none.
func (g *Gateway) ConfigFile() string { return cmp.Or(g.Install.ConfigFile, g.Config.ConfigFile) }

// Mask hides the gateway's secrets and clawsup's in text.
func (g *Gateway) Mask(text string) string { return secret.Mask(text, g.secrets...) }

// LastLines are masked. It falls back on the gateway's own record of a failed start: a journal
// may be closed to us, and a gateway that is run by hand or by a command has no log.
func (g *Gateway) LastLines(ctx context.Context, since time.Time, n int) []string {
	if lines := g.Driver.LastLines(ctx, since, n); len(lines) > 0 {
		return secret.Lines(lines, g.secrets...)
	}
	if since.IsZero() {
		since = time.Now().Add(-g.Config.StartTimeout.Duration) // an older one says nothing of today's fault
	}
	if failure := g.Install.StartupFailure(since); failure != "" {
		return []string{g.Mask(failure)}
	}
	return nil
}

// Probe asks the gateway once how it is.
func (g *Gateway) Probe(ctx context.Context) record.Health { return g.health.Probe(ctx) }

// Observe looks at the gateway's answer, at its port and at its service, in that order.
func (g *Gateway) Observe(ctx context.Context) record.Sighting {
	return g.Around(ctx, g.Probe(ctx))
}

// Around completes a sighting whose probe is done.
func (g *Gateway) Around(ctx context.Context, health record.Health) record.Sighting {
	s := record.Sighting{Health: health}
	port := g.health.LocalPort()
	if port != 0 && health.Answer != record.AnswerClosed {
		s.Listener, s.Socket = g.listener(port)
	}
	var err error
	if s.Service, err = g.State(ctx); err != nil {
		s.Service = record.Service{Phase: record.ServiceUnknown}
	}
	if s.Listener.PID != 0 && !g.owns(s) {
		// The manager itself keeps a socket-activated service's port between two processes. As a stranger it would be ended for an orphan.
		if info, err := ancestry.Describe(s.Listener.PID); err == nil && info.Process.Is(s.Listener) && info.Name != g.Name() {
			s.Stranger = fmt.Sprintf("%s (pid %d)", info.Name, s.Listener.PID)
		}
	}
	return s
}

// portHolder is a listening socket, and the process that opened it.
type portHolder struct {
	socket  string
	process record.Process
}

// listener returns who listens on the port, which is zero when hidden or gone, and on which socket.
// Finding that out reads every process's descriptors, so it is done once for each socket.
func (g *Gateway) listener(port int) (record.Process, string) {
	known, before := g.holder.get(), ancestry.ListenerSocket(port)
	if alive, _ := ancestry.Alive(known.process); alive && before != "" && before == known.socket {
		return known.process, before
	}
	process, _ := ancestry.Listener(port)
	socket := ancestry.ListenerSocket(port)
	if socket == before {
		g.holder.set(portHolder{socket, process})
	}
	return process, socket
}

// owns reports whether the listener is the gateway, or may be.
func (g *Gateway) owns(s record.Sighting) bool {
	if s.Service.Phase == record.ServiceUnknown || g.Name() == string(config.ManagerRPC) {
		return s.Health.Answer != record.AnswerForeign
	}
	main, err := ancestry.Identify(s.Service.PID)
	if err != nil {
		// With no main process to compare, a service that runs or stops may still own it.
		return s.Service.Phase == record.ServiceRunning || s.Service.Phase == record.ServiceStopping
	}
	below, err := ancestry.Descends(s.Listener.PID, main)
	if below || err != nil || ancestry.SameService(s.Listener.PID, main) {
		return true
	}
	// Under socket activation the manager opened the port and the service shares it.
	shares, _ := ancestry.Listens(main, g.health.LocalPort())
	return shares
}

// Dial connects to an OpenClaw gateway, and returns errors.ErrUnsupported for any other.
// The token in the file may be newer than the running one, so those of the good configs are tried too.
func (g *Gateway) Dial(ctx context.Context) (*openclaw.Client, error) {
	if g.Config.Kind != config.KindOpenClaw {
		return nil, errors.ErrUnsupported
	}
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	client, err := g.dialWithAnyToken(ctx)
	if hand, ok := g.Driver.(*byHand); ok && err == nil {
		hand.learn(client.RestartSignal())
	}
	return client, err
}

func (g *Gateway) dialWithAnyToken(ctx context.Context) (*openclaw.Client, error) {
	client, err := g.Install.Dial(ctx)
	if !errors.Is(err, openclaw.ErrAuth) || g.Config.Token != "" {
		return client, err
	}
	good, _ := filepath.Glob(filepath.Join(g.home.Configs(), "good-*")) // the pattern is sound
	for _, file := range append([]string{g.ConfigFile()}, good...) {
		data, unread := regular.ReadFile(file, openclaw.MaxFileSize)
		if other := g.Install.WithConfig(data); unread == nil && !other.SameCredentials(g.Install) {
			if client, refused := other.Dial(ctx); refused == nil {
				return client, nil
			}
		}
	}
	return nil, err
}

// dial connects to the gateway as it was last found.
func (d *daemon) dial(ctx context.Context) (*openclaw.Client, error) {
	found := d.gateway.get()
	if found.Gateway == nil {
		return nil, fmt.Errorf("%w: %w", openclaw.ErrUnavailable, found.err)
	}
	return found.Dial(ctx)
}

// describe fills in what is known of the gateway without asking it.
func (g *Gateway) describe(status *record.GatewayStatus) {
	status.Found, status.Manager, status.Service = true, g.Name(), g.String()
	status.Port, status.ConfigFile, status.InstalledVersion = g.health.LocalPort(), g.ConfigFile(), g.Install.Version
}
