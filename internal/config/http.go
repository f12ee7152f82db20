package config

import (
	"net"
	"strconv"
)

// HTTP is the [http] table.
type HTTP struct {
	// Listen is the address of /metrics, /healthz and the status page. Empty turns them off.
	Listen string `toml:"listen"`
}

func defaultHTTP() HTTP { return HTTP{Listen: "127.0.0.1:9789"} }

func (h *HTTP) check(c checker) {
	if h.Listen == "" {
		return
	}
	_, port, err := net.SplitHostPort(h.Listen)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		c.fail("listen", `must be a host and a port, such as "127.0.0.1:9789"`)
	}
}
