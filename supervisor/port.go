package supervisor

import (
	"net"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/clawsup/clawsup/internal/config"
)

// portsForProfiles is how many ports, from the usual one up, the homes of an account choose from.
const portsForProfiles = 100

// listen opens the configured address. If the config names none, the first home of an account gets the usual
// port, and each later one the next that is free. A home keeps its port, whichever daemon starts first.
func listen(home config.Home, settings config.HTTP) (net.Listener, error) {
	if settings.ListenGiven {
		return net.Listen("tcp", settings.Listen)
	}
	host, usual, _ := net.SplitHostPort(settings.Listen) // the default is valid
	if port := readPort(home.PortFile()); port != "" {
		return net.Listen("tcp", net.JoinHostPort(host, port))
	}
	var taken []string
	for _, other := range home.Siblings() {
		taken = append(taken, readPort(other.PortFile()))
	}
	first, err := strconv.Atoi(usual)
	for n := range portsForProfiles {
		port := strconv.Itoa(first + n)
		if slices.Contains(taken, port) {
			continue
		}
		var listener net.Listener
		if listener, err = net.Listen("tcp", net.JoinHostPort(host, port)); err == nil {
			_ = os.WriteFile(home.PortFile(), []byte(port+"\n"), 0o600) // then it chooses again at its next start
			return listener, nil
		}
		if home.Profile == "" && n == 0 { // the manual promises it the usual port, so it says what has that
			break
		}
	}
	return nil, err
}

// readPort returns "" for a home that has chosen no port.
func readPort(file string) string {
	text, _ := os.ReadFile(file)
	port := strings.TrimSpace(string(text))
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return ""
	}
	return port
}
