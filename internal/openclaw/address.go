package openclaw

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"hash/fnv"
	"net"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strconv"
)

const (
	// DefaultPort is the port of the default profile's gateway, unless its config names another.
	DefaultPort = 18789
	devPort     = 19001
)

// address returns the gateway's port and the URL of its /readyz.
func (l *localSetup) address() (int, string) {
	if u, err := url.Parse(l.hints.HealthURL); err == nil && u.Host != "" {
		// Only /readyz tells a gateway that serves from one that starts or drains.
		if slices.Contains([]string{"health", "healthz", "ready", "readyz", "startupz"}, path.Base(u.Path)) {
			u.Path = path.Dir(u.Path)
		}
		port, _ := net.LookupPort("tcp", cmp.Or(u.Port(), u.Scheme))
		return port, u.JoinPath("readyz").String()
	}
	return l.port(), l.readyURL(strconv.Itoa(l.port()))
}

func (l *localSetup) readyURL(port string) string {
	u, host := url.URL{Scheme: "http", Path: "/readyz"}, "127.0.0.1"
	if l.bind() == "custom" {
		host = cmp.Or(l.setting("gateway", "customBindHost"), host)
	}
	if l.config.at("gateway", "tls", "enabled").is(true) {
		u.Scheme = "https"
	}
	u.Host = net.JoinHostPort(host, port)
	return u.String()
}

func (l *localSetup) bind() string {
	return cmp.Or(l.commandLine.flags["--bind"], l.setting("gateway", "bind"))
}

func (l *localSetup) port() int {
	for _, text := range []string{l.commandLine.flags["--port"], l.env.get("OPENCLAW_GATEWAY_PORT"), l.setting("gateway", "port")} {
		if port, err := strconv.ParseUint(text, 10, 16); err == nil && port > 0 {
			return int(port)
		}
	}
	switch l.profile {
	case "":
		return DefaultPort
	case "dev":
		return devPort
	}
	// OpenClaw derives a port from the name of any other profile.
	hash := fnv.New32a()
	hash.Write([]byte(l.profile))
	return 20000 + int(hash.Sum32()%40000)
}

// tlsFile returns the file that a key of gateway.tls names, or else the one of this name that the gateway makes.
func (l *localSetup) tlsFile(key, name string) string {
	return l.path(cmp.Or(l.setting("gateway", "tls", key), filepath.Join(l.stateDir, "gateway", "tls", name)))
}

// pinnedTLS pins the certificate that the gateway is set to serve. That is usually
// self-signed, and seldom names the loopback address.
func (l *localSetup) pinnedTLS() *tls.Config {
	if !l.config.at("gateway", "tls", "enabled").is(true) || l.hints.HealthURL != "" {
		return nil
	}
	file := l.tlsFile("certPath", "gateway-cert.pem")
	return &tls.Config{
		InsecureSkipVerify: true, // VerifyConnection takes its place
		VerifyConnection: func(state tls.ConnectionState) error {
			data, err := readFile(file)
			if err != nil {
				return err
			}
			for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
				if bytes.Equal(block.Bytes, state.PeerCertificates[0].Raw) {
					return nil
				}
			}
			return errors.New("the certificate is not the one in " + file)
		},
	}
}
